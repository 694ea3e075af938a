// Builders whose elements each read many others: reductions, products and gathers.
#include "graph/build.h"

#include <math.h>

cn_scalar_op cn_reduction_op(clnet_reduction kind) {
    static const cn_scalar_op ops[] = {[CLNET_REDUCE_SUM] = CN_ADD,
                                       [CLNET_REDUCE_PRODUCT] = CN_MUL,
                                       [CLNET_REDUCE_MAX] = CN_MAX,
                                       [CLNET_REDUCE_MIN] = CN_MIN};
    return ops[kind];
}

double cn_reduction_identity(clnet_reduction kind) {
    switch (kind) {
    case CLNET_REDUCE_PRODUCT: return 1;
    case CLNET_REDUCE_MAX: return -INFINITY;
    case CLNET_REDUCE_MIN: return INFINITY;
    default: return 0;
    }
}

clnet_value cn_reduce(clnet_graph *graph, clnet_reduction kind, clnet_value x, unsigned axes) {
    const cn_node *source = cn_operand(graph, x);
    if (!source)
        return CLNET_NO_VALUE;
    if ((unsigned)kind > CLNET_REDUCE_MIN)
        return cn_graph_fail(graph, "%d is not a clnet_reduction", (int)kind);
    cn_node node = {.op = CN_REDUCE,
                    .type = cn_type_size(source->type) == 1 ? CLNET_I32 : source->type,
                    .shape = source->shape,
                    .input_count = 1,
                    .inputs = &x,
                    .reduce = {.kind = kind}};
    x = clnet_cast(graph, x, node.type);
    for (int axis = 0; axis < node.shape.rank; axis++) {
        if ((axes >> axis & 1) && node.shape.dims[axis] != 1) {
            node.reduce.axes |= 1U << axis;
            node.shape.dims[axis] = 1;
        }
    }
    if (cn_shape_elements(&source->shape) == 0)
        return cn_filled(graph, node.type, node.shape, cn_reduction_identity(kind));
    return node.reduce.axes == 0 ? x : cn_graph_add(graph, &node);
}

clnet_value clnet_reduce(clnet_graph *graph, clnet_reduction reduction, clnet_value x,
                         int axis_count, const int *axes) {
    cn_shape source = cn_shape_of(graph, x);
    unsigned bits = axes ? 0 : ~0U;
    for (int i = 0; axes && i < axis_count; i++) {
        int axis = axes[i];
        if (!cn_check_axis(graph, &source, &axis))
            return CLNET_NO_VALUE;
        bits |= 1U << axis;
    }
    cn_shape kept = {0};
    for (int axis = 0; axis < source.rank; axis++)
        if (!(bits >> axis & 1))
            kept.dims[kept.rank++] = source.dims[axis];
    return cn_reshape(graph, cn_reduce(graph, reduction, x, bits), kept);
}

static cn_shape stack_of(const cn_shape *matrices) {
    cn_shape stack = {0};
    for (; stack.rank < matrices->rank - 2; stack.rank++)
        stack.dims[stack.rank] = matrices->dims[stack.rank];
    return stack;
}

static cn_shape extended(cn_shape shape, int64_t size) {
    shape.dims[shape.rank++] = size;
    return shape;
}

clnet_type cn_product_type(clnet_graph *graph, clnet_value a, clnet_value b) {
    clnet_value ones[2] = {a, b};
    for (int i = 0; i < 2; i++) {
        const cn_node *node = cn_operand(graph, ones[i]);
        ones[i] = cn_literal(graph, node ? node->type : CLNET_F32, 1);
    }
    const cn_node *product = cn_operand(graph, cn_binary(graph, CN_MUL, ones[0], ones[1]));
    return product ? product->type : CLNET_F32;
}

clnet_value clnet_matmul(clnet_graph *graph, clnet_value a, clnet_value b) {
    const cn_node *left = cn_operand(graph, a);
    const cn_node *right = cn_operand(graph, b);
    if (!left || !right)
        return CLNET_NO_VALUE;
    const cn_shape *p = &left->shape;
    const cn_shape *q = &right->shape;
    cn_shape stack = stack_of(p);
    cn_shape right_stack = stack_of(q);
    if (p->rank == 0 || q->rank == 0 || !cn_shape_widen(&stack, &right_stack) ||
        p->dims[p->rank - 1] != q->dims[q->rank > 1 ? q->rank - 2 : 0])
        return cn_graph_fail(graph, "cannot multiply the matrices %s and %s",
                             cn_shape_phrase(p).text, cn_shape_phrase(q).text);
    int64_t rows = p->rank > 1 ? p->dims[p->rank - 2] : 1;
    int64_t depth = p->dims[p->rank - 1];
    int64_t columns = q->rank > 1 ? q->dims[q->rank - 1] : 1;
    cn_shape result = p->rank > 1 ? extended(stack, rows) : stack;
    result = q->rank > 1 ? extended(result, columns) : result;

    clnet_type type = cn_product_type(graph, a, b);
    if (depth == 0 || cn_shape_elements(&result) == 0)
        return cn_filled(graph, type, result, 0);
    a = clnet_cast(graph, a, type);
    b = clnet_cast(graph, q->rank > 1 ? b : cn_unsqueeze(graph, b, 1), type);
    clnet_value inputs[2] = {0};
    inputs[0] = cn_broadcast(graph, a, extended(extended(stack, rows), depth));
    inputs[1] = cn_broadcast(graph, b, extended(extended(stack, depth), columns));
    cn_node node = {.op = CN_MATMUL,
                    .type = type,
                    .shape = extended(extended(stack, rows), columns),
                    .input_count = 2,
                    .inputs = inputs};
    return cn_reshape(graph, cn_graph_add(graph, &node), result);
}

clnet_value cn_gather_elements(clnet_graph *graph, clnet_value x, clnet_value indices, int axis) {
    const cn_node *source = cn_operand(graph, x);
    const cn_node *chosen = cn_operand(graph, indices);
    if (!source || !chosen || !cn_check_axis(graph, &source->shape, &axis))
        return CLNET_NO_VALUE;
    if (cn_type_is_float(chosen->type))
        return cn_graph_fail(graph, "indices must be integers, not %s", cn_type_name(chosen->type));
    clnet_value inputs[2] = {
        x, cn_type_size(chosen->type) == 1 ? clnet_cast(graph, indices, CLNET_I32) : indices};
    cn_node node = {.op = CN_GATHER,
                    .type = source->type,
                    .shape = source->shape,
                    .input_count = 2,
                    .inputs = inputs,
                    .axis = axis};
    node.shape.dims[axis] = 1;
    if (chosen->shape.rank != source->shape.rank || !cn_shape_widen(&node.shape, &chosen->shape))
        return cn_graph_fail(graph, "indices of shape %s do not fit %s along axis %d",
                             cn_shape_phrase(&chosen->shape).text,
                             cn_shape_phrase(&source->shape).text, axis);
    if (cn_shape_elements(&node.shape) == 0)
        return cn_filled(graph, node.type, node.shape, 0);
    if (source->shape.dims[axis] == 0)
        return cn_graph_fail(graph, "cannot gather along the empty axis %d of %s", axis,
                             cn_shape_phrase(&source->shape).text);
    return cn_graph_add(graph, &node);
}

clnet_value clnet_gather(clnet_graph *graph, clnet_value x, clnet_value indices, int axis) {
    cn_shape source = cn_shape_of(graph, x);
    cn_shape chosen = cn_shape_of(graph, indices);
    if (!cn_check_axis(graph, &source, &axis))
        return CLNET_NO_VALUE;
    if (source.rank - 1 + chosen.rank > CLNET_MAX_RANK)
        return cn_graph_fail(graph, "this gather needs more than %d axes", CLNET_MAX_RANK);
    cn_shape along = source;
    cn_shape result = {0};
    for (int i = 0; i < source.rank; i++) {
        along.dims[i] = i == axis ? cn_shape_elements(&chosen) : 1;
        for (int j = 0; j < (i == axis ? chosen.rank : 1); j++)
            result = extended(result, i == axis ? chosen.dims[j] : source.dims[i]);
    }
    clnet_value gathered = cn_gather_elements(graph, x, cn_reshape(graph, indices, along), axis);
    return cn_reshape(graph, gathered, result);
}
