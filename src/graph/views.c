// Builders that rearrange elements without computing any.
#include "graph/build.h"

#include <inttypes.h>
#include <string.h>

cn_view_map cn_whole_view(void) {
    cn_view_map map = {{0}, {{0}}};
    for (int axis = 0; axis < CN_MAX_RANK; axis++)
        map.steps[axis] = (cn_view_step){axis, 1};
    return map;
}

static bool is_identity(const cn_node *view, const cn_shape *source) {
    bool same = cn_shape_equal(&view->shape, source);
    for (int i = 0; same && i < source->rank; i++)
        same = source->dims[i] == 1 ||
               (view->view.steps[i].axis == i && view->view.steps[i].stride == 1);
    return same;
}

clnet_value cn_view(clnet_graph *graph, clnet_value x, cn_shape shape, const cn_view_map *map) {
    const cn_node *source = cn_operand(graph, x);
    if (!source)
        return CLNET_NO_VALUE;
    // A view of a view is one view. An empty one reads nothing, so it needs no source.
    clnet_value base = source->op == CN_VIEW ? source->inputs[0] : x;
    cn_view_map inner = source->op == CN_VIEW ? source->view : cn_whole_view();
    if (cn_shape_elements(&shape) == 0) {
        base = cn_literal(graph, source->type, 0);
        inner = (cn_view_map){{0}, {{0}}};
    }
    cn_node node = {
        .op = CN_VIEW, .type = source->type, .shape = shape, .input_count = 1, .inputs = &base};
    memcpy(node.view.start, inner.start, sizeof inner.start);
    for (int i = 0; i < source->shape.rank; i++)
        node.view.start[inner.steps[i].axis] += inner.steps[i].stride * map->start[i];
    for (int i = 0; i < CN_MAX_RANK; i++) {
        cn_view_step step = inner.steps[map->steps[i].axis];
        step.stride = shape.dims[i] > 1 ? step.stride * map->steps[i].stride : 0;
        node.view.steps[i] = (cn_view_step){step.stride ? step.axis : 0, step.stride};
    }
    cn_shape base_shape = cn_shape_of(graph, base);
    return is_identity(&node, &base_shape) ? base : cn_graph_add(graph, &node);
}

clnet_value clnet_slice(clnet_graph *graph, clnet_value x, int axis, int64_t start, int64_t count,
                        int64_t stride) {
    cn_shape shape = cn_shape_of(graph, x);
    if (!cn_check_axis(graph, &shape, &axis))
        return CLNET_NO_VALUE;
    int64_t size = shape.dims[axis];
    int64_t last = 0;
    bool fits = count > 0 && start >= 0 && start < size && stride != 0 &&
                !__builtin_mul_overflow(count - 1, stride, &last) && last >= -start &&
                last < size - start;
    if (!fits && count != 0)
        return cn_graph_fail(graph,
                             "%" PRId64 " elements from %" PRId64 " with stride %" PRId64
                             " are no slice of axis %d of %s",
                             count, start, stride, axis, cn_shape_phrase(&shape).text);
    cn_view_map map = cn_whole_view();
    map.start[axis] = count > 0 ? start : 0;
    map.steps[axis].stride = count > 1 ? stride : 0;
    shape.dims[axis] = count;
    return cn_view(graph, x, shape, &map);
}

clnet_value clnet_transpose(clnet_graph *graph, clnet_value x, const int *order) {
    cn_shape source = cn_shape_of(graph, x);
    cn_shape shape = source;
    cn_view_map map = cn_whole_view();
    unsigned named = 0;
    for (int axis = 0; axis < source.rank; axis++) {
        int from = order ? order[axis] : source.rank - 1 - axis;
        if (!cn_check_axis(graph, &source, &from))
            return CLNET_NO_VALUE;
        if (named >> from & 1)
            return cn_graph_fail(graph, "a transpose names axis %d twice", from);
        named |= 1U << from;
        map.steps[axis].axis = from;
        shape.dims[axis] = source.dims[from];
    }
    return cn_view(graph, x, shape, &map);
}

bool cn_mirrors_base(const clnet_graph *graph, clnet_value x) {
    const cn_node *node = cn_node_at(graph, x);
    if (node->op != CN_VIEW)
        return node->op != CN_RESHAPE;
    const cn_node *source = cn_node_at(graph, node->inputs[0]);
    int64_t previous = -1;
    for (int i = 0; i < node->shape.rank; i++) {
        cn_view_step step = node->view.steps[i];
        if (node->shape.dims[i] == 1)
            continue;
        if (step.axis <= previous || step.stride != 1 ||
            source->shape.dims[step.axis] != node->shape.dims[i])
            return false;
        previous = step.axis;
    }
    return source->op != CN_RESHAPE &&
           cn_shape_elements(&node->shape) == cn_shape_elements(&source->shape);
}

bool cn_is_transposed(const clnet_graph *graph, clnet_value x) {
    const cn_node *node = cn_node_at(graph, x);
    if (node->op != CN_VIEW || node->shape.rank < 2)
        return false;
    const cn_view_step *last = &node->view.steps[node->shape.rank - 1];
    return last->stride != 0 && last[-1].axis > last->axis;
}

clnet_value cn_swap_last_axes(clnet_graph *graph, clnet_value x) {
    int rank = cn_shape_of(graph, x).rank;
    if (rank < 2)
        return cn_graph_fail(graph, "only a matrix can be transposed");
    int order[CN_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return clnet_transpose(graph, x, order);
}

clnet_value cn_broadcast(clnet_graph *graph, clnet_value x, cn_shape shape) {
    cn_shape source = cn_shape_of(graph, x);
    cn_shape wide = shape;
    if (!cn_shape_widen(&wide, &source) || !cn_shape_equal(&wide, &shape))
        return cn_graph_fail(graph, "the shape %s does not broadcast to %s",
                             cn_shape_phrase(&source).text, cn_shape_phrase(&shape).text);
    cn_view_map map = {{0}, {{0}}};
    for (int i = 0; i < source.rank; i++)
        map.steps[shape.rank - source.rank + i] = (cn_view_step){i, source.dims[i] != 1};
    return cn_view(graph, x, shape, &map);
}

clnet_value clnet_broadcast(clnet_graph *graph, clnet_value x, int rank, const int64_t *shape) {
    cn_shape wide;
    return cn_check_shape(graph, rank, shape, &wide) ? cn_broadcast(graph, x, wide)
                                                     : CLNET_NO_VALUE;
}

// A reshape that only adds and drops axes of size 1.
static clnet_value move_unit_axes(clnet_graph *graph, clnet_value x, const cn_shape *source,
                                  cn_shape shape) {
    cn_view_map map = {{0}, {{0}}};
    int next = 0;
    for (int i = 0; i < source->rank; i++) {
        while (next < shape.rank && shape.dims[next] == 1)
            next++;
        if (source->dims[i] != 1)
            map.steps[next++] = (cn_view_step){i, 1};
    }
    return cn_view(graph, x, shape, &map);
}

clnet_value cn_reshape(clnet_graph *graph, clnet_value x, cn_shape shape) {
    const cn_node *source = cn_operand(graph, x);
    if (!source)
        return CLNET_NO_VALUE;
    if (cn_shape_elements(&source->shape) != cn_shape_elements(&shape))
        return cn_graph_fail(graph, "cannot reshape %s to %s", cn_shape_phrase(&source->shape).text,
                             cn_shape_phrase(&shape).text);
    if (source->op == CN_RESHAPE) {
        x = source->inputs[0];
        source = cn_node_at(graph, x);
    }
    cn_shape from = cn_shape_squeezed(&source->shape);
    cn_shape to = cn_shape_squeezed(&shape);
    if (cn_shape_equal(&from, &to))
        return move_unit_axes(graph, x, &source->shape, shape);
    double value = 0;
    if (cn_literal_value(graph, x, &value) || cn_shape_elements(&shape) == 0)
        return cn_filled(graph, source->type, shape, value);
    cn_node node = {
        .op = CN_RESHAPE, .type = source->type, .shape = shape, .input_count = 1, .inputs = &x};
    return cn_graph_add(graph, &node);
}

clnet_value clnet_reshape(clnet_graph *graph, clnet_value x, int rank, const int64_t *shape) {
    cn_shape wanted;
    return cn_check_shape(graph, rank, shape, &wanted) ? cn_reshape(graph, x, wanted)
                                                       : CLNET_NO_VALUE;
}

clnet_value cn_unsqueeze(clnet_graph *graph, clnet_value x, int axis) {
    cn_shape shape = cn_shape_of(graph, x);
    if (shape.rank == CN_MAX_RANK)
        return cn_graph_fail(graph, "this needs more than %d axes", CN_MAX_RANK);
    shape.rank++;
    if (!cn_check_axis(graph, &shape, &axis))
        return CLNET_NO_VALUE;
    for (int i = shape.rank - 1; i > axis; i--)
        shape.dims[i] = shape.dims[i - 1];
    shape.dims[axis] = 1;
    return cn_reshape(graph, x, shape);
}

clnet_value clnet_concat(clnet_graph *graph, int count, const clnet_value *parts, int axis) {
    if (count < 1 || !parts)
        return cn_graph_fail(graph, "a concat needs at least one part");
    const cn_node *first = cn_operand(graph, parts[0]);
    if (!first || !cn_check_axis(graph, &first->shape, &axis))
        return CLNET_NO_VALUE;
    clnet_value *kept = CN_NEW(&graph->arena, clnet_value, count);
    if (!cn_graph_keep(graph, kept ? CLNET_OK : CLNET_ERROR_MEMORY))
        return CLNET_NO_VALUE;
    cn_node node = {
        .op = CN_CONCAT, .type = first->type, .shape = first->shape, .inputs = kept, .axis = axis};
    node.shape.dims[axis] = 0;
    for (int i = 0; i < count; i++) {
        const cn_node *part = cn_operand(graph, parts[i]);
        if (!part)
            return CLNET_NO_VALUE;
        cn_shape across = part->shape;
        across.dims[axis] = first->shape.dims[axis];
        if (part->type != first->type || !cn_shape_equal(&across, &first->shape))
            return cn_graph_fail(graph, "cannot join %s%s and %s%s along axis %d",
                                 cn_type_name(first->type), cn_shape_phrase(&first->shape).text,
                                 cn_type_name(part->type), cn_shape_phrase(&part->shape).text,
                                 axis);
        node.shape.dims[axis] = cn_size_sum(node.shape.dims[axis], part->shape.dims[axis]);
        if (cn_shape_elements(&part->shape) > 0)
            kept[node.input_count++] = parts[i];
    }
    if (node.input_count == 0)
        return cn_filled(graph, node.type, node.shape, 0);
    return node.input_count == 1 ? kept[0] : cn_graph_add(graph, &node);
}

clnet_value cn_pad(clnet_graph *graph, clnet_value x, int axis, int64_t before, int64_t after,
                   double fill) {
    const cn_node *source = cn_operand(graph, x);
    if (!source || !cn_check_axis(graph, &source->shape, &axis))
        return CLNET_NO_VALUE;
    int64_t size = source->shape.dims[axis];
    if (cn_max(before, after) >= CN_TOO_LARGE || cn_min(before, after) <= -CN_TOO_LARGE ||
        before + size + after < 0)
        return cn_graph_fail(graph, "cannot pad axis %d of %s by %" PRId64 " and %" PRId64, axis,
                             cn_shape_phrase(&source->shape).text, before, after);
    int64_t total = before + size + after;
    int64_t first = cn_max(0, -before);
    int64_t kept = cn_max(0, size + cn_min(0, after) - first);
    cn_shape head = source->shape;
    cn_shape tail = source->shape;
    head.dims[axis] = cn_min(cn_max(0, before), total);
    tail.dims[axis] = total - head.dims[axis] - kept;
    clnet_value parts[3] = {cn_filled(graph, source->type, head, fill)};
    parts[1] = clnet_slice(graph, x, axis, first, kept, 1);
    parts[2] = cn_filled(graph, source->type, tail, fill);
    return clnet_concat(graph, CN_COUNT(parts), parts, axis);
}
