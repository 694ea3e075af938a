// Nodes and populations: they sum what reaches them, and make an output of it in the same step.
#include "front/network_lowering.h"

#include <inttypes.h>
#include <string.h>

clnet_status cn_node_declare(cn_lowering *lowering, const clnet_node *node, cn_unit *unit) {
    if (node->dimensions < 0 || node->dimensions > INT32_MAX)
        return CN_FAIL(CLNET_ERROR_INPUT, "it cannot have %" PRId64 " dimensions",
                       node->dimensions);
    unit->size_in = cn_max(node->dimensions, 1);
    unit->function = node->function;
    return cn_function_size(lowering->network, node->function, false, unit->size_in,
                            &unit->size_out);
}

clnet_status cn_population_declare(cn_lowering *lowering, const clnet_population *population,
                                   cn_unit *unit) {
    cn_tuning *tuning = &unit->tuning;
    CN_TRY(cn_tuning_read(lowering->network, population, tuning));
    unit->size_in = unit->size_out = tuning->dimensions;
    unit->gains = cn_lowering_constant(lowering, CN_SHAPE(tuning->neurons), true, &tuning->gain);
    unit->first_encoders = cn_lowering_constant(
        lowering, CN_SHAPE(tuning->dimensions, tuning->neurons), true, &tuning->scaled_encoders);
    unit->encoders = unit->first_encoders;
    return clnet_graph_status(lowering->graph);
}

clnet_status cn_population_decoders(cn_lowering *lowering, const cn_end *end, const char *function,
                                    const char *place, clnet_value *decoders) {
    cn_unit *unit = &lowering->units.items[end->index];
    const char *key =
        cn_arena_format(&lowering->arena, "%s]%s", end->text, function ? function : "x");
    if (!key)
        return CLNET_ERROR_MEMORY;
    *decoders = cn_index_find(&unit->decoders, key, strlen(key));
    if (*decoders > 0)
        return CLNET_OK;
    cn_decoding decoding = {.place = place, .argument = end->selection, .function = function};
    CN_TRY(
        cn_function_size(lowering->network, function, true, end->selection.count, &decoding.size));
    *decoders = cn_lowering_constant(lowering, CN_SHAPE(decoding.size, unit->tuning.neurons), true,
                                     &decoding.decoders);
    CN_TRY(clnet_graph_status(lowering->graph));
    CN_TRY(CN_PUSH(&lowering->arena, unit->tuning.decodings, decoding));
    return cn_index_add(&unit->decoders, &lowering->arena, key, strlen(key), *decoders);
}

// The three ways into a unit. Each is CLNET_NO_VALUE until something takes it.
typedef struct {
    clnet_value value;
    clnet_value neurons; // still to be scaled by the gains
    clnet_value currents;
} arrivals;

static clnet_status gather_arrivals(cn_lowering *lowering, const cn_unit *unit, arrivals *sums) {
    CN_EACH (index, unit->incoming) {
        cn_connection *connection = &lowering->connections.items[*index];
        clnet_value part = CLNET_NO_VALUE;
        CN_TRY(cn_connection_deliver(lowering, connection, &part));
        clnet_value *sum = connection->to.kind == CN_END_NEURONS ? &sums->neurons : &sums->value;
        if (connection->full)
            sum = &sums->currents;
        else
            part = cn_end_place(lowering, &connection->to, part);
        clnet_label(lowering->graph, unit->name);
        *sum = *sum ? cn_binary(lowering->graph, CN_ADD, *sum, part) : part;
    }
    return clnet_graph_status(lowering->graph);
}

static clnet_status lower_population(cn_lowering *lowering, cn_unit *unit, const arrivals *sums) {
    clnet_graph *graph = lowering->graph;
    cn_tuning *tuning = &unit->tuning;
    clnet_value current =
        cn_lowering_constant(lowering, CN_SHAPE(tuning->neurons), true, &tuning->bias);
    if (sums->value)
        current =
            cn_binary(graph, CN_ADD, current, clnet_matmul(graph, sums->value, unit->encoders));
    if (sums->neurons)
        current =
            cn_binary(graph, CN_ADD, current, cn_binary(graph, CN_MUL, unit->gains, sums->neurons));
    if (sums->currents)
        current = cn_binary(graph, CN_ADD, current, sums->currents);
    CN_TRY(clnet_graph_status(graph));
    unit->scope = (cn_scope){.graph = graph};
    return cn_neuron_build_step(&tuning->neuron, &unit->scope, unit->name, current, lowering->time,
                                &unit->output);
}

clnet_status cn_unit_lower(cn_lowering *lowering, cn_unit *unit) {
    if (unit->kind == CN_UNIT_INPUT)
        return CLNET_OK;
    arrivals sums = {0};
    CN_TRY(gather_arrivals(lowering, unit, &sums));
    clnet_label(lowering->graph, unit->name);
    unit->input =
        sums.value ? sums.value : cn_filled(lowering->graph, CLNET_F32, CN_SHAPE(unit->size_in), 0);
    if (unit->kind == CN_UNIT_POPULATION)
        return lower_population(lowering, unit, &sums);
    unit->output = unit->input;
    return cn_function_apply(lowering, unit->function, &unit->output);
}
