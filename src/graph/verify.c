// The verifier, which runs on every graph that a pass hands on.
#include "graph/scan.h"

static bool broadcasts_to(const cn_shape *shape, const cn_shape *target) {
    cn_shape wide = *target;
    return cn_shape_widen(&wide, shape) && cn_shape_equal(&wide, target);
}

static bool view_holds(const cn_node *node, const cn_node *source) {
    cn_view_map low = node->view;
    cn_view_map high = node->view;
    for (int axis = 0; axis < node->shape.rank; axis++) {
        cn_view_step step = node->view.steps[axis];
        if (step.stride != 0 && step.axis >= source->shape.rank)
            return false;
        (step.stride < 0 ? &low : &high)->start[step.axis] +=
            step.stride * (node->shape.dims[axis] - 1);
    }
    for (int i = 0; i < source->shape.rank; i++)
        if (low.start[i] < 0 || high.start[i] >= source->shape.dims[i])
            return false;
    return source->op != CN_VIEW && source->type == node->type;
}

static bool map_holds(const clnet_graph *graph, const cn_node *node) {
    const cn_scalar_info *info = cn_scalar_describe(node->scalar);
    if (node->input_count != info->arity)
        return false;
    clnet_type working = cn_node_at(graph, node->inputs[info->arity - 1])->type;
    for (int i = 0; i < info->arity; i++) {
        const cn_node *input = cn_node_at(graph, node->inputs[i]);
        clnet_type wanted = node->scalar == CN_SELECT && i == 0 ? CLNET_BOOL : working;
        if (input->type != wanted || !broadcasts_to(&input->shape, &node->shape))
            return false;
    }
    return node->scalar == CN_CAST ||
           node->type == (info->typing == CN_COMPARISON ? CLNET_BOOL : working);
}

static bool concat_holds(const clnet_graph *graph, const cn_node *node) {
    int64_t size = 0;
    for (int i = 0; i < node->input_count; i++) {
        const cn_node *part = cn_node_at(graph, node->inputs[i]);
        cn_shape across = part->shape;
        across.dims[node->axis] = node->shape.dims[node->axis];
        if (part->type != node->type || !cn_shape_equal(&across, &node->shape))
            return false;
        size += part->shape.dims[node->axis];
    }
    return size == node->shape.dims[node->axis];
}

static bool reduce_holds(const cn_node *node, const cn_node *source) {
    cn_shape kept = source->shape;
    for (int axis = 0; axis < kept.rank; axis++)
        kept.dims[axis] = node->reduce.axes >> axis & 1 ? 1 : kept.dims[axis];
    return source->type == node->type && cn_shape_equal(&kept, &node->shape);
}

static bool matmul_holds(const cn_node *node, const cn_node *a, const cn_node *b) {
    int rank = node->shape.rank;
    if (rank < 2 || a->shape.rank != rank)
        return false;
    cn_shape left = node->shape;
    cn_shape right = node->shape;
    left.dims[rank - 1] = right.dims[rank - 2] = a->shape.dims[rank - 1];
    return a->type == node->type && b->type == node->type && cn_shape_equal(&left, &a->shape) &&
           cn_shape_equal(&right, &b->shape);
}

static bool gather_holds(const cn_node *node, const cn_node *source, const cn_node *indices) {
    cn_shape across = source->shape;
    across.dims[node->axis] = 1;
    return source->type == node->type && across.rank == node->shape.rank &&
           (indices->type == CLNET_I32 || indices->type == CLNET_I64) &&
           broadcasts_to(&across, &node->shape) && broadcasts_to(&indices->shape, &node->shape);
}

static bool window_holds(const cn_node *node, const cn_node *first, const cn_node *last) {
    int rank = node->shape.rank;
    cn_window_kind kind = node->window.kind;
    return rank > 2 && rank <= 2 + CLNET_MAX_WINDOW_RANK && first->shape.rank == rank &&
           last->shape.rank == rank && node->input_count == (kind == CN_WINDOW_MAX ? 1 : 2) &&
           node->type == (kind == CN_WINDOW_POSITIONS ? CLNET_I32 : first->type) &&
           last->type == (kind == CN_WINDOW_UNPOOL ? CLNET_I32 : first->type);
}

static bool node_holds(const clnet_graph *graph, clnet_value value) {
    const cn_node *node = cn_node_at(graph, value);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] <= CLNET_NO_VALUE || node->inputs[i] >= value)
            return false;
    if (node->input_count == 0)
        return node->op < CN_VIEW || node->op == CN_TURN;
    if (node->op > CN_TURN)
        return cn_scan_node_holds(graph, node);
    const cn_node *first = cn_node_at(graph, node->inputs[0]);
    const cn_node *last = cn_node_at(graph, node->inputs[node->input_count - 1]);
    switch (node->op) {
    case CN_VIEW: return view_holds(node, first);
    case CN_RESHAPE:
        return first->type == node->type &&
               cn_shape_elements(&first->shape) == cn_shape_elements(&node->shape);
    case CN_CONCAT: return concat_holds(graph, node);
    case CN_MAP: return map_holds(graph, node);
    case CN_REDUCE: return reduce_holds(node, first);
    case CN_MATMUL: return matmul_holds(node, first, last);
    case CN_WINDOW: return window_holds(node, first, last);
    case CN_PRODUCT:
        return reduce_holds(node, first) && reduce_holds(node, last) &&
               cn_shape_equal(&first->shape, &last->shape);
    case CN_GATHER: return gather_holds(node, first, last);
    default: return false;
    }
}

clnet_status cn_graph_verify(const clnet_graph *graph) {
    CN_TRY(clnet_graph_status(graph));
    for (clnet_value value = 1; value < graph->nodes.count; value++)
        if (!node_holds(graph, value))
            return CN_FAIL(CLNET_ERROR_INTERNAL, "value %d (%s) does not fit its inputs", value,
                           cn_node_op_name(cn_node_at(graph, value)));
    CN_EACH (routine, graph->routines) {
        CN_EACH (update, routine->updates) {
            const cn_node *state = cn_node_at(graph, update->state);
            const cn_node *next = cn_node_at(graph, update->next);
            cn_shape written = state->shape;
            written.dims[0] = update->by_row ? 1 : written.dims[0];
            if (state->op != CN_STATE || state->type != next->type ||
                !cn_shape_equal(&written, &next->shape))
                return CN_FAIL(CLNET_ERROR_INTERNAL, "\"%s\" does not fit its next value",
                               state->name);
        }
    }
    return CLNET_OK;
}
