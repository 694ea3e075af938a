// Builders of convolutions and pools.
#include "graph/build.h"

#include "base/sized.h"

#include <inttypes.h>
#include <math.h>

// Keeps sums and products of a window's numbers far from overflow.
enum { LARGEST_SETTING = 1 << 24 };

enum { MOST_WAITING = 2 }; // operations that move from before a max pool to after it

typedef struct {
    cn_window over;
    int rank; // of the window
    int64_t pad_after[CLNET_MAX_WINDOW_RANK];
} sliding;

static bool check_setting(clnet_graph *graph, const char *name, int64_t value, int64_t least) {
    if (value < least || value > LARGEST_SETTING)
        return cn_graph_fail(graph, "a window's %s must be from %" PRId64 " to %d, not %" PRId64,
                             name, least, LARGEST_SETTING, value);
    return true;
}

// `weights` is NULL for a pool.
static bool read_window(clnet_graph *graph, const cn_shape *x, const cn_shape *weights,
                        const clnet_window *given, sliding *s) {
    clnet_window w;
    if (!cn_graph_ok(graph) ||
        !cn_graph_keep(graph, cn_sized_read(&w, sizeof w, given, "clnet_window")))
        return false;
    *s = (sliding){.over = {.groups = weights && w.groups ? w.groups : 1}, .rank = x->rank - 2};
    bool has_rank = s->rank >= 1 && s->rank <= CLNET_MAX_WINDOW_RANK;
    if (!has_rank)
        cn_graph_fail(
            graph, "a window slides over [examples, channels] and 1 to %d more axes, not over %s",
            CLNET_MAX_WINDOW_RANK, cn_shape_phrase(x).text);
    else if (weights && weights->rank != x->rank)
        cn_graph_fail(graph, "the weights %s need as many axes as the input %s",
                      cn_shape_phrase(weights).text, cn_shape_phrase(x).text);
    if (!has_rank || !cn_graph_ok(graph))
        return false;
    for (int i = 0; i < s->rank; i++) {
        cn_window_axis *axis = &s->over.axes[i];
        *axis = (cn_window_axis){weights ? weights->dims[2 + i] : w.extent[i],
                                 w.stride[i] ? w.stride[i] : 1, w.dilation[i] ? w.dilation[i] : 1,
                                 w.pad_before[i]};
        s->pad_after[i] = w.pad_after[i];
        check_setting(graph, "extent", axis->extent, 1);
        check_setting(graph, "stride", axis->stride, 1);
        check_setting(graph, "dilation", axis->dilation, 1);
        check_setting(graph, "padding", axis->pad, -LARGEST_SETTING);
        check_setting(graph, "padding", s->pad_after[i], -LARGEST_SETTING);
    }
    return check_setting(graph, "groups", s->over.groups, 1) && cn_graph_ok(graph);
}

static int64_t span_of(const cn_window_axis *axis) {
    return axis->dilation * (axis->extent - 1) + 1;
}

// Turns the shape of x into that of y, but for its channels.
static bool slide(clnet_graph *graph, const sliding *s, cn_shape *shape) {
    const cn_shape x = *shape;
    for (int i = 0; i < s->rank; i++) {
        const cn_window_axis *axis = &s->over.axes[i];
        int64_t padded = axis->pad + x.dims[2 + i] + s->pad_after[i];
        if (padded < span_of(axis))
            return cn_graph_fail(graph,
                                 "a window that spans %" PRId64
                                 " does not fit axis %d of %s, which has %" PRId64
                                 " elements with its padding",
                                 span_of(axis), 2 + i, cn_shape_phrase(&x).text, padded);
        shape->dims[2 + i] = (padded - span_of(axis)) / axis->stride + 1;
    }
    return true;
}

clnet_value cn_window_node(clnet_graph *graph, cn_window_kind kind, const cn_window *over,
                           clnet_value first, clnet_value second, cn_shape shape) {
    const cn_node *a = cn_operand(graph, first);
    const cn_node *b = kind == CN_WINDOW_MAX ? a : cn_operand(graph, second);
    if (!a || !b)
        return CLNET_NO_VALUE;
    cn_node node = {.op = CN_WINDOW,
                    .type = kind == CN_WINDOW_POSITIONS ? CLNET_I32 : a->type,
                    .shape = shape,
                    .input_count = kind == CN_WINDOW_MAX ? 1 : 2,
                    .inputs = (clnet_value[]){first, second},
                    .window = {kind, *over}};
    if (cn_shape_elements(&a->shape) == 0 || cn_shape_elements(&b->shape) == 0 ||
        cn_shape_elements(&shape) == 0)
        return cn_filled(graph, node.type, shape, kind == CN_WINDOW_MAX ? -INFINITY : 0);
    if (kind == CN_WINDOW_POSITIONS &&
        cn_shape_elements(&a->shape) / (shape.dims[0] * shape.dims[1]) >= INT32_MAX)
        return cn_graph_fail(graph, "a channel of %s is too large to number its elements",
                             cn_shape_phrase(&a->shape).text);
    return cn_graph_add(graph, &node);
}

static clnet_value convolve(clnet_graph *graph, cn_window_kind kind, const sliding *s,
                            clnet_value x, clnet_value weights, cn_shape result) {
    clnet_type type = cn_product_type(graph, x, weights);
    x = clnet_cast(graph, x, type);
    return cn_window_node(graph, kind, &s->over, x, clnet_cast(graph, weights, type), result);
}

static clnet_value refuse_channels(clnet_graph *graph, const cn_shape *x, const cn_shape *weights,
                                   int64_t groups) {
    return cn_graph_fail(graph,
                         "the weights %s do not fit the %" PRId64
                         " channels of the input %s in %" PRId64 " group%s",
                         cn_shape_phrase(weights).text, x->dims[1], cn_shape_phrase(x).text, groups,
                         groups == 1 ? "" : "s");
}

clnet_value clnet_conv(clnet_graph *graph, clnet_value x, clnet_value weights,
                       const clnet_window *window) {
    cn_shape shape = cn_shape_of(graph, x);
    cn_shape w = cn_shape_of(graph, weights);
    sliding s = {0};
    if (!read_window(graph, &shape, &w, window, &s))
        return CLNET_NO_VALUE;
    if (w.dims[0] % s.over.groups != 0 ||
        cn_size_product(w.dims[1], s.over.groups) != shape.dims[1])
        return refuse_channels(graph, &shape, &w, s.over.groups);
    if (!slide(graph, &s, &shape))
        return CLNET_NO_VALUE;
    shape.dims[1] = w.dims[0];
    return convolve(graph, CN_WINDOW_CONV, &s, x, weights, shape);
}

clnet_value clnet_conv_transposed(clnet_graph *graph, clnet_value x, clnet_value weights,
                                  const clnet_window *window) {
    const cn_shape source = cn_shape_of(graph, x);
    cn_shape w = cn_shape_of(graph, weights);
    sliding s = {0};
    if (!read_window(graph, &source, &w, window, &s))
        return CLNET_NO_VALUE;
    if (w.dims[0] % s.over.groups != 0 || w.dims[0] != source.dims[1])
        return refuse_channels(graph, &source, &w, s.over.groups);
    cn_shape shape = source;
    shape.dims[1] = cn_size_product(w.dims[1], s.over.groups);
    for (int i = 0; i < s.rank; i++) {
        const cn_window_axis *axis = &s.over.axes[i];
        shape.dims[2 + i] = cn_size_product(axis->stride, source.dims[2 + i]) - axis->stride +
                            span_of(axis) - axis->pad - s.pad_after[i];
        if (shape.dims[2 + i] < 0)
            return cn_graph_fail(graph,
                                 "the padding crops more than all of axis %d, for the input %s",
                                 2 + i, cn_shape_phrase(&source).text);
    }
    return convolve(graph, CN_WINDOW_INPUT, &s, x, weights, shape);
}

// Whether every window holds an element of x, or with `wholly` nothing else.
static bool stays_on(const sliding *s, const cn_shape *x, const cn_shape *y, bool wholly) {
    bool stays = true;
    for (int i = 0; i < s->rank; i++) {
        const cn_window_axis *axis = &s->over.axes[i];
        int64_t overhang = wholly || axis->dilation > 1 ? 0 : axis->extent - 1;
        int64_t end = (y->dims[2 + i] - 1) * axis->stride + span_of(axis) - axis->pad;
        stays &= axis->pad <= overhang && end - x->dims[2 + i] <= overhang;
    }
    return stays;
}

// Whether x adds a number for each channel or example to the array that is its first operand.
static bool adds_bias(const clnet_graph *graph, const cn_node *x) {
    if (x->op != CN_MAP || x->scalar != CN_ADD || !cn_type_is_float(x->type))
        return false;
    const cn_shape *bias = &cn_node_at(graph, x->inputs[1])->shape;
    bool adds = cn_shape_equal(&cn_node_at(graph, x->inputs[0])->shape, &x->shape);
    for (int axis = (int)cn_max(0, bias->rank - (x->shape.rank - 2)); axis < bias->rank; axis++)
        adds &= bias->dims[axis] == 1;
    return adds;
}

static clnet_value largest(clnet_graph *graph, const sliding *s, clnet_value x, cn_shape shape,
                           int waiting) {
    const cn_node *node = cn_node_at(graph, x);
    double floor = 0;
    // A relu or a bias gives the same after the pool as before it, on a fraction of the elements.
    bool floors = node->op == CN_MAP && node->scalar == CN_MAX &&
                  cn_node_at(graph, node->inputs[1])->shape.rank == 0 &&
                  cn_literal_value(graph, node->inputs[1], &floor);
    bool waits = (floors || adds_bias(graph, node)) && stays_on(s, &node->shape, &shape, false);
    if (waits && waiting < MOST_WAITING)
        return cn_binary(graph, node->scalar,
                         largest(graph, s, node->inputs[0], shape, waiting + 1), node->inputs[1]);
    if (cn_type_size(node->type) == 1)
        x = clnet_cast(graph, x, CLNET_I32);
    x = cn_window_node(graph, CN_WINDOW_MAX, &s->over, x, CLNET_NO_VALUE, shape);
    return clnet_cast(graph, x, node->type);
}

// The weights of a convolution that adds up each channel by itself.
static cn_shape shape_of_ones(const sliding *s, int64_t channels) {
    cn_shape ones = CN_SHAPE(channels, 1);
    for (int i = 0; i < s->rank; i++)
        ones.dims[ones.rank++] = s->over.axes[i].extent;
    return ones;
}

static clnet_value summed(clnet_graph *graph, sliding s, clnet_value x, cn_shape shape) {
    s.over.groups = shape.dims[1];
    clnet_value ones =
        cn_filled(graph, cn_product_type(graph, x, x), shape_of_ones(&s, shape.dims[1]), 1);
    return convolve(graph, CN_WINDOW_CONV, &s, x, ones, shape);
}

static clnet_value counted(clnet_graph *graph, const sliding *s, cn_shape x, cn_shape y) {
    cn_shape window = shape_of_ones(s, 1);
    if (stays_on(s, &x, &y, true))
        return clnet_scalar(graph, (double)cn_shape_elements(&window));
    x.dims[0] = x.dims[1] = y.dims[0] = y.dims[1] = 1;
    return summed(graph, *s, cn_filled(graph, CLNET_F32, x, 1), y);
}

clnet_value clnet_pool(clnet_graph *graph, clnet_pooling pooling, clnet_value x,
                       const clnet_window *window) {
    const cn_shape source = cn_shape_of(graph, x);
    cn_shape shape = source;
    sliding s = {0};
    if (!read_window(graph, &source, NULL, window, &s) || !slide(graph, &s, &shape))
        return CLNET_NO_VALUE;
    switch (pooling) {
    case CLNET_POOL_MAX: return largest(graph, &s, x, shape, 0);
    case CLNET_POOL_SUM: return summed(graph, s, x, shape);
    case CLNET_POOL_MEAN:
        x = summed(graph, s, x, shape);
        return cn_binary(graph, CN_DIV, x, counted(graph, &s, source, shape));
    default: return cn_graph_fail(graph, "%d is not a clnet_pooling", (int)pooling);
    }
}

clnet_value cn_pool_positions(clnet_graph *graph, clnet_value x, const clnet_window *window) {
    cn_shape shape = cn_shape_of(graph, x);
    sliding s = {0};
    if (!read_window(graph, &shape, NULL, window, &s) || !slide(graph, &s, &shape))
        return CLNET_NO_VALUE;
    x = clnet_cast(graph, x, cn_product_type(graph, x, x));
    clnet_value maxima = cn_window_node(graph, CN_WINDOW_MAX, &s.over, x, CLNET_NO_VALUE, shape);
    return cn_window_node(graph, CN_WINDOW_POSITIONS, &s.over, x, maxima, shape);
}
