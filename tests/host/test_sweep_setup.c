// What a sweep decides before it meets a device: its targets, its split, its grid and its plan.
#include "jobs/sweep_graph.h"
#include "support/plans.h"

#include <math.h>

enum { MOST_ROWS = 400, MOST_COLUMNS = 3 };

static cn_arena arena;
static float targets[MOST_ROWS * MOST_COLUMNS];

static int free_arena(void **state) {
    (void)state;
    cn_arena_free(&arena);
    return 0;
}

// The one input of an example is its row's number. The last `tested` are the data's own test part.
static clnet_status prepare(int64_t rows, int64_t columns, int64_t tested,
                            clnet_sweep_options options, cn_sweep_data *prepared) {
    float x[MOST_ROWS];
    for (int64_t row = 0; row < rows; row++)
        x[row] = (float)row;
    int64_t given = rows - tested;
    clnet_array x_test = {CLNET_F32, 2, {tested, 1}, x + given};
    clnet_array y_test = {CLNET_F32, 2, {tested, columns}, targets + given * columns};
    clnet_data *data = NULL;
    assert_ok(clnet_data_create(&(clnet_array){CLNET_F32, 2, {given, 1}, x},
                                &(clnet_array){CLNET_F32, 2, {given, columns}, targets},
                                tested ? &x_test : NULL, tested ? &y_test : NULL, &data));
    clnet_status status = cn_sweep_prepare_data(data, &options, &arena, prepared);
    clnet_data_destroy(data);
    return status;
}

static void check_shares(const cn_sweep_task *task, int64_t rows) {
    const double shares[] = {0.7, 0.15, 0.15};
    int met[MOST_ROWS] = {0};
    int in_class[MOST_ROWS] = {0};
    int in_part[CN_SWEEP_PARTS][MOST_ROWS] = {{0}};
    for (int part = 0; part < CN_SWEEP_PARTS; part++) {
        assert_close((double)cn_part_count(task, (clnet_sweep_part)part),
                     shares[part] * (double)rows, 2);
        for (int64_t i = task->starts[part]; i < task->starts[part + 1]; i++) {
            assert_int_equal(met[task->rows[i]]++, 0);
            in_class[(int)targets[task->rows[i]]]++;
            in_part[part][(int)targets[task->rows[i]]]++;
        }
    }
    assert_int_equal(task->starts[CN_SWEEP_PARTS], rows);
    for (int class = 0; class < task->classes; class ++) {
        assert_int_equal(in_part[CLNET_SWEEP_TRAIN][class] > 0, in_class[class] > 0);
        for (int part = 0; part < CN_SWEEP_PARTS; part++)
            assert_close(in_part[part][class], shares[part] * in_class[class], 2);
    }
}

static void the_split_is_stratified_and_trains_on_every_class(void **state) {
    (void)state;
    for (uint64_t trial = 0; trial < 50; trial++) {
        uint64_t seed = trial;
        int64_t rows = 40 + (int64_t)(next_uniform(&seed) * (MOST_ROWS - 40));
        for (int64_t row = 0; row < rows; row++)
            targets[row] = floorf((float)(8 * pow(next_uniform(&seed), 3)));
        cn_sweep_data data;
        assert_ok(prepare(rows, 1, 0, (clnet_sweep_options){.split_seed = trial}, &data));
        check_shares(&data.task, rows);
    }
}

static void only_its_own_seed_changes_the_split(void **state) {
    (void)state;
    for (int row = 0; row < 100; row++)
        targets[row] = (float)(row % 2);
    cn_sweep_data data[3];
    assert_ok(prepare(100, 1, 0, (clnet_sweep_options){0}, &data[0]));
    assert_ok(prepare(100, 1, 0, (clnet_sweep_options){.seed = 1}, &data[1]));
    assert_ok(prepare(100, 1, 0, (clnet_sweep_options){.split_seed = 1}, &data[2]));
    assert_memory_equal(data[0].task.rows, data[1].task.rows, 100 * sizeof(int64_t));
    assert_memory_not_equal(data[0].task.rows, data[2].task.rows, 100 * sizeof(int64_t));
}

static void a_given_test_part_is_kept_and_only_training_examples_are_measured(void **state) {
    (void)state;
    for (int row = 0; row < 130; row++)
        targets[row] = (float)(row % 2);
    cn_sweep_data data;
    assert_ok(prepare(130, 1, 30, (clnet_sweep_options){0}, &data));
    assert_int_equal(cn_part_count(&data.task, CLNET_SWEEP_TRAIN), 85);
    assert_int_equal(data.task.starts[CLNET_SWEEP_TEST], 100);
    assert_int_equal(data.task.rows[100], 100);
    double mean = 0;
    for (int i = 0; i < 85; i++)
        mean += (double)data.task.rows[i] / 85;
    assert_close(data.task.preparation.mean[0], mean, 1e-5);
}

static int classes_of(int64_t columns, clnet_loss loss) {
    cn_sweep_data data;
    assert_ok(prepare(60, columns, 0, (clnet_sweep_options){.loss = loss}, &data));
    return data.task.classes;
}

static void targets_are_classes_or_numbers(void **state) {
    (void)state;
    cn_sweep_data data;
    for (int i = 0; i < 60 * 3; i++)
        targets[i] = (float)(i % 3 == i / 3 % 3);
    assert_int_equal(classes_of(3, CLNET_LOSS_DEFAULT), 3);
    assert_int_equal(classes_of(3, CLNET_LOSS_SQUARED_ERROR), 0);
    assert_int_equal(classes_of(1, CLNET_LOSS_DEFAULT), 2);
    for (int i = 0; i < 60; i++)
        targets[i] += 18;
    assert_int_equal(classes_of(1, CLNET_LOSS_DEFAULT), 0);
    targets[0] = 0;
    assert_int_equal(classes_of(1, CLNET_LOSS_DEFAULT), 20);
    targets[7] = 250;
    assert_int_equal(classes_of(1, CLNET_LOSS_DEFAULT), 0);
    assert_int_equal(classes_of(1, CLNET_LOSS_CROSS_ENTROPY), 251);
    targets[7] = 0.5F;
    assert_int_equal(classes_of(1, CLNET_LOSS_DEFAULT), 0);
    assert_fails(prepare(60, 1, 0, (clnet_sweep_options){.loss = CLNET_LOSS_CROSS_ENTROPY}, &data),
                 CLNET_ERROR_INPUT, "example 7 is neither");
    assert_fails(prepare(2, 1, 0, (clnet_sweep_options){0}, &data), CLNET_ERROR_INPUT, "too few");
    memset(targets, 0, sizeof targets);
    assert_fails(prepare(60, 1, 0, (clnet_sweep_options){0}, &data), CLNET_ERROR_INPUT,
                 "one class");
}

static void bad_grids_are_refused(void **state) {
    (void)state;
    const struct {
        clnet_sweep_options options;
        const char *words;
    } cases[] = {
        {{.width_count = 1, .widths = (int64_t[]){0}}, "a width must be from 1"},
        {{.depth_count = 2, .depths = (int64_t[]){2, 2}}, "the depth 2 is listed twice"},
        {{.learning_rate_count = 1, .learning_rates = (double[]){NAN}},
         "learning rate must be positive"},
        {{.depth_count = 1}, "NULL"},
        {{.seeds = INT64_MAX}, "more than 100000 networks"},
        {{.patience = -2}, "patience"},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_sweep_options given = cases[i].options;
        clnet_sweep_options full;
        given.size = sizeof given;
        assert_fails(cn_sweep_options_read(&given, &full), CLNET_ERROR_INPUT, cases[i].words);
    }
}

static void members_are_dealt_by_cost_and_speed(void **state) {
    (void)state;
    clnet_sweep_options options = {.depth_count = 3,
                                   .depths = (int64_t[]){1, 2, 3},
                                   .width_count = 3,
                                   .widths = (int64_t[]){8, 32, 128},
                                   .learning_rate_count = 1,
                                   .learning_rates = (double[]){0.1},
                                   .seeds = 4};
    int dealt = 0;
    for (int index = 0; index < 2; index++) {
        clnet_ranking ranking = {.task = {.inputs = 64, .outputs = 10}};
        cn_worker worker = {.index = index, .count = 2, .speeds = (double[]){0.25, 0.75}};
        cn_member **own = NULL;
        int count = 0;
        assert_ok(cn_sweep_list_members(&options, &ranking));
        assert_ok(
            cn_sweep_deal(&(cn_sweep_run){.worker = &worker, .ranking = &ranking}, &own, &count));
        assert_close(worker.work_share, worker.speeds[index], 0.01);
        dealt += count;
        cn_arena_free(&ranking.arena);
    }
    assert_int_equal(dealt, 36);
}

static int bodies_for(const cn_sweep_data *data, int shapes, const cn_target *target) {
    cn_sweep_graph sweep = {
        .data = data, .in_strands = true, .keeps_best = true, .batch = 32, .replicas = 4};
    for (int i = 0; i < shapes; i++) {
        cn_sweep_shape shape = {0};
        assert_ok(cn_sweep_model(&data->task,
                                 &(clnet_sweep_member){.depth = 2 + i % 3, .width = 33 + 8 * i},
                                 &shape.model));
        assert_ok(CN_PUSH(&arena, sweep.shapes, shape));
    }
    assert_ok(cn_sweep_build(&sweep));
    cn_plan *plan = plan_for(sweep.graph, target, CLNET_SCHEDULE_AUTO);
    cn_program program;
    assert_ok(cn_emit(plan, &program));
    assert_int_equal(program.kernel_count, 1);
    int bodies = plan->strands->bodies.count;
    cn_program_free(&program);
    cn_plan_destroy(plan);
    CN_EACH (shape, sweep.shapes)
        clnet_model_destroy(shape->model);
    return bodies;
}

static void eight_times_the_shapes_are_one_kernel_of_much_the_same_size(void **state) {
    (void)state;
    for (int row = 0; row < 100; row++)
        targets[row] = (float)(row % 10);
    cn_sweep_data data;
    assert_ok(prepare(100, 1, 0, (clnet_sweep_options){0}, &data));
    assert_true(bodies_for(&data, 24, &cpu) < 2 * bodies_for(&data, 3, &cpu));
    assert_true(bodies_for(&data, 24, &gpu) < 2 * bodies_for(&data, 3, &gpu));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_split_is_stratified_and_trains_on_every_class),
        cmocka_unit_test(only_its_own_seed_changes_the_split),
        cmocka_unit_test(a_given_test_part_is_kept_and_only_training_examples_are_measured),
        cmocka_unit_test(targets_are_classes_or_numbers),
        cmocka_unit_test(bad_grids_are_refused),
        cmocka_unit_test(members_are_dealt_by_cost_and_speed),
        cmocka_unit_test(eight_times_the_shapes_are_one_kernel_of_much_the_same_size),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
