// Builders of a routine's effects: next values and probes.
#include "graph/build.h"

#include <inttypes.h>
#include <string.h>

static clnet_status add_update(clnet_graph *graph, cn_routine *routine, cn_update update) {
    if (cn_index_find(&routine->updated, &update.state, sizeof update.state) >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is already set");
    CN_TRY(cn_index_add(&routine->updated, &graph->arena, &update.state, sizeof update.state, 0));
    return CN_PUSH(&graph->arena, routine->updates, update);
}

static void set_next_in(clnet_graph *graph, int routine, cn_update update) {
    const cn_node *node = cn_operand(graph, update.state);
    if (!node || !cn_operand(graph, update.next))
        return;
    if (node->op != CN_STATE) {
        cn_graph_fail(graph, "only a state has a next value, and value %d is a %s", update.state,
                      cn_node_op_name(node));
        return;
    }
    cn_shape shape = node->shape;
    shape.dims[0] = update.by_row ? 1 : shape.dims[0];
    update.next = cn_broadcast(graph, clnet_cast(graph, update.next, node->type), shape);
    if (cn_graph_ok(graph))
        cn_graph_keep(graph, add_update(graph, &graph->routines.items[routine], update));
    cn_graph_error_at(graph, "next value of \"%s\"", node->name);
}

void cn_add_update(clnet_graph *graph, cn_update update) {
    if (cn_graph_ok(graph))
        set_next_in(graph, graph->routine, update);
}

void clnet_set_next(clnet_graph *graph, clnet_value state, clnet_value next) {
    cn_add_update(graph, (cn_update){.state = state, .next = next});
}

// Fails if `value` depends on anything that changes between steps.
static clnet_status check_fixed(const clnet_graph *graph, cn_arena *arena, clnet_value value) {
    cn_ints reached = {0};
    cn_index seen = {0};
    CN_TRY(CN_PUSH(arena, reached, value));
    for (int next = 0; next < reached.count; next++) {
        const cn_node *node = cn_node_at(graph, reached.items[next]);
        if (cn_node_changes(node))
            return CN_FAIL(CLNET_ERROR_INPUT, "it depends on a changing value (%s \"%s\")",
                           cn_node_op_name(node), node->name);
        for (int i = 0; i < node->input_count; i++) {
            if (cn_index_find(&seen, &node->inputs[i], sizeof value) >= 0)
                continue;
            CN_TRY(cn_index_add(&seen, arena, &node->inputs[i], sizeof value, 0));
            CN_TRY(CN_PUSH(arena, reached, node->inputs[i]));
        }
    }
    return CLNET_OK;
}

clnet_value clnet_state_from(clnet_graph *graph, const char *name, clnet_value initial) {
    const cn_node *node = cn_operand(graph, initial);
    if (!node)
        return CLNET_NO_VALUE;
    clnet_value state =
        clnet_state(graph, name, node->type, node->shape.rank, node->shape.dims, NULL);
    if (state == CLNET_NO_VALUE)
        return state;
    cn_arena arena = {0};
    cn_graph_keep(
        graph, cn_error_at(check_fixed(graph, &arena, initial), "initial value of \"%s\"", name));
    cn_arena_free(&arena);
    set_next_in(graph, CN_SETUP_ROUTINE, (cn_update){.state = state, .next = initial});
    return cn_graph_ok(graph) ? state : CLNET_NO_VALUE;
}

static clnet_status add_probe(clnet_graph *graph, cn_routine *routine, cn_probe probe) {
    if (!probe.name || !*probe.name)
        return CN_FAIL(CLNET_ERROR_INPUT, "a probe needs a name");
    if (probe.period < 1 || probe.period >= CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "probe \"%s\": the period must be from 1 to 2^60 steps, not %" PRId64,
                       probe.name, probe.period);
    if (cn_index_find(&routine->probed, probe.name, strlen(probe.name)) >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "there is already a probe named \"%s\"", probe.name);
    CN_TRY(cn_index_add(&routine->probed, &graph->arena, probe.name, strlen(probe.name), 0));
    probe.name = cn_arena_string(&graph->arena, probe.name);
    return probe.name ? CN_PUSH(&graph->arena, routine->probes, probe) : CLNET_ERROR_MEMORY;
}

void clnet_probe_every(clnet_graph *graph, const char *name, clnet_value x, int64_t period) {
    if (cn_operand(graph, x))
        cn_graph_keep(graph, add_probe(graph, &graph->routines.items[graph->routine],
                                       (cn_probe){name, x, period}));
}

void clnet_probe(clnet_graph *graph, const char *name, clnet_value x) {
    clnet_probe_every(graph, name, x, 1);
}

int clnet_graph_begin_routine(clnet_graph *graph, const char *name) {
    if (!cn_graph_ok(graph))
        return -1;
    if (!name || !*name)
        cn_graph_fail(graph, "a routine needs a name");
    // A checkpoint finds each routine's step count by its name.
    CN_EACH (routine, graph->routines)
        if (name && strcmp(routine->name, name) == 0)
            cn_graph_fail(graph, "there is already a routine named \"%s\"", name);
    int routine = cn_graph_begin_routine(graph, name);
    return cn_graph_ok(graph) ? routine - CN_STEP_ROUTINE : -1;
}
