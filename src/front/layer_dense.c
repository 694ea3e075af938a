// Dense layers, flattening and dropout.
#include "front/layer.h"
#include "transform/arithmetic.h"

static clnet_status prepare_flatten(clnet_model *model, cn_layer *layer) {
    (void)model;
    layer->output = CN_SHAPE(cn_shape_elements(&layer->input));
    return CLNET_OK;
}

static clnet_value apply_flatten(const cn_layer_use *use, clnet_value x) {
    return cn_reshape_examples(use->graph, x, CN_SHAPE(cn_shape_elements(&use->layer->input)));
}

const cn_layer_kind cn_flatten_kind = {.type = "flatten",
                                       .size = sizeof(cn_layer_head),
                                       .prepare = prepare_flatten,
                                       .apply = apply_flatten};

void clnet_model_add_flatten(clnet_model *model) {
    cn_model_add(model, &cn_flatten_kind, NULL);
}

// ---- Dense

static clnet_status prepare_dense(clnet_model *model, cn_layer *layer) {
    const clnet_dense_layer *dense = layer->settings;
    int64_t inputs = cn_shape_elements(&layer->input);
    layer->output = CN_SHAPE(dense->outputs);
    return cn_layer_add_weights(model, layer,
                                (cn_layer_weights){.shape = CN_SHAPE(inputs, dense->outputs),
                                                   .fan_in = (double)inputs,
                                                   .fan_out = (double)dense->outputs,
                                                   .biases = dense->no_bias ? 0 : dense->outputs,
                                                   .init = dense->init});
}

static clnet_value apply_dense(const cn_layer_use *use, clnet_value x) {
    const clnet_dense_layer *dense = use->layer->settings;
    x = clnet_matmul(use->graph, apply_flatten(use, x), use->parameters[0]);
    return dense->no_bias ? x : cn_add(use->graph, x, use->parameters[1]);
}

const cn_layer_kind cn_dense_kind = {
    .type = "dense",
    .size = sizeof(clnet_dense_layer),
    .fields = {{CN_FIELD(clnet_dense_layer, outputs, COUNT), .required = true},
               {.key = "bias", CN_FIELD_UNLESS, offsetof(clnet_dense_layer, no_bias)},
               {CN_FIELD(clnet_dense_layer, init, INITIALIZER)}},
    .prepare = prepare_dense,
    .apply = apply_dense};

void clnet_model_add_dense_layer(clnet_model *model, const clnet_dense_layer *layer) {
    cn_model_add(model, &cn_dense_kind, layer);
}

void clnet_model_add_dense(clnet_model *model, const char *name, int64_t outputs) {
    clnet_dense_layer layer = {.size = sizeof layer, .name = name, .outputs = outputs};
    clnet_model_add_dense_layer(model, &layer);
}

// ---- Dropout

typedef struct {
    cn_layer_head head;
    double rate;
} dropout_layer;

static clnet_status prepare_dropout(clnet_model *model, cn_layer *layer) {
    (void)model;
    const dropout_layer *dropout = layer->settings;
    if (dropout->rate < 0 || dropout->rate >= 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "the rate must be at least 0 and below 1, not %g",
                       dropout->rate);
    return CLNET_OK;
}

static clnet_value apply_dropout(const cn_layer_use *use, clnet_value x) {
    clnet_graph *g = use->graph;
    const dropout_layer *dropout = use->layer->settings;
    if (use->mode != CN_MODEL_TRAINING || dropout->rate == 0)
        return x;
    cn_shape shape = cn_shape_of(g, x);
    clnet_value draws = clnet_random(g, CLNET_UNIFORM, shape.rank, shape.dims);
    clnet_value dropped = cn_with_number(g, CN_LESS, draws, dropout->rate);
    return cn_except_where(g, dropped, cn_with_number(g, CN_MUL, x, 1 / (1 - dropout->rate)));
}

const cn_layer_kind cn_dropout_kind = {
    .type = "dropout",
    .size = sizeof(dropout_layer),
    .fields = {{CN_FIELD(dropout_layer, rate, NUMBER), .usual = 0.5}},
    .prepare = prepare_dropout,
    .apply = apply_dropout};

void clnet_model_add_dropout(clnet_model *model, double rate) {
    dropout_layer layer = {{sizeof layer, NULL}, rate};
    cn_model_add(model, &cn_dropout_kind, &layer);
}
