// Operators that make arrays, measure them, or give them another shape.
#include "io/onnx_lowering.h"

#include <math.h>

clnet_value cn_onnx_identity(cn_onnx_lowering *self) {
    return cn_onnx_input(self, 0);
}

static cn_onnx_array constant_array(const cn_onnx_node *node) {
    const Onnx__AttributeProto *found = cn_onnx_attribute(node->proto, "value_float");
    if (found)
        return (cn_onnx_array){CN_ONNX_TYPE(FLOAT), CN_SCALAR_SHAPE, &found->f};
    found = cn_onnx_attribute(node->proto, "value_int");
    if (found)
        return (cn_onnx_array){CN_ONNX_TYPE(INT64), CN_SCALAR_SHAPE, &found->i};
    found = cn_onnx_attribute(node->proto, "value_floats");
    if (found)
        return (cn_onnx_array){CN_ONNX_TYPE(FLOAT), CN_SHAPE((int64_t)found->n_floats),
                               found->floats};
    found = cn_onnx_attribute(node->proto, "value_ints");
    if (found)
        return (cn_onnx_array){CN_ONNX_TYPE(INT64), CN_SHAPE((int64_t)found->n_ints), found->ints};
    return node->value;
}

clnet_value cn_onnx_constant(cn_onnx_lowering *self) {
    cn_onnx_array array = constant_array(self->node);
    self->result = array.element;
    if (array.element == 0)
        return cn_graph_fail(self->graph, "it needs a value, and clnet lacks strings");
    return cn_onnx_add_array(self->graph, &array);
}

static cn_shape shape_from(cn_onnx_lowering *self, int input) {
    cn_onnx_integers sizes = cn_onnx_list(self, NULL, input);
    cn_shape shape;
    cn_check_shape(self->graph, sizes.count, sizes.items, &shape);
    return shape;
}

clnet_value cn_onnx_constant_of_shape(cn_onnx_lowering *self) {
    static const float zero = 0;
    cn_onnx_array fill = self->node->value;
    if (fill.element == 0)
        fill = (cn_onnx_array){CN_ONNX_TYPE(FLOAT), CN_SCALAR_SHAPE, &zero};
    if (cn_shape_elements(&fill.shape) != 1)
        return cn_graph_fail(self->graph, "its value must be one number");
    fill.shape = CN_SCALAR_SHAPE;
    self->result = fill.element;
    return cn_broadcast(self->graph, cn_onnx_add_array(self->graph, &fill), shape_from(self, 0));
}

static int64_t clamped_axis(int64_t axis, int rank) {
    return cn_max(cn_min(axis < 0 ? axis + rank : axis, rank), 0);
}

clnet_value cn_onnx_shape(cn_onnx_lowering *self) {
    cn_shape shape = cn_onnx_input_shape(self, 0);
    int64_t start = clamped_axis(cn_onnx_integer(self, "start", 0), shape.rank);
    int64_t end = clamped_axis(cn_onnx_integer(self, "end", shape.rank), shape.rank);
    return clnet_constant(self->graph, CLNET_I64, 1, (int64_t[]){cn_max(end - start, 0)},
                          shape.dims + start);
}

clnet_value cn_onnx_size(cn_onnx_lowering *self) {
    cn_shape shape = cn_onnx_input_shape(self, 0);
    return cn_literal(self->graph, CLNET_I64, (double)cn_shape_elements(&shape));
}

clnet_value cn_onnx_range(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    clnet_value start = cn_onnx_scalar_input(self, 0);
    // Subtracted in their own type, as ONNX Runtime does.
    clnet_value span = cn_subtract(g, cn_onnx_scalar_input(self, 1), start);
    const void *data = cn_onnx_known(self, span);
    double delta = cn_onnx_known_number(self, 2);
    if (!data)
        return CLNET_NO_VALUE;
    double count = ceil(cn_element_real(cn_node_at(g, span)->type, data, 0) / delta);
    if (delta == 0 || !(count <= INT32_MAX))
        return cn_graph_fail(g,
                             "its size overflows: with a step of %g it has no end, or more than "
                             "2^31 - 1 elements",
                             delta);
    clnet_value steps = clnet_iota(g, (int64_t)fmax(count, 0));
    return cn_add(g, start, cn_multiply(g, steps, cn_onnx_scalar_input(self, 2)));
}

static cn_phrase list_phrase(cn_onnx_integers list) {
    cn_shape shape = {.rank = (int)cn_min(list.count, CLNET_MAX_RANK)};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = list.items[i];
    return cn_shape_phrase(&shape);
}

clnet_value cn_onnx_reshape(cn_onnx_lowering *self) {
    cn_shape source = cn_onnx_input_shape(self, 0);
    cn_onnx_integers sizes = cn_onnx_list(self, "shape", 1);
    if (!sizes.items || sizes.count > CLNET_MAX_RANK)
        return cn_graph_fail(self->graph, "it needs a shape of at most %d axes", CLNET_MAX_RANK);
    bool zero_copies = !cn_onnx_integer(self, "allowzero", 0);
    cn_shape shape = {.rank = sizes.count};
    int left_open = CN_ONNX_NONE;
    bool fits = true;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = sizes.items[axis];
        if (size == 0 && zero_copies)
            size = axis < source.rank ? source.dims[axis] : INT64_MIN;
        if (size == -1 && left_open == CN_ONNX_NONE) {
            left_open = axis;
            size = 1;
        }
        fits = fits && size >= 0;
        shape.dims[axis] = cn_max(size, 0);
    }
    int64_t rest = cn_shape_elements(&shape);
    if (left_open != CN_ONNX_NONE && rest > 0)
        shape.dims[left_open] = cn_shape_elements(&source) / rest;
    if (!fits || (left_open != CN_ONNX_NONE && rest == 0) ||
        cn_shape_elements(&shape) != cn_shape_elements(&source))
        return cn_graph_fail(self->graph, "cannot reshape %s to %s", cn_shape_phrase(&source).text,
                             list_phrase(sizes).text);
    return clnet_reshape(self->graph, cn_onnx_input(self, 0), shape.rank, shape.dims);
}

clnet_value cn_onnx_flatten(cn_onnx_lowering *self) {
    cn_shape shape = cn_onnx_input_shape(self, 0);
    int64_t given = cn_onnx_integer(self, "axis", 1);
    int axis = given == shape.rank ? shape.rank : cn_onnx_axis(self, given, shape.rank);
    int64_t sizes[] = {cn_onnx_span(&shape, 0, axis), cn_onnx_span(&shape, axis, shape.rank)};
    return clnet_reshape(self->graph, cn_onnx_input(self, 0), 2, sizes);
}

clnet_value cn_onnx_squeeze(cn_onnx_lowering *self) {
    cn_shape source = cn_onnx_input_shape(self, 0);
    cn_onnx_integers axes = cn_onnx_list(self, "axes", 1);
    unsigned bits = cn_onnx_axes(self, axes, source.rank);
    cn_shape shape = {0};
    for (int axis = 0; axis < source.rank; axis++) {
        if (!(bits >> axis & 1))
            shape.dims[shape.rank++] = source.dims[axis];
        else if (source.dims[axis] != 1)
            return cn_graph_fail(self->graph, "axis %d of %s does not have the size 1", axis,
                                 cn_shape_phrase(&source).text);
    }
    return cn_reshape(self->graph, cn_onnx_input(self, 0),
                      axes.count > 0 ? shape : cn_shape_squeezed(&source));
}

clnet_value cn_onnx_unsqueeze(cn_onnx_lowering *self) {
    cn_shape source = cn_onnx_input_shape(self, 0);
    cn_onnx_integers axes = cn_onnx_list(self, "axes", 1);
    if (!axes.items || axes.count > CLNET_MAX_RANK - source.rank)
        return cn_graph_fail(self->graph, "it needs axes, and its result may have at most %d",
                             CLNET_MAX_RANK);
    cn_shape shape = {.rank = source.rank + axes.count};
    unsigned bits = cn_onnx_axes(self, axes, shape.rank);
    if (__builtin_popcount(bits) != axes.count)
        return cn_graph_fail(self->graph, "the axes %s name one twice", list_phrase(axes).text);
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        shape.dims[axis] = bits >> axis & 1 ? 1 : source.dims[next++];
    return cn_reshape(self->graph, cn_onnx_input(self, 0), shape);
}

clnet_value cn_onnx_transpose(cn_onnx_lowering *self) {
    int rank = cn_onnx_input_shape(self, 0).rank;
    cn_onnx_integers given = cn_onnx_list(self, "perm", CN_ONNX_NONE);
    if (given.items && given.count != rank)
        return cn_graph_fail(self->graph, "perm has %d axes, and the input %d", given.count, rank);
    int order[CLNET_MAX_RANK] = {0};
    for (int axis = 0; given.items && axis < rank; axis++)
        order[axis] = cn_onnx_axis(self, given.items[axis], rank);
    return clnet_transpose(self->graph, cn_onnx_input(self, 0), given.items ? order : NULL);
}

clnet_value cn_onnx_expand(cn_onnx_lowering *self) {
    cn_shape source = cn_onnx_input_shape(self, 0);
    cn_shape shape = shape_from(self, 1);
    (void)cn_shape_widen(&shape, &source); // a clash is reported below
    return cn_broadcast(self->graph, cn_onnx_input(self, 0), shape);
}

static clnet_value repeated(clnet_graph *g, clnet_value x, int axis, int64_t times) {
    cn_shape shape = cn_shape_of(g, x);
    if (times < 0)
        return cn_graph_fail(g, "axis %d cannot be repeated %" PRId64 " times", axis, times);
    if (times == 1)
        return x;
    cn_shape folded =
        CN_SHAPE(cn_onnx_span(&shape, 0, axis), 1, cn_onnx_span(&shape, axis, shape.rank));
    bool is_view = shape.dims[axis] == 1;
    shape.dims[axis] = cn_size_product(shape.dims[axis], times);
    if (is_view)
        return clnet_broadcast(g, x, shape.rank, shape.dims);
    x = cn_reshape(g, x, folded);
    folded.dims[1] = times;
    return clnet_reshape(g, cn_broadcast(g, x, folded), shape.rank, shape.dims);
}

clnet_value cn_onnx_tile(cn_onnx_lowering *self) {
    int rank = cn_onnx_input_shape(self, 0).rank;
    clnet_value x = cn_onnx_input(self, 0);
    cn_onnx_integers times = cn_onnx_list(self, NULL, 1);
    cn_onnx_integers axes = cn_onnx_list(self, NULL, 2); // only the first opset names one
    if (times.count != (axes.items ? axes.count : rank))
        return cn_graph_fail(self->graph, "it has %d repeats for %d axes", times.count,
                             axes.items ? axes.count : rank);
    for (int i = 0; i < times.count; i++)
        x = repeated(self->graph, x, axes.items ? cn_onnx_axis(self, axes.items[i], rank) : i,
                     times.items[i]);
    return x;
}
