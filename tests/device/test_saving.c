// Saving, restoring and profiling sessions. One small graph serves all of it.
#include "support/compare.h"
#include "support/folder.h"

enum { ROWS = 3, COLUMNS = 33, REPLICAS = 2, ELEMENTS = REPLICAS * ROWS * COLUMNS, SEED = 5 };

// A random walk with a drift. Its rows are padded on a CPU, and each replica starts elsewhere.
static clnet_session *walk(clnet_session_options options) {
    const int64_t shape[] = {ROWS, COLUMNS};
    clnet_graph *g = clnet_graph_create();
    clnet_graph_set_replicas(g, REPLICAS);
    clnet_label(g, "walk");
    clnet_binding names[] = {
        {"x", clnet_state_from(g, "x", clnet_random_once(g, CLNET_UNIFORM, 2, shape))},
        {"drift", clnet_input(g, "drift", CLNET_F32, 0, NULL)},
        {"noise", clnet_random(g, CLNET_UNIFORM, 2, shape)}};
    clnet_set_next(g, names[0].value, clnet_map(g, "x + drift + noise", 3, names));
    clnet_probe_every(g, "x", names[0].value, 7);
    options.size = sizeof options;
    clnet_session *session = NULL;
    assert_ok(clnet_session_create(test_device(), g, &options, &session));
    clnet_graph_destroy(g);
    return session;
}

static void a_restored_session_goes_on_with_the_same_bits(void **state) {
    (void)state;
    float wanted[ELEMENTS];
    float got[ELEMENTS];
    clnet_session *first = walk((clnet_session_options){.seed = SEED});
    assert_ok(clnet_session_write(first, "drift", (float[]){-0.5F, 2}, 2 * sizeof(float)));
    assert_ok(clnet_session_run(first, 10, NULL));
    assert_ok(clnet_session_save(first, "saved"));
    assert_ok(clnet_session_run(first, 20, NULL));
    assert_ok(clnet_session_read(first, "x", wanted, sizeof wanted));

    // Into a new session, and back in time in the old one.
    clnet_session *sessions[] = {walk((clnet_session_options){.seed = SEED}), first};
    for (int i = 0; i < 2; i++) {
        assert_ok(clnet_session_restore(sessions[i], "saved"));
        assert_int_equal(clnet_session_steps(sessions[i]), 10);
        assert_ok(clnet_session_run(sessions[i], 20, NULL));
        assert_ok(clnet_session_read(sessions[i], "x", got, sizeof got));
        assert_memory_equal(got, wanted, sizeof got);
        clnet_session_destroy(sessions[i]);
    }
}

// These sessions have no kernels to compile.
static clnet_session *holder(int count, const char *const *names, int64_t size, uint64_t seed) {
    clnet_graph *g = clnet_graph_create();
    for (int i = 0; i < count; i++)
        clnet_state(g, names[i], CLNET_I32, 1, (int64_t[]){i == 0 ? 1 : size}, NULL);
    clnet_session *session = test_session(g, CLNET_SCHEDULE_AUTO, seed);
    clnet_graph_destroy(g);
    return session;
}

static void another_session_is_refused_and_left_as_it_was(void **state) {
    (void)state;
    const char *const names[] = {"a", "b", "c"};
    clnet_session *session = holder(2, names, 4, 0);
    assert_ok(clnet_session_write(session, "a", &(int32_t){7}, sizeof(int32_t)));
    assert_ok(clnet_session_save(session, "saved"));
    assert_fails(clnet_session_save(session, "no/saved"), CLNET_ERROR_IO, "no/saved");
    clnet_session_destroy(session);
    const struct {
        int count;
        int64_t size;
        uint64_t seed;
        const char *words;
    } cases[] = {{2, 4, 1, "saved: the seed was 0 and is now 1"},
                 {2, 5, 0, "\"state/b\" is i32[1, 4] in the checkpoint, but i32[1, 5] in this run"},
                 {3, 4, 0, "lacks \"state/c\""},
                 {1, 4, 0, "has \"state/b\", which this run lacks"}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        session = holder(cases[i].count, names, cases[i].size, cases[i].seed);
        assert_fails(clnet_session_restore(session, "saved"), CLNET_ERROR_INPUT, cases[i].words);
        int32_t a = -1;
        assert_ok(clnet_session_read(session, "a", &a, sizeof a));
        assert_int_equal(a, 0);
        clnet_session_destroy(session);
    }
}

static clnet_status drop_samples(void *context, const clnet_samples *samples) {
    (void)context;
    (void)samples;
    return CLNET_OK;
}

static void a_profile_has_every_command_that_the_report_counts(void **state) {
    (void)state;
    enum { STEPS = 7000, WRITES = 5000 }; // more writes than the ring of events holds
    clnet_profile *profile = NULL;
    assert_ok(clnet_profile_create(&profile));
    clnet_session *session = walk((clnet_session_options){.profile = profile});
    clnet_report before = {.size = sizeof before};
    clnet_report after = {.size = sizeof after};
    float x[ELEMENTS];
    assert_ok(clnet_session_report(session, &before));
    for (int i = 0; i < WRITES / REPLICAS; i++)
        assert_ok(clnet_session_write(session, "drift", &(float){1}, sizeof(float)));
    assert_ok(clnet_session_run(
        session, STEPS,
        &(clnet_run_options){.size = sizeof(clnet_run_options), .on_samples = drop_samples}));
    assert_ok(clnet_session_read(session, "x", x, sizeof x));
    assert_ok(clnet_session_report(session, &after));
    clnet_session_destroy(session);

    clnet_profile_totals totals = {.size = sizeof totals};
    clnet_profile_launch launch = {.size = sizeof launch};
    assert_ok(clnet_profile_summarize(profile, &totals));
    assert_int_equal(totals.setup_bytes, before.bytes_to_device);
    assert_int_equal(totals.bytes_to_device, after.bytes_to_device - before.bytes_to_device);
    assert_int_equal(totals.bytes_from_device, after.bytes_from_device);
    assert_int_equal(totals.launch_count, 1);
    assert_ok(clnet_profile_describe_launch(profile, 0, &launch));
    assert_int_equal(launch.calls, after.launches - before.launches);
    assert_string_equal(launch.routine, "step");
    assert_string_equal(launch.names[0], "walk");
    assert_close(launch.flops, 2.0 * ELEMENTS * STEPS, 0);
    assert_true(launch.seconds > 0);
    assert_close(launch.seconds, totals.kernel_seconds, 1e-9);
    clnet_profile_destroy(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(a_restored_session_goes_on_with_the_same_bits),
        test_in_folder(another_session_is_refused_and_left_as_it_was),
        cmocka_unit_test(a_profile_has_every_command_that_the_report_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
