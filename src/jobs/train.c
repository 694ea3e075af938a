// The training loop. The host runs each pass with one call or two, and reads back its metrics.
#include "base/clock.h"
#include "base/sized.h"
#include "io/file.h"
#include "jobs/train_setup.h"
#include "runtime/routines.h"

#include <inttypes.h>
#include <math.h>

#define DIVERGED "; lower the learning rate or scale the inputs"

typedef struct {
    cn_training training;
    clnet_session *session;
    int64_t steps_before; // optimizer steps before the routine that is running
    int64_t steps_total;
    bool testing;
} run;

static bool pass_on_progress(void *context, int64_t steps_done, int64_t steps_total) {
    (void)steps_total;
    const run *self = context;
    const clnet_train_options *options = &self->training.options;
    return !options->on_progress ||
           options->on_progress(options->context,
                                self->steps_before + (self->testing ? 0 : steps_done),
                                self->steps_total);
}

static clnet_status run_routine(run *self, int routine, int64_t steps) {
    clnet_run_options options = {
        .size = sizeof options, .on_progress = pass_on_progress, .context = self};
    CN_TRY(cn_session_run_routine(self->session, routine, steps, &options));
    self->steps_before += self->testing ? 0 : steps;
    return CLNET_OK;
}

static clnet_status run_pass(run *self, const cn_train_pass *pass, double *loss, double *accuracy) {
    int64_t count = pass->examples->count;
    self->testing = pass == &self->training.test;
    CN_TRY(run_routine(self, pass->full_routine, count / pass->batch));
    if (count % pass->batch > 0)
        CN_TRY(run_routine(self, pass->short_routine, 1));
    float loss_sum = 0;
    int32_t correct = 0;
    CN_TRY(clnet_session_read(self->session, pass->loss_sum, &loss_sum, sizeof loss_sum));
    *loss = loss_sum / (double)count;
    if (pass->correct_sum) {
        CN_TRY(clnet_session_read(self->session, pass->correct_sum, &correct, sizeof correct));
        *accuracy = correct / (double)count;
    }
    return CLNET_OK;
}

static clnet_status refuse_loss(run *self, int64_t epoch) {
    int64_t finite = 0;
    CN_TRY(clnet_session_read(self->session, CN_TRAIN_FINITE_STEPS, &finite, sizeof finite));
    return CN_FAIL(CLNET_ERROR_RUN,
                   "epoch %" PRId64 ", step %" PRId64 ": the loss is not finite" DIVERGED, epoch,
                   finite + 1);
}

static clnet_status run_epoch(run *self, int64_t number) {
    const cn_training *training = &self->training;
    const clnet_train_options *options = &training->options;
    clnet_epoch epoch = {.number = number,
                         .epochs = options->epochs,
                         .accuracy = NAN,
                         .test_loss = NAN,
                         .test_accuracy = NAN};
    double started = cn_clock_seconds();
    CN_TRY(run_pass(self, &training->train, &epoch.loss, &epoch.accuracy));
    epoch.examples_per_second =
        (double)training->train.examples->count / (cn_clock_seconds() - started);
    if (!isfinite(epoch.loss))
        return refuse_loss(self, number);
    if (training->test.batch > 0) {
        CN_TRY(run_pass(self, &training->test, &epoch.test_loss, &epoch.test_accuracy));
        if (!isfinite(epoch.test_loss))
            return CN_FAIL(CLNET_ERROR_RUN,
                           "epoch %" PRId64 ": the test loss is not finite" DIVERGED, number);
    }
    return !options->on_epoch || options->on_epoch(options->context, &epoch) ? CLNET_OK
                                                                             : CLNET_INTERRUPTED;
}

static clnet_status download_weights(run *self, cn_weights *weights) {
    for (int i = 0; i < weights->count; i++) {
        const cn_parameter *parameter = &self->training.model->parameters.items[i];
        int64_t count = cn_shape_elements(&parameter->shape);
        CN_TRY(clnet_session_read(self->session, parameter->name, weights->values[i],
                                  (size_t)count * sizeof(float)));
        if (cn_first_not_finite(weights->values[i], count) >= 0)
            return CN_FAIL(CLNET_ERROR_RUN, "\"%s\" is not finite after training" DIVERGED,
                           parameter->name);
    }
    return CLNET_OK;
}

// `weights` is made first, so that no work is lost for want of memory.
static clnet_status train_into(run *self, clnet_model *model, cn_weights *weights) {
    const clnet_train_options *options = &self->training.options;
    const cn_train_pass *train = &self->training.train;
    CN_TRY(cn_weights_create(model, weights));
    self->steps_total = options->epochs * cn_divide_up(train->examples->count, train->batch);
    clnet_status status = CLNET_OK;
    for (int64_t number = 1; number <= options->epochs && status == CLNET_OK; number++)
        status = run_epoch(self, number);
    if (status != CLNET_OK && status != CLNET_INTERRUPTED)
        return status;
    if (status == CLNET_INTERRUPTED)
        CN_TRY(clnet_session_read(self->session, CN_TRAIN_STEPS, &self->steps_before,
                                  sizeof self->steps_before));
    CN_TRY(download_weights(self, weights));
    cn_weights_swap(weights, model);
    if (options->out)
        CN_TRY(clnet_model_save_weights(model, options->out));
    if (status == CLNET_INTERRUPTED)
        cn_error_set("training was stopped after %" PRId64 " of %" PRId64 " steps",
                     self->steps_before, self->steps_total);
    return status;
}

static clnet_session_options session_options(const cn_training *training) {
    return (clnet_session_options){.size = sizeof(clnet_session_options),
                                   .seed = training->options.seed,
                                   .schedule = training->options.schedule};
}

static clnet_status start_session(run *self, clnet_device *device) {
    if (self->training.options.out)
        CN_TRY(cn_output_check(self->training.options.out));
    CN_TRY(cn_training_build(&self->training));
    clnet_session_options options = session_options(&self->training);
    return clnet_session_create(device, self->training.graph, &options, &self->session);
}

static clnet_status write_report(const run *self, clnet_report *report) {
    clnet_report totals = {.size = sizeof totals};
    if (self->session)
        CN_TRY(clnet_session_report(self->session, &totals));
    totals.steps = self->steps_before;
    return report ? cn_sized_write(report, &totals, sizeof totals, "clnet_report") : CLNET_OK;
}

clnet_status clnet_train(clnet_device *device, clnet_model *model, const clnet_data *data,
                         const clnet_train_options *options, clnet_report *report) {
    run self = {0};
    cn_weights weights = {0};
    CN_TRY(write_report(&self, report)); // refuses a bad size now, and not after the work
    CN_TRY(cn_training_check(&self.training, model, data, options));
    clnet_status status = start_session(&self, device);
    if (status == CLNET_OK)
        status = train_into(&self, model, &weights);
    clnet_status reported = write_report(&self, report);
    cn_weights_free(&weights);
    clnet_session_destroy(self.session);
    clnet_graph_destroy(self.training.graph);
    return status == CLNET_OK ? reported : status;
}

// One batch of data that has shapes but no values.
static clnet_status stand_in_data(const clnet_model *model, const clnet_train_options *given,
                                  clnet_data *data) {
    clnet_train_options options;
    CN_TRY(cn_train_options_read(model, given, &options));
    int64_t count = cn_min(options.batch, INT32_MAX);
    int64_t targets = options.loss == CLNET_LOSS_CROSS_ENTROPY ? 1 : model->outputs;
    data->parts[CLNET_DATA_TRAIN] =
        (cn_examples){count,
                      {CLNET_U8, CN_SHAPE(count, cn_shape_elements(&model->input)), NULL},
                      {CLNET_F32, CN_SHAPE(count, targets), NULL},
                      "examples",
                      "targets"};
    return CLNET_OK;
}

clnet_status clnet_train_plan(clnet_device *device, const clnet_model *model,
                              const clnet_data *data, const clnet_train_options *options,
                              clnet_plan_format format, char **text) {
    clnet_data stand_in = {0};
    cn_training training;
    if (!data)
        CN_TRY(stand_in_data(model, options, &stand_in));
    CN_TRY(cn_training_check(&training, model, data ? data : &stand_in, options));
    clnet_status status = cn_training_build(&training);
    clnet_session_options planning = session_options(&training);
    if (status == CLNET_OK)
        status = clnet_graph_plan(device, training.graph, &planning, format, text);
    clnet_graph_destroy(training.graph);
    return status;
}
