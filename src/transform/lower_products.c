// Lowers sums of products: to tiled products where that pays, and else to a multiply and a sum.
#include "transform/lower_parts.h"

enum {
    LEAST_PART_TERMS = 256,
    LEAST_PART_WORK = 1 << 18, // multiplications
    LEAST_REUSE = 8,           // reads of each element that make up for copying an operand
};

// The sizes of a sum of products, as if it were a stack of matrix products.
typedef struct {
    int column_axis; // the last that is kept, or -1
    int64_t rows;
    int64_t columns;
    int64_t outputs;
    int64_t terms;
} sizes;

static bool repeats_along(const clnet_graph *graph, clnet_value x, int axis) {
    const cn_node *node = cn_node_at(graph, x);
    return node->op == CN_VIEW && node->view.steps[axis].stride == 0;
}

static bool is_contiguous_along(const clnet_graph *graph, clnet_value x, int axis) {
    const cn_node *node = cn_node_at(graph, x);
    bool is_view = node->op == CN_VIEW;
    const cn_shape *source = is_view ? &cn_node_at(graph, node->inputs[0])->shape : &node->shape;
    cn_view_step step = is_view ? node->view.steps[axis] : (cn_view_step){axis, 1};
    bool contiguous = cn_in_memory(graph, x) && step.stride == 1;
    for (int64_t later = step.axis + 1; later < source->rank; later++)
        contiguous &= source->dims[later] == 1;
    return contiguous;
}

static clnet_value without_repeats(clnet_graph *graph, clnet_value x) {
    cn_shape shape = cn_node_at(graph, x)->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = repeats_along(graph, x, axis) ? 1 : shape.dims[axis];
    cn_view_map whole = cn_whole_view();
    return cn_view(graph, x, shape, &whole);
}

static clnet_value copy_once(clnet_graph *graph, clnet_value x) {
    return cn_broadcast(graph, cn_copy(graph, without_repeats(graph, x)),
                        cn_node_at(graph, x)->shape);
}

static int64_t distinct_elements(clnet_graph *graph, clnet_value x) {
    cn_shape shown = cn_shape_of(graph, without_repeats(graph, x));
    return cn_min(cn_shape_elements(&shown),
                  cn_shape_elements(&cn_node_at(graph, cn_base_of(graph, x))->shape));
}

static sizes measure(const clnet_graph *graph, clnet_value a, clnet_value b, unsigned axes) {
    const cn_shape *shape = &cn_node_at(graph, a)->shape;
    sizes s = {-1, 1, 1, 1, 1};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t size = shape->dims[axis];
        *(axes >> axis & 1 ? &s.terms : &s.outputs) *= size;
        if (size == 1 || (axes >> axis & 1))
            continue;
        if (s.column_axis < 0) {
            s.column_axis = axis;
            s.columns = repeats_along(graph, a, axis) ? size : 1;
        } else if (repeats_along(graph, b, axis)) {
            s.rows *= size;
        }
    }
    return s;
}

static bool is_worth_tiling(const cn_product_rules *rules, const sizes *s) {
    return s->terms > 1 && cn_min(s->rows, s->columns) >= cn_max(2, rules->least_side) &&
           s->outputs * s->terms >= rules->least_work;
}

static clnet_value add_product(clnet_graph *graph, clnet_value a, clnet_value b, unsigned axes,
                               bool by_library) {
    cn_node node = {.op = CN_PRODUCT,
                    .type = CLNET_F32,
                    .shape = cn_shape_of(graph, a),
                    .input_count = 2,
                    .inputs = (clnet_value[]){a, b},
                    .reduce = {CLNET_REDUCE_SUM, 0, by_library}};
    for (int axis = 0; axis < node.shape.rank; axis++) {
        if ((axes >> axis & 1) && node.shape.dims[axis] > 1) {
            node.reduce.axes |= 1U << axis;
            node.shape.dims[axis] = 1;
        }
    }
    return cn_graph_add(graph, &node);
}

// Into how many even parts to cut an axis of a sum. Their results take no more than `room`.
static int64_t count_parts(const cn_product_rules *rules, const sizes *s, int64_t size,
                           int64_t room) {
    int64_t wanted = cn_divide_up(rules->wanted_outputs, s->outputs);
    if (rules->cached_terms > 0 && s->rows / 2 >= LEAST_REUSE)
        wanted = cn_max(wanted, cn_divide_up(s->terms, rules->cached_terms));
    int64_t most = cn_min(cn_min(size, s->terms / LEAST_PART_TERMS), room / s->outputs);
    most = cn_min(most, s->outputs * s->terms / LEAST_PART_WORK);
    int64_t parts = 1;
    for (int64_t count = 2; parts < wanted && count <= most; count++)
        parts = size % count == 0 ? count : parts;
    return parts;
}

static clnet_value cut_axis(clnet_graph *graph, clnet_value x, int axis, int64_t parts) {
    cn_shape shape = cn_shape_of(graph, cn_unsqueeze(graph, x, axis));
    shape.dims[axis] = parts;
    shape.dims[axis + 1] /= parts;
    return cn_lower_reshape(graph, x, shape);
}

static clnet_value add_tiled(clnet_graph *graph, const cn_product_rules *rules, const sizes *s,
                             clnet_value a, clnet_value b, unsigned axes) {
    cn_shape shape = cn_shape_of(graph, a);
    int first = 0;
    while (!(axes >> first & 1) || shape.dims[first] == 1)
        first++;
    int64_t parts = count_parts(rules, s, shape.dims[first],
                                distinct_elements(graph, a) + distinct_elements(graph, b));
    if (parts == 1 || shape.rank == CN_MAX_RANK)
        return add_product(graph, a, b, axes, false);
    a = cut_axis(graph, a, first, parts);
    clnet_value partial = add_product(graph, a, cut_axis(graph, b, first, parts),
                                      axes >> first << (first + 1), false);
    return cn_reduce(graph, CLNET_REDUCE_SUM, partial, 1U << first);
}

static bool tiles(const clnet_graph *graph, const cn_product_rules *rules, const sizes *s,
                  clnet_value a, clnet_value b) {
    return cn_node_at(graph, a)->type == CLNET_F32 && is_worth_tiling(rules, s) &&
           cn_in_memory(graph, a) && cn_in_memory(graph, b) &&
           !repeats_along(graph, b, s->column_axis);
}

static clnet_value move_axis_last(clnet_graph *graph, clnet_value x, int moved) {
    int last = cn_shape_of(graph, x).rank - 1;
    int order[CN_MAX_RANK] = {0};
    for (int axis = 0; axis <= last; axis++)
        order[axis] = axis == last ? moved : axis + (axis >= moved);
    return clnet_transpose(graph, x, order);
}

// The result has the right elements in the right order, but not yet its axes of size 1.
static clnet_value add_sum(clnet_graph *graph, const cn_product_rules *rules, clnet_value a,
                           clnet_value b, unsigned axes) {
    sizes s = measure(graph, a, b, axes);
    bool tiled = tiles(graph, rules, &s, a, b);
    bool reused =
        s.rows >= LEAST_REUSE && cn_in_memory(graph, b) && !repeats_along(graph, b, s.column_axis);
    if (s.column_axis >= 0 && (tiled || reused)) {
        bool contiguous = is_contiguous_along(graph, b, s.column_axis);
        // Only then is a copy contiguous along the columns, and do a sum's parts come before them.
        a = move_axis_last(graph, a, s.column_axis);
        b = move_axis_last(graph, b, s.column_axis);
        unsigned before = (1U << s.column_axis) - 1;
        axes = (axes & before) | (axes >> 1 & ~before);
        b = contiguous || !cn_graph_ok(graph) ? b : copy_once(graph, b);
    }
    if (tiled && cn_graph_ok(graph))
        return add_tiled(graph, rules, &s, a, b, axes);
    return cn_reduce(graph, CLNET_REDUCE_SUM, cn_binary(graph, CN_MUL, a, b), axes);
}

clnet_value cn_sum_products(clnet_graph *graph, const cn_product_rules *rules, clnet_value a,
                            clnet_value b, unsigned axes) {
    if (!cn_operand(graph, a) || !cn_operand(graph, b))
        return CLNET_NO_VALUE;
    cn_shape result = cn_shape_of(graph, a);
    for (int axis = 0; axis < result.rank; axis++)
        result.dims[axis] = axes >> axis & 1 ? 1 : result.dims[axis];
    return cn_reshape(graph, add_sum(graph, rules, a, b, axes), result);
}

// Whether a matrix is as BLAS takes it: contiguous along one axis, and rising along the other.
static bool is_plain(const clnet_graph *graph, clnet_value x, int axis, int other) {
    const cn_view_step *steps = cn_node_at(graph, x)->view.steps;
    return steps[axis].axis != steps[other].axis &&
           ((is_contiguous_along(graph, x, axis) && steps[other].stride > 0) ||
            (is_contiguous_along(graph, x, other) && steps[axis].stride > 0));
}

clnet_value cn_lower_matmul(clnet_graph *graph, const cn_product_rules *rules, clnet_value a,
                            clnet_value b) {
    if (!cn_graph_ok(graph))
        return CLNET_NO_VALUE;
    // Both are spread over [stack..., rows, terms, columns].
    cn_shape result = cn_shape_of(graph, a);
    cn_shape whole = result;
    int summed = result.rank - 1;
    result.dims[summed] = whole.dims[whole.rank++] = cn_shape_of(graph, b).dims[summed];
    a = cn_broadcast(graph, cn_unsqueeze(graph, a, -1), whole);
    b = cn_broadcast(graph, cn_unsqueeze(graph, b, -3), whole);
    if (!cn_graph_ok(graph))
        return CLNET_NO_VALUE;
    sizes s = measure(graph, a, b, 1U << summed);
    // BLAS has no matrix that repeats one row or column.
    bool repeats = repeats_along(graph, a, summed - 1) || repeats_along(graph, a, summed) ||
                   repeats_along(graph, b, summed);
    if (rules->library_from == 0 || repeats || s.outputs * s.terms < rules->library_from ||
        s.outputs != result.dims[summed - 1] * result.dims[summed] ||
        !tiles(graph, rules, &s, a, b))
        return cn_reshape(graph, cn_sum_products(graph, rules, a, b, 1U << summed), result);
    a = is_plain(graph, a, summed, summed - 1) ? a : copy_once(graph, a);
    b = !cn_graph_ok(graph) || is_plain(graph, b, summed, summed + 1) ? b : copy_once(graph, b);
    return cn_reshape(graph, add_product(graph, a, b, 1U << summed, true), result);
}
