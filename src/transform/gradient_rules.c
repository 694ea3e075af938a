// Gradient rules of the nodes that move or combine elements.
#include "transform/arithmetic.h"
#include "transform/gradient.h"

bool cn_gradient_flows(const clnet_graph *graph, const cn_node *node, int input) {
    static const bool is_flat[CN_SCALAR_OP_COUNT] = {
        [CN_DETACH] = true, [CN_SIGN] = true,  [CN_FLOOR] = true,
        [CN_CEIL] = true,   [CN_ROUND] = true, [CN_QUOTIENT] = true};
    return cn_type_is_float(node->type) &&
           cn_type_is_float(cn_node_at(graph, node->inputs[input])->type) &&
           !(node->op == CN_MAP &&
             (is_flat[node->scalar] || (node->scalar == CN_STAND_IN && input == 0)));
}

// Undoes a broadcast from `shape`.
static clnet_value sum_to(clnet_graph *g, clnet_value x, cn_shape shape) {
    int added = cn_shape_of(g, x).rank - shape.rank;
    unsigned axes = 0;
    for (int axis = 0; axis < shape.rank + added; axis++)
        if (axis < added || shape.dims[axis - added] == 1)
            axes |= 1U << axis;
    return cn_reshape(g, cn_reduce(g, CLNET_REDUCE_SUM, x, axes), shape);
}

// 0, 1, ..., size - 1 along one axis of `rank`.
static clnet_value positions_along(clnet_graph *g, int64_t size, int rank, int axis) {
    cn_shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = i == axis ? size : 1;
    return cn_reshape(g, clnet_iota(g, size), shape);
}

// Undoes a slice: puts x's elements back along an axis of `size`, with zeros between them.
static clnet_value spread(clnet_graph *g, clnet_value x, int axis, int64_t start, int64_t stride,
                          int64_t size) {
    const cn_node *node = cn_operand(g, x);
    if (!node)
        return CLNET_NO_VALUE;
    int64_t count = node->shape.dims[axis];
    if (count > 1 && stride != 1 && stride != -1) {
        clnet_value offset = cn_with_number(
            g, CN_SUB, positions_along(g, size, node->shape.rank, axis), (double)start);
        clnet_value index = cn_with_number(g, CN_QUOTIENT, offset, (double)stride);
        index = cn_with_number(g, CN_MIN, cn_with_number(g, CN_MAX, index, 0), (double)(count - 1));
        clnet_value was_read =
            cn_binary(g, CN_EQUAL, cn_with_number(g, CN_MUL, index, (double)stride), offset);
        return cn_only_where(g, was_read, cn_gather_elements(g, x, index, axis));
    }
    if (stride < 0) {
        x = clnet_slice(g, x, axis, count - 1, count, -1);
        start -= count - 1;
    }
    return cn_pad(g, x, axis, start, size - start - count, 0);
}

static clnet_value view_rule(clnet_graph *g, const cn_node *node, const cn_shape *source,
                             clnet_value gradient) {
    cn_view_map back = {{0}, {{0}}};
    int64_t strides[CN_MAX_RANK] = {0};
    cn_shape read = *source;
    for (int axis = 0; axis < source->rank; axis++)
        read.dims[axis] = 1;
    unsigned repeated = 0;
    for (int axis = 0; axis < node->shape.rank; axis++) {
        cn_view_step step = node->view.steps[axis];
        repeated |= (unsigned)(step.stride == 0) << axis;
        if (step.stride != 0) {
            read.dims[step.axis] = node->shape.dims[axis];
            strides[step.axis] = step.stride;
            back.steps[step.axis] = (cn_view_step){axis, 1};
        }
    }
    clnet_value share = cn_view(g, cn_reduce(g, CLNET_REDUCE_SUM, gradient, repeated), read, &back);
    for (int axis = 0; axis < source->rank; axis++)
        share = spread(g, share, axis, node->view.start[axis], strides[axis], source->dims[axis]);
    return share;
}

static clnet_value concat_rule(clnet_graph *g, const cn_node *node, int input, clnet_value gradient,
                               cn_parts_passed *passed) {
    for (; passed->count < input; passed->count++)
        passed->size += cn_node_at(g, node->inputs[passed->count])->shape.dims[node->axis];
    int64_t count = cn_node_at(g, node->inputs[input])->shape.dims[node->axis];
    return clnet_slice(g, gradient, node->axis, passed->size, count, 1);
}

// For each factor, the product of the others, without dividing by zero.
static clnet_value product_of_others(clnet_graph *g, clnet_value x, unsigned axes) {
    clnet_value is_zero = cn_with_number(g, CN_EQUAL, x, 0);
    clnet_value nonzero = cn_select(g, is_zero, clnet_scalar(g, 1), x);
    clnet_value others_nonzero =
        cn_binary(g, CN_EQUAL, cn_reduce(g, CLNET_REDUCE_SUM, is_zero, axes), is_zero);
    return cn_only_where(g, others_nonzero,
                         cn_divide(g, cn_reduce(g, CLNET_REDUCE_PRODUCT, nonzero, axes), nonzero));
}

static clnet_value reduce_rule(clnet_graph *g, clnet_value value, clnet_value gradient) {
    const cn_node *node = cn_node_at(g, value);
    clnet_value x = node->inputs[0];
    if (node->reduce.kind == CLNET_REDUCE_SUM)
        return cn_broadcast(g, gradient, cn_node_at(g, x)->shape);
    if (node->reduce.kind == CLNET_REDUCE_PRODUCT)
        return cn_multiply(g, gradient, product_of_others(g, x, node->reduce.axes));
    clnet_value won = cn_binary(g, CN_EQUAL, x, value);
    clnet_value winners = cn_reduce(g, CLNET_REDUCE_SUM, won, node->reduce.axes);
    return cn_only_where(g, won, cn_divide(g, gradient, winners));
}

// Reduces the axis after `axis`, and drops it.
static clnet_value over_choices(clnet_graph *g, clnet_reduction kind, clnet_value x, int axis) {
    return clnet_reduce(g, kind, x, 1, (int[]){axis + 1});
}

// With no scatter node, each position of the source sums the results that chose it.
static clnet_value gather_rule(clnet_graph *g, const cn_node *node, const cn_shape *source,
                               clnet_value gradient) {
    int axis = node->axis;
    int64_t count = node->shape.dims[axis];
    clnet_value indices = cn_unsqueeze(g, node->inputs[1], axis);
    clnet_value chose = cn_binary(g, CN_EQUAL, indices,
                                  positions_along(g, source->dims[axis], source->rank + 1, axis));
    gradient = cn_unsqueeze(g, gradient, axis);
    bool takes_rows =
        cn_shape_elements(&cn_node_at(g, node->inputs[1])->shape) < cn_shape_elements(&node->shape);
    if (!takes_rows || 2 * count > source->dims[axis])
        return sum_to(g, over_choices(g, CLNET_REDUCE_SUM, cn_only_where(g, chose, gradient), axis),
                      *source);
    // For a few rows of a long table, it is less work to sum among the results that share an index,
    // and let each row fetch its sum from the last of them.
    clnet_value same = cn_binary(g, CN_EQUAL, indices, cn_unsqueeze(g, node->inputs[1], axis + 1));
    clnet_value sums = over_choices(g, CLNET_REDUCE_SUM, cn_only_where(g, same, gradient), axis);
    clnet_value results = positions_along(g, count, source->rank + 1, axis + 1);
    clnet_value last =
        over_choices(g, CLNET_REDUCE_MAX, cn_select(g, chose, results, clnet_scalar(g, -1)), axis);
    sums = cn_gather_elements(g, sums, cn_with_number(g, CN_MAX, last, 0), axis);
    return sum_to(g, cn_except_where(g, cn_with_number(g, CN_LESS, last, 0), sums), *source);
}

// The gradient of a transposed matrix is made transposed too, so that it lies as the matrix does.
static clnet_value matmul_rule(clnet_graph *g, const cn_node *node, int input,
                               clnet_value gradient) {
    clnet_value other = node->inputs[!input];
    bool transposed = cn_is_transposed(g, node->inputs[input]);
    if (transposed)
        gradient = cn_swap_last_axes(g, gradient);
    else
        other = cn_swap_last_axes(g, other);
    clnet_value share = (input == 0) != transposed ? clnet_matmul(g, gradient, other)
                                                   : clnet_matmul(g, other, gradient);
    return transposed ? cn_swap_last_axes(g, share) : share;
}

static clnet_value by_channel(clnet_graph *g, clnet_value x) {
    cn_shape shape = cn_shape_of(g, x);
    int64_t channels = cn_max(1, shape.dims[0] * shape.dims[1]);
    return cn_reshape(g, x, CN_SHAPE(channels, cn_shape_elements(&shape) / channels));
}

// The three convolutions are the three derivatives of one sum of x * w * y.
static clnet_value window_rule(clnet_graph *g, clnet_value value, int input, clnet_value gradient) {
    const cn_node *node = cn_node_at(g, value);
    const cn_window *over = &node->window.over;
    clnet_value other = node->inputs[node->input_count - 1 - input];
    cn_shape shape = cn_node_at(g, node->inputs[input])->shape;
    switch (node->window.kind) {
    case CN_WINDOW_CONV:
        return input == 0 ? cn_window_node(g, CN_WINDOW_INPUT, over, gradient, other, shape)
                          : cn_window_node(g, CN_WINDOW_WEIGHT, over, other, gradient, shape);
    case CN_WINDOW_INPUT:
        return cn_window_node(g, input == 0 ? CN_WINDOW_CONV : CN_WINDOW_WEIGHT, over, gradient,
                              other, shape);
    case CN_WINDOW_WEIGHT:
        return cn_window_node(g, input == 0 ? CN_WINDOW_INPUT : CN_WINDOW_CONV, over, other,
                              gradient, shape);
    case CN_WINDOW_MAX:
        other = cn_window_node(g, CN_WINDOW_POSITIONS, over, other, value, node->shape);
        return cn_window_node(g, CN_WINDOW_UNPOOL, over, gradient, other, shape);
    default:
        gradient = by_channel(g, gradient);
        return cn_reshape(g, cn_gather_elements(g, gradient, by_channel(g, other), 1), shape);
    }
}

clnet_value cn_gradient_rule(clnet_graph *graph, clnet_value value, int input, clnet_value gradient,
                             cn_parts_passed *passed) {
    const cn_node *node = cn_node_at(graph, value);
    const cn_shape *source = &cn_node_at(graph, node->inputs[input])->shape;
    switch (node->op) {
    case CN_VIEW: return view_rule(graph, node, source, gradient);
    case CN_RESHAPE: return cn_reshape(graph, gradient, *source);
    case CN_CONCAT: return concat_rule(graph, node, input, gradient, passed);
    case CN_MAP: return sum_to(graph, cn_gradient_map_rule(graph, value, input, gradient), *source);
    case CN_REDUCE: return reduce_rule(graph, value, gradient);
    case CN_MATMUL: return matmul_rule(graph, node, input, gradient);
    case CN_WINDOW: return window_rule(graph, value, input, gradient);
    case CN_GATHER: return gather_rule(graph, node, source, gradient);
    default:
        cn_graph_keep(
            graph, CN_FAIL(CLNET_ERROR_INTERNAL, "%s has no gradient rule", cn_node_op_name(node)));
        return CLNET_NO_VALUE;
    }
}
