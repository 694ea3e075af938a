// Layers of neurons of any type: rates to train and score with, and state and spikes to run with.
#include "front/layer.h"
#include "front/network_rates.h"
#include "transform/arithmetic.h"

#include <math.h>

#define USUAL_SMOOTHING 0.02

enum { STREAMS_PER_LAYER = 256 };

typedef struct {
    double gain; // the current is gain * input + bias
    double bias;
    double threshold;          // NaN unless it is needed
    const float *table;        // of a type with no formula, as cn_rate_curve_table gives it
    const float *const *drawn; // as cn_neuron has it
} tuning;

static clnet_status find_neuron(const clnet_model *model, const cn_layer *layer,
                                cn_neuron *neuron) {
    const clnet_neuron_layer *given = layer->settings;
    clnet_population population = {.neuron = given->neuron,
                                   .parameter_count = given->parameter_count,
                                   .parameters = given->parameters,
                                   .initial_state = given->initial_state};
    return cn_neuron_find(model->neurons, &population, neuron);
}

static bool is_lif(const cn_neuron *neuron) {
    return neuron->settings.built_in && cn_builtin_has_lif_rate(neuron->type);
}

// ---- Rates

// rate = 1 / (tau_ref + tau_rc * log1p(1 / drive)), where drive is a softplus of J - 1. Twenty
// widths from the threshold it is linear above, and its logarithm is linear below, so no current
// overflows or divides by zero.
static const char smooth_lif[] =
    "above = J - 1\n"
    "near = clip(above, -20 * smoothing, 20 * smoothing)\n"
    "power = exp(near * (1 / smoothing))\n"
    "drive = smoothing * log1p(power) + max(above - near, 0)\n"
    "rate = 1 / (tau_ref + tau_rc * (log1p(1 / drive) + max(near - above, 0) * (1 / smoothing)))\n"
    "slope = (tau_rc * amplitude) * rate * rate * power / ((1 + power) * drive * (1 + drive))";

static clnet_value lif_rates(const cn_layer_use *use, cn_scope *scope, clnet_value current) {
    clnet_graph *g = use->graph;
    const clnet_neuron_layer *given = use->layer->settings;
    clnet_value fixed = cn_unary(g, CN_DETACH, current);
    cn_scope_define(scope, "J", fixed, CN_READ_ONLY);
    cn_scope_define(scope, "smoothing", clnet_scalar(g, given->smoothing), CN_READ_ONLY);
    cn_statements(scope, smooth_lif);
    clnet_value rates = cn_expression(scope, "amplitude * rate");
    if (use->mode != CN_MODEL_TRAINING)
        return rates;
    // This adds zero, and leaves the backward pass one product with one stored array.
    clnet_value zero = cn_subtract(g, current, fixed);
    return cn_add(g, rates, cn_multiply(g, zero, cn_scope_value(scope, "slope")));
}

static clnet_value smoothed(clnet_graph *graph, clnet_value current, double threshold,
                            double width) {
    return clnet_map(graph, "threshold + width * softplus((J - threshold) * (1 / width))", 3,
                     (clnet_binding[]){{"J", current},
                                       {"threshold", clnet_scalar(graph, threshold)},
                                       {"width", clnet_scalar(graph, width)}});
}

// Before the amplitude, for a type that is not LIF. Defines the type's names in the empty scope.
static clnet_value own_rates(const cn_neuron *neuron, const tuning *tuned, cn_scope *scope,
                             clnet_value current) {
    clnet_graph *g = scope->graph;
    if (!cn_graph_keep(g, cn_neuron_define_names(neuron, scope, cn_shape_of(g, current))))
        return CLNET_NO_VALUE;
    if (tuned->table)
        return cn_rate_table_apply(g, tuned->table, current);
    if (!neuron->type->rate)
        return cn_neuron_build_output(neuron, scope, current);
    cn_scope_define(scope, "J", current, CN_READ_ONLY);
    scope->draws = CN_DRAW_NEVER;
    return cn_expression(scope, neuron->type->rate);
}

// Equations often have no finite slope on the side of a threshold that they do not use, so silent
// neurons pass no gradient back. Finding those takes the same draws as the rates themselves will.
static clnet_value detached_if_silent(const cn_neuron *neuron, const tuning *tuned, cn_scope scope,
                                      clnet_value current) {
    clnet_graph *g = scope.graph;
    int streams = g->random_streams;
    clnet_value silent = cn_with_number(g, CN_EQUAL, own_rates(neuron, tuned, &scope, current), 0);
    g->random_streams = streams;
    return cn_select(g, silent, cn_unary(g, CN_DETACH, current), current);
}

static clnet_value apply_rates(const cn_layer_use *use, const cn_neuron *neuron, cn_scope *scope,
                               clnet_value current) {
    clnet_graph *g = use->graph;
    const clnet_neuron_layer *given = use->layer->settings;
    const tuning *tuned = use->layer->derived;
    cn_shape shape = cn_shape_of(g, current);
    if (is_lif(neuron))
        return cn_graph_keep(g, cn_neuron_define_names(neuron, scope, shape))
                   ? lif_rates(use, scope, current)
                   : CLNET_NO_VALUE;
    if (given->smoothing > 0)
        current = smoothed(g, current, tuned->threshold, given->smoothing);
    if (use->mode == CN_MODEL_TRAINING && !neuron->settings.built_in && !tuned->table)
        current = detached_if_silent(neuron, tuned, *scope, current);
    clnet_value rates = own_rates(neuron, tuned, scope, current);
    return cn_broadcast(g, cn_multiply(g, rates, cn_scope_value(scope, "amplitude")), shape);
}

// ---- Spikes

static clnet_value apply_spikes(const cn_layer_use *use, const cn_neuron *neuron, cn_scope *scope,
                                clnet_value current) {
    clnet_graph *g = use->graph;
    const clnet_neuron_layer *given = use->layer->settings;
    // Layers without parameters may share a name.
    cn_phrase owner =
        cn_phrase_of("%s/%td", use->layer->name, use->layer - use->model->layers.items);
    clnet_value steps = clnet_cast(g, cn_with_number(g, CN_ADD, use->time_step, 1), CLNET_F32);
    clnet_value time = cn_with_number(g, CN_MUL, steps, clnet_network_dt(use->model->neurons));
    clnet_value output = CLNET_NO_VALUE;
    cn_graph_keep(g, cn_neuron_build_step(neuron, scope, cn_routine_state_name(g, owner.text).text,
                                          current, time, &output));
    return given->synapse > 0 ? cn_layer_filter(use, owner.text, output, given->synapse) : output;
}

static clnet_value apply_neurons(const cn_layer_use *use, clnet_value x) {
    clnet_graph *g = use->graph;
    const tuning *tuned = use->layer->derived;
    cn_neuron neuron;
    if (!cn_graph_keep(g, find_neuron(use->model, use->layer, &neuron)))
        return CLNET_NO_VALUE;
    neuron.in_batches = true;
    neuron.drawn = tuned->drawn;
    if (use->mode == CN_MODEL_SPIKING)
        neuron.restart = cn_with_number(g, CN_EQUAL, use->time_step, 0);
    // A user's equations may sum over the neurons, which must not mix the examples.
    cn_scope scope = {.graph = g, .stacked = true};
    if (!neuron.settings.built_in)
        x = cn_reshape_examples(g, x, CN_SHAPE(cn_shape_elements(&use->layer->input)));
    if (tuned->gain != 1 || tuned->bias != 0)
        x = cn_with_number(g, CN_ADD, cn_with_number(g, CN_MUL, x, tuned->gain), tuned->bias);
    x = (use->mode == CN_MODEL_SPIKING ? apply_spikes : apply_rates)(use, &neuron, &scope, x);
    return cn_reshape_examples(g, x, use->layer->output);
}

// ---- Preparation

static clnet_status read_curve(clnet_model *model, const clnet_neuron_layer *given,
                               const cn_neuron *neuron, cn_rate_curve *curve, tuning *tuned) {
    // Without state, a type's step is its rate.
    bool needs_table = !neuron->type->rate && neuron->type->state;
    bool needs_threshold = given->max_rate > 0 || given->smoothing > 0;
    CN_TRY(cn_rate_curve_open(curve, neuron, !needs_table && !needs_threshold));
    if (needs_table)
        CN_TRY(cn_rate_curve_table(curve, &model->arena, &tuned->table));
    double top = given->max_rate;
    if (needs_threshold)
        CN_TRY(cn_rate_curve_invert(curve, top > 0, &top));
    tuned->threshold = needs_threshold ? curve->threshold : NAN;
    if (given->max_rate > 0) {
        tuned->gain = (top - curve->threshold) / (1 - given->intercept);
        tuned->bias = top - tuned->gain;
    }
    return CLNET_OK;
}

// Faults in the equations are found now, and not when a trained model first runs with spikes.
static clnet_status try_equations(const clnet_model *model, const cn_layer *layer,
                                  cn_model_mode mode) {
    clnet_graph *graph = clnet_graph_create();
    if (!graph)
        return CLNET_ERROR_MEMORY;
    cn_layer_use use = {graph, model, layer, NULL, mode, clnet_step(graph)};
    cn_shape shape = CN_SHAPE(2, cn_shape_elements(&layer->input));
    apply_neurons(&use, clnet_input(graph, "x", CLNET_F32, shape.rank, shape.dims));
    clnet_status status = clnet_graph_status(graph);
    clnet_graph_destroy(graph);
    return status;
}

static clnet_status prepare_neurons(clnet_model *model, cn_layer *layer) {
    clnet_neuron_layer *given = layer->settings;
    cn_neuron neuron;
    CN_TRY(find_neuron(model, layer, &neuron));
    if (given->intercept != 0 && given->max_rate == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "an intercept needs a max_rate too");
    if (given->intercept >= 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "the intercept must be below 1, not %g",
                       given->intercept);
    if (given->smoothing == 0 && is_lif(&neuron))
        given->smoothing = USUAL_SMOOTHING;
    if (given->smoothing != 0 && (given->smoothing < 1e-6 || given->smoothing > 1e6))
        return CN_FAIL(CLNET_ERROR_INPUT, "the smoothing must be from 1e-6 to 1e6, not %g",
                       given->smoothing);
    tuning *tuned = CN_NEW(&model->arena, tuning, 1);
    if (!tuned)
        return CLNET_ERROR_MEMORY;
    tuned->gain = 1;
    layer->derived = tuned;
    cn_rate_curve curve = {0};
    clnet_status status = read_curve(model, given, &neuron, &curve, tuned);
    cn_rate_curve_close(&curve);
    CN_TRY(status);
    CN_TRY(cn_neuron_draw_constants(&neuron, cn_shape_elements(&layer->input),
                                    model->layers.count * STREAMS_PER_LAYER, &model->arena));
    tuned->drawn = neuron.drawn;
    CN_TRY(try_equations(model, layer, CN_MODEL_SPIKING));
    return try_equations(model, layer, CN_MODEL_TRAINING);
}

const cn_layer_kind cn_neurons_kind = {
    .type = "neurons",
    .size = sizeof(clnet_neuron_layer),
    .fields = {{CN_FIELD(clnet_neuron_layer, neuron, TEXT)},
               {.key = "parameters",
                .type = CN_FIELD_PARAMETERS,
                .offset = offsetof(clnet_neuron_layer, parameter_count),
                .items_offset = offsetof(clnet_neuron_layer, parameters)},
               {CN_FIELD(clnet_neuron_layer, max_rate, POSITIVE)},
               {CN_FIELD(clnet_neuron_layer, intercept, NUMBER)},
               {CN_FIELD(clnet_neuron_layer, smoothing, POSITIVE)},
               {CN_FIELD(clnet_neuron_layer, synapse, POSITIVE)},
               {CN_FIELD(clnet_neuron_layer, initial_state, STATEMENTS)}},
    .prepare = prepare_neurons,
    .apply = apply_neurons,
    .has_neurons = true};

void clnet_model_add_neurons(clnet_model *model, const clnet_neuron_layer *layer) {
    cn_model_add(model, &cn_neurons_kind, layer);
}
