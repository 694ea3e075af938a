// Everything that can be refused before training starts.
#include "jobs/train_setup.h"

#include "base/sized.h"
#include "jobs/train_examples.h"
#include "transform/optimizer.h"

#include <inttypes.h>
#include <math.h>

enum { DEFAULT_BATCH = 64 };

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

clnet_status cn_training_check(cn_training *training, const clnet_model *model,
                               const clnet_data *data, const clnet_train_options *options) {
    *training = (cn_training){.model = model, .data = data};
    CN_TRY(cn_train_options_read(model, options, &training->options));
    if (!data)
        return CN_FAIL(CLNET_ERROR_INPUT, "the data is NULL");
    for (int i = 0; i < CN_COUNT(data->parts) && data->parts[i].count > 0; i++)
        CN_TRY(cn_examples_check(model, &data->parts[i], training->options.loss));
    const cn_examples *train = &data->parts[CLNET_DATA_TRAIN];
    training->options.scale = cn_examples_scale(model, train, training->options.scale);
    training->classifies =
        training->options.loss == CLNET_LOSS_CROSS_ENTROPY || cn_has_class_numbers(model, train);
    return CLNET_OK;
}
