// What a simulator in lockstep with its host needs: routines, steps as calls, and resets.
#include "base/clock.h"
#include "support/check.h"
#include "support/compare.h"

enum { ROWS = 2, COLUMNS = 19, ELEMENTS = ROWS * COLUMNS, MOST_REPLICAS = 3, LOOK = 1 };
enum { X, GAIN, CHOICE, INPUTS };
enum { TOTAL, STEP, CHOSEN, OUTPUTS };

static const float table[] = {10, 20, 30};

// The main routine adds gain * x to a total that starts at 1. LOOK records the total, the draw that
// a state began with, a fresh draw and a replica's own constant, all in one probe.
static clnet_session *accumulator(int64_t replicas, clnet_schedule schedule, uint64_t seed) {
    const int64_t shape[] = {ROWS, COLUMNS};
    const int64_t one[] = {1};
    float ones[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        ones[i] = 1;
    clnet_graph *g = clnet_graph_create();
    clnet_graph_set_replicas(g, replicas);
    clnet_value x = clnet_input(g, "x", CLNET_F32, 2, shape);
    clnet_value gain = clnet_input(g, "gain", CLNET_F32, 0, NULL);
    clnet_value choice = clnet_input(g, "choice", CLNET_I32, 0, NULL);
    clnet_value total = clnet_state(g, "total", CLNET_F32, 2, shape, ones);
    clnet_value next = clnet_map(g, "total + gain * x", 3,
                                 (clnet_binding[]){{"total", total}, {"gain", gain}, {"x", x}});
    clnet_set_next(g, total, next);
    clnet_probe(g, "total", next);
    clnet_probe_every(g, "step", clnet_step(g), 2);
    clnet_probe(g, "chosen",
                clnet_gather(g, clnet_constant(g, CLNET_F32, 1, (int64_t[]){3}, table), choice, 0));
    assert_int_equal(clnet_graph_begin_routine(g, "look"), LOOK);
    clnet_value parts[4] = {
        clnet_slice(g, clnet_reshape(g, total, 1, (int64_t[]){ELEMENTS}), 0, 0, 1, 1)};
    parts[1] = clnet_state_from(g, "drawn", clnet_random_once(g, CLNET_UNIFORM, 1, one));
    parts[2] = clnet_random(g, CLNET_UNIFORM, 1, one);
    parts[3] = clnet_replica_constant(g, CLNET_F32, 1, one, table);
    clnet_probe(g, "all", clnet_concat(g, 4, parts, 0));
    clnet_session_options options = {
        .size = sizeof options, .seed = seed, .schedule = schedule, .resettable = true};
    clnet_session *session = NULL;
    assert_ok(clnet_session_create(test_device(), g, &options, &session));
    clnet_graph_destroy(g);
    return session;
}

static void check_calls(int replicas, clnet_schedule schedule) {
    clnet_session *session = accumulator(replicas, schedule, 0);
    float x[MOST_REPLICAS * ELEMENTS];
    float total[MOST_REPLICAS * ELEMENTS];
    float chosen[MOST_REPLICAS];
    int64_t steps[MOST_REPLICAS] = {-1, -1, -1};
    int32_t choices[MOST_REPLICAS] = {2, 0, 1};
    for (int i = 0; i < replicas * ELEMENTS; i++)
        x[i] = (float)i;
    const void *inputs[INPUTS] = {x, table, choices};
    void *outputs[OUTPUTS] = {total, steps, chosen};
    assert_ok(clnet_session_call(session, CLNET_MAIN_ROUTINE, inputs, outputs));
    assert_int_equal(steps[0], -1);
    for (int replica = 0; replica < replicas; replica++)
        assert_close(chosen[replica], table[choices[replica]], 0);

    // The gain, which lies between the other two inputs, is now the one that was written.
    assert_ok(clnet_session_write(session, "gain", &(float){2}, sizeof(float)));
    inputs[GAIN] = outputs[CHOSEN] = NULL;
    assert_ok(clnet_session_call(session, CLNET_MAIN_ROUTINE, inputs, outputs));
    assert_int_equal(steps[replicas - 1], 1);
    // Runs, and calls with no inputs, go on with the inputs of the last call.
    assert_ok(clnet_session_run(session, 3, NULL));
    assert_ok(clnet_session_call(session, CLNET_MAIN_ROUTINE, NULL, NULL));
    assert_ok(clnet_session_call(session, CLNET_MAIN_ROUTINE, NULL, outputs));
    for (int i = 0; i < replicas * ELEMENTS; i++)
        assert_close(total[i], 1 + (table[i / ELEMENTS] + 6 * 2) * x[i], 0);
    assert_int_equal(clnet_session_steps(session), 7);

    choices[replicas - 1] = 3;
    assert_fails(clnet_session_call(session, CLNET_MAIN_ROUTINE, inputs, NULL), CLNET_ERROR_RUN,
                 "not from 0 to 2");
    choices[replicas - 1] = 0;
    assert_ok(clnet_session_call(session, CLNET_MAIN_ROUTINE, inputs, outputs));
    clnet_session_destroy(session);
}

static void calls_mix_with_writes_and_runs(void **unused) {
    (void)unused;
    check_calls(1, CLNET_SCHEDULE_RESIDENT);
    check_calls(MOST_REPLICAS, CLNET_SCHEDULE_RESIDENT);
    check_calls(MOST_REPLICAS, CLNET_SCHEDULE_WIDE);
}

typedef struct {
    float seen[MOST_REPLICAS][4];
} view;

static view look(clnet_session *session) {
    view found;
    assert_ok(clnet_session_call(session, LOOK, NULL, (void *[]){found.seen}));
    return found;
}

static void a_reset_session_is_as_a_new_one(void **unused) {
    (void)unused;
    clnet_session *fresh = accumulator(MOST_REPLICAS, CLNET_SCHEDULE_RESIDENT, 7);
    clnet_session *used = accumulator(MOST_REPLICAS, CLNET_SCHEDULE_RESIDENT, 1);
    float x[MOST_REPLICAS * ELEMENTS] = {5};
    assert_ok(clnet_session_call(used, CLNET_MAIN_ROUTINE, (const void *[INPUTS]){x, table}, NULL));
    view before = look(used);
    assert_close(before.seen[0][0], 51, 0);
    assert_ok(clnet_session_run_routine(used, LOOK, 5, NULL));
    assert_int_equal(clnet_session_steps(used), 1);

    assert_ok(clnet_session_reset(used, 7));
    assert_int_equal(clnet_session_steps(used), 0);
    for (int step = 0; step < 2; step++) {
        view wanted = look(fresh);
        view found = look(used);
        assert_memory_equal(&found, &wanted, sizeof found);
        assert_close(found.seen[0][0], 1, 0);
        assert_close(found.seen[2][3], table[2], 0);
        assert_true(found.seen[0][1] != before.seen[0][1] && found.seen[0][2] != before.seen[0][2]);
        assert_ok(clnet_session_call(used, CLNET_MAIN_ROUTINE, NULL, NULL));
    }
    clnet_report report = {.size = sizeof report};
    assert_ok(clnet_session_report(used, &report));
    assert_int_equal(report.steps, 1 + 1 + 5 + 2 * 2);
    clnet_session_destroy(fresh);
    clnet_session_destroy(used);
}

static void mistakes_are_named(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    assert_int_equal(clnet_graph_begin_routine(graph, "second"), 1);
    clnet_session *session = test_session(graph, CLNET_SCHEDULE_AUTO, 0);
    assert_ok(clnet_session_call(session, 1, NULL, NULL));
    assert_fails(clnet_session_call(session, 2, NULL, NULL), CLNET_ERROR_INPUT, "0 to 1");
    assert_fails(clnet_session_run_routine(session, -1, 1, NULL), CLNET_ERROR_INPUT, "routine -1");
    assert_fails(clnet_session_reset(session, 0), CLNET_ERROR_INPUT, "resettable");
    clnet_session_destroy(session);
    assert_fails(clnet_session_call(NULL, 0, NULL, NULL), CLNET_ERROR_INPUT, "NULL");
    assert_fails(clnet_session_reset(NULL, 0), CLNET_ERROR_INPUT, "NULL");

    assert_int_equal(clnet_graph_begin_routine(graph, "second"), -1);
    assert_fails(clnet_graph_status(graph), CLNET_ERROR_INPUT, "already a routine");
    clnet_graph_destroy(graph);
    graph = clnet_graph_create();
    assert_int_equal(clnet_graph_begin_routine(graph, NULL), -1);
    assert_fails(clnet_graph_status(graph), CLNET_ERROR_INPUT, "needs a name");
    clnet_graph_destroy(graph);
    assert_int_equal(clnet_graph_begin_routine(NULL, "any"), -1);
}

// A launch may be listening, leaving or gone when the next call comes, and other work comes
// between.
static void calls_at_any_pace_each_run_once_on_their_own_inputs(void **unused) {
    (void)unused;
    clnet_session *session = accumulator(1, CLNET_SCHEDULE_AUTO, 0);
    float x[ELEMENTS];
    float total[ELEMENTS];
    float seen[4];
    for (int i = 0; i < ELEMENTS; i++)
        x[i] = 1;
    double sum = 1;
    uint64_t seed = 1;
    for (int64_t step = 0; step < 3000; step++) {
        float gain = (float)(step % 7);
        float chosen = 0;
        int32_t choice = (int32_t)(step % 3);
        int64_t recorded_step = -1;
        assert_ok(clnet_session_call(session, CLNET_MAIN_ROUTINE,
                                     (const void *[INPUTS]){x, &gain, &choice},
                                     (void *[OUTPUTS]){total, &recorded_step, &chosen}));
        sum += gain;
        assert_close(total[ELEMENTS - 1], sum, 0);
        assert_close(chosen, table[choice], 0);
        assert_int_equal(recorded_step, step % 2 ? step : -1);
        double until = cn_clock_seconds() + 300e-6 * next_uniform(&seed);
        switch ((int)(60 * next_uniform(&seed))) {
        case 0:
            assert_ok(clnet_session_call(session, LOOK, NULL, (void *[]){seen}));
            assert_close(seen[0], sum, 0);
            break;
        case 1:
            assert_ok(clnet_session_run(session, 1, NULL));
            sum += gain;
            step++;
            break;
        case 2:
            assert_ok(clnet_session_read(session, "total", total, sizeof total));
            assert_close(total[0], sum, 0);
            break;
        case 3:
        case 4:
        case 5:
            while (cn_clock_seconds() < until) {
            }
            break;
        default: break;
        }
    }
    clnet_session_destroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_mix_with_writes_and_runs),
        cmocka_unit_test(calls_at_any_pace_each_run_once_on_their_own_inputs),
        cmocka_unit_test(a_reset_session_is_as_a_new_one),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
