// Convolution and pooling layers.
#include "front/layer.h"
#include "transform/arithmetic.h"

#include <inttypes.h>

// The arrays of a layer's settings.
typedef struct {
    int64_t *kernel;
    int64_t *stride;
    int64_t *padding;
    int64_t *dilation;
    bool pools;
} window_settings;

static clnet_status check_rank(const cn_layer *layer) {
    if (layer->input.rank >= 2 && layer->input.rank <= 1 + CLNET_MAX_WINDOW_RANK)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "its input has the shape %s, but needs channels and then 1 to %d axes, as in "
                   "[1, 28, 28]",
                   cn_shape_phrase(&layer->input).text, CLNET_MAX_WINDOW_RANK);
}

// Fills in one axis of the settings, the window and the output.
static clnet_status fit_axis(cn_layer *layer, window_settings given, int axis,
                             clnet_window *window) {
    int64_t size = layer->input.dims[1 + axis];
    int64_t kernel = window->extent[axis] = given.kernel[axis];
    if (kernel == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it needs a kernel size for each of its %d axes",
                       layer->input.rank - 1);
    if (given.stride[axis] == 0)
        given.stride[axis] = given.pools ? kernel : 1;
    int64_t stride = window->stride[axis] = given.stride[axis];
    window->dilation[axis] = given.dilation[axis] = cn_max(given.dilation[axis], 1);
    int64_t span = (kernel - 1) * given.dilation[axis] + 1;
    int64_t padding = given.padding[axis] == CLNET_PADDING_SAME
                          ? cn_max((cn_divide_up(size, stride) - 1) * stride + span - size, 0)
                          : 2 * given.padding[axis];
    window->pad_before[axis] = padding / 2;
    window->pad_after[axis] = padding - padding / 2;
    if (given.pools && padding > 0 && (padding / 2 > kernel / 2 || given.dilation[axis] > size))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "a window could hold nothing but padding; pad by at most half of the "
                       "kernel, and dilate by no more than the input's size");
    if (span > size + padding)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "its window spans %" PRId64 " elements, but axis %d of its input %s has "
                       "only %" PRId64 "%s",
                       span, 1 + axis, cn_shape_phrase(&layer->input).text, size + padding,
                       padding ? " with the padding" : "");
    layer->output.dims[1 + axis] = (size + padding - span) / stride + 1;
    return CLNET_OK;
}

// Leaves the window in `derived`.
static clnet_status fit_window(clnet_model *model, cn_layer *layer, window_settings given,
                               int64_t groups) {
    CN_TRY(check_rank(layer));
    clnet_window *window = CN_NEW(&model->arena, clnet_window, 1);
    if (!window)
        return CLNET_ERROR_MEMORY;
    *window = (clnet_window){.size = sizeof *window, .groups = groups};
    layer->derived = window;
    for (int axis = 0; axis < layer->input.rank - 1; axis++)
        CN_TRY(fit_axis(layer, given, axis, window));
    for (int axis = layer->input.rank - 1; axis < CLNET_MAX_WINDOW_RANK; axis++)
        if (given.kernel[axis] || given.stride[axis] || given.padding[axis] || given.dilation[axis])
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "its window has %d axes or more, but its input %s has %d after the "
                           "channels",
                           axis + 1, cn_shape_phrase(&layer->input).text, layer->input.rank - 1);
    return CLNET_OK;
}

static double window_elements(const cn_layer *layer) {
    const clnet_window *window = layer->derived;
    double elements = 1;
    for (int axis = 0; axis < layer->input.rank - 1; axis++)
        elements *= (double)window->extent[axis];
    return elements;
}

// ---- Convolution

static clnet_status prepare_conv(clnet_model *model, cn_layer *layer) {
    clnet_conv_layer *conv = layer->settings;
    conv->groups = cn_max(conv->groups, 1);
    window_settings given = {conv->kernel, conv->stride, conv->padding, conv->dilation, false};
    CN_TRY(fit_window(model, layer, given, conv->groups));
    int64_t inputs = layer->input.dims[0];
    if (inputs % conv->groups || conv->outputs % conv->groups)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%" PRId64 " groups do not divide both its %" PRId64
                       " input channels and its %" PRId64 " outputs",
                       conv->groups, inputs, conv->outputs);
    layer->output.dims[0] = conv->outputs;
    cn_shape shape = CN_SHAPE(conv->outputs, inputs / conv->groups);
    for (int axis = 0; axis < layer->input.rank - 1; axis++)
        shape.dims[shape.rank++] = conv->kernel[axis];
    return cn_layer_add_weights(
        model, layer,
        (cn_layer_weights){.shape = shape,
                           .fan_in = (double)shape.dims[1] * window_elements(layer),
                           .fan_out = (double)shape.dims[0] * window_elements(layer),
                           .biases = conv->no_bias ? 0 : conv->outputs,
                           .init = conv->init});
}

static clnet_value apply_conv(const cn_layer_use *use, clnet_value x) {
    const clnet_conv_layer *conv = use->layer->settings;
    x = clnet_conv(use->graph, x, use->parameters[0], use->layer->derived);
    return conv->no_bias ? x : cn_add(use->graph, x, cn_along_channels(use, use->parameters[1]));
}

const cn_layer_kind cn_conv_kind = {
    .type = "conv",
    .size = sizeof(clnet_conv_layer),
    .fields = {{CN_FIELD(clnet_conv_layer, outputs, COUNT), .required = true},
               {CN_FIELD(clnet_conv_layer, kernel, AXES), .required = true},
               {CN_FIELD(clnet_conv_layer, stride, AXES)},
               {CN_FIELD(clnet_conv_layer, padding, PADDING)},
               {CN_FIELD(clnet_conv_layer, dilation, AXES)},
               {CN_FIELD(clnet_conv_layer, groups, COUNT)},
               {.key = "bias", CN_FIELD_UNLESS, offsetof(clnet_conv_layer, no_bias)},
               {CN_FIELD(clnet_conv_layer, init, INITIALIZER)}},
    .prepare = prepare_conv,
    .apply = apply_conv};

void clnet_model_add_conv(clnet_model *model, const clnet_conv_layer *layer) {
    cn_model_add(model, &cn_conv_kind, layer);
}

// ---- Pooling

static clnet_status prepare_pool(clnet_model *model, cn_layer *layer) {
    clnet_pool_layer *pool = layer->settings;
    window_settings given = {pool->kernel, pool->stride, pool->padding, pool->dilation, true};
    if (!pool->global)
        return fit_window(model, layer, given, 0);
    CN_TRY(check_rank(layer));
    for (int axis = 0; axis < CLNET_MAX_WINDOW_RANK; axis++)
        if (pool->kernel[axis] || pool->stride[axis] || pool->padding[axis] || pool->dilation[axis])
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "a global pool takes no kernel, stride, padding or dilation");
    for (int axis = 1; axis < layer->output.rank; axis++)
        layer->output.dims[axis] = 1;
    return CLNET_OK;
}

static clnet_value pool_globally(const cn_layer_use *use, clnet_reduction kind, clnet_value x) {
    unsigned all_axes = (2U << use->layer->input.rank) - 1;
    return cn_reduce(use->graph, kind, x, all_axes & ~3U);
}

static clnet_value apply_max_pool(const cn_layer_use *use, clnet_value x) {
    const clnet_pool_layer *pool = use->layer->settings;
    return pool->global ? pool_globally(use, CLNET_REDUCE_MAX, x)
                        : clnet_pool(use->graph, CLNET_POOL_MAX, x, use->layer->derived);
}

static clnet_value apply_average_pool(const cn_layer_use *use, clnet_value x) {
    const cn_layer *layer = use->layer;
    const clnet_pool_layer *pool = layer->settings;
    if (pool->global)
        return cn_with_number(use->graph, CN_MUL, pool_globally(use, CLNET_REDUCE_SUM, x),
                              (double)layer->input.dims[0] /
                                  (double)cn_shape_elements(&layer->input));
    if (pool->exclude_padding)
        return clnet_pool(use->graph, CLNET_POOL_MEAN, x, layer->derived);
    return cn_with_number(use->graph, CN_MUL,
                          clnet_pool(use->graph, CLNET_POOL_SUM, x, layer->derived),
                          1 / window_elements(layer));
}

#define POOL_FIELDS                                                                                \
    {CN_FIELD(clnet_pool_layer, kernel, AXES)}, {CN_FIELD(clnet_pool_layer, stride, AXES)},        \
        {CN_FIELD(clnet_pool_layer, padding, PADDING)},                                            \
        {CN_FIELD(clnet_pool_layer, dilation, AXES)}, {                                            \
        CN_FIELD(clnet_pool_layer, global, FLAG)                                                   \
    }

const cn_layer_kind cn_max_pool_kind = {.type = "max_pool",
                                        .size = sizeof(clnet_pool_layer),
                                        .fields = {POOL_FIELDS},
                                        .prepare = prepare_pool,
                                        .apply = apply_max_pool};

const cn_layer_kind cn_average_pool_kind = {
    .type = "average_pool",
    .size = sizeof(clnet_pool_layer),
    .fields = {POOL_FIELDS, {CN_FIELD(clnet_pool_layer, exclude_padding, FLAG)}},
    .prepare = prepare_pool,
    .apply = apply_average_pool};

void clnet_model_add_max_pool(clnet_model *model, const clnet_pool_layer *layer) {
    cn_model_add(model, &cn_max_pool_kind, layer);
}

void clnet_model_add_average_pool(clnet_model *model, const clnet_pool_layer *layer) {
    cn_model_add(model, &cn_average_pool_kind, layer);
}
