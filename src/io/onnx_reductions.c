// Operators whose elements each read many others: reductions, softmax and products.
#include "io/onnx_lowering.h"

#include <math.h>

static clnet_value sum(clnet_graph *g, clnet_value x, unsigned axes) {
    return cn_reduce(g, CLNET_REDUCE_SUM, x, axes);
}

clnet_value cn_onnx_mean(clnet_graph *graph, clnet_value x, unsigned axes) {
    cn_shape shape = cn_shape_of(graph, x);
    int64_t terms = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        terms = axes >> axis & 1 ? cn_size_product(terms, shape.dims[axis]) : terms;
    return cn_onnx_quotient(graph, sum(graph, x, axes), clnet_scalar(graph, (double)terms));
}

// Taken from x before exp, so that nothing overflows. The result does not depend on it.
static clnet_value largest(clnet_graph *g, clnet_value x, unsigned axes) {
    return cn_unary(g, CN_DETACH, cn_reduce(g, CLNET_REDUCE_MAX, x, axes));
}

static clnet_value log_of_exp_sum(clnet_graph *g, clnet_value x, unsigned axes) {
    return cn_unary(g, CN_LOG, sum(g, cn_unary(g, CN_EXP, x), axes));
}

static clnet_value log_sum_exp(clnet_graph *g, clnet_value x, unsigned axes) {
    clnet_value shift = largest(g, x, axes);
    shift =
        cn_only_where(g, cn_with_number(g, CN_LESS, cn_unary(g, CN_ABS, shift), INFINITY), shift);
    return cn_add(g, shift, log_of_exp_sum(g, cn_subtract(g, x, shift), axes));
}

// As in PyTorch, the gradient at zero is zero.
static clnet_value length(clnet_graph *g, clnet_value x, unsigned axes) {
    clnet_value squares = sum(g, cn_multiply(g, x, x), axes);
    clnet_value is_zero = cn_with_number(g, CN_EQUAL, squares, 0);
    return cn_except_where(
        g, is_zero, cn_unary(g, CN_SQRT, cn_select(g, is_zero, clnet_scalar(g, 1), squares)));
}

static clnet_value reduced(cn_onnx_lowering *self, unsigned axes) {
    clnet_graph *g = self->graph;
    clnet_value x = cn_onnx_input(self, 0);
    int kind = self->node->op->variant;
    switch (kind) {
    case CN_ONNX_MEAN: return cn_onnx_mean(g, x, axes);
    case CN_ONNX_L2: return length(g, x, axes);
    case CN_ONNX_LOG_SUM_EXP: return log_sum_exp(g, x, axes);
    default: break;
    }
    cn_shape source = cn_shape_of(g, x);
    clnet_value result = cn_reduce(g, (clnet_reduction)kind, x, axes);
    const cn_onnx_element *element = cn_onnx_element_of(self->result);
    if (cn_shape_elements(&source) > 0 || cn_type_is_float(element->type))
        return result;
    // The extreme of no integers is the end of their own type's range.
    double identity = cn_reduction_identity((clnet_reduction)kind);
    return cn_filled(g, element->type, cn_shape_of(g, result),
                     fmin(fmax(identity, element->lowest), element->highest));
}

static clnet_value as_kept(cn_onnx_lowering *self, clnet_value x, unsigned axes) {
    cn_shape source = cn_shape_of(self->graph, x);
    cn_shape shape = {0};
    for (int axis = 0; axis < source.rank; axis++)
        if (!(axes >> axis & 1))
            shape.dims[shape.rank++] = source.dims[axis];
    return cn_onnx_integer(self, "keepdims", 1) ? x : cn_reshape(self->graph, x, shape);
}

clnet_value cn_onnx_reduce(cn_onnx_lowering *self) {
    int rank = cn_onnx_input_shape(self, 0).rank;
    unsigned axes = cn_onnx_axes(self, cn_onnx_list(self, "axes", 1), rank);
    if (axes == 0 && !cn_onnx_integer(self, "noop_with_empty_axes", 0))
        axes = cn_onnx_axes_from(0, rank);
    return as_kept(self, reduced(self, axes), axes);
}

clnet_value cn_onnx_global_pool(cn_onnx_lowering *self) {
    return reduced(self, cn_onnx_axes_from(2, cn_onnx_input_shape(self, 0).rank));
}

// As in NumPy, a NaN wins.
clnet_value cn_onnx_arg_extreme(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    cn_shape shape = cn_onnx_input_shape(self, 0);
    int axis = cn_onnx_axis(self, cn_onnx_integer(self, "axis", 0), shape.rank);
    if (shape.dims[axis] == 0)
        return cn_graph_fail(g, "axis %d of %s is empty", axis, cn_shape_phrase(&shape).text);
    clnet_value x = cn_onnx_input(self, 0);
    clnet_value extreme = cn_reduce(g, (clnet_reduction)self->node->op->variant, x, 1U << axis);
    clnet_value wins =
        cn_binary(g, CN_OR, cn_binary(g, CN_EQUAL, x, extreme), cn_binary(g, CN_NOT_EQUAL, x, x));
    bool takes_last = cn_onnx_integer(self, "select_last_index", 0);
    clnet_value positions = cn_onnx_along(g, clnet_iota(g, shape.dims[axis]), axis, shape.rank);
    clnet_value loser = clnet_scalar(g, takes_last ? 0 : (double)shape.dims[axis] - 1);
    return as_kept(self,
                   cn_reduce(g, takes_last ? CLNET_REDUCE_MAX : CLNET_REDUCE_MIN,
                             cn_select(g, wins, positions, loser), 1U << axis),
                   1U << axis);
}

// The input less its largest. Before opset 13, a softmax spans every axis from its own on.
static clnet_value shifted_input(cn_onnx_lowering *self, unsigned *axes) {
    bool spans = self->model->opset < 13;
    int rank = cn_onnx_input_shape(self, 0).rank;
    int axis = cn_onnx_axis(self, cn_onnx_integer(self, "axis", spans ? 1 : -1), rank);
    *axes = spans ? cn_onnx_axes_from(axis, rank) : 1U << axis;
    clnet_value x = cn_onnx_input(self, 0);
    return cn_subtract(self->graph, x, largest(self->graph, x, *axes));
}

clnet_value cn_onnx_softmax(cn_onnx_lowering *self) {
    unsigned axes = 0;
    clnet_value weights = cn_unary(self->graph, CN_EXP, shifted_input(self, &axes));
    return cn_divide(self->graph, weights, sum(self->graph, weights, axes));
}

clnet_value cn_onnx_log_softmax(cn_onnx_lowering *self) {
    unsigned axes = 0;
    clnet_value x = shifted_input(self, &axes);
    return cn_subtract(self->graph, x, log_of_exp_sum(self->graph, x, axes));
}

// A stack by one matrix is one tall product, whose gradient needs no sum over the stack.
static clnet_value product_of(clnet_graph *g, clnet_value a, clnet_value b) {
    cn_shape left = cn_shape_of(g, a);
    cn_shape right = cn_shape_of(g, b);
    int last = left.rank - 1;
    if (left.rank < 3 || right.rank != 2 || left.dims[last] != right.dims[0])
        return clnet_matmul(g, a, b);
    clnet_value rows = cn_reshape(g, a, CN_SHAPE(cn_onnx_span(&left, 0, last), right.dims[0]));
    left.dims[last] = right.dims[1];
    return cn_reshape(g, clnet_matmul(g, rows, b), left);
}

clnet_value cn_onnx_matmul(cn_onnx_lowering *self) {
    clnet_value a = cn_onnx_input(self, 0);
    return product_of(self->graph, a, cn_onnx_input(self, 1));
}

static clnet_value gemm_factor(cn_onnx_lowering *self, int input, const char *transposes) {
    cn_shape shape = cn_onnx_input_shape(self, input);
    if (shape.rank != 2 && (input == 1 || self->model->opset < 29))
        return cn_graph_fail(self->graph, "its input %d must be a matrix, but has the shape %s",
                             input, cn_shape_phrase(&shape).text);
    clnet_value x = cn_onnx_input(self, input);
    return cn_onnx_integer(self, transposes, 0) && shape.rank > 1
               ? cn_swap_last_axes(self->graph, x)
               : x;
}

clnet_value cn_onnx_gemm(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    clnet_value a = gemm_factor(self, 0, "transA");
    clnet_value product = product_of(g, a, gemm_factor(self, 1, "transB"));
    product = cn_with_number(g, CN_MUL, product, cn_onnx_real(self, "alpha", 1));
    double beta = cn_onnx_real(self, "beta", 1);
    if (!cn_onnx_has_input(self, 2) || beta == 0)
        return product;
    clnet_value total = cn_add(g, product, cn_with_number(g, CN_MUL, cn_onnx_input(self, 2), beta));
    return cn_broadcast(g, total, cn_shape_of(g, product)); // fails if the addend is the larger
}
