// What every part of a network does to its signals: constants, synapses and functions.
#include "front/network_lowering.h"

#include <math.h>

void *cn_lowering_array(cn_lowering *lowering, int64_t count, size_t size) {
    if (lowering->options->shapes_only || !cn_graph_ok(lowering->graph))
        return NULL;
    void *array = cn_arena_allocate(&lowering->graph->arena, (size_t)count, size);
    cn_graph_keep(lowering->graph, array ? CLNET_OK : CLNET_ERROR_MEMORY);
    return array;
}

clnet_value cn_lowering_constant(cn_lowering *lowering, cn_shape shape, bool per_replica,
                                 float **data) {
    int64_t copies = per_replica ? lowering->options->replicas : 1;
    *data = cn_lowering_array(lowering, cn_size_product(cn_shape_elements(&shape), copies),
                              sizeof **data);
    return cn_borrowed_constant(lowering->graph, CLNET_F32, shape, *data, per_replica);
}

clnet_status cn_whole_steps(const char *key, double seconds, double dt, int64_t *steps) {
    double count = round(seconds / dt);
    if (!(count >= 1 && count < 0x1p52 && fabs(seconds / dt - count) <= 1e-6 * count))
        return CN_FAIL(CLNET_ERROR_INPUT, "the %s, %g s, must be 1 or more whole steps of %g s",
                       key, seconds, dt);
    *steps = (int64_t)count;
    return CLNET_OK;
}

// ---- Synapses

static clnet_value filter_state(cn_lowering *lowering, const char *owner, const char *role,
                                const char *stage, cn_shape shape) {
    // No variable has a colon in its name, so these never clash with a neuron's or a rule's state.
    const char *name = cn_arena_format(&lowering->arena, "%s:%s%s", owner, role, stage);
    cn_graph_keep(lowering->graph, name ? CLNET_OK : CLNET_ERROR_MEMORY);
    return clnet_state(lowering->graph, name, CLNET_F32, shape.rank, shape.dims, NULL);
}

clnet_status cn_filter_declare(cn_lowering *lowering, cn_filter *filter, clnet_synapse synapse,
                               clnet_synapse_type usual, const char *owner, const char *role,
                               cn_shape shape) {
    if ((unsigned)synapse.type > CLNET_SYNAPSE_ALPHA)
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_synapse_type", (int)synapse.type);
    if (!(synapse.tau >= 0) || isinf(synapse.tau))
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: the time constant must be 0 or more, not %g", role,
                       synapse.tau);
    if (synapse.tau != 0 && synapse.type < CLNET_SYNAPSE_LOWPASS)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: a time constant needs a type, such as CLNET_SYNAPSE_LOWPASS", role);
    *filter = (cn_filter){.synapse = synapse};
    if (synapse.type == CLNET_SYNAPSE_DEFAULT)
        filter->synapse = (clnet_synapse){usual, 0.005};
    if (filter->synapse.type == CLNET_SYNAPSE_ALPHA && synapse.tau > 0)
        filter->inner = filter_state(lowering, owner, role, "_inner", shape);
    if (filter->synapse.type != CLNET_SYNAPSE_NONE)
        filter->output = filter_state(lowering, owner, role, "", shape);
    return clnet_graph_status(lowering->graph);
}

// from + share * (to - from)
static clnet_value move_towards(clnet_graph *graph, clnet_value from, clnet_value to,
                                double share) {
    if (share == 1)
        return to;
    clnet_value gap = cn_binary(graph, CN_SUB, to, from);
    return cn_binary(graph, CN_ADD, from,
                     cn_binary(graph, CN_MUL, clnet_scalar(graph, share), gap));
}

// Both are exact for an input that is constant during the step. An alpha synapse is two lowpasses
// in a row, so its output also feels how far the first stage lags behind the input.
clnet_value cn_filter_feed(cn_lowering *lowering, cn_filter *filter, clnet_value input) {
    clnet_graph *graph = lowering->graph;
    if (!filter->output)
        return input;
    double ratio = filter->synapse.tau > 0 ? lowering->network->dt / filter->synapse.tau : INFINITY;
    double share = -expm1(-ratio);
    clnet_value next = move_towards(graph, filter->output, input, share);
    if (filter->inner) {
        clnet_value lag = cn_binary(graph, CN_SUB, input, filter->inner);
        clnet_value weight = clnet_scalar(graph, share < 1 ? ratio * exp(-ratio) : 0);
        next = cn_binary(graph, CN_SUB, next, cn_binary(graph, CN_MUL, weight, lag));
        filter->next_inner = move_towards(graph, filter->inner, input, share);
    }
    filter->next_output = next;
    return next;
}

void cn_filter_commit(cn_lowering *lowering, const cn_filter *filter) {
    if (filter->inner)
        clnet_set_next(lowering->graph, filter->inner, filter->next_inner);
    if (filter->output)
        clnet_set_next(lowering->graph, filter->output, filter->next_output);
}

clnet_status cn_filter_apply(cn_lowering *lowering, clnet_synapse synapse, clnet_synapse_type usual,
                             const char *owner, const char *role, clnet_value *value) {
    cn_filter filter;
    CN_TRY(cn_filter_declare(lowering, &filter, synapse, usual, owner, role,
                             cn_shape_of(lowering->graph, *value)));
    cn_filter_feed(lowering, &filter, *value);
    cn_filter_commit(lowering, &filter);
    *value = filter.output ? filter.output : *value;
    return clnet_graph_status(lowering->graph);
}

// ---- Functions

// Without `time`, it has no draws either.
static clnet_status build_of(clnet_graph *graph, const clnet_network *network, const char *function,
                             clnet_value time, clnet_value *value) {
    cn_scope scope = {.graph = graph,
                      .draw_shape = cn_shape_of(graph, *value),
                      .draws = time ? CN_DRAW_EACH_STEP : CN_DRAW_NEVER};
    cn_scope_define(&scope, "x", *value, CN_READ_ONLY);
    if (time)
        cn_scope_define(&scope, "t", time, CN_READ_ONLY);
    return cn_build_function(&scope, network, function, CLNET_F32, value);
}

clnet_status cn_function_apply(cn_lowering *lowering, const char *function, clnet_value *value) {
    return function ? build_of(lowering->graph, lowering->network, function, lowering->time, value)
                    : CLNET_OK;
}

static clnet_status try_function(const clnet_network *network, const char *function, bool decoded,
                                 int64_t size_in, int64_t *size_out) {
    clnet_graph *trial = clnet_graph_create();
    if (!trial)
        return CLNET_ERROR_MEMORY;
    clnet_value value = clnet_input(trial, "x", CLNET_F32, 1, &size_in);
    clnet_value time = decoded ? CLNET_NO_VALUE : clnet_input(trial, "t", CLNET_F32, 0, NULL);
    clnet_status status = build_of(trial, network, function, time, &value);
    *size_out = cn_shape_of(trial, value).dims[0];
    clnet_graph_destroy(trial);
    return status;
}

clnet_status cn_function_size(const clnet_network *network, const char *function, bool decoded,
                              int64_t size_in, int64_t *size_out) {
    *size_out = size_in;
    clnet_status status =
        function ? try_function(network, function, decoded, size_in, size_out) : CLNET_OK;
    if (status != CLNET_ERROR_INPUT || !decoded)
        return status;
    CN_TRY(try_function(network, function, false, size_in, size_out));
    return CN_FAIL(status,
                   "function: it is decoded from a population, so it cannot use t or random "
                   "draws; connect the population to a node that has this function");
}
