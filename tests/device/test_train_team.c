// One small run, on one device, on several, and on ranks. Each device compiles a program of its
// own, so all tests keep to the same few teams.
#include "base/clock.h"
#include "front/model.h"
#include "io/dataset.h"
#include "runtime/opencl.h"
#include "runtime/team.h"
#include "support/folder.h"
#include "support/pocl.h"
#include "support/thread_ranks.h"
#include "support/training_cases.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Two devices get 4 and 3 of a batch, and the second gets nothing of the short one.
enum { TRAIN = 29, TEST = 27, INPUTS = 5, BATCH = 7, EPOCHS = 4, STEPS = 20 };

// The last two layers fill a bucket, and the first is in another.
static const char model_text[] =
    "{\"version\": 1, \"input\": [5], \"layers\": ["
    "{\"type\": \"dense\", \"outputs\": 256, \"activation\": \"tanh\"},"
    "{\"type\": \"dense\", \"outputs\": 256}, {\"type\": \"dropout\", \"rate\": 0.25},"
    "{\"type\": \"dense\", \"outputs\": 3}]}";

// ---- The library's calls, which the linker sends here

static _Thread_local bool is_main_thread;
static atomic_int launches_until_failure; // on threads other than the main one; 0 for never

// The second device gets a wrong sum in these steps, counted from 1, as if it rounded otherwise.
static int spoilt_steps[2];
static int steps_summed; // by that device

static atomic_int copies; // between buffers, by any thread

// While `is_tracing`, the first device's launches, copies and sums of buckets, as L, C and S.
static atomic_bool is_tracing;
static char trace[64];
static pthread_mutex_t trace_lock = PTHREAD_MUTEX_INITIALIZER;

static void add_to_trace(char event) {
    pthread_mutex_lock(&trace_lock);
    if (is_tracing && (event == 'C' || *trace) && strlen(trace) + 1 < sizeof trace)
        trace[strlen(trace)] = event;
    pthread_mutex_unlock(&trace_lock);
}

static bool is_first_bucket_on_its_way(void) {
    pthread_mutex_lock(&trace_lock);
    bool on_its_way = strcmp(trace, "C") == 0;
    pthread_mutex_unlock(&trace_lock);
    return on_its_way;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
__typeof__(clEnqueueNDRangeKernel) __real_clEnqueueNDRangeKernel;
__typeof__(clEnqueueCopyBuffer) __real_clEnqueueCopyBuffer;
__typeof__(cn_worker_sum) __real_cn_worker_sum;

cl_int __wrap_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                     const size_t *offset, const size_t *grid, const size_t *group,
                                     cl_uint awaited, const cl_event *events, cl_event *event) {
    if (!is_main_thread && launches_until_failure > 0 && --launches_until_failure == 0)
        return CL_OUT_OF_RESOURCES;
    if (is_main_thread && is_tracing) {
        // The limit only turns a hang into a failure.
        for (double end = cn_clock_seconds() + 120;
             is_first_bucket_on_its_way() && cn_clock_seconds() < end;)
            nanosleep(&(struct timespec){0, 1000000}, NULL);
        add_to_trace('L');
    }
    return __real_clEnqueueNDRangeKernel(queue, kernel, rank, offset, grid, group, awaited, events,
                                         event);
}

cl_int __wrap_clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to,
                                  size_t from_offset, size_t to_offset, size_t bytes,
                                  cl_uint awaited, const cl_event *events, cl_event *event) {
    copies++;
    if (is_main_thread)
        add_to_trace('C');
    return __real_clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, bytes, awaited,
                                      events, event);
}

clnet_status __wrap_cn_worker_sum(cn_worker *worker, float *values, int64_t count) {
    clnet_status status = __real_cn_worker_sum(worker, values, count);
    if (worker->index == 0)
        add_to_trace('S');
    if (worker->index == 1 && count > (int64_t)256 * 256) {
        steps_summed++;
        values[0] += (float)(steps_summed == spoilt_steps[0] || steps_summed == spoilt_steps[1]);
    }
    return status;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// ---- Runs

typedef struct {
    training_task task;
    int64_t stop_from; // the step from which on_progress asks to stop; 0 for none
    int64_t last_progress;
    double figures[EPOCHS][4];
    clnet_report report;
    clnet_train_summary summary;
} run;

static bool note_epoch(void *context, const clnet_epoch *epoch) {
    const double figures[] = {epoch->loss, epoch->accuracy, epoch->test_loss, epoch->test_accuracy};
    memcpy(((run *)context)->figures[(epoch->number - 1) % EPOCHS], figures, sizeof figures);
    return true;
}

static bool note_progress(void *context, int64_t steps_done, int64_t steps_total) {
    run *self = context;
    self->last_progress = steps_total == STEPS ? steps_done : -1;
    return self->stop_from == 0 || steps_done < self->stop_from;
}

// Different seeds give different examples.
static void prepare(run *self, uint64_t seed) {
    float x[TRAIN + TEST][INPUTS];
    uint8_t y[TRAIN + TEST];
    for (int i = 0; i < TRAIN + TEST; i++) {
        y[i] = (uint8_t)(3 * next_uniform(&seed));
        for (int j = 0; j < INPUTS; j++)
            x[i][j] = (float)next_uniform(&seed) - (float)(j == y[i]);
    }
    *self = (run){.task.options = {.size = sizeof self->task.options,
                                   .epochs = EPOCHS,
                                   .batch = BATCH,
                                   .optimizer = CLNET_OPTIMIZER_SGD,
                                   .learning_rate = 0.05,
                                   .momentum = 0.5,
                                   .seed = 7,
                                   .on_epoch = note_epoch,
                                   .on_progress = note_progress,
                                   .context = self,
                                   .summary = &self->summary},
                  .report.size = sizeof self->report,
                  .summary.size = sizeof self->summary};
    assert_ok(clnet_model_parse(model_text, 0, NULL, &self->task.model));
    self->task.data = split_data((clnet_array){CLNET_F32, 2, {TRAIN + TEST, INPUTS}, x},
                                 (clnet_array){CLNET_U8, 1, {TRAIN + TEST}, y}, TRAIN);
}

static clnet_status train_as_rank(clnet_device *device, int rank, void *runs) {
    run *self = (run *)runs + rank;
    return clnet_train(device, self->task.model, self->task.data, &self->task.options,
                       &self->report);
}

// The team of three streams its data, in windows of two or three steps.
static clnet_status train(run *self, int devices) {
    static const char *const names[] = {"0", "0,1", "0,1,2"};
    self->task.options.stream = devices == 3;
    self->task.options.data_limit = devices == 3 ? 9 * 7 * 4 * (INPUTS + 1) : 0;
    clnet_device *device = NULL;
    assert_ok(clnet_device_create("pocl", names[devices - 1], &device));
    clnet_status status = train_as_rank(device, 0, self);
    clnet_device_destroy(device);
    return status;
}

// `tolerance` is relative to each parameter's largest value.
static void assert_same_weights(const run *got, const run *wanted, double tolerance) {
    for (int i = 0; i < wanted->task.model->parameters.count; i++) {
        const cn_parameter *own = &wanted->task.model->parameters.items[i];
        const float *values = got->task.model->parameters.items[i].values;
        assert_non_null(values);
        double largest = 0;
        for (int64_t j = 0; j < cn_shape_elements(&own->shape); j++)
            largest = fmax(largest, fabsf(own->values[j]));
        for (int64_t j = 0; j < cn_shape_elements(&own->shape); j++)
            assert_close(values[j], own->values[j], tolerance * largest);
    }
}

static void assert_agree(const run *got, const run *wanted, double tolerance) {
    assert_same_weights(got, wanted, tolerance);
    for (int epoch = 0; epoch < EPOCHS; epoch++)
        for (int i = 0; i < CN_COUNT(got->figures[0]); i++)
            assert_close(got->figures[epoch][i], wanted->figures[epoch][i],
                         tolerance * wanted->figures[epoch][i]);
}

static run on_one;
static run on_two;

static int train_on_one_and_two(void **state) {
    (void)state;
    prepare(&on_one, 1);
    prepare(&on_two, 1);
    assert_ok(clnet_usage_create(&on_two.task.options.usage));
    return train(&on_one, 1) != CLNET_OK || train(&on_two, 2) != CLNET_OK;
}

static int free_runs(void **state) {
    (void)state;
    clnet_usage_destroy(on_two.task.options.usage);
    training_task_free(&on_one.task);
    training_task_free(&on_two.task);
    return 0;
}

// ---- Tests

static void two_devices_give_the_weights_of_one(void **state) {
    (void)state;
    assert_true(on_one.figures[EPOCHS - 1][0] < 0.5 * on_one.figures[0][0]);
    assert_agree(&on_two, &on_one, 1e-4);
    assert_int_equal(on_two.report.steps, STEPS);
    assert_int_equal(on_two.last_progress, STEPS);
    const clnet_usage *usage = on_two.task.options.usage;
    const double examples[] = {3 * 17 + 14, 3 * 12 + 13};
    assert_int_equal(clnet_usage_count(usage), 2);
    for (int i = 0; i < 2; i++) {
        clnet_device_usage device = {.size = sizeof device};
        assert_ok(clnet_usage_describe(usage, i, &device));
        assert_close(device.work_share, examples[i] / (3 * TRAIN + TEST), 1e-12);
        assert_true(device.busy_share > 0 && device.busy_share < 1);
        assert_true(device.bytes_exchanged > (int64_t)STEPS * 256 * 256 * 4);
    }
}

static void three_devices_that_stream_give_them_too(void **state) {
    (void)state;
    run self;
    prepare(&self, 1);
    assert_ok(train(&self, 3));
    assert_true(self.summary.streamed);
    assert_agree(&self, &on_one, 1e-4);
    training_task_free(&self.task);
}

// A launch that follows the first bucket is held back until that has been summed.
static void gpus_sum_a_bucket_before_the_last_launch_and_cpus_copy_none(void **state) {
    (void)state;
    run self;
    prepare(&self, 1);
    assert_ok(clnet_profile_create(&self.task.options.profile));
    is_tracing = true;
    assert_ok(train(&self, 2));
    is_tracing = false;
    const char *shape = getenv("CLNET_TARGET");
    if (shape && strcmp(shape, "gpu") == 0) {
        size_t launches = strspn(trace + 2, "L");
        assert_memory_equal(trace, "CSL", 3);
        assert_memory_equal(trace + 2 + launches, "CSCCL", 5); // the other bucket, and the sequel
    } else {
        assert_string_equal(trace, "");
    }
    assert_agree(&self, &on_two, 0);
    clnet_profile_totals totals = {.size = sizeof totals};
    assert_ok(clnet_profile_summarize(self.task.options.profile, &totals));
    assert_true(totals.bytes_from_device > (int64_t)STEPS * 256 * 256 * 4);
    clnet_profile_destroy(self.task.options.profile);
    training_task_free(&self.task);
}

static void machines_overlap_their_sums_and_get_the_same_bits(void **state) {
    (void)state;
    run runs[2];
    cn_first_error results[2];
    prepare(&runs[0], 1);
    prepare(&runs[1], 1);
    copies = 0;
    run_thread_machines(2, "0", train_as_rank, runs, results);
    assert_true(copies >= 2 * STEPS * 4); // each rank's two buckets, aside and back
    for (int rank = 0; rank < 2; rank++) {
        assert_ok(cn_first_error_raise(&results[rank]));
        assert_agree(&runs[rank], &on_two, 0);
        training_task_free(&runs[rank].task);
    }
}

// Each part is a new process's worth: nothing but the file passes from one to the next.
static void run_in_parts(const int *devices, int parts, run *self) {
    int64_t steps = 0;
    for (int part = 0; part < parts; part++) {
        prepare(self, 1);
        self->task.options.checkpoint = "run.ckpt";
        self->task.options.resume = true;
        self->stop_from = part + 1 < parts ? steps + 2 : 0;
        assert_int_equal(train(self, devices[part]),
                         part + 1 < parts ? CLNET_INTERRUPTED : CLNET_OK);
        assert_int_equal(self->report.restored_steps, steps);
        steps += self->report.steps;
        if (part + 1 < parts)
            training_task_free(&self->task);
    }
    assert_int_equal(steps, STEPS);
}

static void a_checkpoint_goes_on_with_any_number_of_devices(void **state) {
    (void)state;
    run self;
    run_in_parts((int[]){2, 1, 2, 3, 1}, 5, &self);
    assert_agree(&self, &on_one, 1e-4);
    training_task_free(&self.task);
}

static void stopping_and_resuming_gives_a_team_the_same_bits(void **state) {
    (void)state;
    run self;
    run_in_parts((int[]){2, 2, 2, 2, 2}, 5, &self);
    assert_agree(&self, &on_two, 0);
    training_task_free(&self.task);
}

static void assert_ranks_end(run *runs, clnet_status status, const char *words) {
    cn_first_error results[2];
    run_thread_ranks(2, "0,1", train_as_rank, runs, results);
    for (int rank = 0; rank < 2; rank++)
        assert_fails(cn_first_error_raise(&results[rank]), status, words);
}

// Rank 1 stands for another machine, where the folder of the files does not exist.
static void ranks_stop_together_and_go_on_from_the_file_of_the_first(void **state) {
    (void)state;
    for (int part = 0; part < 2; part++) {
        run runs[2];
        for (int rank = 0; rank < 2; rank++) {
            prepare(&runs[rank], 1);
            runs[rank].task.options.checkpoint = rank ? "elsewhere/run.ckpt" : "run.ckpt";
            runs[rank].task.options.log = rank ? "elsewhere/log.csv" : "log.csv";
            runs[rank].task.options.resume = true;
        }
        runs[1].stop_from = part == 0 ? 7 : 0;
        assert_ranks_end(runs, part == 0 ? CLNET_INTERRUPTED : CLNET_OK,
                         part == 0 ? "after 8 of 20 steps" : "");
        for (int rank = 0; rank < 2; rank++) {
            assert_int_equal(runs[rank].report.steps, part == 0 ? 8 : STEPS - 8);
            if (part == 1)
                assert_agree(&runs[rank], &on_two, 0);
            training_task_free(&runs[rank].task);
        }
    }
    assert_int_equal(count_entries(".", NULL), 2);
}

// The states are made alike after 256 steps, at the end of that epoch, and the weights at the end.
static void devices_do_not_drift_apart(void **state) {
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip(); // it would double the time, and resuming sends the states in the same way
#endif
    run runs[2][2];
    for (int spoilt = 0; spoilt < 2; spoilt++) {
        for (int rank = 0; rank < 2; rank++) {
            prepare(&runs[spoilt][rank], 1);
            runs[spoilt][rank].task.options.epochs = 53;
        }
        steps_summed = 0;
        spoilt_steps[0] = spoilt ? 260 : 0;
        spoilt_steps[1] = spoilt ? 265 : 0;
        assert_ranks_end(runs[spoilt], CLNET_OK, "");
        assert_int_equal(steps_summed, 265);
    }
    for (int rank = 0; rank < 2; rank++)
        assert_same_weights(&runs[1][rank], &runs[0][0], 0);
    for (int i = 0; i < 4; i++)
        training_task_free(&runs[i / 2][i % 2].task);
}

static void ranks_that_were_given_different_things_are_refused(void **state) {
    (void)state;
    static const char *const words[] = {"differ in the training data", "differ in the batch",
                                        "differ in the number of epochs", "differ in the momentum",
                                        "learning rate"};
    for (int i = 0; i < CN_COUNT(words); i++) {
        run runs[2];
        prepare(&runs[0], 1);
        prepare(&runs[1], i == 0 ? 2 : 1);
        clnet_train_options *other = &runs[1].task.options;
        other->batch += i == 1;
        other->epochs += i == 2;
        other->momentum *= i != 3;
        other->learning_rate *= i == 4 ? -1 : 1;
        assert_ranks_end(runs, CLNET_ERROR_INPUT, words[i]);
        training_task_free(&runs[0].task);
        training_task_free(&runs[1].task);
    }
}

// The launches in a row are those of a whole step, so some fail while a bucket is on its way.
static void a_device_that_fails_stops_the_team(void **state) {
    (void)state;
    int per_step = (int)(on_two.report.launches / 2 / STEPS);
    for (int i = 0; i <= per_step; i++) {
        run self;
        prepare(&self, 1);
        self.task.options.out = "trained.json";
        launches_until_failure = STEPS / 2 * per_step + i;
        assert_fails(train(&self, 2), CLNET_ERROR_DEVICE, "device 1: ");
        assert_contains(clnet_last_error(), "launching a kernel");
        assert_in_range(self.report.steps, 1, STEPS - 1);
        assert_null(self.task.model->parameters.items[0].values);
        training_task_free(&self.task);
    }
    assert_int_equal(count_entries(".", NULL), 0);
}

static void a_loss_that_is_not_finite_on_one_device_stops_the_team(void **state) {
    (void)state;
    run self;
    prepare(&self, 1);
    float *x = (float *)self.task.data->parts[CLNET_DATA_TRAIN].x.data;
    x[0] = NAN;
    cn_first_error alone = {0};
    cn_first_error_keep(&alone, train(&self, 1));
    assert_contains(alone.message, "the loss is not finite");
    assert_int_equal(train(&self, 2), CLNET_ERROR_RUN);
    assert_string_equal(clnet_last_error(), alone.message);
    training_task_free(&self.task);
}

int main(void) {
    is_main_thread = true;
    // All have one core. Two run each command as it is queued, and the third does so later.
    setenv("POCL_MAX_PTHREAD_COUNT", "1", 1);
    if (!use_pocl("basic basic pthread"))
        return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_devices_give_the_weights_of_one),
        cmocka_unit_test(three_devices_that_stream_give_them_too),
        cmocka_unit_test(gpus_sum_a_bucket_before_the_last_launch_and_cpus_copy_none),
        cmocka_unit_test(machines_overlap_their_sums_and_get_the_same_bits),
        test_in_folder(a_checkpoint_goes_on_with_any_number_of_devices),
        test_in_folder(stopping_and_resuming_gives_a_team_the_same_bits),
        test_in_folder(ranks_stop_together_and_go_on_from_the_file_of_the_first),
        cmocka_unit_test(devices_do_not_drift_apart),
        cmocka_unit_test(ranks_that_were_given_different_things_are_refused),
        test_in_folder(a_device_that_fails_stops_the_team),
        cmocka_unit_test(a_loss_that_is_not_finite_on_one_device_stops_the_team),
    };
    return cmocka_run_group_tests(tests, train_on_one_and_two, free_runs);
}
