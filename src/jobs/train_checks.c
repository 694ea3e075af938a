// Everything that can be refused before training starts.
#include "jobs/train_setup.h"

#include "base/sized.h"
#include "base/warning.h"
#include "jobs/train_examples.h"
#include "transform/optimizer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { DEFAULT_BATCH = 64, DEFAULT_RATE_PERIOD = 10 };

static const char *const optimizer_names[] = {[CLNET_OPTIMIZER_ADAM] = "adam",
                                              [CLNET_OPTIMIZER_SGD] = "sgd",
                                              [CLNET_OPTIMIZER_RMSPROP] = "rmsprop",
                                              [CLNET_OPTIMIZER_ADAMW] = "adamw"};

static const char *const schedule_names[] = {[CLNET_RATE_CONSTANT] = "constant",
                                             [CLNET_RATE_STEP] = "step",
                                             [CLNET_RATE_EXPONENTIAL] = "exponential",
                                             [CLNET_RATE_COSINE] = "cosine",
                                             [CLNET_RATE_LINEAR] = "linear"};

const char *cn_optimizer_name(clnet_optimizer optimizer) {
    return optimizer_names[optimizer];
}

const char *cn_rate_schedule_name(clnet_rate_schedule schedule) {
    return schedule_names[schedule];
}

clnet_status clnet_optimizer_from_name(const char *name, clnet_optimizer *optimizer) {
    int choice = 0;
    CN_TRY(cn_find_choice("optimizer", name, optimizer_names, CN_COUNT(optimizer_names), &choice));
    if (optimizer)
        *optimizer = (clnet_optimizer)choice;
    return CLNET_OK;
}

clnet_status clnet_rate_schedule_from_name(const char *name, clnet_rate_schedule *schedule) {
    int choice = 0;
    CN_TRY(cn_find_choice("learning-rate schedule", name, schedule_names, CN_COUNT(schedule_names),
                          &choice));
    if (schedule)
        *schedule = (clnet_rate_schedule)choice;
    return CLNET_OK;
}

// ---- Options

static clnet_status check_signs(const clnet_train_options *options) {
    const struct {
        const char *name;
        double value;
    } numbers[] = {{"the learning rate", options->learning_rate},
                   {"the rate's decay", options->rate_decay},
                   {"the rate's period", (double)options->rate_period},
                   {"the warm-up", (double)options->warmup_steps},
                   {"the weight decay", options->weight_decay},
                   {"the norm to clip at", options->clip_norm},
                   {"the validation share", options->validation},
                   {"the patience", (double)options->patience},
                   {"the padding", (double)options->pad},
                   {"the data limit", (double)options->data_limit},
                   {"the time between checkpoints", options->checkpoint_seconds}};
    for (int i = 0; i < CN_COUNT(numbers); i++)
        if (!isfinite(numbers[i].value) || numbers[i].value < 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "%s must be positive and finite", numbers[i].name);
    return CLNET_OK;
}

static clnet_status check_schedule(const clnet_train_options *options) {
    clnet_rate_schedule schedule = options->rate_schedule;
    if ((unsigned)schedule >= CN_COUNT(schedule_names))
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_rate_schedule", (int)schedule);
    if (options->rate_decay > 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "the rate's decay is a factor of at most 1, not %g",
                       options->rate_decay);
    if (options->rate_decay != 0 && schedule != CLNET_RATE_STEP &&
        schedule != CLNET_RATE_EXPONENTIAL)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the learning-rate schedule %s takes no decay; choose step or exponential",
                       schedule_names[schedule]);
    if (options->rate_period != 0 && schedule != CLNET_RATE_STEP)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the learning-rate schedule %s takes no period; choose step",
                       schedule_names[schedule]);
    if (options->rate_period > INT32_MAX)
        return CN_FAIL(CLNET_ERROR_INPUT, "the rate's period must be from 1 to 2^31 - 1 epochs");
    return CLNET_OK;
}

static clnet_status check_run(const clnet_train_options *options) {
    if (options->validation >= 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "the validation share must be below 1");
    if (options->patience > 0 && options->validation == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "early stopping watches the validation loss; hold out a "
                                          "share of the examples, as with --validation 0.1");
    if (!options->checkpoint && (options->resume || options->checkpoint_seconds > 0))
        return CN_FAIL(CLNET_ERROR_INPUT, "%s needs a checkpoint file",
                       options->resume ? "resuming" : "a time between checkpoints");
    return CLNET_OK;
}

static clnet_status check_options(const clnet_train_options *options) {
    if (options->epochs < 0 || options->epochs > INT32_MAX)
        return CN_FAIL(CLNET_ERROR_INPUT, "epochs must be from 1 to 2^31 - 1, not %" PRId64,
                       options->epochs);
    if (options->batch < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the batch must be at least 1, not %" PRId64,
                       options->batch);
    if ((unsigned)options->optimizer >= CN_COUNT(optimizer_names))
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_optimizer", (int)options->optimizer);
    CN_TRY(cn_loss_check(options->loss));
    if (isnan(options->momentum) || options->momentum < 0 || options->momentum >= 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "the momentum must be at least 0 and below 1");
    if (options->momentum != 0 &&
        (options->optimizer == CLNET_OPTIMIZER_ADAM || options->optimizer == CLNET_OPTIMIZER_ADAMW))
        return CN_FAIL(CLNET_ERROR_INPUT, "%s takes no momentum; choose sgd or rmsprop",
                       optimizer_names[options->optimizer]);
    if (!isfinite(options->scale))
        return CN_FAIL(CLNET_ERROR_INPUT, "the scale must be finite");
    CN_TRY(check_signs(options));
    CN_TRY(check_schedule(options));
    return check_run(options);
}

static void fill_defaults(const clnet_model *model, clnet_train_options *options) {
    bool steps = options->rate_schedule == CLNET_RATE_STEP;
    options->epochs = cn_max(options->epochs, 1);
    if (options->batch == 0)
        options->batch = DEFAULT_BATCH;
    if (options->learning_rate == 0)
        options->learning_rate = cn_optimizer_default_rate(options->optimizer);
    if (options->loss == CLNET_LOSS_DEFAULT)
        options->loss = model->loss == CLNET_LOSS_DEFAULT ? CLNET_LOSS_CROSS_ENTROPY : model->loss;
    if (options->rate_decay == 0)
        options->rate_decay = steps ? 0.1 : 0.95;
    if (options->rate_period == 0)
        options->rate_period = steps ? DEFAULT_RATE_PERIOD : 1;
    if (options->weight_decay == 0 && options->optimizer == CLNET_OPTIMIZER_ADAMW)
        options->weight_decay = 0.01;
}

clnet_status cn_train_options_read(const clnet_model *model, const clnet_train_options *given,
                                   clnet_train_options *options) {
    CN_TRY(clnet_model_status(model));
    CN_TRY(cn_sized_read(options, sizeof *options, given, "clnet_train_options"));
    CN_TRY(check_options(options));
    if (model->parameters.count == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s has nothing to train; %s",
                       model->source ? model->source : "the model",
                       model->imported.source ? "export it with its weights as initializers"
                                              : "add a layer with weights");
    CN_TRY(cn_freeze_check(model, options));
    fill_defaults(model, options);
    if (options->loss == CLNET_LOSS_CROSS_ENTROPY && model->outputs < 2)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s has 1 output, but cross-entropy needs one output for each of at least 2 "
                       "classes; to fit a number, use the loss squared_error",
                       model->source ? model->source : "the model");
    return CLNET_OK;
}

// ---- Data

// The held-out examples are the last, so data that is sorted by class loses whole classes.
static clnet_status warn_of_lost_class(const cn_training *training) {
    const cn_examples *kept = &training->passes[CN_TRAINING_PASS].examples;
    const cn_examples *held = &training->passes[CN_VALIDATION_PASS].examples;
    const float *labels = kept->y.data;
    if (!labels || !cn_has_class_numbers(&training->model, kept))
        return CLNET_OK;
    bool *met = calloc((size_t)training->model.outputs, sizeof *met);
    if (!met)
        return CN_OUT_OF_MEMORY();
    int64_t row = 0;
    for (; row < kept->count; row++)
        met[(int64_t)labels[row]] = true;
    while (row < kept->count + held->count && met[(int64_t)labels[row]])
        row++;
    if (row < kept->count + held->count)
        cn_warn(
            "%s: the class %" PRId64 " is only among the last %" PRId64
            " examples, which are held out for validation; shuffle data that is sorted by class",
            kept->y_place, (int64_t)labels[row], held->count);
    free(met);
    return CLNET_OK;
}

static clnet_status split_data(cn_training *training, const clnet_data *data) {
    const cn_examples *all = &data->parts[CLNET_DATA_TRAIN];
    double share = training->options.validation;
    int64_t held = llround(share * (double)all->count);
    if (share > 0 && (held == 0 || held == all->count))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: a validation share of %g leaves none of the %" PRId64
                       " examples for %s",
                       all->x_place, share, all->count, held == 0 ? "validation" : "training");
    training->passes[CN_TRAINING_PASS].examples = cn_examples_slice(all, 0, all->count - held);
    training->passes[CN_VALIDATION_PASS].examples = cn_examples_slice(all, all->count - held, held);
    training->passes[CN_TEST_PASS].examples = data->parts[CLNET_DATA_TEST];
    return held > 0 ? warn_of_lost_class(training) : CLNET_OK;
}

static clnet_status check_augmentation(const cn_training *training, const cn_examples *part) {
    const cn_preparation *wanted = &training->model.preparation;
    cn_example_fit fit;
    CN_TRY(cn_examples_fit(&training->model, part, &fit));
    cn_shape example = cn_example_shape(&part->x);
    if (!fit.is_image && (wanted->flip || wanted->pad > 0))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: only images can be flipped or padded, and neither the examples, %s, "
                       "nor the model's input, %s, have a height and a width",
                       part->x_place, cn_shape_phrase(&example).text,
                       cn_shape_phrase(&training->model.input).text);
    int64_t side = cn_min(fit.stored.size[CN_HEIGHT], fit.stored.size[CN_WIDTH]);
    if (wanted->pad > 0 && wanted->pad >= side)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: a padding of %" PRId64 " could shift images of shape %s out of sight",
                       part->x_place, wanted->pad, cn_shape_phrase(&example).text);
    if (training->options.crop && wanted->pad == 0 &&
        cn_shape_elements(&example) == cn_shape_elements(&training->model.input))
        cn_warn("%s: the examples have the model's own size, so there is nothing to crop; --pad N "
                "shifts them at random",
                part->x_place);
    return CLNET_OK;
}

clnet_status cn_training_check(cn_training *training, const clnet_model *model,
                               const clnet_data *data, const clnet_train_options *options) {
    *training = (cn_training){0};
    const clnet_train_options *full = &training->options;
    clnet_train_options given;
    CN_TRY(cn_sized_read(&given, sizeof given, options, "clnet_train_options"));
    if (given.loss == CLNET_LOSS_DEFAULT && data && data->is_table &&
        data->legend.classes.count == 0)
        given.loss = CLNET_LOSS_SQUARED_ERROR;
    CN_TRY(cn_train_options_read(model, &given, &training->options));
    if (!data)
        return CN_FAIL(CLNET_ERROR_INPUT, "the data is NULL");
    CN_TRY(cn_data_check_legend(model, data));
    const cn_examples *train = &data->parts[CLNET_DATA_TRAIN];
    if (train->count == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the data has only this test part, and nothing to train on; add the "
                       "training files, or x_train and y_train",
                       data->parts[CLNET_DATA_TEST].x_place);
    training->model = *model;
    training->model.legend = cn_legend_joined(&data->legend, &model->legend);
    if (full->scale != 0)
        training->model.scale = full->scale;
    if (model->loss != CLNET_LOSS_DEFAULT || full->loss != CLNET_LOSS_CROSS_ENTROPY)
        training->model.loss = full->loss;
    cn_preparation *wanted = &training->model.preparation;
    wanted->crop = wanted->crop || full->crop;
    wanted->flip = wanted->flip || full->flip;
    wanted->standardize = wanted->standardize || full->standardize;
    wanted->pad = full->pad > 0 ? full->pad : wanted->pad;
    for (int i = 0; i < CN_COUNT(data->parts) && data->parts[i].count > 0; i++)
        CN_TRY(cn_examples_check(&training->model, &data->parts[i], full->loss));
    CN_TRY(check_augmentation(training, train));
    training->classifies =
        full->loss == CLNET_LOSS_CROSS_ENTROPY || cn_has_class_numbers(model, train);
    return split_data(training, data);
}
