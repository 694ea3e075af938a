// Finds the concats that are never copied: those that lie within another, and those whose parts go
// straight to a probe.
#include "plan/passes.h"

static int last_long_axis(const cn_shape *shape) {
    int axis = shape->rank - 1;
    while (axis > 0 && shape->dims[axis] == 1)
        axis--;
    return axis;
}

static void lodge_parts(const cn_plan *plan, clnet_value host, const int *uses,
                        cn_lodging *lodgings) {
    const cn_node *node = cn_node_at(plan->graph, host);
    bool in_ring = lodgings[host].in_ring;
    int64_t position = 0;
    for (int i = 0; i < node->input_count; i++) {
        clnet_value value = node->inputs[i];
        const cn_node *part = cn_node_at(plan->graph, value);
        // Nothing reads the ring, and readers count on rows being contiguous.
        bool strided =
            lodgings[host].strided || last_long_axis(&part->shape) != last_long_axis(&node->shape);
        bool readable = !in_ring && !strided && !plan->unpadded[value];
        if (part->op == CN_CONCAT && !lodgings[value].host && (uses[value] == 1 || readable))
            lodgings[value] = (cn_lodging){host, position, in_ring, strided};
        position += part->shape.dims[node->axis];
    }
}

clnet_status cn_lodge_concats(const cn_plan *plan, const cn_routine *routine, const bool *needed,
                              cn_arena *arena, cn_lodging *lodgings) {
    const clnet_graph *graph = plan->graph;
    int *uses = CN_NEW(arena, int, graph->nodes.count);
    if (!uses)
        return CLNET_ERROR_MEMORY;
    for (clnet_value value = 1; value < graph->nodes.count; value++)
        for (int i = 0; needed[value] && i < cn_node_at(graph, value)->input_count; i++)
            uses[cn_node_at(graph, value)->inputs[i]]++;
    CN_EACH (update, routine->updates)
        uses[update->next]++;
    CN_EACH (probe, routine->probes)
        uses[probe->value]++;
    CN_EACH (probe, routine->probes)
        if (cn_node_at(graph, probe->value)->op == CN_CONCAT && uses[probe->value] == 1 &&
            probe->period == 1)
            lodgings[probe->value] =
                (cn_lodging){.position = probe - routine->probes.items, .in_ring = true};
    for (clnet_value value = graph->nodes.count - 1; value > 0; value--)
        if (needed[value] && cn_node_at(graph, value)->op == CN_CONCAT)
            lodge_parts(plan, value, uses, lodgings);
    return CLNET_OK;
}
