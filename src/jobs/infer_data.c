// Scoring a model. Each example is met once, so the data goes up a batch at a time and may be of
// any size. The last batch reaches back over examples already scored, and so needs no second plan.
#include "jobs/inference.h"

#include "base/sized.h"
#include "front/losses.h"
#include "io/predictions.h"
#include "jobs/train_examples.h"
#include "runtime/profile.h"
#include "runtime/team.h"
#include "transform/arithmetic.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { DEFAULT_BATCH = 128, MOST_SPIKING_STEPS = 1 << 30 };
enum { LOSS_PROBE, CORRECT_PROBE, OUTPUTS_PROBE };

// Names that no parameter has.
#define EXAMPLES "test examples"
#define TARGETS "test targets"
#define OVERLAP "examples already scored"

typedef struct {
    cn_arena arena;
    const clnet_model *model;
    clnet_model cropping; // a shallow copy, where the options ask for a crop
    const cn_examples *part;
    cn_names class_names;
    bool has_targets;
    clnet_evaluate_options options;
    clnet_loss loss;
    bool classifies;
    int64_t batch;
    int64_t steps; // for each batch
    clnet_session *session;
    float *outputs; // only if they are wanted
    int32_t *classes;

    int64_t first; // example of the batch that is running
    int64_t steps_before;
    int64_t scored;
    int64_t correct;
    double loss_sum;
} scoring;

static clnet_status check_options(const clnet_evaluate_options *options) {
    if (options->batch < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the batch must be at least 1, not %" PRId64,
                       options->batch);
    if (options->spiking_steps < 0 || options->spiking_steps > MOST_SPIKING_STEPS)
        return CN_FAIL(CLNET_ERROR_INPUT, "the spiking steps must be from 1 to 2^30, not %" PRId64,
                       options->spiking_steps);
    return isfinite(options->scale) ? CLNET_OK
                                    : CN_FAIL(CLNET_ERROR_INPUT, "the scale must be finite");
}

static clnet_status make_room(scoring *self) {
    const clnet_evaluate_options *options = &self->options;
    int64_t count = self->part->count;
    if (options->out)
        CN_TRY(
            cn_check_outputs_file(options->out, clnet_model_has_file(self->model, options->out)));
    if (!options->out && !options->outputs && !options->classes && self->has_targets)
        return CLNET_OK;
    self->outputs = options->outputs
                        ? options->outputs
                        : CN_NEW(&self->arena, float, cn_size_product(count, self->model->outputs));
    self->classes = options->classes ? options->classes : CN_NEW(&self->arena, int32_t, count);
    return self->outputs && self->classes ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static clnet_status check(scoring *self, const clnet_data *data,
                          const clnet_evaluate_options *given) {
    const clnet_model *model = self->model;
    CN_TRY(cn_model_check_trained(model));
    CN_TRY(cn_sized_read(&self->options, sizeof self->options, given, "clnet_evaluate_options"));
    CN_TRY(check_options(&self->options));
    if (self->options.crop) {
        self->cropping = *model;
        self->cropping.preparation.crop = true;
        self->model = model = &self->cropping;
    }
    if (!data)
        return CN_FAIL(CLNET_ERROR_INPUT, "the data is NULL");
    self->part = &data->parts[CLNET_DATA_TEST];
    int64_t count = self->part->count;
    if (count == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the data has no test part to score; add x_test and y_test",
                       data->parts[CLNET_DATA_TRAIN].x_place);
    self->loss = model->loss;
    if (self->loss == CLNET_LOSS_DEFAULT)
        self->loss = model->outputs > 1 ? CLNET_LOSS_CROSS_ENTROPY : CLNET_LOSS_SQUARED_ERROR;
    CN_TRY(cn_examples_check(model, self->part, self->loss));
    CN_TRY(cn_data_check_legend(model, data));
    self->class_names = cn_legend_joined(&data->legend, &model->legend).classes;
    self->has_targets = self->part->y.data != NULL;
    self->classifies =
        self->loss == CLNET_LOSS_CROSS_ENTROPY ||
        (self->has_targets ? cn_has_class_numbers(model, self->part) : self->class_names.count > 0);
    int64_t most = self->options.batch ? self->options.batch : DEFAULT_BATCH;
    self->batch = cn_divide_up(count, cn_divide_up(count, most));
    self->steps = cn_max(self->options.spiking_steps, 1);
    return make_room(self);
}

// ---- The graph

static int64_t row_elements(const cn_array *array) {
    cn_shape example = cn_example_shape(array);
    return cn_shape_elements(&example);
}

static clnet_value batch_input(const scoring *self, clnet_graph *graph, const char *name,
                               const cn_array *array) {
    return clnet_input(graph, name, array->type, 2, (int64_t[]){self->batch, row_elements(array)});
}

static clnet_value scores_of(const scoring *self, clnet_graph *graph, const clnet_value *states) {
    clnet_label(graph, "batch");
    clnet_value raw = batch_input(self, graph, EXAMPLES, &self->part->x);
    clnet_value x = cn_prepare_examples(graph, self->model, self->part, raw, self->options.scale);
    if (self->options.spiking_steps == 0)
        return cn_model_apply(graph, self->model, states, x, CN_MODEL_EVALUATING);
    clnet_value time_step = cn_with_number(graph, CN_MOD, clnet_step(graph), (double)self->steps);
    return cn_model_apply_spiking(graph, self->model, states, x, time_step);
}

static void probe_new_total(const scoring *self, clnet_graph *graph, const char *name,
                            clnet_value by_example, clnet_value overlap) {
    clnet_value old = cn_binary(graph, CN_LESS, clnet_iota(graph, self->batch), overlap);
    clnet_value terms =
        cn_except_where(graph, old, cn_reshape(graph, by_example, CN_SHAPE(self->batch)));
    clnet_probe_every(graph, name, clnet_reduce(graph, CLNET_REDUCE_SUM, terms, 0, NULL),
                      self->steps);
}

static void probe_totals(const scoring *self, clnet_graph *graph, clnet_value scores) {
    clnet_value targets = batch_input(self, graph, TARGETS, &self->part->y);
    clnet_value overlap = clnet_input(graph, OVERLAP, CLNET_I32, 0, NULL);
    clnet_label(graph, "loss");
    clnet_value fitted = cn_outputs_for_loss(graph, self->model, self->loss, scores);
    probe_new_total(self, graph, "loss", cn_example_losses(graph, self->loss, fitted, targets),
                    overlap);
    clnet_label(graph, "accuracy");
    probe_new_total(self, graph, "correct",
                    clnet_cast(graph, cn_examples_correct(graph, scores, targets), CLNET_I32),
                    overlap);
}

static clnet_status describe(const scoring *self, clnet_graph *graph) {
    const clnet_value *states = graph ? cn_model_add_states(graph, self->model) : NULL;
    if (!states)
        return clnet_graph_status(graph);
    clnet_value scores = scores_of(self, graph, states);
    if (self->has_targets)
        probe_totals(self, graph, scores);
    if (self->outputs)
        clnet_probe_every(graph, "y", cn_restore_softmax(graph, self->model, scores), self->steps);
    return clnet_graph_status(graph);
}

static clnet_status start(scoring *self, clnet_device *device) {
    CN_TRY(cn_team_refuse(device, "inference"));
    const clnet_session_options options = {.size = sizeof options,
                                           .seed = self->options.seed,
                                           .schedule = self->options.schedule,
                                           .profile = self->options.profile};
    cn_profile_set_job(options.profile, CN_INFERRING, false);
    clnet_graph *graph = clnet_graph_create();
    clnet_status status = graph ? describe(self, graph) : CLNET_ERROR_MEMORY;
    if (status == CLNET_OK)
        status = clnet_session_create(device, graph, &options, &self->session);
    clnet_graph_destroy(graph);
    return cn_error_at(status, "%s", self->model->source ? self->model->source : "the model");
}

// ---- Running

static clnet_status take_samples(void *context, const clnet_samples *samples) {
    scoring *self = context;
    int64_t outputs = self->model->outputs;
    self->scored = self->first + self->batch;
    switch (self->has_targets ? samples->probe : OUTPUTS_PROBE) {
    case LOSS_PROBE: self->loss_sum += *(const float *)samples->data; break;
    case CORRECT_PROBE: self->correct += *(const int32_t *)samples->data; break;
    default:
        memcpy(self->outputs + self->first * outputs, samples->data,
               (size_t)(self->batch * outputs) * sizeof(float));
    }
    return CLNET_OK;
}

static bool pass_on_progress(void *context, int64_t steps_done, int64_t steps_total) {
    const scoring *self = context;
    return !self->options.on_progress ||
           self->options.on_progress(self->options.context, self->steps_before + steps_done,
                                     cn_divide_up(self->part->count, self->batch) * steps_total);
}

static clnet_status upload(const scoring *self, const char *name, const cn_array *array) {
    int64_t row = row_elements(array) * cn_type_size(array->type);
    return clnet_session_write(self->session, name, (const char *)array->data + self->first * row,
                               (size_t)(self->batch * row));
}

static clnet_status run_batches(scoring *self) {
    const clnet_run_options options = {.size = sizeof options,
                                       .on_samples = take_samples,
                                       .on_progress = pass_on_progress,
                                       .context = self};
    for (; self->scored < self->part->count; self->steps_before += self->steps) {
        self->first = cn_min(self->scored, self->part->count - self->batch);
        int32_t overlap = (int32_t)(self->scored - self->first);
        if (overlap > 0 && self->has_targets)
            CN_TRY(clnet_session_write(self->session, OVERLAP, &overlap, sizeof overlap));
        CN_TRY(upload(self, EXAMPLES, &self->part->x));
        if (self->has_targets)
            CN_TRY(upload(self, TARGETS, &self->part->y));
        CN_TRY(clnet_session_run(self->session, self->steps, &options));
    }
    return CLNET_OK;
}

static clnet_status write_results(const scoring *self, clnet_score *score, clnet_report *report) {
    double scored = self->scored && self->has_targets ? (double)self->scored : NAN;
    clnet_score full = {sizeof full, self->scored,
                        self->classifies ? (double)self->correct / scored : NAN,
                        self->loss_sum / scored};
    CN_TRY(cn_sized_write(score, &full, sizeof full, "clnet_score"));
    clnet_report totals = {.size = sizeof totals};
    if (self->session)
        CN_TRY(clnet_session_report(self->session, &totals));
    return report ? cn_sized_write(report, &totals, sizeof totals, "clnet_report") : CLNET_OK;
}

static clnet_status hand_over_outputs(const scoring *self) {
    const clnet_model *model = self->model;
    cn_predictions predictions = {.count = self->scored,
                                  .width = model->outputs,
                                  .outputs = self->outputs,
                                  .classes = self->classifies ? self->classes : NULL,
                                  .names = self->class_names};
    if (model->ends_in_softmax || self->loss == CLNET_LOSS_CROSS_ENTROPY)
        predictions.kind = model->ends_in_softmax ? CN_OUTPUTS_PROBABILITIES : CN_OUTPUTS_LOGITS;
    for (int64_t i = 0; i < self->scored; i++)
        self->classes[i] = self->classifies ? cn_predicted_class(self->outputs + i * model->outputs,
                                                                 model->outputs)
                                            : -1;
    return self->options.out ? cn_predictions_write(&predictions, self->options.out) : CLNET_OK;
}

static clnet_status finish(const scoring *self, clnet_status status) {
    if (status != CLNET_OK && status != CLNET_INTERRUPTED)
        return status;
    if (self->outputs)
        CN_TRY(hand_over_outputs(self));
    if (status == CLNET_INTERRUPTED)
        cn_error_set("scoring was stopped after %" PRId64 " of %" PRId64 " examples", self->scored,
                     self->part->count);
    return status;
}

clnet_status clnet_evaluate(clnet_device *device, const clnet_model *model, const clnet_data *data,
                            const clnet_evaluate_options *options, clnet_score *score,
                            clnet_report *report) {
    scoring self = {.model = model};
    CN_TRY(write_results(&self, score, report)); // refuses a bad size now, and not after the work
    clnet_status status = check(&self, data, options);
    if (status == CLNET_OK)
        status = start(&self, device);
    if (status == CLNET_OK)
        status = finish(&self, run_batches(&self));
    clnet_status written = write_results(&self, score, report);
    clnet_session_destroy(self.session);
    cn_arena_free(&self.arena);
    return status == CLNET_OK ? written : status;
}
