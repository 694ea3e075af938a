// Everything that can be refused before training starts.
#include "jobs/train_setup.h"

#include "base/sized.h"
#include "transform/optimizer.h"

#include <inttypes.h>
#include <math.h>

enum {
    DEFAULT_BATCH = 64,
    MOST_CLASSES = 1 << 24, // f32 holds every class number below this
};

static const char *const optimizer_names[] = {[CLNET_OPTIMIZER_ADAM] = "adam",
                                              [CLNET_OPTIMIZER_SGD] = "sgd",
                                              [CLNET_OPTIMIZER_RMSPROP] = "rmsprop"};

clnet_status clnet_optimizer_from_name(const char *name, clnet_optimizer *optimizer) {
    int choice = 0;
    CN_TRY(cn_find_choice("optimizer", name, optimizer_names, CN_COUNT(optimizer_names), &choice));
    if (optimizer)
        *optimizer = (clnet_optimizer)choice;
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
    if ((unsigned)options->loss > CLNET_LOSS_SQUARED_ERROR)
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_loss", (int)options->loss);
    if (!isfinite(options->learning_rate) || options->learning_rate < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the learning rate must be positive and finite");
    if (isnan(options->momentum) || options->momentum < 0 || options->momentum >= 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "the momentum must be at least 0 and below 1");
    if (options->momentum != 0 && options->optimizer == CLNET_OPTIMIZER_ADAM)
        return CN_FAIL(CLNET_ERROR_INPUT, "adam takes no momentum; choose sgd or rmsprop");
    if (!isfinite(options->scale))
        return CN_FAIL(CLNET_ERROR_INPUT, "the scale must be finite");
    return CLNET_OK;
}

clnet_status cn_train_options_read(const clnet_model *model, const clnet_train_options *given,
                                   clnet_train_options *options) {
    CN_TRY(clnet_model_status(model));
    CN_TRY(cn_sized_read(options, sizeof *options, given, "clnet_train_options"));
    CN_TRY(check_options(options));
    if (model->parameters.count == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the model has nothing to train; add a dense layer");
    options->epochs = cn_max(options->epochs, 1);
    if (options->batch == 0)
        options->batch = DEFAULT_BATCH;
    if (options->learning_rate == 0)
        options->learning_rate = cn_optimizer_default_rate(options->optimizer);
    if (options->loss == CLNET_LOSS_DEFAULT)
        options->loss = model->loss == CLNET_LOSS_DEFAULT ? CLNET_LOSS_CROSS_ENTROPY : model->loss;
    if (options->loss == CLNET_LOSS_CROSS_ENTROPY && model->outputs < 2)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s has 1 output, but cross-entropy needs one output for each of at least 2 "
                       "classes; to fit a number, use the loss squared_error",
                       model->source ? model->source : "the model");
    return CLNET_OK;
}

// [28, 28] and [784] both suit [1, 28, 28]. [32, 32, 3] does not suit [3, 32, 32].
static clnet_status check_inputs(const clnet_model *model, const cn_examples *part) {
    cn_shape example = cn_example_shape(&part->x);
    cn_shape given = cn_shape_squeezed(&example);
    cn_shape wanted = cn_shape_squeezed(&model->input);
    bool flat = given.rank == 1 || wanted.rank == 1;
    if (flat ? cn_shape_elements(&given) == cn_shape_elements(&wanted)
             : cn_shape_equal(&given, &wanted))
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "%s: each example has the shape %s, but the model takes %s",
                   part->x_place, cn_shape_phrase(&example).text,
                   cn_shape_phrase(&model->input).text);
}

static clnet_status check_class_numbers(const cn_examples *part, int64_t classes) {
    if (classes > MOST_CLASSES)
        return CN_FAIL(CLNET_ERROR_INPUT, "labels can name at most %d classes", MOST_CLASSES);
    const float *labels = part->y.data;
    for (int64_t i = 0; labels && i < part->count; i++)
        if (labels[i] < 0 || labels[i] >= (float)classes || labels[i] != truncf(labels[i]))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "example %" PRId64 " has the label %.9g, but the model has %" PRId64
                           " outputs, so labels are whole numbers from 0 to %" PRId64,
                           i, (double)labels[i], classes, classes - 1);
    return CLNET_OK;
}

static clnet_status check_probabilities(const cn_examples *part, int64_t classes) {
    const float *row = part->y.data;
    for (int64_t i = 0; row && i < part->count; i++, row += classes) {
        double sum = 0;
        for (int64_t j = 0; j < classes; j++)
            sum += row[j] < 0 ? INFINITY : row[j];
        if (fabs(sum - 1) > 1e-3)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "the targets of example %" PRId64 " are not probabilities that add up "
                           "to 1, as cross-entropy needs; to fit numbers, use squared_error",
                           i);
    }
    return CLNET_OK;
}

static bool has_class_numbers(const cn_training *training, const cn_examples *part) {
    return cn_shape_elements(&part->y.shape) == part->count && training->model->outputs > 1;
}

static clnet_status check_targets(const cn_training *training, const cn_examples *part) {
    int64_t outputs = training->model->outputs;
    cn_shape target = cn_example_shape(&part->y);
    if (has_class_numbers(training, part))
        return check_class_numbers(part, outputs);
    if (cn_shape_elements(&target) != outputs)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "each target has the shape %s, but must be a class number or have the "
                       "model's output size, %" PRId64,
                       cn_shape_phrase(&target).text, outputs);
    return training->options.loss == CLNET_LOSS_CROSS_ENTROPY ? check_probabilities(part, outputs)
                                                              : CLNET_OK;
}

clnet_status cn_training_check(cn_training *training, const clnet_model *model,
                               const clnet_data *data, const clnet_train_options *options) {
    *training = (cn_training){.model = model, .data = data};
    CN_TRY(cn_train_options_read(model, options, &training->options));
    if (!data)
        return CN_FAIL(CLNET_ERROR_INPUT, "the data is NULL");
    for (int i = 0; i < CN_COUNT(data->parts) && data->parts[i].count > 0; i++) {
        const cn_examples *part = &data->parts[i];
        CN_TRY(check_inputs(model, part));
        CN_TRY(cn_error_at(check_targets(training, part), "%s", part->y_place));
    }
    const cn_examples *train = &data->parts[CLNET_DATA_TRAIN];
    if (training->options.scale == 0)
        training->options.scale = model->scale;
    if (training->options.scale == 0)
        training->options.scale = train->x.type == CLNET_U8 ? 1.0 / UINT8_MAX : 1;
    training->classifies =
        training->options.loss == CLNET_LOSS_CROSS_ENTROPY || has_class_numbers(training, train);
    return CLNET_OK;
}
