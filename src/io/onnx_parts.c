// Operators that join arrays, or take parts of them.
#include "io/onnx_lowering.h"

static int axis_attribute(cn_onnx_lowering *self, int64_t usual) {
    return cn_onnx_axis(self, cn_onnx_integer(self, "axis", usual),
                        cn_onnx_input_shape(self, 0).rank);
}

clnet_value cn_onnx_concat(cn_onnx_lowering *self) {
    clnet_value *parts = CN_NEW(&self->known.arena, clnet_value, self->node->input_count);
    if (!cn_graph_keep(self->graph, parts ? CLNET_OK : CLNET_ERROR_MEMORY) ||
        (self->model->opset >= 4 && !cn_onnx_require(self, "axis")))
        return CLNET_NO_VALUE;
    for (int i = 0; i < self->node->input_count; i++)
        parts[i] = cn_onnx_input(self, i);
    return clnet_concat(self->graph, self->node->input_count, parts, axis_attribute(self, 1));
}

clnet_value cn_onnx_split(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    int count = self->node->output_count;
    int axis = axis_attribute(self, 0);
    int64_t size = cn_onnx_input_shape(self, 0).dims[axis];
    cn_onnx_integers sizes = cn_onnx_list(self, "split", 1);
    int64_t parts = sizes.count > 0 ? sizes.count : cn_onnx_integer(self, "num_outputs", count);
    if (parts != count)
        return cn_graph_fail(g, "it has %d outputs for %" PRId64 " parts", count, parts);
    if (sizes.count == 0 && size % count != 0 && self->model->opset < 18)
        return cn_graph_fail(g, "%" PRId64 " elements make no %d equal parts", size, count);
    clnet_value first = CLNET_NO_VALUE;
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        int64_t length =
            sizes.count > 0 ? sizes.items[i] : cn_min(cn_divide_up(size, count), size - start);
        if (length < 0 || length > size - start || (i == count - 1 && length != size - start))
            return cn_graph_fail(g, "the parts' sizes do not add up to %" PRId64, size);
        clnet_value part = clnet_slice(g, cn_onnx_input(self, 0), axis, start, length, 1);
        start += length;
        if (i == 0)
            first = part;
        else
            cn_onnx_give(self, i, part, self->result);
    }
    return first;
}

static int64_t clamped(int64_t index, int64_t size, int64_t lowest, int64_t highest) {
    return cn_min(cn_max(index < 0 ? index + size : index, lowest), highest);
}

static clnet_value sliced(clnet_graph *g, clnet_value x, int axis, int64_t start, int64_t end,
                          int64_t step) {
    int64_t size = cn_shape_of(g, x).dims[axis];
    if (step == 0)
        return cn_graph_fail(g, "a step cannot be 0");
    step = cn_max(cn_min(step, size + 1), -size - 1);
    int64_t highest = step > 0 ? size : size - 1;
    start = clamped(start, size, 0, highest);
    end = clamped(end, size, step > 0 ? 0 : -1, highest);
    int64_t count = step > 0 ? cn_divide_up(end - start, step) : cn_divide_up(start - end, -step);
    return count > 0 ? clnet_slice(g, x, axis, start, count, step)
                     : clnet_slice(g, x, axis, 0, 0, 1);
}

clnet_value cn_onnx_slice(cn_onnx_lowering *self) {
    int rank = cn_onnx_input_shape(self, 0).rank;
    cn_onnx_integers starts = cn_onnx_list(self, "starts", 1);
    cn_onnx_integers ends = cn_onnx_list(self, "ends", 2);
    cn_onnx_integers axes = cn_onnx_list(self, "axes", 3);
    cn_onnx_integers steps = cn_onnx_list(self, NULL, 4);
    if (!starts.items || ends.count != starts.count || (axes.items && axes.count != starts.count) ||
        (steps.items && steps.count != starts.count))
        return cn_graph_fail(self->graph,
                             "it needs starts, and as many ends, axes and steps as those");
    if (axes.items && __builtin_popcount(cn_onnx_axes(self, axes, rank)) != axes.count)
        return cn_graph_fail(self->graph, "it names an axis twice");
    clnet_value x = cn_onnx_input(self, 0);
    for (int i = 0; i < starts.count; i++)
        x = sliced(self->graph, x, cn_onnx_axis(self, axes.items ? axes.items[i] : i, rank),
                   starts.items[i], ends.items[i], steps.items ? steps.items[i] : 1);
    return x;
}

// ---- Pad

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } pad_mode;

typedef struct {
    pad_mode mode;
    clnet_value fill;
    int axis;
    int64_t before;
    int64_t after;
} padding;

// For padding that is longer than what it repeats.
static clnet_value padded_by_index(clnet_graph *g, clnet_value x, const padding *pad) {
    int64_t size = cn_shape_of(g, x).dims[pad->axis];
    double period = (double)(pad->mode == PAD_WRAP ? size : 2 * size - 2);
    clnet_value index = clnet_iota(g, pad->before + size + pad->after);
    index =
        cn_with_number(g, CN_MOD, cn_with_number(g, CN_SUB, index, (double)pad->before), period);
    if (pad->mode == PAD_REFLECT)
        index = cn_binary(g, CN_MIN, index, cn_subtract(g, clnet_scalar(g, period), index));
    return clnet_gather(g, x, index, pad->axis);
}

static clnet_value margin(clnet_graph *g, clnet_value x, const padding *pad, bool is_after) {
    cn_shape shape = cn_shape_of(g, x);
    int64_t size = shape.dims[pad->axis];
    int64_t count = is_after ? pad->after : pad->before;
    shape.dims[pad->axis] = count;
    switch (pad->mode) {
    case PAD_REFLECT: return clnet_slice(g, x, pad->axis, is_after ? size - 2 : count, count, -1);
    case PAD_WRAP: return clnet_slice(g, x, pad->axis, is_after ? 0 : size - count, count, 1);
    case PAD_EDGE:
        return cn_broadcast(g, clnet_slice(g, x, pad->axis, is_after ? size - 1 : 0, 1, 1), shape);
    default: return cn_broadcast(g, pad->fill, shape);
    }
}

static clnet_value padded(clnet_graph *g, clnet_value x, padding pad) {
    cn_shape shape = cn_shape_of(g, x);
    int64_t size = shape.dims[pad.axis];
    if (cn_min(pad.before, pad.after) <= -CN_TOO_LARGE ||
        cn_max(pad.before, pad.after) >= CN_TOO_LARGE || pad.before + size + pad.after < 0)
        return cn_graph_fail(g,
                             "an axis of %" PRId64 " cannot be padded by %" PRId64 " and %" PRId64,
                             size, pad.before, pad.after);
    shape.dims[pad.axis] += pad.before + pad.after;
    size += cn_min(pad.before, 0) + cn_min(pad.after, 0);
    if (size <= 0 && pad.mode != PAD_CONSTANT && shape.dims[pad.axis] > 0)
        return cn_graph_fail(g, "axis %d has nothing left to repeat", pad.axis);
    if (size <= 0)
        return clnet_broadcast(g, pad.fill, shape.rank, shape.dims);
    x = clnet_slice(g, x, pad.axis, -cn_min(pad.before, 0), size, 1);
    pad.before = cn_max(pad.before, 0);
    pad.after = cn_max(pad.after, 0);
    if (pad.before + pad.after == 0)
        return x;
    double number = 0;
    if (pad.mode == PAD_CONSTANT && cn_literal_value(g, pad.fill, &number))
        return cn_pad(g, x, pad.axis, pad.before, pad.after, number);
    if (pad.mode != PAD_CONSTANT && size == 1)
        pad.mode = PAD_EDGE;
    if ((pad.mode == PAD_REFLECT || pad.mode == PAD_WRAP) && cn_max(pad.before, pad.after) >= size)
        return padded_by_index(g, x, &pad);
    clnet_value parts[] = {margin(g, x, &pad, false), x, margin(g, x, &pad, true)};
    return clnet_concat(g, CN_COUNT(parts), parts, pad.axis);
}

clnet_value cn_onnx_pad(cn_onnx_lowering *self) {
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap"};
    clnet_graph *g = self->graph;
    int rank = cn_onnx_input_shape(self, 0).rank;
    cn_onnx_integers pads =
        cn_onnx_list(self, cn_onnx_has(self, "paddings") ? "paddings" : "pads", 1);
    cn_onnx_integers axes = cn_onnx_list(self, NULL, 3);
    int count = axes.items ? axes.count : rank;
    if (pads.count != 2 * count)
        return cn_graph_fail(g, "it has %d pads for %d axes", pads.count, count);
    padding pad = {.mode = (pad_mode)cn_onnx_choice(self, "mode", modes, CN_COUNT(modes))};
    pad.fill = pad.mode == PAD_CONSTANT && cn_onnx_has_input(self, 2)
                   ? cn_onnx_scalar_input(self, 2)
                   : clnet_scalar(g, cn_onnx_real(self, "value", 0));
    pad.fill = clnet_cast(g, pad.fill, cn_onnx_element_of(self->result)->type);
    clnet_value x = cn_onnx_input(self, 0);
    for (int i = 0; i < count; i++) {
        pad.axis = axes.items ? cn_onnx_axis(self, axes.items[i], rank) : i;
        pad.before = pads.items[i];
        pad.after = pads.items[count + i];
        x = padded(g, x, pad);
    }
    return x;
}

// ---- Gathers

// Counted from the start. One that is out of range stays so, and fails the run if it is not known.
static clnet_value indices_along(cn_onnx_lowering *self, int axis) {
    clnet_graph *g = self->graph;
    int64_t size = cn_onnx_input_shape(self, 0).dims[axis];
    clnet_value indices = cn_onnx_input(self, 1);
    const void *known = cn_known_data(&self->known, indices);
    const cn_node *node = cn_operand(g, indices);
    if (!node || cn_type_is_float(node->type))
        return cn_graph_fail(g, "its indices must be integers");
    bool may_be_negative = !known;
    for (int64_t i = 0, count = cn_shape_elements(&node->shape); known && i < count; i++) {
        int64_t index = cn_known_whole(node->type, known, i);
        if (index < -size || index >= size)
            return cn_graph_fail(
                g, "the index %" PRId64 " is out of range for axis %d, of size %" PRId64, index,
                axis, size);
        may_be_negative = may_be_negative || index < 0;
    }
    if (!may_be_negative)
        return indices;
    clnet_value from_end = cn_with_number(g, CN_LESS, indices, 0);
    return cn_add(
        g, indices,
        cn_only_where(g, from_end,
                      cn_literal(g, size > INT32_MAX ? CLNET_I64 : CLNET_I32, (double)size)));
}

clnet_value cn_onnx_gather(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    int axis = axis_attribute(self, 0);
    clnet_value x = cn_onnx_input(self, 0);
    clnet_value indices = indices_along(self, axis);
    double index = 0;
    if (cn_shape_of(g, indices).rank > 0 || !cn_literal_value(g, indices, &index))
        return clnet_gather(g, x, indices, axis);
    // One fixed index is a view.
    cn_shape shape = cn_shape_of(g, x);
    for (int i = axis; i < shape.rank; i++)
        shape.dims[i] = shape.dims[i + 1];
    shape.rank--;
    return cn_reshape(g, clnet_slice(g, x, axis, (int64_t)index, 1, 1), shape);
}

clnet_value cn_onnx_gather_elements(cn_onnx_lowering *self) {
    int axis = axis_attribute(self, 0);
    cn_shape source = cn_onnx_input_shape(self, 0);
    cn_shape chosen = cn_onnx_input_shape(self, 1);
    clnet_value x = cn_onnx_input(self, 0);
    bool fits = chosen.rank == source.rank;
    for (int i = 0; fits && i < source.rank; i++) {
        fits = i == axis || chosen.dims[i] <= source.dims[i];
        if (fits && i != axis)
            x = clnet_slice(self->graph, x, i, 0, chosen.dims[i], 1);
    }
    if (!fits)
        return cn_graph_fail(self->graph, "indices of shape %s do not fit %s along axis %d",
                             cn_shape_phrase(&chosen).text, cn_shape_phrase(&source).text, axis);
    return cn_gather_elements(self->graph, x, indices_along(self, axis), axis);
}
