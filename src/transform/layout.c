// Chooses the order of axes in memory. Windows want channels last, and a product with a large
// transposed matrix is cheaper transposed. What is computed from such a value follows it, so that
// the two fuse, and so does a state that is updated from one.
#include "transform/lower_parts.h"

cn_order cn_window_order(int rank, bool of_weights) {
    cn_order order = {{0}};
    for (int axis = 2; axis < rank; axis++)
        order.axes[axis - 1 - of_weights] = axis;
    order.axes[rank - 1 - of_weights] = 1;
    return order;
}

cn_shape cn_shape_in_order(const cn_shape *shape, const cn_order *order) {
    cn_shape moved = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        moved.dims[axis] = shape->dims[order->axes[axis]];
    return moved;
}

clnet_value cn_into_order(clnet_graph *graph, clnet_value x, int rank, const cn_order *order) {
    for (int axes = cn_shape_of(graph, x).rank; axes < rank; axes++)
        x = cn_unsqueeze(graph, x, 0);
    return clnet_transpose(graph, x, order->axes);
}

clnet_value cn_out_of_order(clnet_graph *graph, clnet_value x, const cn_order *order) {
    cn_order back = {{0}};
    for (int axis = 0; axis < cn_shape_of(graph, x).rank; axis++)
        back.axes[order->axes[axis]] = axis;
    return clnet_transpose(graph, x, back.axes);
}

static int64_t elements_of(const clnet_graph *graph, clnet_value x) {
    return cn_shape_elements(&cn_node_at(graph, x)->shape);
}

// Sorts the axes by where their steps go in the source's order. A view that repeats has no order.
static cn_order order_of_view(const cn_node *view, int source_rank, const cn_order *source) {
    cn_order order = {{0}};
    int count = 0;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.dims[axis] == 1)
            order.axes[count++] = axis;
    for (int i = 0; i < source_rank; i++)
        for (int axis = 0; axis < view->shape.rank; axis++)
            if (view->view.steps[axis].stride != 0 &&
                view->view.steps[axis].axis == source->axes[i])
                order.axes[count++] = axis;
    return count == view->shape.rank ? order : (cn_order){{0}};
}

// A constant is transposed once, before the first step. Any other matrix would be in every step.
static cn_order order_of_product(const clnet_graph *graph, clnet_value value) {
    const cn_node *node = cn_node_at(graph, value);
    clnet_value right = cn_base_of(graph, node->inputs[1]);
    int rank = node->shape.rank;
    cn_order order = {{0}};
    if (!cn_is_transposed(graph, node->inputs[1]) || !cn_node_changes(cn_node_at(graph, right)) ||
        node->shape.dims[rank - 2] < 8 ||
        elements_of(graph, right) <=
            elements_of(graph, node->inputs[0]) + elements_of(graph, value))
        return order;
    for (int axis = 0; axis < rank; axis++)
        order.axes[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return order;
}

static cn_order order_of(const clnet_graph *graph, const cn_order *orders, clnet_value value) {
    const cn_node *node = cn_node_at(graph, value);
    if (node->op == CN_WINDOW)
        return cn_window_order(node->shape.rank, node->window.kind == CN_WINDOW_WEIGHT);
    if (node->op == CN_MATMUL)
        return order_of_product(graph, value);
    for (int i = 0; i < node->input_count; i++) {
        const cn_order *order = &orders[node->inputs[i]];
        const cn_shape *input = &cn_node_at(graph, node->inputs[i])->shape;
        if (!cn_order_moves(order))
            continue;
        if (node->op == CN_VIEW)
            return order_of_view(node, input->rank, order);
        if (node->op == CN_CONCAT || node->op == CN_REDUCE ||
            (node->op == CN_MAP && cn_shape_equal(input, &node->shape)))
            return *order;
    }
    return orders[value];
}

static bool changes_memory(const cn_shape *shape, const cn_order *order) {
    int previous = -1;
    for (int i = 0; cn_order_moves(order) && i < shape->rank; i++) {
        if (shape->dims[order->axes[i]] == 1)
            continue;
        if (order->axes[i] < previous)
            return true;
        previous = order->axes[i];
    }
    return false;
}

static void pass_orders_on(const clnet_graph *graph, cn_order *orders) {
    for (clnet_value value = 1; value < graph->nodes.count; value++)
        orders[value] = order_of(graph, orders, value);
}

// A state that is summed over a team must lie alike on all devices, whatever each computes it from.
static void fix_orders_in_buckets(const clnet_graph *graph, cn_order *orders) {
    for (clnet_value value = 1; value < graph->nodes.count; value++) {
        const cn_node *node = cn_node_at(graph, value);
        if (node->op != CN_STATE || !node->stored.bucket)
            continue;
        cn_order order = {{0}};
        if (node->shape.rank > 2)
            order = cn_window_order(node->shape.rank, true);
        orders[value] = changes_memory(&node->shape, &order) ? order : (cn_order){{0}};
    }
}

void cn_choose_orders(const clnet_graph *graph, cn_order *orders) {
    fix_orders_in_buckets(graph, orders);
    pass_orders_on(graph, orders);
    CN_EACH (routine, graph->routines)
        CN_EACH (update, routine->updates)
            if (changes_memory(&cn_node_at(graph, update->state)->shape, &orders[update->next]))
                orders[update->state] = orders[update->next];
    // Rows are counted along the first axis.
    CN_EACH (routine, graph->routines)
        CN_EACH (update, routine->updates)
            if (update->by_row)
                orders[update->state] = (cn_order){{0}};
    fix_orders_in_buckets(graph, orders);
    pass_orders_on(graph, orders);
}
