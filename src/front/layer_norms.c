// Batch norm and local response norm.
#include "front/layer.h"
#include "transform/arithmetic.h"

#include <inttypes.h>

enum { WEIGHT, BIAS, RUNNING_MEAN, RUNNING_VARIANCE };

// Each channel of a local window is a term of its own in the graph.
enum { MOST_LOCAL_CHANNELS = 255 };

static double or_usual(double given, double usual) {
    return given != 0 ? given : usual;
}

static clnet_status check_channels(const cn_layer *layer) {
    return layer->input.rank > 0
               ? CLNET_OK
               : CN_FAIL(CLNET_ERROR_INPUT, "its input is one number, which has no channels");
}

// ---- Batch norm

static clnet_status prepare_batch_norm(clnet_model *model, cn_layer *layer) {
    clnet_batch_norm_layer *norm = layer->settings;
    norm->epsilon = or_usual(norm->epsilon, 1e-5);
    norm->momentum = or_usual(norm->momentum, 0.1);
    if (norm->momentum > 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "the momentum must be at most 1, not %g", norm->momentum);
    CN_TRY(check_channels(layer));
    cn_parameter parameters[] = {
        [WEIGHT] = {.name = "weight", .centre = 1},
        [BIAS] = {.name = "bias"},
        [RUNNING_MEAN] = {.name = "running_mean", .is_statistic = true},
        [RUNNING_VARIANCE] = {.name = "running_var", .centre = 1, .is_statistic = true}};
    for (int i = 0; i < CN_COUNT(parameters); i++) {
        parameters[i].shape = CN_SHAPE(layer->input.dims[0]);
        CN_TRY(cn_layer_add_parameter(model, layer, parameters[i]));
    }
    return CLNET_OK;
}

static void update_statistic(const cn_layer_use *use, int which, clnet_value found) {
    clnet_graph *g = use->graph;
    const clnet_batch_norm_layer *norm = use->layer->settings;
    clnet_value state = use->parameters[which];
    clnet_value change = cn_subtract(g, cn_reshape(g, found, cn_shape_of(g, state)), state);
    clnet_set_next(g, state, cn_add(g, state, cn_with_number(g, CN_MUL, change, norm->momentum)));
}

static clnet_value scale_and_shift(const cn_layer_use *use, clnet_value centred,
                                   clnet_value variance) {
    clnet_graph *g = use->graph;
    const clnet_batch_norm_layer *norm = use->layer->settings;
    clnet_value deviation =
        cn_unary(g, CN_SQRT, cn_with_number(g, CN_ADD, variance, norm->epsilon));
    clnet_value scale = cn_divide(g, cn_along_channels(use, use->parameters[WEIGHT]), deviation);
    return cn_add(g, cn_multiply(g, centred, scale), cn_along_channels(use, use->parameters[BIAS]));
}

static clnet_value apply_batch_norm(const cn_layer_use *use, clnet_value x) {
    clnet_graph *g = use->graph;
    cn_shape shape = cn_shape_of(g, x);
    double count = (double)cn_shape_elements(&shape) / (double)use->layer->input.dims[0];
    // One value has no spread, and a last batch of one example should not end a run.
    if (use->mode != CN_MODEL_TRAINING || count == 1)
        return scale_and_shift(
            use, cn_subtract(g, x, cn_along_channels(use, use->parameters[RUNNING_MEAN])),
            cn_along_channels(use, use->parameters[RUNNING_VARIANCE]));
    unsigned axes = ((1U << shape.rank) - 1) & ~2U;
    clnet_value mean =
        cn_with_number(g, CN_MUL, cn_reduce(g, CLNET_REDUCE_SUM, x, axes), 1 / count);
    clnet_value centred = cn_subtract(g, x, mean);
    clnet_value squares = cn_reduce(g, CLNET_REDUCE_SUM, cn_multiply(g, centred, centred), axes);
    update_statistic(use, RUNNING_MEAN, mean);
    update_statistic(use, RUNNING_VARIANCE, cn_with_number(g, CN_MUL, squares, 1 / (count - 1)));
    return scale_and_shift(use, centred, cn_with_number(g, CN_MUL, squares, 1 / count));
}

const cn_layer_kind cn_batch_norm_kind = {
    .type = "batch_norm",
    .size = sizeof(clnet_batch_norm_layer),
    .fields = {{CN_FIELD(clnet_batch_norm_layer, epsilon, POSITIVE)},
               {CN_FIELD(clnet_batch_norm_layer, momentum, POSITIVE)}},
    .prepare = prepare_batch_norm,
    .apply = apply_batch_norm};

void clnet_model_add_batch_norm(clnet_model *model, const clnet_batch_norm_layer *layer) {
    cn_model_add(model, &cn_batch_norm_kind, layer);
}

// ---- Local response norm

static clnet_status prepare_local_norm(clnet_model *model, cn_layer *layer) {
    (void)model;
    clnet_local_response_norm_layer *norm = layer->settings;
    norm->channels = norm->channels ? norm->channels : 5;
    norm->alpha = or_usual(norm->alpha, 1e-4);
    norm->beta = or_usual(norm->beta, 0.75);
    norm->k = or_usual(norm->k, 1);
    if (norm->channels > MOST_LOCAL_CHANNELS)
        return CN_FAIL(CLNET_ERROR_INPUT, "it can span at most %d channels, not %" PRId64,
                       MOST_LOCAL_CHANNELS, norm->channels);
    return check_channels(layer);
}

static clnet_value apply_local_norm(const cn_layer_use *use, clnet_value x) {
    clnet_graph *g = use->graph;
    const clnet_local_response_norm_layer *norm = use->layer->settings;
    int64_t channels = use->layer->input.dims[0];
    clnet_value squares =
        cn_pad(g, cn_multiply(g, x, x), 1, norm->channels / 2, (norm->channels - 1) / 2, 0);
    clnet_value sum = clnet_slice(g, squares, 1, 0, channels, 1);
    for (int64_t shift = 1; shift < norm->channels; shift++)
        sum = cn_add(g, sum, clnet_slice(g, squares, 1, shift, channels, 1));
    clnet_value base = cn_with_number(
        g, CN_ADD, cn_with_number(g, CN_MUL, sum, norm->alpha / (double)norm->channels), norm->k);
    // The base is positive, and this has a cheaper gradient than a power.
    clnet_value exponent = cn_with_number(g, CN_MUL, cn_unary(g, CN_LOG, base), -norm->beta);
    return cn_multiply(g, x, cn_unary(g, CN_EXP, exponent));
}

const cn_layer_kind cn_local_response_norm_kind = {
    .type = "local_response_norm",
    .size = sizeof(clnet_local_response_norm_layer),
    .fields = {{CN_FIELD(clnet_local_response_norm_layer, channels, COUNT)},
               {CN_FIELD(clnet_local_response_norm_layer, alpha, POSITIVE)},
               {CN_FIELD(clnet_local_response_norm_layer, beta, POSITIVE)},
               {CN_FIELD(clnet_local_response_norm_layer, k, POSITIVE)}},
    .prepare = prepare_local_norm,
    .apply = apply_local_norm};

void clnet_model_add_local_response_norm(clnet_model *model,
                                         const clnet_local_response_norm_layer *layer) {
    cn_model_add(model, &cn_local_response_norm_kind, layer);
}
