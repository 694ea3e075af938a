// One small run with everything on, which must give the same bits however it is fed or stopped.
// tests/cli/test_training.py has the same shapes, so that it needs no kernels of its own.
#include "jobs/train_setup.h"
#include "support/compare.h"
#include "support/folder.h"
#include "support/interpreter.h"
#include "support/training_cases.h"

#include <string.h>
#include <time.h>

enum { TRAIN = 50, TEST = 48, SIDE = 6, COLOURS = 2, BATCH = 6, EPOCHS = 4, STEPS_IN_EPOCH = 7 };
enum { MOST_WEIGHTS = 512, THREE_BATCHES = 9 * 3 * BATCH * (SIDE * SIDE * COLOURS + 4) };

static const char model_text[] =
    "{\"version\": 1, \"input\": [2, 4, 4], \"layers\": [{\"type\": \"dense\", \"outputs\": 8},"
    "{\"type\": \"batch_norm\"}, {\"type\": \"relu\"}, {\"type\": \"dropout\", \"rate\": 0.25},"
    "{\"type\": \"dense\", \"outputs\": 3}]}";

typedef struct {
    double figures[EPOCHS][4];
    float weights[MOST_WEIGHTS];
    int64_t best_epoch;
} outcome;

typedef struct {
    outcome found;
    int calls_left; // of on_progress, before it asks to stop; negative for never
    clnet_report report;
    clnet_train_summary summary;
} watcher;

static bool note_epoch(void *context, const clnet_epoch *epoch) {
    const double figures[] = {epoch->loss, epoch->validation_loss, epoch->test_loss,
                              epoch->test_accuracy};
    memcpy(((watcher *)context)->found.figures[epoch->number - 1], figures, sizeof figures);
    return true;
}

static bool count_down(void *context, int64_t steps_done, int64_t steps_total) {
    return steps_done <= steps_total && ((watcher *)context)->calls_left-- != 0;
}

static training_task make_task(void) {
    uint8_t x[TRAIN + TEST][SIDE * SIDE * COLOURS];
    uint8_t y[TRAIN + TEST];
    uint64_t seed = 1;
    for (int i = 0; i < TRAIN + TEST; i++) {
        y[i] = (uint8_t)(3 * next_uniform(&seed));
        for (int j = 0; j < SIDE * SIDE * COLOURS; j++)
            x[i][j] = (uint8_t)(100 * next_uniform(&seed) + (j % COLOURS == y[i] ? 100 : 0));
    }
    training_task task = {.options = {.size = sizeof task.options,
                                      .epochs = EPOCHS,
                                      .batch = BATCH,
                                      .learning_rate = 0.02,
                                      .warmup_steps = 10,
                                      .validation = 0.2,
                                      .patience = EPOCHS,
                                      .crop = true,
                                      .flip = true,
                                      .standardize = true,
                                      .pad = 1,
                                      .seed = 7}};
    assert_ok(clnet_model_parse(model_text, 0, NULL, &task.model));
    task.data = split_data((clnet_array){CLNET_U8, 4, {TRAIN + TEST, SIDE, SIDE, COLOURS}, x},
                           (clnet_array){CLNET_U8, 2, {TRAIN + TEST, 1}, y}, TRAIN);
    return task;
}

static clnet_status train(training_task *task, int calls, watcher *seen) {
    *seen = (watcher){.calls_left = calls,
                      .report.size = sizeof seen->report,
                      .summary.size = sizeof seen->summary};
    task->options.on_epoch = note_epoch;
    task->options.on_progress = count_down;
    task->options.context = seen;
    task->options.summary = &seen->summary;
    clnet_status status =
        clnet_train(test_device(), task->model, task->data, &task->options, &seen->report);
    float *into = seen->found.weights;
    CN_EACH (parameter, task->model->parameters) {
        int64_t count = parameter->values ? cn_shape_elements(&parameter->shape) : 0;
        for (int64_t i = 0; i < count; i++)
            *into++ = parameter->values[i];
    }
    seen->found.best_epoch = seen->summary.best_epoch;
    return status;
}

static watcher resident;

static int train_resident(void **state) {
    (void)state;
    training_task task = make_task();
    clnet_status status = train(&task, -1, &resident);
    training_task_free(&task);
    return status != CLNET_OK;
}

static void the_first_epoch_matches_the_interpreter(void **state) {
    (void)state;
    training_task task = make_task();
    cn_training training;
    assert_ok(cn_training_check(&training, task.model, task.data, &task.options));
    assert_ok(cn_training_build(&training));
    interpreter *oracle = interpreter_create(training.graph, task.options.seed);
    const cn_train_pass *pass = &training.passes[CN_TRAINING_PASS];
    assert_ok(interpreter_run_routine(oracle, pass->full_routine, STEPS_IN_EPOCH - 1));
    assert_ok(interpreter_run_routine(oracle, pass->short_routine, 1));
    assert_close(resident.found.figures[0][0],
                 interpreter_read(oracle, pass->loss_sum)[0] / (double)pass->examples.count, 2e-5);
    interpreter_destroy(oracle);
    clnet_graph_destroy(training.graph);
    training_task_free(&task);
}

static void streaming_gives_the_same_bits(void **state) {
    (void)state;
    training_task task = make_task();
    task.options.stream = true;
    task.options.data_limit = THREE_BATCHES;
    watcher seen;
    assert_ok(train(&task, -1, &seen));
    assert_memory_equal(&seen.found, &resident.found, sizeof seen.found);
    assert_true(seen.summary.streamed && !resident.summary.streamed);
    assert_true(seen.summary.data_wait_share > 0 && seen.summary.data_wait_share < 1);
    assert_true(resident.summary.data_wait_share == 0);
    assert_true(seen.report.bytes_to_device >
                (int64_t)EPOCHS * (TRAIN + TEST) * SIDE * SIDE * COLOURS);
    training_task_free(&task);
}

// The stops fall within every pass. The same model goes on each time, as it was left.
static void stopping_and_resuming_gives_the_same_bits(void **state) {
    (void)state;
    training_task task = make_task();
    task.options.checkpoint = "run.ckpt";
    task.options.resume = true;
    task.options.data_limit = THREE_BATCHES;
    watcher seen;
    int64_t steps = 0;
    int runs = 0;
    for (clnet_status status = CLNET_INTERRUPTED; status != CLNET_OK; runs++) {
        assert_int_equal(status, CLNET_INTERRUPTED);
        task.options.stream = runs % 3 < 2;
        status = train(&task, 3 + 2 * (runs % 4), &seen);
        assert_int_equal(seen.report.restored_steps, steps);
        steps += seen.report.steps;
    }
    assert_in_range(runs, 5, 15);
    assert_int_equal(steps, EPOCHS * STEPS_IN_EPOCH);
    assert_memory_equal(&seen.found, &resident.found, sizeof seen.found);
    training_task_free(&task);
}

// Stands for an epoch that takes longer than the second between two looks at the loss.
static bool dawdle_once(void *context, int64_t steps_done, int64_t steps_total) {
    (void)steps_total;
    bool *has_dawdled = context;
    if (steps_done > 0 && !*has_dawdled)
        *has_dawdled = nanosleep(&(struct timespec){1, 10000000}, NULL) == 0;
    return true;
}

static void a_loss_that_is_not_finite_stops_within_the_epoch(void **state) {
    (void)state;
    training_task task = make_task();
    watcher seen;
    assert_ok(train(&task, -1, &seen));
    const cn_parameter *first = &task.model->parameters.items[0];
    for (int64_t i = 0; i < cn_shape_elements(&first->shape); i++)
        first->values[i] = 3e38F;
    bool has_dawdled = false;
    task.options.on_epoch = NULL;
    task.options.on_progress = dawdle_once;
    task.options.context = &has_dawdled;
    assert_fails(clnet_train(test_device(), task.model, task.data, &task.options, &seen.report),
                 CLNET_ERROR_RUN, "epoch 1, step 1: the loss is not finite");
    assert_in_range(seen.report.steps, 1, STEPS_IN_EPOCH - 1);
    training_task_free(&task);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_epoch_matches_the_interpreter),
        cmocka_unit_test(streaming_gives_the_same_bits),
        test_in_folder(stopping_and_resuming_gives_the_same_bits),
        cmocka_unit_test(a_loss_that_is_not_finite_stops_within_the_epoch),
    };
    return cmocka_run_group_tests(tests, train_resident, NULL);
}
