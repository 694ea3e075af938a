// A layer of LIF neurons that reads a sequence, and is trained through time.
#include "front/layer.h"
#include "graph/scan.h"
#include "transform/arithmetic.h"

#include <inttypes.h>
#include <math.h>

#define USUAL_TAU 0.02
#define USUAL_SHARPNESS 10

enum { WEIGHT, BIAS, RECURRENT_WEIGHT };

// Exactly 1 where `excess` is positive and 0 elsewhere, with the slope of a fast sigmoid.
static clnet_value surrogate_spikes(clnet_graph *g, clnet_value excess, double sharpness) {
    clnet_value spikes =
        clnet_cast(g, cn_binary(g, CN_LESS, clnet_scalar(g, 0), excess), CLNET_F32);
    clnet_value slope =
        clnet_map(g, "detach(1 / (1 + sharpness * abs(excess)) ^ 2)", 2,
                  (clnet_binding[]){{"excess", excess}, {"sharpness", clnet_scalar(g, sharpness)}});
    return cn_binary(g, CN_STAND_IN, spikes, cn_multiply(g, excess, slope));
}

static clnet_value swap_first_axes(clnet_graph *graph, clnet_value x) {
    return clnet_transpose(graph, x, (int[]){1, 0, 2});
}

// [steps, examples, outputs], from one product for all the steps.
static clnet_value input_currents(const cn_layer_use *use, clnet_value x) {
    clnet_graph *g = use->graph;
    cn_shape weight = cn_shape_of(g, use->parameters[WEIGHT]);
    int64_t examples = cn_shape_of(g, x).dims[0];
    int64_t steps = use->layer->input.dims[0];
    x = swap_first_axes(g, cn_reshape_examples(g, x, CN_SHAPE(steps, weight.dims[0])));
    x = cn_reshape(g, x, CN_SHAPE(cn_size_product(steps, examples), weight.dims[0]));
    x = cn_add(g, clnet_matmul(g, x, use->parameters[WEIGHT]), use->parameters[BIAS]);
    return cn_reshape(g, x, CN_SHAPE(steps, examples, weight.dims[1]));
}

static clnet_value spike_trains(const cn_layer_use *use, clnet_value currents) {
    clnet_graph *g = use->graph;
    const clnet_recurrent_lif_layer *given = use->layer->settings;
    double decay = exp(-clnet_network_dt(use->model->neurons) / given->tau);
    cn_shape shape = cn_shape_of(g, currents);
    clnet_value rest = cn_filled(g, CLNET_F32, CN_SHAPE(shape.dims[1], shape.dims[2]), 0);
    cn_scan scan = cn_scan_begin(g, shape.dims[0]);
    clnet_value kept = cn_scan_carry(&scan, rest);
    clnet_value voltage = cn_add(g, kept, cn_scan_row(&scan, currents));
    clnet_value earlier = given->no_recurrence ? CLNET_NO_VALUE : cn_scan_carry(&scan, rest);
    if (earlier)
        voltage = cn_add(g, voltage, clnet_matmul(g, earlier, use->parameters[RECURRENT_WEIGHT]));
    clnet_value spikes =
        surrogate_spikes(g, cn_with_number(g, CN_SUB, voltage, 1), given->sharpness);
    if (earlier)
        cn_scan_set_next(&scan, earlier, spikes);
    // The reset passes no gradient to its spike.
    clnet_value silent = cn_subtract(g, clnet_scalar(g, 1), cn_unary(g, CN_DETACH, spikes));
    cn_scan_set_next(&scan, kept,
                     cn_multiply(g, voltage, cn_with_number(g, CN_MUL, silent, decay)));
    return cn_scan_stack(g, cn_scan_end(&scan), spikes);
}

static clnet_value apply_recurrent(const cn_layer_use *use, clnet_value x) {
    clnet_graph *g = use->graph;
    int64_t last = ((const clnet_recurrent_lif_layer *)use->layer->settings)->average_last;
    clnet_value spikes = spike_trains(use, input_currents(use, x));
    if (last == 0)
        return swap_first_axes(g, spikes);
    spikes = clnet_slice(g, spikes, 0, use->layer->input.dims[0] - last, last, 1);
    return cn_with_number(g, CN_DIV, clnet_reduce(g, CLNET_REDUCE_SUM, spikes, 1, (int[]){0}),
                          (double)last);
}

static clnet_status prepare_recurrent(clnet_model *model, cn_layer *layer) {
    clnet_recurrent_lif_layer *given = layer->settings;
    if (layer->input.rank < 2)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "its input must have the shape [steps, features], and has %s",
                       cn_shape_phrase(&layer->input).text);
    int64_t steps = layer->input.dims[0];
    if (given->average_last > steps)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "average_last is %" PRId64 ", but its input has only %" PRId64 " steps",
                       given->average_last, steps);
    given->tau = given->tau > 0 ? given->tau : USUAL_TAU;
    given->sharpness = given->sharpness > 0 ? given->sharpness : USUAL_SHARPNESS;
    int64_t outputs = given->outputs;
    int64_t features = cn_shape_elements(&layer->input) / steps;
    layer->output = given->average_last > 0 ? CN_SHAPE(outputs) : CN_SHAPE(steps, outputs);
    CN_TRY(cn_layer_add_weights(model, layer,
                                (cn_layer_weights){.shape = CN_SHAPE(features, outputs),
                                                   .fan_in = (double)features,
                                                   .fan_out = (double)outputs,
                                                   .biases = outputs,
                                                   .init = given->init}));
    cn_parameter recurrent = {.name = "recurrent_weight",
                              .shape = CN_SHAPE(outputs, outputs),
                              .bound = 1 / sqrt((double)outputs)};
    return given->no_recurrence ? CLNET_OK : cn_layer_add_parameter(model, layer, recurrent);
}

const cn_layer_kind cn_recurrent_lif_kind = {
    .type = "recurrent_lif",
    .size = sizeof(clnet_recurrent_lif_layer),
    .fields = {{CN_FIELD(clnet_recurrent_lif_layer, outputs, COUNT), .required = true},
               {CN_FIELD(clnet_recurrent_lif_layer, tau, POSITIVE)},
               {CN_FIELD(clnet_recurrent_lif_layer, sharpness, POSITIVE)},
               {CN_FIELD(clnet_recurrent_lif_layer, average_last, COUNT)},
               {.key = "recurrence",
                .type = CN_FIELD_UNLESS,
                .offset = offsetof(clnet_recurrent_lif_layer, no_recurrence)},
               {CN_FIELD(clnet_recurrent_lif_layer, init, INITIALIZER)}},
    .prepare = prepare_recurrent,
    .apply = apply_recurrent};

void clnet_model_add_recurrent_lif(clnet_model *model, const clnet_recurrent_lif_layer *layer) {
    cn_model_add(model, &cn_recurrent_lif_kind, layer);
}
