// Sessions through the public API: transfers, batches of steps, stopping and failing.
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
    clnet_run_options options = {sizeof options, count_totals, stop_once_started, &samples};
    assert_fails(clnet_session_run(session, INT64_C(1) << 50, &options), CLNET_INTERRUPTED,
                 "stopped after");
    assert_true(samples > 0);
    assert_int_equal(report_of(session).steps, samples);
    assert_ok(clnet_session_run(session, 1, NULL));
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
        cmocka_unit_test(an_index_out_of_range_fails_the_run),
        cmocka_unit_test(a_seed_gives_the_same_bits_every_time),
        cmocka_unit_test(a_graph_with_no_effects_runs_with_no_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
