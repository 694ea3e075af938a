#include "transform/rewrite.h"

clnet_status cn_rewrite_begin(cn_rewrite *rewrite, const clnet_graph *from) {
    *rewrite = (cn_rewrite){.from = from};
    CN_TRY(clnet_graph_status(from));
    rewrite->to = clnet_graph_create();
    rewrite->needed = CN_NEW(&rewrite->arena, bool, from->nodes.count);
    rewrite->values = CN_NEW(&rewrite->arena, clnet_value, from->nodes.count);
    if (!rewrite->to || !rewrite->needed || !rewrite->values)
        return CLNET_ERROR_MEMORY;
    clnet_graph_set_replicas(rewrite->to, from->replicas);
    rewrite->to->in_strands = from->in_strands;
    for (int routine = 0; routine < from->routines.count; routine++) {
        cn_routine_mark(from, &from->routines.items[routine], rewrite->needed);
        if (routine > CN_STEP_ROUTINE)
            cn_graph_begin_routine(rewrite->to, from->routines.items[routine].name);
    }
    for (clnet_value value = 1; value < from->nodes.count; value++) {
        cn_op op = cn_node_at(from, value)->op;
        rewrite->needed[value] |= op == CN_INPUT || op == CN_STATE;
    }
    return clnet_graph_status(rewrite->to);
}

clnet_value *cn_rewrite_inputs(cn_rewrite *rewrite, const cn_node *old, const clnet_value *values) {
    clnet_value *inputs = CN_NEW(&rewrite->arena, clnet_value, old->input_count);
    cn_graph_keep(rewrite->to, inputs ? CLNET_OK : CLNET_ERROR_MEMORY);
    for (int i = 0; inputs && i < old->input_count; i++)
        inputs[i] = values[old->inputs[i]];
    clnet_label(rewrite->to, old->name);
    return inputs;
}

clnet_value cn_rewrite_node(cn_rewrite *rewrite, clnet_value old, const clnet_value *values) {
    cn_node node = *cn_node_at(rewrite->from, old);
    const clnet_value *inputs = cn_rewrite_inputs(rewrite, &node, values);
    if (!inputs)
        return CLNET_NO_VALUE;
    node.inputs = inputs;
    // The new input may be a view where the old was not, and the builders merge the two.
    if (node.op == CN_VIEW)
        return cn_view(rewrite->to, inputs[0], node.shape, &node.view);
    if (node.op == CN_RESHAPE)
        return cn_reshape(rewrite->to, inputs[0], node.shape);
    return cn_graph_add(rewrite->to, &node);
}

static void add_update(clnet_graph *graph, cn_update update) {
    const cn_node *state = cn_operand(graph, update.state);
    if (!state || update.next == update.state)
        return;
    // A state that now lies in another order is seen through a view.
    if (state->op == CN_VIEW) {
        update.state = state->inputs[0];
        update.next =
            clnet_transpose(graph, update.next, cn_node_at(graph, update.state)->stored.order.axes);
    }
    cn_add_update(graph, update);
}

void cn_rewrite_effects(cn_rewrite *rewrite, int routine, const clnet_value *values) {
    const cn_routine *old = &rewrite->from->routines.items[routine];
    rewrite->to->routine = routine;
    rewrite->to->routines.items[routine].sequel = old->sequel;
    CN_EACH (prelude, old->preludes)
        if (cn_graph_ok(rewrite->to))
            cn_graph_keep(rewrite->to,
                          CN_PUSH(&rewrite->to->arena,
                                  rewrite->to->routines.items[routine].preludes, *prelude));
    CN_EACH (update, old->updates)
        add_update(rewrite->to, (cn_update){rewrite->values[update->state], values[update->next],
                                            update->by_row});
    CN_EACH (probe, old->probes)
        clnet_probe_every(rewrite->to, probe->name, values[probe->value], probe->period);
}

clnet_status cn_rewrite_end(cn_rewrite *rewrite, clnet_status status, clnet_graph **result) {
    cn_arena_free(&rewrite->arena);
    if (status == CLNET_OK)
        status = cn_graph_verify(rewrite->to);
    if (status != CLNET_OK)
        clnet_graph_destroy(rewrite->to);
    *result = status == CLNET_OK ? rewrite->to : NULL;
    return status;
}
