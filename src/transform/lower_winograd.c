// Lowers a convolution by Winograd's method along its first axis, which takes fewer
// multiplications.
//
// That axis is cut into tiles. A tile's inputs and the taps are taken to eight points, where they
// only have to be multiplied, and those products give 9 - taps outputs. Along the other axes each
// point is a plain convolution. Both gradients run the same steps backwards, so each array is
// transformed once for all three. Arrays lie as in lower_windows.c.
#include "transform/lower_parts.h"

enum {
    POINTS = 8,
    TABLE_WIDTH = 12, // whole tiles that cover the points, for any number of taps
    LEAST_TAPS = 3,
    MOST_TAPS = 7,
};

// The points are these and their negatives, with which rounding errors stay near a plain sum's.
#define P0 (3.0 / 8)
#define P1 (3.0 / 4)
#define P2 (4.0 / 3)
#define P3 (8.0 / 3)
#define FOR_POINTS(row)                                                                            \
    {                                                                                              \
        row(P0, P1, P2, P3), row(-P0, P1, P2, P3), row(P1, P0, P2, P3), row(-P1, P0, P2, P3),      \
            row(P2, P0, P1, P3), row(-P2, P0, P1, P3), row(P3, P0, P1, P2), row(-P3, P0, P1, P2)   \
    }
#define SQUARE(x) ((x) * (x))

#define POWER_PAIR(x, even) (float)(even), (float)((x) * (even))
#define POWERS(x, a, b, c)                                                                         \
    {                                                                                              \
        POWER_PAIR(x, 1), POWER_PAIR(x, SQUARE(x)), POWER_PAIR(x, SQUARE(SQUARE(x))),              \
            POWER_PAIR(x, SQUARE(SQUARE(x) * (x)))                                                 \
    }
static const float powers[POINTS][TABLE_WIDTH] = FOR_POINTS(POWERS);

// The coefficients of (t + x) (t^2 - a) (t^2 - b) (t^2 - c), scaled to be 1 at t = x.
#define BASIS_PAIR(x, a, b, c, even)                                                               \
    (float)((even) / (2 * (SQUARE(x) - (a)) * (SQUARE(x) - (b)) * (SQUARE(x) - (c)))),             \
        (float)((even) / (2 * (x) * (SQUARE(x) - (a)) * (SQUARE(x) - (b)) * (SQUARE(x) - (c))))
#define BASIS_OF_SQUARES(x, a, b, c)                                                               \
    {                                                                                              \
        BASIS_PAIR(x, a, b, c, -(a) * (b) * (c)),                                                  \
            BASIS_PAIR(x, a, b, c, (a) * (b) + (a) * (c) + (b) * (c)),                             \
            BASIS_PAIR(x, a, b, c, -(a) - (b) - (c)), BASIS_PAIR(x, a, b, c, 1)                    \
    }
#define BASIS(x, a, b, c) BASIS_OF_SQUARES(x, SQUARE(a), SQUARE(b), SQUARE(c))
static const float lagrange_basis[POINTS][TABLE_WIDTH] = FOR_POINTS(BASIS);

typedef struct {
    clnet_graph *graph;
    const cn_product_rules *rules;
    const cn_window_sizes *sizes;
    int rank; // of the window
    int64_t taps;
    int64_t step; // outputs in a tile
    int64_t tiles;
} tiling;

static tiling tiling_of(clnet_graph *graph, const cn_product_rules *rules,
                        const cn_window_sizes *sizes) {
    int64_t taps = sizes->over.axes[0].extent;
    int64_t step = cn_max(1, POINTS + 1 - taps);
    return (tiling){
        graph, rules, sizes, sizes->x.rank - 2, taps, step, cn_divide_up(sizes->y.dims[1], step)};
}

bool cn_suits_winograd(const cn_product_rules *rules, const cn_window_sizes *sizes) {
    tiling t = tiling_of(NULL, rules, sizes);
    bool fits = t.taps >= LEAST_TAPS && t.taps <= MOST_TAPS && sizes->over.axes[0].dilation == 1;
    double inputs = (double)sizes->x.dims[t.rank + 1];
    double outputs = (double)sizes->y.dims[t.rank + 1];
    double weights = inputs * outputs / (double)sizes->over.groups; // for each tap along the axis
    double lines = (double)sizes->y.dims[0];
    for (int i = 0; i < t.rank; i++) {
        fits &= sizes->over.axes[i].stride == 1;
        weights *= i > 0 ? (double)sizes->over.axes[i].extent : 1;
        lines *= i > 0 ? (double)sizes->y.dims[1 + i] : 1;
    }
    double saved = lines * weights * (double)(t.taps * sizes->y.dims[1] - POINTS * t.tiles);
    double transformed = POINTS * (lines * (double)t.tiles * (inputs + outputs) + weights);
    return fits && (rules->winograd_cost < 0 ||
                    (rules->winograd_cost > 0 && saved > rules->winograd_cost * transformed));
}

// Constants are not shared by themselves, and equal transforms are only if their tables are.
static clnet_value table_of(clnet_graph *graph, const void *data) {
    for (clnet_value value = 1; value < graph->nodes.count; value++) {
        const cn_node *node = cn_node_at(graph, value);
        if (node->op == CN_CONSTANT && node->stored.data == data)
            return value;
    }
    return cn_borrowed_constant(graph, CLNET_F32, CN_SHAPE(POINTS, TABLE_WIDTH), data, false);
}

// A loop of a transform, with its steps through the table and through the array.
typedef struct {
    int64_t size;
    bool summed;
    cn_view_step in_table;
    cn_view_step in_array;
} loop;

// The axes of x from `rest` on follow the loops. Summed loops leave no axis.
static clnet_value transform(const tiling *t, const void *table, int64_t first_column,
                             clnet_value x, int rest, const loop *loops, int count) {
    cn_shape source = cn_shape_of(t->graph, x);
    cn_shape all = {0};
    cn_shape kept = {0};
    cn_view_map of_table = {.start = {0, first_column}};
    cn_view_map of_array = {.start = {0}};
    unsigned summed = 0;
    for (; all.rank < count + source.rank - rest; all.rank++) {
        int axis = rest + all.rank - count;
        loop next =
            all.rank < count ? loops[all.rank] : (loop){source.dims[axis], .in_array = {axis, 1}};
        all.dims[all.rank] = next.size;
        of_table.steps[all.rank] = next.in_table;
        of_array.steps[all.rank] = next.in_array;
        summed |= (unsigned)next.summed << all.rank;
        if (!next.summed)
            kept.dims[kept.rank++] = next.size;
    }
    clnet_value factors = cn_view(t->graph, table_of(t->graph, table), all, &of_table);
    x = cn_sum_products(t->graph, t->rules, factors, cn_view(t->graph, x, all, &of_array), summed);
    return cn_lower_reshape(t->graph, x, kept);
}

// From [examples, length, ...] to [examples, points, tiles, ...], where a tile has `span` elements.
static clnet_value to_points(const tiling *t, const void *table, clnet_value x, int64_t span) {
    cn_shape shape = cn_shape_of(t->graph, x);
    const loop loops[] = {{shape.dims[0], .in_array = {0, 1}},
                          {POINTS, .in_table = {0, 1}},
                          {(shape.dims[1] - span) / t->step + 1, .in_array = {1, t->step}},
                          {span, true, {1, 1}, {1, 1}}};
    return transform(t, table, 0, x, 2, loops, CN_COUNT(loops));
}

// The way back, to blocks of `length` elements. Each adds up `overlap` neighbouring tiles.
static clnet_value from_points(const tiling *t, const void *table, clnet_value x, int64_t length,
                               int64_t overlap) {
    cn_shape shape = cn_shape_of(t->graph, x);
    int64_t blocks = shape.dims[2] - overlap + 1;
    const loop loops[] = {{shape.dims[0], .in_array = {0, 1}},
                          {blocks, .in_array = {2, 1}},
                          {length, .in_table = {1, 1}},
                          {overlap, true, {1, -length}, {2, 1}},
                          {POINTS, true, {0, 1}, {1, 1}}};
    x = transform(t, table, (overlap - 1) * length, x, 3, loops, CN_COUNT(loops));
    cn_shape joined = CN_SHAPE(shape.dims[0], blocks * length);
    for (int axis = 3; axis < shape.rank; axis++)
        joined.dims[joined.rank++] = shape.dims[axis];
    return cn_lower_reshape(t->graph, x, joined);
}

static int64_t reach_along(const tiling *t, int i) {
    return (t->sizes->over.axes[i].extent - 1) * t->sizes->over.axes[i].dilation;
}

// The zeros before y that its gradient's windows reach.
static int64_t zeros_before_y(const tiling *t, int i) {
    return cn_max(0, reach_along(t, i) - t->sizes->over.axes[i].pad);
}

// Pads before it transforms, so that whatever makes x can write it in place.
static clnet_value x_at_points(const tiling *t, clnet_value x) {
    for (int i = t->rank - 1; i >= 0; i--) {
        int64_t outputs = i > 0 ? t->sizes->y.dims[1 + i] : t->tiles * t->step;
        x = cn_range_of(t->graph, x, 1 + i, -t->sizes->over.axes[i].pad,
                        outputs + reach_along(t, i), 0);
    }
    return to_points(t, lagrange_basis, x, POINTS);
}

static clnet_value y_at_points(const tiling *t, clnet_value y) {
    for (int i = t->rank - 1; i > 0; i--) {
        int64_t end = t->sizes->over.axes[i].pad + t->sizes->x.dims[1 + i];
        y = cn_pad(t->graph, y, 1 + i, zeros_before_y(t, i),
                   cn_max(0, end - t->sizes->y.dims[1 + i]), 0);
    }
    return to_points(t, powers, cn_range_of(t->graph, y, 1, 0, t->tiles * t->step, 0), t->step);
}

// To [points, 1, taps along the other axes..., inputs, outputs].
static clnet_value w_at_points(const tiling *t, clnet_value w) {
    w = to_points(t, powers, cn_unsqueeze(t->graph, w, 0), t->taps);
    cn_shape shape = cn_shape_of(t->graph, w);
    cn_shape rest = {0};
    for (int axis = 1; axis < shape.rank; axis++)
        rest.dims[rest.rank++] = shape.dims[axis];
    return cn_lower_reshape(t->graph, w, rest);
}

// The convolution that is left for each point, between x as it is padded and y as it is.
static cn_window_sizes sizes_at_points(const tiling *t) {
    cn_window_sizes sizes = *t->sizes;
    sizes.points = POINTS;
    sizes.over.axes[0] = (cn_window_axis){.extent = 1, .stride = 1, .dilation = 1};
    sizes.x.dims[1] = sizes.y.dims[1] = t->tiles;
    for (int i = 1; i < t->rank; i++) {
        sizes.over.axes[i].pad = 0;
        sizes.x.dims[1 + i] = sizes.y.dims[1 + i] + reach_along(t, i);
    }
    return sizes;
}

// The result is [examples, points, ...], where `rest` has the axes from the tiles on.
static clnet_value convolve_points(const tiling *t, cn_window_kind kind,
                                   const cn_window_sizes *sizes, clnet_value first,
                                   clnet_value last, int64_t examples, const int64_t *rest,
                                   int rank) {
    cn_shape result = CN_SHAPE(examples, POINTS);
    for (int axis = 0; axis < rank; axis++)
        result.dims[result.rank++] = rest[axis];
    return cn_lower_reshape(
        t->graph, cn_lower_directly(t->graph, t->rules, kind, sizes, first, last), result);
}

static clnet_value find_y(const tiling *t, clnet_value x, clnet_value w) {
    cn_window_sizes sizes = sizes_at_points(t);
    x = x_at_points(t, x);
    clnet_value y = convolve_points(t, CN_WINDOW_CONV, &sizes, x, w_at_points(t, w),
                                    sizes.y.dims[0], sizes.y.dims + 1, t->rank + 1);
    return cn_range_of(t->graph, from_points(t, powers, y, t->step, 1), 1, 0, t->sizes->y.dims[1],
                       0);
}

static clnet_value find_w(const tiling *t, clnet_value x, clnet_value y, cn_shape result) {
    cn_window_sizes sizes = sizes_at_points(t);
    x = x_at_points(t, x);
    y = y_at_points(t, y);
    for (int i = 1; i < t->rank; i++)
        y = clnet_slice(t->graph, y, 2 + i, zeros_before_y(t, i), sizes.y.dims[1 + i], 1);
    result.dims[0] = 1;
    clnet_value w = convolve_points(t, CN_WINDOW_WEIGHT, &sizes, x, y, 1, result.dims, result.rank);
    return from_points(t, powers, w, t->taps, 1);
}

static clnet_value find_x(const tiling *t, clnet_value y, clnet_value w) {
    cn_window_sizes sizes = sizes_at_points(t);
    y = y_at_points(t, y);
    for (int i = 1; i < t->rank; i++) {
        sizes.over.axes[i].pad = t->sizes->over.axes[i].pad + zeros_before_y(t, i);
        sizes.x.dims[1 + i] = t->sizes->x.dims[1 + i];
        sizes.y.dims[1 + i] = cn_shape_of(t->graph, y).dims[2 + i];
    }
    clnet_value x = convolve_points(t, CN_WINDOW_INPUT, &sizes, y, w_at_points(t, w),
                                    sizes.x.dims[0], sizes.x.dims + 1, t->rank + 1);
    int64_t pad = t->sizes->over.axes[0].pad;
    int64_t length = t->sizes->x.dims[1];
    int64_t overlap = cn_divide_up(POINTS, t->step);
    int64_t first = cn_divide_down(pad, t->step);
    int64_t blocks = cn_divide_down(pad + length - 1, t->step) - first + 1;
    x = cn_range_of(t->graph, x, 2, first - (overlap - 1), blocks + overlap - 1, 0);
    x = from_points(t, lagrange_basis, x, t->step, overlap);
    return cn_range_of(t->graph, x, 1, pad - first * t->step, length, 0);
}

clnet_value cn_lower_winograd(clnet_graph *graph, const cn_product_rules *rules,
                              cn_window_kind kind, const cn_window_sizes *sizes, clnet_value first,
                              clnet_value last, cn_shape result) {
    tiling t = tiling_of(graph, rules, sizes);
    switch (kind) {
    case CN_WINDOW_CONV: return find_y(&t, first, last);
    case CN_WINDOW_INPUT: return find_x(&t, first, last);
    default: return find_w(&t, first, last, result);
    }
}
