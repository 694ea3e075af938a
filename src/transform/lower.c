#include "transform/lower.h"

#include "transform/rewrite.h"

static clnet_value copy_of(clnet_graph *graph, clnet_value x) {
    const cn_node *source = cn_operand(graph, x);
    if (!source)
        return CLNET_NO_VALUE;
    cn_node node = {.op = CN_MAP,
                    .type = source->type,
                    .shape = source->shape,
                    .input_count = 1,
                    .inputs = &x,
                    .scalar = CN_COPY};
    return cn_graph_add(graph, &node);
}

// The planner works out iotas, literals and some other scalars in place, with no memory.
static bool in_memory(const clnet_graph *graph, clnet_value x) {
    const cn_node *base = cn_node_at(graph, cn_base_of(graph, x));
    return cn_op_is_stored(base->op) ||
           (base->op != CN_IOTA && cn_shape_elements(&base->shape) > 1);
}

// Whether the matrices of x have neighbours in memory along `axis`, and rise along `other`.
static bool is_contiguous(const clnet_graph *graph, clnet_value x, int axis, int other) {
    const cn_node *node = cn_node_at(graph, x);
    if (!in_memory(graph, x))
        return false;
    if (node->op != CN_VIEW)
        return axis > other;
    const cn_shape *source = &cn_node_at(graph, node->inputs[0])->shape;
    bool rises = false;
    bool contiguous = false;
    for (int i = 0; i < source->rank; i++) {
        rises |= node->view[i].axis == other && node->view[i].stride > 0;
        if (source->dims[i] > 1)
            contiguous = node->view[i].axis == axis && node->view[i].stride == 1;
    }
    return contiguous && rises;
}

// Copies each matrix of a stack once, however often a broadcast repeats it.
static clnet_value copy_matrices(clnet_graph *graph, clnet_value x) {
    const cn_node *node = cn_node_at(graph, x);
    for (int axis = 0; node->op == CN_VIEW && axis < node->shape.rank - 2; axis++) {
        bool repeats = true;
        for (int i = 0; i < cn_node_at(graph, node->inputs[0])->shape.rank; i++)
            repeats = repeats && node->view[i].axis != axis;
        if (repeats)
            x = clnet_slice(graph, x, axis, 0, 1, 1);
    }
    return cn_broadcast(graph, copy_of(graph, x), node->shape);
}

static clnet_value multiply_and_sum(clnet_graph *graph, clnet_value a, clnet_value b,
                                    cn_shape result) {
    // Axes of size 1 go first, to leave room for the one that is summed.
    cn_shape left = {0};
    cn_shape right = {0};
    for (int axis = 0; axis < result.rank - 2; axis++)
        if (result.dims[axis] != 1)
            left.dims[left.rank++] = right.dims[right.rank++] = result.dims[axis];
    int summed = left.rank + 1;
    left.dims[left.rank++] = result.dims[result.rank - 2];
    left.dims[left.rank++] = right.dims[right.rank++] = cn_shape_of(graph, a).dims[result.rank - 1];
    right.dims[right.rank++] = result.dims[result.rank - 1];
    a = cn_unsqueeze(graph, cn_reshape(graph, a, left), -1);
    b = cn_unsqueeze(graph, cn_reshape(graph, b, right), -3);
    clnet_value terms = cn_binary(graph, CN_MUL, a, b);
    return cn_reshape(graph, cn_reduce(graph, CLNET_REDUCE_SUM, terms, 1U << summed), result);
}

static clnet_value lower_product(clnet_graph *graph, const cn_node *old, clnet_value a,
                                 clnet_value b, cn_lowering lowering) {
    int columns = old->shape.rank - 1;
    int rows = columns - 1;
    int64_t depth = cn_node_at(graph, a)->shape.dims[columns];
    int64_t side = cn_min(old->shape.dims[rows], old->shape.dims[columns]);
    if (old->type != CLNET_F32 || depth < 2 || side < cn_max(2, lowering.least_side) ||
        cn_size_product(cn_shape_elements(&old->shape), depth) < lowering.least_work)
        return multiply_and_sum(graph, a, b, old->shape);
    clnet_value inputs[2] = {a, b};
    bool copy_right = !is_contiguous(graph, b, columns, rows);
    if (!is_contiguous(graph, a, columns, rows) && !is_contiguous(graph, a, rows, columns))
        inputs[0] = copy_matrices(graph, a);
    if (copy_right)
        inputs[1] = copy_matrices(graph, b);
    cn_node node = *old;
    node.inputs = inputs;
    return cn_graph_add(graph, &node);
}

static clnet_value lower_node(cn_rewrite *rewrite, clnet_value value, cn_lowering lowering) {
    const cn_node *old = cn_node_at(rewrite->from, value);
    clnet_graph *graph = rewrite->to;
    if (old->input_count == 0)
        return cn_rewrite_node(rewrite, value, rewrite->values);
    clnet_value first = rewrite->values[old->inputs[0]];
    clnet_value last = rewrite->values[old->inputs[old->input_count - 1]];
    clnet_label(graph, old->name);
    if (old->op == CN_MAP && old->scalar == CN_DETACH)
        return first;
    if (old->op == CN_MATMUL)
        return lower_product(graph, old, first, last, lowering);
    if (old->op == CN_RESHAPE && cn_node_at(graph, first)->op == CN_VIEW)
        return cn_reshape(graph, copy_of(graph, first), old->shape);
    if (old->op == CN_GATHER && !in_memory(graph, first))
        return cn_gather_elements(graph, copy_of(graph, first), last, old->axis);
    return cn_rewrite_node(rewrite, value, rewrite->values);
}

// A state is overwritten in place, so a next value must not be read straight from one.
static void copy_moved_states(clnet_graph *graph) {
    CN_EACH (routine, graph->routines)
        CN_EACH (update, routine->updates)
            if (cn_graph_ok(graph) &&
                cn_node_at(graph, cn_base_of(graph, update->next))->op == CN_STATE)
                update->next = copy_of(graph, update->next);
}

clnet_status cn_lower(const clnet_graph *graph, cn_lowering lowering, clnet_graph **lowered) {
    cn_rewrite rewrite;
    clnet_status status = cn_rewrite_begin(&rewrite, graph);
    if (status == CLNET_OK) {
        for (clnet_value value = 1; value < graph->nodes.count && cn_graph_ok(rewrite.to); value++)
            if (rewrite.needed[value])
                rewrite.values[value] = lower_node(&rewrite, value, lowering);
        for (int routine = 0; routine < graph->routines.count; routine++)
            cn_rewrite_effects(&rewrite, routine, rewrite.values);
        copy_moved_states(rewrite.to);
    }
    return cn_rewrite_end(&rewrite, status, lowered);
}
