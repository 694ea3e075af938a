// Activations, each of which is a kind of layer.
#include "front/layer.h"
#include "transform/arithmetic.h"

#define USUAL_SLOPE 0.01

typedef struct {
    cn_layer_head head;
    double slope;
} leaky_relu_layer;

static clnet_value apply_formula(const cn_layer_use *use, clnet_value x) {
    return clnet_map(use->graph, use->layer->kind->formula, 1, &(clnet_binding){"x", x});
}

static clnet_value apply_leaky_relu(const cn_layer_use *use, clnet_value x) {
    const leaky_relu_layer *layer = use->layer->settings;
    clnet_value slope = clnet_scalar(use->graph, layer->slope);
    return clnet_map(use->graph, "where(x > 0, x, slope * x)", 2,
                     (clnet_binding[]){{"x", x}, {"slope", slope}});
}

static clnet_status prepare_softmax(clnet_model *model, cn_layer *layer) {
    if (layer->input.rank == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "its input is one number, which has no channels");
    model->ends_in_softmax = layer->input.dims[0] == cn_shape_elements(&layer->input);
    return CLNET_OK;
}

static clnet_value apply_softmax(const cn_layer_use *use, clnet_value x) {
    clnet_graph *g = use->graph;
    const unsigned channels = 1U << 1;
    clnet_value top = cn_reduce(g, CLNET_REDUCE_MAX, cn_unary(g, CN_DETACH, x), channels);
    clnet_value powers = cn_unary(g, CN_EXP, cn_subtract(g, x, top));
    return cn_divide(g, powers, cn_reduce(g, CLNET_REDUCE_SUM, powers, channels));
}

#define FORMULA(name, text)                                                                        \
    { .type = (name), .size = sizeof(cn_layer_head), .apply = apply_formula, .formula = (text) }

static const cn_layer_kind activations[] = {
    [CLNET_RELU] = FORMULA("relu", "relu(x)"),
    [CLNET_TANH] = FORMULA("tanh", "tanh(x)"),
    [CLNET_SIGMOID] = FORMULA("sigmoid", "sigmoid(x)"),
    [CLNET_SOFTPLUS] = FORMULA("softplus", "softplus(x)"),
    [CLNET_GELU] = FORMULA("gelu", "gelu(x)"),
    [CLNET_LEAKY_RELU] = {.type = "leaky_relu",
                          .size = sizeof(leaky_relu_layer),
                          .fields = {{CN_FIELD(leaky_relu_layer, slope, NUMBER),
                                      .usual = USUAL_SLOPE}},
                          .apply = apply_leaky_relu},
    // The inner choice keeps the unused branch finite, and gives the slope 1 at 0.
    [CLNET_ELU] = FORMULA("elu", "where(x > 0, x, expm1(where(x > 0, 0, x)))"),
    [CLNET_SILU] = FORMULA("silu", "x * sigmoid(x)"),
    [CLNET_RELU6] = FORMULA("relu6", "clip(x, 0, 6)"),
    [CLNET_HARDSWISH] = FORMULA("hardswish", "x * (clip(x + 3, 0, 6) * (1 / 6))"),
    [CLNET_SOFTMAX] = {.type = "softmax",
                       .size = sizeof(cn_layer_head),
                       .prepare = prepare_softmax,
                       .apply = apply_softmax},
};

const cn_layer_kind *cn_activation_kind(int activation) {
    return activation >= 0 && activation < CN_COUNT(activations) ? &activations[activation] : NULL;
}

clnet_status clnet_activation_from_name(const char *name, clnet_activation *activation) {
    const char *names[CN_COUNT(activations)];
    for (int i = 0; i < CN_COUNT(activations); i++)
        names[i] = activations[i].type;
    int choice = 0;
    CN_TRY(cn_find_choice("activation", name, names, CN_COUNT(names), &choice));
    if (activation)
        *activation = (clnet_activation)choice;
    return CLNET_OK;
}

void clnet_model_add_leaky_relu(clnet_model *model, double slope) {
    leaky_relu_layer layer = {{sizeof layer, NULL}, slope};
    cn_model_add(model, &activations[CLNET_LEAKY_RELU], &layer);
}

void clnet_model_add_activation(clnet_model *model, clnet_activation activation) {
    const cn_layer_kind *kind = cn_activation_kind((int)activation);
    if (activation == CLNET_LEAKY_RELU)
        clnet_model_add_leaky_relu(model, USUAL_SLOPE);
    else if (kind)
        cn_model_add(model, kind, NULL);
    else if (cn_model_is_sound(model))
        cn_first_error_keep(
            &model->error,
            CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_activation", (int)activation));
}
