// Sessions through the public API: transfers, batches of steps, stopping and failing.
#include "graph/build.h"
#include "support/check.h"
#include "support/compare.h"
#include "support/random_graph.h"

enum { ROWS = 3, COLUMNS = 33, ELEMENTS = ROWS * COLUMNS, REPLICAS = 2 };

// total += x in each step, and table[choice] is probed.
static clnet_session *accumulator(clnet_schedule schedule) {
    const int64_t shape[] = {ROWS, COLUMNS};
    const float table[] = {10, 20, 30};
    clnet_graph *g = clnet_graph_create();
    clnet_graph_set_replicas(g, REPLICAS);
    clnet_binding names[] = {{"x", clnet_input(g, "x", CLNET_F32, 2, shape)},
                             {"total", clnet_state(g, "total", CLNET_F32, 2, shape, NULL)}};
    clnet_set_next(g, names[1].value, clnet_map(g, "total + x", 2, names));
    clnet_probe(g, "total", names[1].value);
    clnet_probe_every(g, "step", clnet_step(g), 7);
    clnet_label(g, "lookup");
    clnet_probe(g, "chosen",
                clnet_gather(g, clnet_constant(g, CLNET_F32, 1, shape, table),
                             clnet_input(g, "choice", CLNET_I32, 0, NULL), 0));
    clnet_session *session = test_session(g, schedule, 0);
    clnet_graph_destroy(g);
    return session;
}

static clnet_report report_of(const clnet_session *session) {
    clnet_report report = {.size = sizeof report};
    assert_ok(clnet_session_report(session, &report));
    return report;
}

static void arrays_go_up_and_come_down(void **unused) {
    (void)unused;
    clnet_session *session = accumulator(CLNET_SCHEDULE_RESIDENT);
    float x[REPLICAS * ELEMENTS];
    float total[REPLICAS * ELEMENTS];
    for (int i = 0; i < REPLICAS * ELEMENTS; i++)
        x[i] = (float)i;
    assert_ok(clnet_session_write(session, "x", x, sizeof x));
    assert_ok(clnet_session_write(session, "total", x, sizeof x / REPLICAS));
    assert_ok(clnet_session_run(session, 2, NULL));
    assert_ok(clnet_session_read(session, "total", total, sizeof total));
    for (int i = 0; i < REPLICAS * ELEMENTS; i++)
        assert_close(total[i], i % ELEMENTS + 2 * i, 0);
    assert_fails(clnet_session_read(session, "totl", total, sizeof total), CLNET_ERROR_INPUT,
                 "did you mean \"total\"");
    assert_fails(clnet_session_write(session, "x", x, 12), CLNET_ERROR_INPUT, "f32[3, 33]");
    assert_fails(clnet_session_run(session, -1, NULL), CLNET_ERROR_INPUT, "-1 steps");
    assert_fails(clnet_session_run(session, 1, &(clnet_run_options){0}), CLNET_ERROR_INPUT,
                 ".size");
    clnet_session_destroy(session);
}

static void samples_outlast_the_ring(void **unused) {
    (void)unused;
    enum { STEPS = 5000 };
    float ones[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        ones[i] = 1;
    for (clnet_schedule schedule = CLNET_SCHEDULE_RESIDENT; schedule <= CLNET_SCHEDULE_WIDE;
         schedule++) {
        clnet_session *session = accumulator(schedule);
        assert_ok(clnet_session_write(session, "x", ones, sizeof ones));
        clnet_report before = report_of(session);
        recording *record = recording_create();
        record_steps(session, 3, record);
        record_steps(session, STEPS - 3, record);
        for (int64_t step = 0; step < STEPS; step++)
            assert_close(recorded(record, 0, (step + 1) * REPLICAS * ELEMENTS - 1), (double)step,
                         0);
        assert_int_equal(record->probes[1].bytes, sizeof(int64_t[STEPS / 7][REPLICAS]));
        for (int64_t sample = 0; sample < STEPS / 7; sample++)
            assert_close(recorded(record, 1, sample * REPLICAS), (double)(7 * sample + 6), 0);
        clnet_report after = report_of(session);
        assert_true(after.device_bytes < (int64_t)record->probes[0].bytes);
        assert_int_equal(after.steps, STEPS);
        assert_int_equal(after.bytes_to_device, before.bytes_to_device);
        assert_int_equal(after.launches - before.launches < 100,
                         schedule == CLNET_SCHEDULE_RESIDENT);
        recording_destroy(record);
        clnet_session_destroy(session);
    }
}

static clnet_status count_totals(void *context, const clnet_samples *samples) {
    *(int64_t *)context += samples->probe == 0 ? samples->count : 0;
    return CLNET_OK;
}

static bool stop_once_started(void *context, int64_t done, int64_t total) {
    (void)context;
    return done == 0 && total > 0;
}

static void a_stopped_run_delivers_every_step_it_took(void **unused) {
    (void)unused;
    clnet_session *session = accumulator(CLNET_SCHEDULE_RESIDENT);
    int64_t samples = 0;
    clnet_run_options options = {sizeof options, count_totals, stop_once_started, &samples, NULL};
    assert_fails(clnet_session_run(session, INT64_C(1) << 50, &options), CLNET_INTERRUPTED,
                 "stopped after");
    assert_true(samples > 0);
    assert_int_equal(report_of(session).steps, samples);
    assert_ok(clnet_session_run(session, 1, NULL));
    clnet_session_destroy(session);
}

static void note_start(void *context) {
    int64_t *samples = context;
    assert_int_equal(*samples, -1);
    *samples = 0;
}

static void the_start_of_a_run_is_told_once_and_before_its_samples(void **unused) {
    (void)unused;
    clnet_session *session = accumulator(CLNET_SCHEDULE_RESIDENT);
    int64_t samples = -1;
    clnet_run_options options = {sizeof options, count_totals, NULL, &samples, note_start};
    assert_ok(clnet_session_run(session, 0, &options));
    assert_int_equal(samples, -1);
    assert_ok(clnet_session_run(session, 5000, &options));
    assert_int_equal(samples, 5000);
    clnet_session_destroy(session);
}

// No step reads the old values of "seen", "sum" and "copy", but "shared" feeds a state that one
// does.
static void states_that_no_step_reads_are_right_after_every_run(void **unused) {
    (void)unused;
    const int64_t shape[] = {ROWS, COLUMNS};
    const int64_t column[] = {ROWS, 1};
    clnet_graph *g = clnet_graph_create();
    clnet_binding x = {"x", clnet_state(g, "x", CLNET_F32, 2, shape, NULL)};
    clnet_binding total = {"total", clnet_state(g, "total", CLNET_F32, 2, column, NULL)};
    clnet_set_next(g, x.value, clnet_map(g, "x + 1", 1, &x));
    clnet_set_next(g, clnet_state(g, "seen", CLNET_F32, 2, shape, NULL), x.value);
    clnet_value sum = cn_reduce(g, CLNET_REDUCE_SUM, clnet_map(g, "2 * x", 1, &x), 2);
    clnet_set_next(g, clnet_state(g, "sum", CLNET_F32, 2, column, NULL), sum);
    clnet_set_next(g, clnet_state(g, "copy", CLNET_F32, 2, (int64_t[]){1, 1}, NULL),
                   cn_reduce(g, CLNET_REDUCE_MAX, sum, 1));
    clnet_value shared = cn_reduce(g, CLNET_REDUCE_MAX, x.value, 2);
    clnet_set_next(g, clnet_state(g, "shared", CLNET_F32, 2, column, NULL), shared);
    clnet_set_next(g, total.value,
                   cn_binary(g, CN_ADD, total.value, cn_reduce(g, CLNET_REDUCE_SUM, shared, 1)));
    clnet_session *session = test_session(g, CLNET_SCHEDULE_RESIDENT, 0);
    clnet_graph_destroy(g);
    for (int steps = 1, last = 0; steps <= 64; steps *= 4, last += steps) {
        assert_ok(clnet_session_run(session, steps, NULL));
        const struct {
            const char *name;
            size_t count;
            double wanted;
        } states[] = {{"seen", ELEMENTS, last},
                      {"sum", ROWS, 2.0 * COLUMNS * last},
                      {"copy", 1, 2.0 * COLUMNS * last},
                      {"shared", ROWS, last},
                      {"total", ROWS, ROWS * last * (last + 1) / 2.0}};
        for (int i = 0; i < CN_COUNT(states); i++) {
            float got[ELEMENTS];
            assert_ok(
                clnet_session_read(session, states[i].name, got, states[i].count * sizeof *got));
            for (size_t j = 0; j < states[i].count; j++)
                assert_close(got[j], states[i].wanted, 0);
        }
    }
    clnet_session_destroy(session);
}

static void an_index_out_of_range_fails_the_run(void **unused) {
    (void)unused;
    clnet_session *session = accumulator(CLNET_SCHEDULE_RESIDENT);
    const int32_t choices[][REPLICAS] = {{0, 3}, {-1, 2}, {INT32_MAX, 0}, {2, 1}};
    for (int i = 0; i < 4; i++) {
        assert_ok(clnet_session_write(session, "choice", choices[i], sizeof choices[i]));
        assert_fails(clnet_session_run(session, 3000, NULL), i < 3 ? CLNET_ERROR_RUN : CLNET_OK,
                     i < 3 ? "lookup: an index is not from 0 to 2, within steps" : "");
    }
    clnet_session_destroy(session);
}

static void a_seed_gives_the_same_bits_every_time(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_probe(graph, "noise", clnet_random(graph, CLNET_NORMAL, 0, NULL));
    add_random_graph(graph, 11, 12);
    recording *records[3];
    for (int run = 0; run < 3; run++) {
        clnet_session *session = test_session(graph, CLNET_SCHEDULE_WIDE, run == 2);
        records[run] = recording_create();
        record_steps(session, 20, records[run]);
        clnet_session_destroy(session);
    }
    for (int i = 0; i < records[0]->count; i++)
        assert_memory_equal(records[0]->probes[i].data, records[1]->probes[i].data,
                            records[0]->probes[i].bytes);
    assert_true(recorded(records[0], 0, 0) != recorded(records[2], 0, 0));
    for (int run = 0; run < 3; run++)
        recording_destroy(records[run]);
    clnet_graph_destroy(graph);
}

static void a_graph_with_no_effects_runs_with_no_launch(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_session *session = test_session(graph, CLNET_SCHEDULE_AUTO, 0);
    assert_ok(clnet_session_run(session, 10, NULL));
    assert_int_equal(report_of(session).launches, 0);
    clnet_session_destroy(session);
    clnet_probe(graph, "nothing", CLNET_NO_VALUE);
    assert_fails(clnet_session_create(test_device(), graph, NULL, &session), CLNET_ERROR_INPUT,
                 "not a value");
    assert_null(session);
    clnet_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_go_up_and_come_down),
        cmocka_unit_test(samples_outlast_the_ring),
        cmocka_unit_test(a_stopped_run_delivers_every_step_it_took),
        cmocka_unit_test(the_start_of_a_run_is_told_once_and_before_its_samples),
        cmocka_unit_test(states_that_no_step_reads_are_right_after_every_run),
        cmocka_unit_test(an_index_out_of_range_fails_the_run),
        cmocka_unit_test(a_seed_gives_the_same_bits_every_time),
        cmocka_unit_test(a_graph_with_no_effects_runs_with_no_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
