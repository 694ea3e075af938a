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

clnet_value cn_rewrite_node(cn_rewrite *rewrite, clnet_value old, const clnet_value *values) {
    cn_node node = *cn_node_at(rewrite->from, old);
    clnet_value *inputs = CN_NEW(&rewrite->arena, clnet_value, node.input_count);
    if (!inputs) {
        cn_graph_keep(rewrite->to, CLNET_ERROR_MEMORY);
        return CLNET_NO_VALUE;
    }
    for (int i = 0; i < node.input_count; i++)
        inputs[i] = values[node.inputs[i]];
    node.inputs = inputs;
    clnet_label(rewrite->to, node.name);
    // The new input may be a view where the old was not, and the builders merge the two.
    if (node.op == CN_VIEW)
        return cn_view(rewrite->to, inputs[0], node.shape, node.view);
    if (node.op == CN_RESHAPE)
        return cn_reshape(rewrite->to, inputs[0], node.shape);
    return cn_graph_add(rewrite->to, &node);
}

void cn_rewrite_effects(cn_rewrite *rewrite, int routine, const clnet_value *values) {
    const cn_routine *old = &rewrite->from->routines.items[routine];
    rewrite->to->routine = routine;
    CN_EACH (update, old->updates)
        if (values[update->next] != rewrite->values[update->state])
            clnet_set_next(rewrite->to, rewrite->values[update->state], values[update->next]);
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
