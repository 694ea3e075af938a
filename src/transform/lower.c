#include "transform/lower_parts.h"

// Makes a state, map, reduction or concat with its axes in another order.
static clnet_value add_in_order(clnet_graph *graph, const cn_node *old, clnet_value *inputs,
                                const cn_order *order) {
    cn_node node = *old;
    node.shape = cn_shape_in_order(&old->shape, order);
    node.inputs = inputs;
    for (int i = 0; i < node.input_count; i++)
        inputs[i] = cn_into_order(graph, inputs[i], node.shape.rank, order);
    if (node.op == CN_STATE)
        node.stored.order = *order;
    if (node.op == CN_REDUCE)
        node.reduce.axes = 0;
    for (int axis = 0; axis < node.shape.rank; axis++) {
        if (node.op == CN_REDUCE)
            node.reduce.axes |= (old->reduce.axes >> order->axes[axis] & 1) << axis;
        if (node.op == CN_CONCAT && order->axes[axis] == old->axis)
            node.axis = axis;
    }
    return cn_out_of_order(graph, cn_graph_add(graph, &node), order);
}

static clnet_value lower_matmul(clnet_graph *graph, const cn_product_rules *rules, clnet_value a,
                                clnet_value b, bool transposed) {
    if (!transposed)
        return cn_lower_matmul(graph, rules, a, b);
    a = cn_swap_last_axes(graph, a);
    return cn_swap_last_axes(graph, cn_lower_matmul(graph, rules, cn_swap_last_axes(graph, b), a));
}

static clnet_value lower_node(cn_rewrite *rewrite, clnet_value value, const cn_order *order,
                              const cn_product_rules *rules) {
    const cn_node *old = cn_node_at(rewrite->from, value);
    clnet_graph *graph = rewrite->to;
    clnet_value *inputs = cn_rewrite_inputs(rewrite, old, rewrite->values);
    if (!inputs)
        return CLNET_NO_VALUE;
    if (old->op == CN_MAP && (old->scalar == CN_DETACH || old->scalar == CN_STAND_IN))
        return cn_broadcast(graph, inputs[0], old->shape);
    if (old->op == CN_MATMUL)
        return lower_matmul(graph, rules, inputs[0], inputs[1], cn_order_moves(order));
    if (old->op == CN_WINDOW)
        return cn_lower_window(graph, rules, old, inputs[0], inputs[old->input_count - 1]);
    if (old->op == CN_RESHAPE)
        return cn_lower_reshape(graph, inputs[0], old->shape);
    if (old->op == CN_GATHER && !cn_in_memory(graph, inputs[0]))
        return cn_gather_elements(graph, cn_copy(graph, inputs[0]), inputs[1], old->axis);
    if (old->op != CN_VIEW && cn_order_moves(order))
        return add_in_order(graph, old, inputs, order);
    return cn_rewrite_node(rewrite, value, rewrite->values);
}

// A state is overwritten in place, so a next value must not be read straight from one.
static void copy_moved_states(clnet_graph *graph) {
    CN_EACH (routine, graph->routines)
        CN_EACH (update, routine->updates)
            if (cn_graph_ok(graph) &&
                cn_node_at(graph, cn_base_of(graph, update->next))->op == CN_STATE) {
                clnet_label(graph, cn_node_at(graph, update->state)->name);
                update->next = cn_copy(graph, update->next);
            }
}

// A sample is its elements in order, whatever its shape. Without the reshape, a probe can fuse with
// what it records, whose rows can then be padded too.
static void probe_before_reshapes(clnet_graph *graph) {
    CN_EACH (routine, graph->routines)
        CN_EACH (probe, routine->probes)
            if (cn_node_at(graph, probe->value)->op == CN_RESHAPE)
                probe->value = cn_node_at(graph, probe->value)->inputs[0];
}

static clnet_status lower(cn_rewrite *rewrite, const cn_product_rules *rules) {
    const clnet_graph *graph = rewrite->from;
    cn_order *orders = CN_NEW(&rewrite->arena, cn_order, graph->nodes.count);
    if (!orders)
        return CLNET_ERROR_MEMORY;
    cn_choose_orders(graph, orders);
    for (clnet_value value = 1; value < graph->nodes.count && cn_graph_ok(rewrite->to); value++)
        if (rewrite->needed[value])
            rewrite->values[value] = lower_node(rewrite, value, &orders[value], rules);
    for (int routine = 0; routine < graph->routines.count; routine++)
        cn_rewrite_effects(rewrite, routine, rewrite->values);
    copy_moved_states(rewrite->to);
    probe_before_reshapes(rewrite->to);
    return CLNET_OK;
}

clnet_status cn_lower(const clnet_graph *graph, cn_product_rules rules, clnet_graph **lowered) {
    cn_rewrite rewrite;
    clnet_status status = cn_rewrite_begin(&rewrite, graph);
    return cn_rewrite_end(&rewrite, status == CLNET_OK ? lower(&rewrite, &rules) : status, lowered);
}
