// What tuning makes of given times, and the file that keeps its choices. No time here is measured.
#include "plan/plan.h"
#include "runtime/tune.h"
#include "support/folder.h"
#include "support/plans.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static cn_times steady(double seconds) {
    cn_times times;
    for (int round = 0; round < CN_ROUNDS; round++)
        times.seconds[round] = seconds;
    return times;
}

static bool wins(int cases, const cn_times *rivals) {
    const cn_times usual = steady(1);
    cn_record record = {0};
    for (int i = 0; i < cases; i++)
        cn_record_add(&record, &usual, &rivals[i]);
    return cn_record_wins(&record);
}

static void only_a_clear_gain_wins(void **state) {
    (void)state;
    assert_false(wins(0, NULL));
    assert_true(wins(1, (cn_times[]){steady(0.94)}));
    assert_false(wins(1, (cn_times[]){steady(0.96)}));
    assert_true(wins(1, &(cn_times){{0.8, 0.8, 0.8, 5, 0.8, 0.8, 0.8, 0.8, 0.8}}));
    assert_false(wins(1, &(cn_times){{0.8, 0.8, 0.8, 1.01, 0.8, 1.01, 0.8, 0.8, 0.8}}));
    assert_true(wins(2, (cn_times[]){steady(0.5), steady(1.2)}));
    assert_false(wins(2, (cn_times[]){steady(0.5), steady(1.3)}));
    assert_false(wins(2, (cn_times[]){steady(0.94), steady(1)}));
    assert_false(wins(2, (cn_times[]){steady(0.1), steady(INFINITY)}));

    assert_false(cn_is_unsteady(&(cn_times){{1, 1, 1.4, 9, 1, 0.1, 1, 1, 1}}));
    assert_true(cn_is_unsteady(&(cn_times){{1, 1, 2, 9, 1, 1, 1, 1, 1}}));
}

static void the_crossing_lies_between_rungs(void **state) {
    (void)state;
    cn_rung rungs[] = {{.size = 10, .resident_seconds = 3, .wide_seconds = 2}, // by noise
                       {.size = 100, .resident_seconds = 2, .wide_seconds = 4},
                       {.size = 10000, .resident_seconds = 16, .wide_seconds = 8}};
    assert_close(cn_wide_from(rungs, 3), 1000, 0);
    assert_close(cn_wide_from(rungs, 2), 0, 0);
    assert_close(cn_wide_from(rungs, 1), 10, 0);
}

// ---- The search, on a device that obeys the cost model with constants of its own

static struct {
    cn_target costs;
    cn_product_tile best_tile;
    double tile_gain;
    double clblast_ahead_from; // multiplications; INFINITY for never, and NAN if it is wrong
    double noise;
    uint64_t seed;
} truth;

static double true_seconds(cn_case size, const cn_entrant *entrant) {
    clnet_graph *graph = cn_case_graph(size, NULL);
    cn_target target = entrant->target;
    target.clblast_from = 0;
    cn_plan *plan = plan_for(graph, &target, entrant->schedule);
    const cn_routine_plan *step = step_of(plan);
    double seconds = 0;
    CN_EACH (launch, step->launches) {
        seconds += step->resident ? 0 : truth.costs.launch_seconds;
        for (int i = launch->first_stage; i < launch->end_stage; i++) {
            const cn_stage *stage = &step->stages.items[i];
            seconds += stage->work / truth.costs.unit_rate /
                       (double)cn_min(stage->groups, target.compute_units);
            if (launch->kind == CN_LAUNCH_SERIAL)
                seconds += stage->phases * truth.costs.barrier_seconds;
        }
    }
    cn_plan_destroy(plan);
    return seconds;
}

static clnet_status race_in_theory(cn_stopwatch *watch, cn_case size, int count,
                                   const cn_entrant *entrants, cn_times *times) {
    for (int i = 0; i < count; i++) {
        cn_entrant entrant = entrants[i];
        cn_product_tile tile = cn_largest_tile(&entrant.target);
        entrant.target.tile = (cn_product_tile){0};
        double seconds = true_seconds(size, &entrant);
        if (tile.rows == truth.best_tile.rows && tile.columns == truth.best_tile.columns)
            seconds /= size.rows > 1 ? truth.tile_gain : 1;
        if (entrant.target.clblast_from > 0)
            seconds *= (double)(size.rows * size.width * size.width) >= truth.clblast_ahead_from
                           ? 0.5
                       : isnan(truth.clblast_ahead_from) ? INFINITY
                                                         : 2;
        for (int round = 0; round < CN_ROUNDS; round++)
            times[i].seconds[round] = seconds * (1 + truth.noise * next_uniform(&truth.seed));
    }
    watch->done += count;
    assert_in_range(watch->done, 0, watch->total);
    return CLNET_OK;
}

static void behave_as(const cn_target *target) {
    truth = (__typeof__(truth)){.costs = *target, .clblast_ahead_from = INFINITY, .seed = 1};
    if (target->clblast_from > 0)
        truth.clblast_ahead_from = (double)target->clblast_from;
}

static cn_findings search(const cn_target *usual) {
    cn_stopwatch watch = {.race = race_in_theory};
    cn_findings found;
    assert_ok(cn_search_constants(&watch, usual, &found));
    return found;
}

static int count_changes(const cn_target *a, const cn_target *b) {
    int changes = 0;
    for (cn_tunable which = 0; which < CN_TUNABLE_COUNT; which++)
        changes += cn_tunable_value(a, which) != cn_tunable_value(b, which);
    return changes;
}

static void noise_alone_changes_nothing(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 6; seed++) {
        const cn_target *usual = seed % 2 ? &cpu : &gpu;
        behave_as(usual);
        truth.noise = 0.1;
        truth.seed = seed;
        cn_findings found = search(usual);
        assert_int_equal(count_changes(&found.chosen, usual), 0);
        assert_close(log(found.measured_wide_from / found.usual_wide_from), 0, 0.3);
    }
}

static void slow_launches_keep_more_steps_resident(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        const cn_target *usual = i ? &gpu : &cpu;
        behave_as(usual);
        truth.costs.launch_seconds *= 10;
        truth.costs.barrier_seconds *= 3;
        truth.costs.unit_rate *= 2;
        cn_findings found = search(usual);
        for (cn_tunable which = CN_LAUNCH_SECONDS; which <= CN_UNIT_RATE; which++) {
            double wanted = cn_tunable_value(&truth.costs, which);
            assert_close(cn_tunable_value(&found.chosen, which), wanted, 0.05 * wanted);
        }
        assert_true(found.chosen_wide_from > 10 * found.usual_wide_from);
        assert_close(log(found.chosen_wide_from / found.measured_wide_from), 0, 0.05);
        assert_true(found.speedups[CN_LAUNCH_SECONDS] > 1.5);
    }
}

static void a_faster_tile_is_chosen_if_it_is_clearly_so(void **state) {
    (void)state;
    behave_as(&gpu);
    truth.best_tile = (cn_product_tile){8, 4};
    truth.tile_gain = 1.03;
    cn_findings found = search(&gpu);
    assert_int_equal(found.measured.tile.rows, 8);
    assert_int_equal(count_changes(&found.chosen, &gpu), 0);

    truth.tile_gain = 1.2;
    found = search(&gpu);
    assert_memory_equal(&found.chosen.tile, &truth.best_tile, sizeof truth.best_tile);
    assert_close(found.speedups[CN_TILE_ROWS], 1.2, 1e-9);
}

static void clblast_gets_the_sizes_that_it_wins(void **state) {
    (void)state;
    const double ahead_from[] = {1e7, 1e9, INFINITY, NAN};
    const int64_t wanted[] = {1 << 24, 1 << 30, 0, 0};
    for (int i = 0; i < CN_COUNT(wanted); i++) {
        behave_as(&gpu);
        truth.clblast_ahead_from = ahead_from[i];
        assert_int_equal(search(&gpu).chosen.clblast_from, wanted[i]);
    }
}

static void any_times_give_costs_in_range(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (int trial = 0; trial < 1000; trial++) {
        cn_rung rungs[3];
        for (int i = 0; i < 3; i++)
            rungs[i] = (cn_rung){1 << 4 * i,
                                 {1000 << 4 * i, 4, 0},
                                 {500 << 4 * i, 0, 2},
                                 pow(10, 2 - 11 * next_uniform(&seed)),
                                 pow(10, 2 - 11 * next_uniform(&seed))};
        cn_target target = trial % 2 ? cpu : gpu;
        cn_fit_costs(rungs, 3, &target);
        for (cn_tunable which = 0; which < CN_TUNABLE_COUNT; which++)
            assert_true(cn_tunable_value(&target, which) >= cn_tunables[which].least &&
                        cn_tunable_value(&target, which) <= cn_tunables[which].most);
    }
}

// ---- The file

static cn_phrase warnings;

static void note_warning(void *unused, const char *message) {
    (void)unused;
    warnings = cn_phrase_of("%s", message);
}

static cn_phrase use_own_cache(void) {
    assert_int_equal(unsetenv("CLNET_CACHE") || setenv("CLNET_CACHE_DIR", ".", 1), 0);
    clnet_set_warning_handler(note_warning, NULL);
    warnings = (cn_phrase){""};
    char *path = NULL;
    assert_ok(cn_tuning_path("card", &gpu, &path));
    cn_phrase copy = cn_phrase_of("%s", path);
    free(path);
    return copy;
}

static cn_target applied(const char *identity, cn_target target) {
    cn_tuning_apply(identity, &target);
    return target;
}

static void a_tuning_is_for_one_device_and_shape(void **state) {
    (void)state;
    (void)use_own_cache();
    cn_target tuned = gpu;
    tuned.tile = (cn_product_tile){8, 4};
    tuned.launch_seconds = 1.23e-5;
    tuned.barrier_seconds = 0;
    tuned.unit_rate = 7.5e11;
    tuned.clblast_from = INT64_C(1) << 33;
    assert_ok(cn_tuning_store("card", &gpu, &tuned));
    cn_target found = applied("card", gpu);
    assert_true(found.tuned);
    assert_int_equal(count_changes(&found, &tuned), 0);

    cn_target fewer_units = gpu;
    fewer_units.compute_units--;
    cn_target other_shape = gpu;
    other_shape.shape = CN_CPU_SHAPE;
    assert_false(applied("card with another driver", gpu).tuned);
    assert_false(applied("card", fewer_units).tuned);
    assert_false(applied("card", other_shape).tuned);

    assert_ok(cn_tuning_store("card", &gpu, &gpu));
    assert_int_equal(count_entries(".", NULL), 0);
    assert_string_equal(warnings.text, "");
}

static void assert_ignored(const char *words) {
    cn_target found = applied("card", gpu);
    assert_false(found.tuned);
    assert_int_equal(count_changes(&found, &gpu), 0);
    assert_contains(warnings.text, words);
    warnings = (cn_phrase){""};
    (void)applied("card", gpu);
    assert_string_equal(warnings.text, ""); // it is said once
}

static void a_bad_file_is_ignored_whole(void **state) {
    (void)state;
    cn_phrase path = use_own_cache();
#define WITH(text) "{\"constants\": {\"clblast_from\": 0, " text "}}"
    static const char *const cases[][2] = {
        {"", "line 1"},
        {"[]", "no \"constants\""},
        {WITH("\"unit_rate\": 0"), "unit_rate must be a number from 1e+05"},
        {WITH("\"launch_seconds\": -1"), "launch_seconds must be"},
        {WITH("\"barrier_seconds\": \"0\""), "barrier_seconds must be"},
        {WITH("\"unit_rate\": 1e999"), "overflow"},
        {WITH("\"tile_rows\": 4294967300"), "tile_rows must be a whole number from 1 to 16"},
        {WITH("\"tile_columns\": 4.5"), "tile_columns must be"},
        {WITH("\"tile_rows\": 3"), "no tile of 3 by 4"},
        {WITH("\"clblast_from\": 1"), "duplicate"},
        {WITH("\"\\u001b[2J\": 1"), "no constant \"?[2J\""},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        put_file(path.text, cases[i][0], strlen(cases[i][0]));
        assert_ignored(cases[i][1]);
    }
    assert_int_equal(unlink(path.text) || mkfifo(path.text, 0600), 0);
    assert_ignored("plain file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_clear_gain_wins),
        cmocka_unit_test(the_crossing_lies_between_rungs),
        cmocka_unit_test(noise_alone_changes_nothing),
        cmocka_unit_test(slow_launches_keep_more_steps_resident),
        cmocka_unit_test(a_faster_tile_is_chosen_if_it_is_clearly_so),
        cmocka_unit_test(clblast_gets_the_sizes_that_it_wins),
        cmocka_unit_test(any_times_give_costs_in_range),
        test_in_folder(a_tuning_is_for_one_device_and_shape),
        test_in_folder(a_bad_file_is_ignored_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
