// Lowers a network in passes:
//
// 1. Declare the parts, find the connections' ends, and make every state: weights that learn and
//    synapses. What a connection with a synapse delivers is now known.
// 2. Lower the units, each after those that reach it without a synapse.
// 3. Feed the synapses, run the rules and record the probes.
// 4. Tune the populations, which fills the constants that the graph already refers to.
#include "front/network_lowering.h"

#include "base/sized.h"

#include <string.h>

// ---- Declaring

static clnet_status check_parameters(cn_lowering *lowering) {
    const clnet_network *network = lowering->network;
    lowering->parameters = CN_NEW(&lowering->arena, cn_named_number, network->parameters.count);
    if (!lowering->parameters)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < network->parameters.count; i++) {
        const clnet_parameter *parameter = &network->parameters.items[i];
        lowering->parameters[i] = (cn_named_number){parameter->name, parameter->value};
        if (strcmp(parameter->name, "dt") == 0 && parameter->value != network->dt)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "parameters: dt is %g, but the time step is %g; in a file, write "
                           "\"dt\": \"dt\" to make it the step",
                           parameter->value, network->dt);
    }
    cn_define_network_parameters(&(cn_scope){.graph = lowering->graph}, network, NULL);
    return cn_error_at(clnet_graph_status(lowering->graph), "parameters");
}

static clnet_status check_type_name(cn_lowering *lowering, cn_index *names, const char *name) {
    CN_TRY(cn_check_name(name));
    if (cn_index_find(names, name, strlen(name)) >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "an earlier type has the name \"%s\"", name);
    return cn_index_add(names, &lowering->arena, name, strlen(name), 0);
}

static clnet_status check_types(cn_lowering *lowering) {
    const clnet_network *network = lowering->network;
    cn_index neuron_names = {0};
    cn_index rule_names = {0};
    for (int i = 0; i < network->neuron_types.count; i++)
        CN_TRY(cn_error_at(
            check_type_name(lowering, &neuron_names, network->neuron_types.items[i].name),
            "neuron_types[%d]", i));
    for (int i = 0; i < network->rule_types.count; i++) {
        const clnet_rule_type *type = &network->rule_types.items[i];
        CN_TRY(
            cn_error_at(check_type_name(lowering, &rule_names, type->name), "rule_types[%d]", i));
        if ((unsigned)type->modifies > CLNET_MODIFIES_ENCODERS ||
            (unsigned)type->input > CLNET_RULE_INPUT_SIGNAL)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "rule_types[%d]: `modifies` or `input` is outside its enum", i);
    }
    return CLNET_OK;
}

static clnet_status describe_unit(cn_lowering *lowering, cn_unit *unit, int index) {
    const clnet_network *network = lowering->network;
    CN_TRY(cn_claim_name(lowering, &lowering->unit_names, unit->name, lowering->units.count - 1));
    clnet_label(lowering->graph, unit->name);
    switch (unit->kind) {
    case CN_UNIT_INPUT: return cn_input_lower(lowering, &network->inputs.items[index], unit);
    case CN_UNIT_NODE: return cn_node_declare(lowering, &network->nodes.items[index], unit);
    default: return cn_population_declare(lowering, &network->populations.items[index], unit);
    }
}

static clnet_status add_unit(cn_lowering *lowering, cn_unit_kind kind, int index,
                             const char *name) {
    static const char *const lists[] = {"inputs", "nodes", "populations"};
    cn_unit unit = {.kind = kind,
                    .name = name,
                    .place = cn_arena_format(&lowering->arena, "%s[%d]", lists[kind], index)};
    CN_TRY(unit.place ? CN_PUSH(&lowering->arena, lowering->units, unit) : CLNET_ERROR_MEMORY);
    return cn_error_at(
        describe_unit(lowering, &lowering->units.items[lowering->units.count - 1], index), "%s",
        unit.place);
}

static clnet_status add_connection(cn_lowering *lowering, int index) {
    const clnet_connection *given = &lowering->network->connections.items[index];
    const char *place = cn_arena_format(&lowering->arena, "connections[%d]", index);
    if (!place)
        return CLNET_ERROR_MEMORY;
    if (given->name)
        CN_TRY(cn_error_at(cn_claim_name(lowering, &lowering->connection_names, given->name, index),
                           "%s", place));
    cn_connection connection = {
        .given = given, .place = place, .owner = given->name ? given->name : place};
    return CN_PUSH(&lowering->arena, lowering->connections, connection);
}

static clnet_status add_parts(cn_lowering *lowering) {
    const clnet_network *network = lowering->network;
    for (int i = 0; i < network->inputs.count; i++)
        CN_TRY(add_unit(lowering, CN_UNIT_INPUT, i, network->inputs.items[i].name));
    for (int i = 0; i < network->nodes.count; i++)
        CN_TRY(add_unit(lowering, CN_UNIT_NODE, i, network->nodes.items[i].name));
    for (int i = 0; i < network->populations.count; i++)
        CN_TRY(add_unit(lowering, CN_UNIT_POPULATION, i, network->populations.items[i].name));
    for (int i = 0; i < network->connections.count; i++)
        CN_TRY(add_connection(lowering, i));
    for (int i = 0; i < network->learning.count; i++)
        CN_TRY(cn_rule_find(lowering, &network->learning.items[i], i));
    if (lowering->units.count == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the network has no populations, inputs or nodes");
    return CLNET_OK;
}

static clnet_status each_connection(cn_lowering *lowering,
                                    clnet_status (*pass)(cn_lowering *, cn_connection *)) {
    CN_EACH (connection, lowering->connections)
        CN_TRY(cn_error_at(pass(lowering, connection), "%s", connection->place));
    return CLNET_OK;
}

static clnet_status each_rule(cn_lowering *lowering,
                              clnet_status (*pass)(cn_lowering *, cn_rule *)) {
    CN_EACH (rule, lowering->rules)
        CN_TRY(cn_error_at(pass(lowering, rule), "%s: rule \"%s\"",
                           lowering->connections.items[rule->connection].place, rule->type->name));
    return CLNET_OK;
}

// ---- Order

// A unit that waits for those that reach it without a synapse.
typedef struct {
    int unit;
    int next; // in its incoming connections
} waiting;

// `stack[top]` has just found that it waits for `unit`, which is already waiting for it.
static clnet_status refuse_loop(const cn_lowering *lowering, const waiting *stack, int top,
                                int unit) {
    cn_text loop = {0};
    cn_text_add(&loop, "%s", lowering->units.items[unit].name);
    for (int i = top; i == top || stack[i + 1].unit != unit; i--)
        cn_text_add(&loop, " -> %s", lowering->units.items[stack[i].unit].name);
    int closing = lowering->units.items[stack[top].unit].incoming.items[stack[top].next - 1];
    clnet_status status =
        loop.failed ? CN_OUT_OF_MEMORY()
                    : CN_FAIL(CLNET_ERROR_INPUT,
                              "%s: the loop %.2000s has no synapse; give one of its connections a "
                              "synapse, which may be 0 for a delay of one step",
                              lowering->connections.items[closing].place, loop.bytes);
    cn_text_free(&loop);
    return status;
}

static clnet_status lower_units(cn_lowering *lowering) {
    enum { NEW, WAITING, DONE };
    waiting *stack = CN_NEW(&lowering->arena, waiting, lowering->units.count);
    int *progress = CN_NEW(&lowering->arena, int, lowering->units.count);
    if (!stack || !progress)
        return CLNET_ERROR_MEMORY;
    for (int first = 0; first < lowering->units.count; first++) {
        stack[0] = (waiting){first, 0};
        for (int top = progress[first] == NEW ? 0 : -1; top >= 0;) {
            cn_unit *unit = &lowering->units.items[stack[top].unit];
            progress[stack[top].unit] = WAITING;
            if (stack[top].next == unit->incoming.count) {
                CN_TRY(cn_error_at(cn_unit_lower(lowering, unit), "%s", unit->place));
                progress[stack[top--].unit] = DONE;
                continue;
            }
            const cn_connection *connection =
                &lowering->connections.items[unit->incoming.items[stack[top].next++]];
            int source = connection->from.index;
            if (connection->filter.output || progress[source] == DONE)
                continue;
            if (progress[source] == WAITING)
                return refuse_loop(lowering, stack, top, source);
            stack[++top] = (waiting){source, 0};
        }
    }
    return CLNET_OK;
}

// ---- The whole

static void commit_learning(cn_lowering *lowering) {
    CN_EACH (connection, lowering->connections)
        if (connection->next_weights)
            clnet_set_next(lowering->graph, connection->weights, connection->next_weights);
    CN_EACH (unit, lowering->units)
        if (unit->next_encoders)
            clnet_set_next(lowering->graph, unit->encoders, unit->next_encoders);
}

static clnet_status tune(const cn_lowering *lowering) {
    CN_EACH (unit, lowering->units)
        if (unit->kind == CN_UNIT_POPULATION && !lowering->options->shapes_only)
            CN_TRY(cn_error_at(cn_tuning_check_solve(&unit->tuning), "%s", unit->place));
    CN_EACH (unit, lowering->units)
        if (unit->kind == CN_UNIT_POPULATION)
            CN_TRY(
                cn_error_at(cn_tuning_fill(&unit->tuning, lowering->options), "%s", unit->place));
    return CLNET_OK;
}

// Dividing by the steps in a second, which is usually whole, gives the float nearest to each
// decimal time, so that `t >= 22` turns true on the step that it should.
static clnet_value time_at_end_of_step(clnet_graph *graph, double dt) {
    clnet_label(graph, "t");
    clnet_value steps = cn_binary(graph, CN_ADD, clnet_step(graph), clnet_scalar(graph, 1));
    return cn_binary(graph, CN_DIV, clnet_cast(graph, steps, CLNET_F32),
                     clnet_scalar(graph, 1 / dt));
}

static clnet_status run_passes(cn_lowering *lowering) {
    const clnet_network *network = lowering->network;
    lowering->time = time_at_end_of_step(lowering->graph, network->dt);
    lowering->probes = CN_NEW(&lowering->arena, clnet_probe_info, network->probes.count);
    CN_TRY(lowering->probes ? check_parameters(lowering) : CLNET_ERROR_MEMORY);
    CN_TRY(check_types(lowering));
    CN_TRY(add_parts(lowering));
    CN_TRY(cn_unused_types_check(lowering));
    CN_TRY(each_connection(lowering, cn_connection_find_ends));
    CN_TRY(each_rule(lowering, cn_rule_declare));
    CN_TRY(each_connection(lowering, cn_connection_declare));
    CN_TRY(lower_units(lowering));
    CN_TRY(each_connection(lowering, cn_connection_finish));
    CN_TRY(each_rule(lowering, cn_rule_lower));
    commit_learning(lowering);
    for (int i = 0; i < network->probes.count; i++)
        CN_TRY(cn_error_at(cn_probe_lower(lowering, i), "probes[%d]", i));
    clnet_label(lowering->graph, NULL);
    CN_TRY(clnet_graph_status(lowering->graph));
    return tune(lowering);
}

// The caller destroys the graph and frees the arena, even after a failure.
static clnet_status lower(cn_lowering *lowering) {
    lowering->graph = clnet_graph_create();
    if (!lowering->graph)
        return CLNET_ERROR_MEMORY;
    clnet_graph_set_replicas(lowering->graph, lowering->options->replicas);
    CN_TRY(clnet_graph_status(lowering->graph));
    clnet_status status = run_passes(lowering);
    const char *source = lowering->network->source;
    return source ? cn_error_at(status, "%s", source) : status;
}

clnet_status clnet_network_build(const clnet_network *network, const clnet_build_options *options,
                                 clnet_graph **graph) {
    if (!graph)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_network_build needs a place for the graph");
    *graph = NULL;
    clnet_build_options full;
    CN_TRY(cn_network_status(network));
    CN_TRY(cn_sized_read(&full, sizeof full, options, "clnet_build_options"));
    full.replicas = full.replicas ? full.replicas : 1;
    cn_lowering lowering = {.network = network, .options = &full};
    clnet_status status = lower(&lowering);
    cn_arena_free(&lowering.arena);
    if (status == CLNET_OK)
        *graph = lowering.graph;
    else
        clnet_graph_destroy(lowering.graph);
    return status;
}

clnet_status clnet_network_check(clnet_network *network) {
    CN_TRY(cn_network_status(network));
    if (network->probe_info)
        return CLNET_OK;
    cn_lowering lowering = {.network = network,
                            .options = &(clnet_build_options){.replicas = 1, .shapes_only = true}};
    clnet_status status = lower(&lowering);
    if (status == CLNET_OK) {
        network->probe_info = cn_arena_copy(&network->arena, lowering.probes,
                                            (size_t)network->probes.count, sizeof *lowering.probes);
        status = network->probe_info ? CLNET_OK : CLNET_ERROR_MEMORY;
    }
    cn_arena_free(&lowering.arena);
    clnet_graph_destroy(lowering.graph);
    return status;
}

clnet_status clnet_network_describe_probe(clnet_network *network, int index,
                                          clnet_probe_info *info) {
    CN_TRY(clnet_network_check(network));
    if (index < 0 || index >= network->probes.count)
        return CN_FAIL(CLNET_ERROR_INPUT, "the network has %d probes, so no probe %d",
                       network->probes.count, index);
    return cn_sized_write(info, &network->probe_info[index], sizeof *info, "clnet_probe_info");
}
