// Training through the public API.
#include "base/numbers.h"
#include "support/compare.h"
#include "support/folder.h"
#include "support/training_cases.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS_IN_EPOCH = 3, BIASES = 33 };

typedef struct {
    int64_t stop_at_epoch; // 0 for never
    int64_t stop_at_step;
    clnet_epoch epochs[PINNED_EPOCHS];
    int count;
    int64_t steps_seen;
    bool went_back;
    clnet_report report;
} history;

static bool note_epoch(void *context, const clnet_epoch *epoch) {
    history *seen = context;
    seen->epochs[seen->count++ % PINNED_EPOCHS] = *epoch;
    return epoch->number != seen->stop_at_epoch;
}

static bool note_progress(void *context, int64_t steps_done, int64_t steps_total) {
    history *seen = context;
    seen->went_back = seen->went_back || steps_done < seen->steps_seen || steps_done > steps_total;
    seen->steps_seen = steps_done;
    return seen->stop_at_step == 0 || steps_done < seen->stop_at_step;
}

static clnet_status train(training_task *task, history *seen) {
    task->options.on_epoch = note_epoch;
    task->options.on_progress = note_progress;
    task->options.context = seen;
    seen->report.size = sizeof seen->report;
    return clnet_train(test_device(), task->model, task->data, &task->options, &seen->report);
}

static void losses_match_pytorch(void **state) {
    (void)state;
    for (int i = 0; i < PINNED_OPTIMIZERS; i++) {
        training_task task = pinned_task(&pinned_cases[i]);
        history seen = {0};
        assert_ok(train(&task, &seen));
        assert_int_equal(seen.count, PINNED_EPOCHS);
        for (int epoch = 0; epoch < PINNED_EPOCHS; epoch++)
            check_pinned_epoch(&pinned_cases[i], &seen.epochs[epoch], 2e-5);
        assert_int_equal(seen.report.steps, PINNED_EPOCHS * STEPS_IN_EPOCH);
        assert_false(seen.went_back);
        training_task_free(&task);
    }
}

static void read_biases(const training_task *task, float biases[BIASES]) {
    assert_ok(clnet_model_read(task->model, "dense1.bias", biases, BIASES));
}

static void an_epoch_moves_only_its_metrics(void **state) {
    (void)state;
    history seen[2] = {{0}};
    for (int i = 0; i < 2; i++) {
        training_task task = pinned_task(&pinned_cases[0]);
        task.options.epochs = i + 1;
        assert_ok(train(&task, &seen[i]));
        training_task_free(&task);
    }
    assert_int_equal(seen[1].report.bytes_to_device, seen[0].report.bytes_to_device);
    assert_in_range(seen[1].report.bytes_from_device - seen[0].report.bytes_from_device, 16, 128);
}

static void an_interrupted_run_saves_its_weights(void **state) {
    (void)state;
    training_task whole = pinned_task(&pinned_cases[0]);
    training_task stopped = pinned_task(&pinned_cases[0]);
    whole.options.epochs = 2;
    stopped.options.out = "trained.npz";
    history seen = {.stop_at_epoch = 2};
    assert_ok(train(&whole, &(history){0}));
    assert_fails(train(&stopped, &seen), CLNET_INTERRUPTED, "after 6 of 30 steps");
    assert_int_equal(seen.report.steps, 2 * STEPS_IN_EPOCH);

    float wanted[BIASES];
    float got[BIASES];
    training_task loaded = pinned_task(&pinned_cases[0]);
    assert_ok(clnet_model_load_weights(loaded.model, "trained.npz"));
    read_biases(&whole, wanted);
    read_biases(&loaded, got);
    assert_memory_equal(got, wanted, sizeof got);

    seen = (history){.stop_at_step = 4};
    stopped.options.epochs = 1000000;
    assert_int_equal(train(&stopped, &seen), CLNET_INTERRUPTED);
    assert_in_range(seen.report.steps, 4, 3 * STEPS_IN_EPOCH);
    assert_ok(clnet_model_load_weights(loaded.model, "trained.npz"));
    read_biases(&loaded, got);
    assert_memory_not_equal(got, wanted, sizeof got);
    training_task_free(&whole);
    training_task_free(&stopped);
    training_task_free(&loaded);
}

static void a_failed_run_changes_nothing(void **state) {
    (void)state;
    training_task task = pinned_task(&pinned_cases[0]);
    history seen = {0};
    task.options.out = "absent/trained.npz";
    assert_fails(train(&task, &seen), CLNET_ERROR_INPUT, "absent");
    assert_int_equal(seen.report.launches, 0);

    // The outputs overflow at once.
    float before[BIASES];
    float after[BIASES];
    float weights[BIASES * 3];
    for (int i = 0; i < BIASES * 3; i++)
        before[i / 3] = weights[i] = 1e30F;
    assert_ok(clnet_model_write(task.model, "dense1.bias", before, BIASES));
    assert_ok(clnet_model_write(task.model, "dense2.weight", weights, CN_COUNT(weights)));
    task.options.out = "trained.npz";
    assert_fails(train(&task, &seen), CLNET_ERROR_RUN, "epoch 1, step 1: the loss is not finite");
    assert_int_equal(seen.count, 0);
    assert_int_equal(count_entries(".", NULL), 0);
    read_biases(&task, after);
    assert_memory_equal(after, before, sizeof after);
    training_task_free(&task);
}

static void a_model_larger_than_the_device_is_refused(void **state) {
    (void)state;
    training_task task = pinned_task(&pinned_cases[0]);
    clnet_model_destroy(task.model);
    task.model = clnet_model_create();
    clnet_model_set_input(task.model, 1, (int64_t[]){7});
    for (int i = 0; i < 2; i++)
        clnet_model_add_dense(task.model, NULL, 1000000);
    assert_int_equal(train(&task, &(history){0}), CLNET_ERROR_DEVICE);
    training_task_free(&task);
}

// Shuffled, from drawn weights, on noise with one bright row that gives the class.
static history train_example_mlp(const char *gemm, uint64_t seed) {
    enum { COUNT = 256, SIDE = 28, EPOCHS = 3 };
    static uint8_t images[COUNT][SIDE][SIDE];
    uint8_t labels[COUNT];
    uint64_t noise = 1;
    for (int i = 0; i < COUNT; i++) {
        labels[i] = (uint8_t)(i % 10);
        for (int j = 0; j < SIDE * SIDE; j++)
            images[i][j / SIDE][j % SIDE] =
                (uint8_t)(next_uniform(&noise) * (j / SIDE == labels[i] ? 256 : 64));
    }
    training_task task = {.options = {.size = sizeof task.options, .epochs = EPOCHS, .seed = seed}};
    assert_ok(clnet_model_load(CLNET_SOURCE_DIR "/examples/mlp.json", 0, NULL, &task.model));
    assert_ok(clnet_data_create(&(clnet_array){CLNET_U8, 3, {COUNT, SIDE, SIDE}, images},
                                &(clnet_array){CLNET_U8, 1, {COUNT}, labels}, NULL, NULL,
                                &task.data));
    assert_int_equal(setenv("CLNET_GEMM", gemm, 1), 0);
    char *plan = NULL;
    assert_ok(clnet_train_plan(test_device(), task.model, NULL, NULL, CLNET_PLAN_SUMMARY, &plan));
    assert_int_equal(strstr(plan, "CLBlast") != NULL, strcmp(gemm, "clblast") == 0);
    clnet_text_destroy(plan);
    history seen = {0};
    assert_ok(train(&task, &seen));
    assert_int_equal(unsetenv("CLNET_GEMM"), 0);
    training_task_free(&task);
    return seen;
}

static void clblast_and_our_product_give_the_same_losses(void **state) {
    (void)state;
    history own = train_example_mlp("own", 1);
    history library = train_example_mlp("clblast", 1);
    assert_int_equal(own.count, 3);
    for (int i = 0; i < own.count; i++)
        assert_close(library.epochs[i].loss, own.epochs[i].loss, 1e-4);
    assert_true(own.epochs[2].loss < 0.9 * own.epochs[0].loss);
    assert_true(isnan(own.epochs[2].test_accuracy));
}

static void the_seed_decides_the_result(void **state) {
    (void)state;
    double loss = train_example_mlp("own", 1).epochs[2].loss;
    assert_true(train_example_mlp("own", 1).epochs[2].loss == loss);
    assert_true(train_example_mlp("own", 2).epochs[2].loss != loss);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losses_match_pytorch),
        cmocka_unit_test(an_epoch_moves_only_its_metrics),
        test_in_folder(an_interrupted_run_saves_its_weights),
        test_in_folder(a_failed_run_changes_nothing),
        cmocka_unit_test(a_model_larger_than_the_device_is_refused),
        cmocka_unit_test(clblast_and_our_product_give_the_same_losses),
        cmocka_unit_test(the_seed_decides_the_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
