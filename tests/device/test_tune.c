// Results under whatever a tuning may hold, and races in real sessions. No time is judged.
#include "graph/build.h"
#include "runtime/device.h"
#include "runtime/program_cache.h"
#include "runtime/target.h"
#include "runtime/tune.h"
#include "support/compare.h"
#include "support/folder.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cn_target untuned(void) {
    cn_target target;
    assert_ok(cn_describe_untuned_target(test_device(), &target));
    return target;
}

// The driver, which is open by now, keeps to its own cache.
static void store(const cn_target *tuned) {
    const cn_target usual = untuned();
    char here[PATH_MAX];
    assert_non_null(getcwd(here, sizeof here));
    assert_int_equal(unsetenv("CLNET_CACHE") || unsetenv("CLNET_CACHE_DIR") ||
                         unsetenv("CLNET_TUNING") || setenv("XDG_CACHE_HOME", here, 1),
                     0);
    assert_ok(cn_cache_check());
    assert_ok(cn_tuning_store(cn_device_identity(test_device()), &usual, tuned));
}

static cn_cache_key source_of(const clnet_graph *graph) {
    const clnet_session_options options = {.size = sizeof options, .schedule = CLNET_SCHEDULE_WIDE};
    char *source = NULL;
    assert_ok(clnet_graph_plan(test_device(), graph, &options, CLNET_PLAN_SOURCE, &source));
    cn_cache_key key = cn_cache_key_of("", "", source);
    clnet_text_destroy(source);
    return key;
}

// Its rows wrap from line to line, and no size is a multiple of a tile's.
static clnet_graph *ragged_convolution(void) {
    uint64_t seed = 1;
    clnet_graph *graph = clnet_graph_create();
    clnet_value images = random_state(graph, CN_SHAPE(2, 3, 13, 15), -1, 1, &seed);
    clnet_value weights = random_state(graph, CN_SHAPE(187, 3, 3, 3), -1, 1, &seed);
    probe_case(graph, "conv", clnet_conv(graph, images, weights, NULL));
    return graph;
}

static void every_tile_gives_its_own_code_and_the_same_results(void **state) {
    (void)state;
    clnet_graph *graph = ragged_convolution();
    cn_target tuned = untuned();
    cn_product_tile tiles[CN_MOST_TILES];
    cn_cache_key sources[CN_MOST_TILES];
    int count = cn_tiles_to_try(&tuned, tiles);
    for (int i = 0; i < count; i++) {
        tuned.tile = tiles[i];
        store(&tuned);
        assert_int_equal(clnet_device_is_tuned(test_device()), i > 0);
        sources[i] = source_of(graph);
        for (int earlier = 0; earlier < i; earlier++)
            assert_memory_not_equal(&sources[i], &sources[earlier], sizeof *sources);
        if (i > 0) // all other tests use the first
            assert_matches_interpreter(graph, CLNET_SCHEDULE_WIDE, 1, 1e-5);
    }
    assert_ok(clnet_device_forget_tuning(test_device()));
    assert_false(clnet_device_is_tuned(test_device()));
    clnet_graph_destroy(graph);
}

static void costs_at_the_ends_of_their_ranges_give_the_same_results(void **state) {
    (void)state;
    uint64_t seed = 2;
    clnet_graph *graph = clnet_graph_create();
    clnet_value x = random_state(graph, CN_SHAPE(3, 1000), -1, 1, &seed);
    probe_case(graph, "sum", clnet_reduce(graph, CLNET_REDUCE_SUM, x, 0, NULL));
    for (int most = 0; most < 2; most++) {
        cn_target tuned = untuned();
        const cn_tunable_facts *facts = cn_tunables;
        tuned.launch_seconds =
            most ? facts[CN_LAUNCH_SECONDS].most : facts[CN_LAUNCH_SECONDS].least;
        tuned.unit_rate = most ? facts[CN_UNIT_RATE].most : facts[CN_UNIT_RATE].least;
        tuned.barrier_seconds = facts[CN_BARRIER_SECONDS].most;
        store(&tuned);
        assert_true(clnet_device_is_tuned(test_device()));
        assert_matches_interpreter(graph, CLNET_SCHEDULE_AUTO, 3, 1e-5);
    }
    clnet_graph_destroy(graph);
}

// ---- Races

static cn_phrase warning;

static void note_warning(void *unused, const char *message) {
    (void)unused;
    warning = cn_phrase_of("%s", message);
}

static void only_an_optional_entrant_may_drop_out(void **state) {
    (void)state;
    clnet_set_warning_handler(note_warning, NULL);
    cn_stopwatch watch = {.device = test_device()};
    cn_entrant entrants[] = {{untuned(), CLNET_SCHEDULE_RESIDENT, NULL},
                             {untuned(), CLNET_SCHEDULE_RESIDENT, "the second"}};
    entrants[1].target.memory_bytes = 1;
    const cn_case size = {15, 8};
    cn_times times[2] = {{{0}}};
    assert_ok(cn_race_on_device(&watch, size, 2, entrants, times));
    for (int round = 0; round < CN_ROUNDS; round++) {
        assert_true(times[0].seconds[round] > 0 && isfinite(times[0].seconds[round]));
        assert_true(isinf(times[1].seconds[round]));
    }
    assert_contains(warning.text, "the second is left out");
    entrants[1].optional = NULL;
    assert_fails(cn_race_on_device(&watch, size, 2, entrants, times), CLNET_ERROR_DEVICE,
                 "too large");
}

static void one_wrong_number_fails_a_case(void **state) {
    (void)state;
    cn_case_numbers numbers;
    assert_ok(cn_case_numbers_fill((cn_case){15, 8}, &numbers));
    assert_false(cn_case_is_answered(&numbers));
    clnet_graph *graph = cn_case_graph(numbers.size, &numbers);
    clnet_session *session = test_session(graph, CLNET_SCHEDULE_RESIDENT, 0);
    assert_ok(clnet_session_run(session, CN_CHECKED_STEPS, NULL));
    assert_ok(clnet_session_read(session, CN_CASE_STATE, numbers.state, sizeof(float[15][8])));
    assert_true(cn_case_is_answered(&numbers));
    numbers.state[15 * 8 - 1] += 1e-3F;
    assert_false(cn_case_is_answered(&numbers));
    numbers.state[15 * 8 - 1] = NAN;
    assert_false(cn_case_is_answered(&numbers));
    clnet_session_destroy(session);
    clnet_graph_destroy(graph);
    cn_case_numbers_free(&numbers);
}

static bool stop(void *unused, int64_t done, int64_t total) {
    (void)unused;
    return done >= total;
}

static void a_stop_leaves_the_earlier_tuning(void **state) {
    (void)state;
    cn_target tuned = untuned();
    tuned.unit_rate *= 2;
    store(&tuned);
    const clnet_tune_options options = {.size = sizeof options, .on_progress = stop};
    clnet_tuning *tuning = NULL;
    assert_fails(clnet_tune(test_device(), &options, &tuning), CLNET_INTERRUPTED, "stopped");
    assert_null(tuning);
    assert_true(clnet_device_is_tuned(test_device()));

    assert_fails(clnet_tune(NULL, NULL, NULL), CLNET_ERROR_INPUT, "NULL");
    assert_fails(clnet_device_tuning_path(test_device(), NULL), CLNET_ERROR_INPUT, "NULL");
    assert_fails(clnet_tuning_describe_constant(NULL, 0, NULL), CLNET_ERROR_INPUT, "no constant 0");
    assert_false(clnet_device_is_tuned(NULL));
}

int main(void) {
    // With two compute units, small products get the largest tile on any device.
    const char *shape = getenv("CLNET_TARGET");
    if (setenv("CLNET_TEST_DEVICE", shape && strcmp(shape, "gpu") == 0 ? "2,1" : "2,8", 1) != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_optional_entrant_may_drop_out),
        cmocka_unit_test(one_wrong_number_fails_a_case),
        test_in_folder(every_tile_gives_its_own_code_and_the_same_results),
        test_in_folder(costs_at_the_ends_of_their_ranges_give_the_same_results),
        test_in_folder(a_stop_leaves_the_earlier_tuning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
