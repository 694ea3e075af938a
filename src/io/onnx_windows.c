// Convolutions and pools: ONNX's ways to ask for padding, as explicit windows.
#include "io/onnx_lowering.h"

typedef enum { NOT_SET, VALID, SAME_UPPER, SAME_LOWER } auto_pad;

typedef struct {
    clnet_window window;
    int rank; // of the window
    int64_t sizes[CLNET_MAX_WINDOW_RANK];
    auto_pad padding;
} sliding;

// Leaves `numbers` as they are if the node has no such attribute.
static void read_numbers(cn_onnx_lowering *self, const char *name, int count, int64_t lowest,
                         int64_t *numbers) {
    cn_onnx_integers list = cn_onnx_list(self, name, CN_ONNX_NONE);
    if (list.count != 0 && list.count != count)
        cn_graph_fail(self->graph, "%s has %d numbers, where the input needs %d", name, list.count,
                      count);
    for (int i = 0; i < list.count && cn_graph_ok(self->graph); i++) {
        if (list.items[i] < lowest || list.items[i] > INT32_MAX)
            cn_graph_fail(self->graph, "%s must be from %" PRId64 " to 2^31 - 1, not %" PRId64,
                          name, lowest, list.items[i]);
        numbers[i] = list.items[i];
    }
}

// A convolution's extent is that of its weights.
static void read_extent(cn_onnx_lowering *self, sliding *s) {
    if (!cn_onnx_has_input(self, 1)) {
        read_numbers(self, "kernel_shape", s->rank, 1, s->window.extent);
        if (s->window.extent[0] == 0)
            cn_graph_fail(self->graph, "it needs the attribute \"kernel_shape\"");
        return;
    }
    cn_shape weights = cn_onnx_input_shape(self, 1);
    bool fits = weights.rank == s->rank + 2;
    for (int i = 0; i < s->rank; i++)
        s->window.extent[i] = weights.dims[i + 2];
    read_numbers(self, "kernel_shape", s->rank, 1, s->window.extent);
    for (int i = 0; i < s->rank; i++)
        fits = fits && s->window.extent[i] == weights.dims[i + 2] && weights.dims[i + 2] > 0;
    if (!fits)
        cn_graph_fail(self->graph, "weights of shape %s do not fit the input or kernel_shape",
                      cn_shape_phrase(&weights).text);
}

static bool read_sliding(cn_onnx_lowering *self, sliding *s) {
    static const char *const paddings[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
    cn_shape shape = cn_onnx_input_shape(self, 0);
    *s = (sliding){.window = {.size = sizeof s->window, .stride = {1, 1, 1}, .dilation = {1, 1, 1}},
                   .rank = shape.rank - 2};
    if (s->rank < 1 || s->rank > CLNET_MAX_WINDOW_RANK)
        return cn_graph_fail(self->graph,
                             "its input must be [examples, channels] and 1 to %d more axes, not %s",
                             CLNET_MAX_WINDOW_RANK, cn_shape_phrase(&shape).text);
    int64_t pads[2 * CLNET_MAX_WINDOW_RANK] = {0};
    s->padding = (auto_pad)cn_onnx_choice(self, "auto_pad", paddings, CN_COUNT(paddings));
    if (s->padding == NOT_SET)
        read_numbers(self, "pads", 2 * s->rank, -INT32_MAX, pads);
    for (int i = 0; i < s->rank; i++) {
        s->sizes[i] = shape.dims[i + 2];
        s->window.pad_before[i] = pads[i];
        s->window.pad_after[i] = pads[s->rank + i];
    }
    read_numbers(self, "strides", s->rank, 1, s->window.stride);
    read_numbers(self, "dilations", s->rank, 1, s->window.dilation);
    read_extent(self, s);
    s->window.groups = cn_onnx_integer(self, "group", 1);
    if (s->window.groups < 1)
        cn_graph_fail(self->graph, "group must be at least 1");
    return cn_graph_ok(self->graph);
}

// From a window's first element to its last.
static int64_t reach(const clnet_window *window, int i) {
    return cn_size_product(window->extent[i] - 1, window->dilation[i]) + 1;
}

// Where there is too little rather than too much, all of it goes at the end.
static void share_padding(sliding *s, int i, int64_t total) {
    s->window.pad_before[i] = total < 0 ? 0 : (total + (s->padding != SAME_UPPER)) / 2;
    s->window.pad_after[i] = total - s->window.pad_before[i];
}

static bool read_forward(cn_onnx_lowering *self, sliding *s) {
    if (!read_sliding(self, s))
        return false;
    for (int i = 0; s->padding >= SAME_UPPER && i < s->rank; i++) {
        int64_t last_start = cn_round_up(s->sizes[i], s->window.stride[i]) - s->window.stride[i];
        share_padding(s, i, cn_max(last_start + reach(&s->window, i) - s->sizes[i], 0));
    }
    return true;
}

static clnet_value with_bias(cn_onnx_lowering *self, clnet_value y) {
    if (!cn_onnx_has_input(self, 2))
        return y;
    cn_shape shape = cn_shape_of(self->graph, y);
    cn_shape bias = cn_onnx_input_shape(self, 2);
    if (!cn_shape_equal(&bias, &CN_SHAPE(shape.dims[1])))
        return cn_graph_fail(self->graph, "a bias of shape %s does not fit %" PRId64 " channels",
                             cn_shape_phrase(&bias).text, shape.dims[1]);
    return cn_add(self->graph, y,
                  cn_onnx_along(self->graph, cn_onnx_input(self, 2), 1, shape.rank));
}

clnet_value cn_onnx_conv(cn_onnx_lowering *self) {
    sliding s;
    if (!read_forward(self, &s))
        return CLNET_NO_VALUE;
    return with_bias(
        self, clnet_conv(self->graph, cn_onnx_input(self, 0), cn_onnx_input(self, 1), &s.window));
}

clnet_value cn_onnx_conv_transpose(cn_onnx_lowering *self) {
    sliding s;
    if (!read_sliding(self, &s))
        return CLNET_NO_VALUE;
    int64_t extra[CLNET_MAX_WINDOW_RANK] = {0};
    read_numbers(self, "output_padding", s.rank, 0, extra);
    // Some files give the examples and channels too.
    int64_t wanted[CLNET_MAX_WINDOW_RANK + 2] = {0};
    int given = cn_onnx_list(self, "output_shape", CN_ONNX_NONE).count;
    int skipped = given == s.rank + 2 ? 2 : 0;
    read_numbers(self, "output_shape", s.rank + skipped, 0, wanted);
    for (int i = 0; i < s.rank && cn_graph_ok(self->graph); i++) {
        int64_t spread = cn_size_product(s.sizes[i], s.window.stride[i]);
        int64_t whole = spread - s.window.stride[i] + reach(&s.window, i) + extra[i];
        if (given > 0 || s.padding >= SAME_UPPER)
            share_padding(&s, i, whole - (given > 0 ? wanted[skipped + i] : spread));
        s.window.pad_after[i] -= extra[i];
    }
    return with_bias(self, clnet_conv_transposed(self->graph, cn_onnx_input(self, 0),
                                                 cn_onnx_input(self, 1), &s.window));
}

// In ceil mode the last window may overhang, but must start before the padding that ends the axis.
static clnet_window pool_window(cn_onnx_lowering *self, const sliding *s) {
    clnet_window window = s->window;
    if (!cn_onnx_integer(self, "ceil_mode", 0) || s->padding >= SAME_UPPER)
        return window;
    for (int i = 0; i < s->rank; i++) {
        int64_t filled = window.pad_before[i] + s->sizes[i];
        int64_t room = filled + window.pad_after[i] - reach(&window, i);
        int64_t last_start = cn_round_up(room, window.stride[i]);
        if (last_start >= 0 && last_start < filled)
            window.pad_after[i] += last_start - room;
    }
    return window;
}

static clnet_value column_major(clnet_graph *g, clnet_value position, const sliding *s) {
    clnet_value result = cn_literal(g, CLNET_I32, 0);
    for (int i = s->rank - 1; i >= 0; i--) {
        double size = (double)s->sizes[i];
        result = cn_add(g, cn_with_number(g, CN_MUL, result, size),
                        cn_with_number(g, CN_MOD, position, size));
        position = cn_with_number(g, CN_QUOTIENT, position, size);
    }
    return result;
}

// Counted through the whole input.
static clnet_value max_indices(cn_onnx_lowering *self, clnet_value x, const sliding *s,
                               const clnet_window *window) {
    clnet_graph *g = self->graph;
    cn_shape shape = cn_shape_of(g, x);
    clnet_value within = cn_pool_positions(g, x, window);
    if (cn_onnx_integer(self, "storage_order", 0))
        within = column_major(g, within, s);
    clnet_value plane = cn_literal(g, CLNET_I64, (double)cn_onnx_span(&shape, 2, shape.rank));
    clnet_value starts = cn_multiply(g, clnet_iota(g, cn_onnx_span(&shape, 0, 2)), plane);
    for (int axis = 2; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    return cn_add(g, cn_reshape(g, starts, shape), within);
}

clnet_value cn_onnx_max_pool(cn_onnx_lowering *self) {
    sliding s;
    if (!read_forward(self, &s))
        return CLNET_NO_VALUE;
    clnet_window window = pool_window(self, &s);
    clnet_value x = cn_onnx_input(self, 0);
    if (cn_onnx_wants(self, 1))
        cn_onnx_give(self, 1, max_indices(self, x, &s, &window), CN_ONNX_TYPE(INT64));
    return clnet_pool(self->graph, CLNET_POOL_MAX, x, &window);
}

// How many elements of each window along an axis lie in the input or the file's own padding.
static clnet_value counted_along(clnet_graph *g, const sliding *s, int i, int64_t windows) {
    const clnet_window *w = &s->window;
    int64_t padded = w->pad_before[i] + s->sizes[i] + w->pad_after[i];
    if ((windows - 1) * w->stride[i] + reach(w, i) <= padded)
        return clnet_scalar(g, (double)w->extent[i]);
    int64_t in_last = cn_divide_up(padded - (windows - 1) * w->stride[i], w->dilation[i]);
    clnet_value is_last = cn_with_number(g, CN_EQUAL, clnet_iota(g, windows), (double)windows - 1);
    clnet_value counts = cn_select(g, is_last, clnet_scalar(g, (double)in_last),
                                   clnet_scalar(g, (double)w->extent[i]));
    return cn_onnx_along(g, counts, i + 2, s->rank + 2);
}

clnet_value cn_onnx_average_pool(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    sliding s;
    if (!read_forward(self, &s))
        return CLNET_NO_VALUE;
    clnet_window window = pool_window(self, &s);
    if (!cn_onnx_integer(self, "count_include_pad", 0))
        return clnet_pool(g, CLNET_POOL_MEAN, cn_onnx_input(self, 0), &window);
    clnet_value sums = clnet_pool(g, CLNET_POOL_SUM, cn_onnx_input(self, 0), &window);
    clnet_value counts = clnet_scalar(g, 1);
    for (int i = 0; i < s.rank && cn_graph_ok(g); i++)
        counts = cn_multiply(g, counts, counted_along(g, &s, i, cn_shape_of(g, sums).dims[i + 2]));
    return cn_divide(g, sums, counts);
}
