// Lowers convolutions and pools to padding, overlapping views, and sums or maxima over those.
// In this file arrays have their channels last, and weights are [taps..., inputs, outputs].
#include "transform/arithmetic.h"
#include "transform/lower_parts.h"

#include <math.h>

// The arrays that a loop nest walks, named as in graph.h. PLANE is one channel of X.
enum { X, W, Y, PLANE, ARRAYS };

typedef struct {
    clnet_graph *graph;
    const cn_product_rules *rules;
    const cn_window *over;
    int rank; // of the window
    int64_t points;
    int lead; // 1 once the loops are past an axis of points, which moves all later axes along
    cn_shape x;
    cn_shape y;
    cn_shape loops;
    unsigned reduced;
    cn_view_map maps[ARRAYS];
} nest;

typedef struct {
    cn_view_step of[ARRAYS];
} steps;

static void add_loop(nest *n, int64_t size, bool reduced, steps taken) {
    n->reduced |= (unsigned)reduced << n->loops.rank;
    for (int array = 0; array < ARRAYS; array++) {
        n->maps[array].steps[n->loops.rank] = taken.of[array];
        n->maps[array].steps[n->loops.rank].axis += n->lead;
    }
    n->loops.dims[n->loops.rank++] = size;
}

static clnet_value walk(const nest *n, int array, clnet_value value) {
    return cn_view(n->graph, value, n->loops, &n->maps[array]);
}

static void add_examples(nest *n, bool reduced) {
    add_loop(n, n->x.dims[0], reduced, (steps){{[X] = {0, 1}, [Y] = {0, 1}}});
    if (n->points > 0)
        add_loop(n, n->points, false, (steps){{[X] = {1, 1}, [W] = {0, 1}, [Y] = {1, 1}}});
    n->lead = n->points > 0;
}

static int64_t group_channels(const nest *n, const cn_shape *array) {
    return array->dims[n->rank + 1] / n->over->groups;
}

static void add_inputs(nest *n, bool reduced) {
    add_loop(n, group_channels(n, &n->x), reduced,
             (steps){{[X] = {n->rank + 1, 1}, [W] = {n->rank, 1}}});
}

static void add_outputs(nest *n, bool reduced) {
    add_loop(n, group_channels(n, &n->y), reduced,
             (steps){{[W] = {n->rank + 1, 1}, [Y] = {n->rank + 1, 1}}});
}

static void add_groups(nest *n) {
    int last = n->rank + 1;
    int64_t outputs = group_channels(n, &n->y);
    add_loop(n, n->over->groups, false,
             (steps){{{last, group_channels(n, &n->x)}, {last, outputs}, {last, outputs}}});
}

static clnet_value numbered_plane(const nest *n) {
    cn_shape plane = {0};
    for (; plane.rank < n->rank; plane.rank++)
        plane.dims[plane.rank] = n->x.dims[1 + plane.rank];
    return cn_reshape(n->graph, clnet_iota(n->graph, cn_shape_elements(&plane)), plane);
}

// ---- From each window to the elements of x under it

static void add_windows(nest *n, bool reduced) {
    for (int i = 0; i < n->rank; i++) {
        int64_t stride = n->over->axes[i].stride;
        add_loop(n, n->y.dims[1 + i], reduced,
                 (steps){{[X] = {1 + i, stride}, [Y] = {1 + i, 1}, [PLANE] = {i, stride}}});
    }
}

static void add_taps(nest *n, bool reduced) {
    for (int i = 0; i < n->rank; i++) {
        cn_window_axis axis = n->over->axes[i];
        add_loop(
            n, axis.extent, reduced,
            (steps){{[X] = {1 + i, axis.dilation}, [W] = {i, 1}, [PLANE] = {i, axis.dilation}}});
    }
}

static clnet_value under_windows(const nest *n, int array, clnet_value x, double fill) {
    // Crops come first, so that each padded array can lie within the next.
    for (int pads = 0; pads < 2; pads++) {
        for (int i = n->rank - 1; i >= 0; i--) {
            cn_window_axis axis = n->over->axes[i];
            int64_t count =
                (n->y.dims[1 + i] - 1) * axis.stride + (axis.extent - 1) * axis.dilation + 1;
            if ((axis.pad > 0 || count - axis.pad > n->x.dims[1 + i]) == pads)
                x = cn_range_of(n->graph, x, n->lead + i + (array == X), -axis.pad, count, fill);
        }
    }
    return walk(n, array, x);
}

static void nest_by_window(nest *n) {
    add_examples(n, false);
    add_windows(n, false);
    add_taps(n, true);
    add_inputs(n, true);
    add_groups(n);
    add_outputs(n, false);
}

static clnet_value convolve(nest *n, clnet_value x, clnet_value w) {
    nest_by_window(n);
    x = under_windows(n, X, x, 0);
    return cn_sum_products(n->graph, n->rules, x, walk(n, W, w), n->reduced);
}

static clnet_value correlate(nest *n, clnet_value x, clnet_value y) {
    add_examples(n, true);
    add_windows(n, true);
    add_taps(n, false);
    add_inputs(n, false);
    add_groups(n);
    add_outputs(n, false);
    x = under_windows(n, X, x, 0);
    return cn_sum_products(n->graph, n->rules, x, walk(n, Y, y), n->reduced);
}

static clnet_value find_maxima(nest *n, clnet_value x) {
    nest_by_window(n);
    return cn_reduce(n->graph, CLNET_REDUCE_MAX, under_windows(n, X, x, -INFINITY), n->reduced);
}

static clnet_value find_positions(nest *n, clnet_value x, clnet_value maxima) {
    clnet_graph *g = n->graph;
    nest_by_window(n);
    x = under_windows(n, X, x, -INFINITY);
    clnet_value positions = under_windows(n, PLANE, numbered_plane(n), INT32_MAX);
    clnet_value won = cn_binary(g, CN_EQUAL, x, walk(n, Y, maxima));
    won = cn_binary(g, CN_OR, won, cn_binary(g, CN_NOT_EQUAL, x, x));
    return cn_reduce(g, CLNET_REDUCE_MIN,
                     cn_select(g, won, positions, cn_literal(g, CLNET_I32, INT32_MAX)), n->reduced);
}

// ---- From each element of x to the windows over it
//
// Padded x is cut into blocks of one stride. The element at phase r of block q lies under the taps
// r, r + stride, ... of the windows q, q - 1, ..., so no zeros are put between the elements of y.

typedef struct {
    int64_t first; // block
    int64_t count;
    int64_t windows; // over each element
    int64_t apart;   // from one of those to the next
} blocks;

static blocks blocks_along(const nest *n, int i) {
    cn_window_axis axis = n->over->axes[i];
    int64_t first = cn_divide_down(axis.pad, axis.stride);
    int64_t count = cn_divide_down(axis.pad + n->x.dims[1 + i] - 1, axis.stride) - first + 1;
    if (axis.stride == 1)
        return (blocks){first, count, axis.extent, axis.dilation};
    return (blocks){first, count, cn_divide_up((axis.extent - 1) * axis.dilation + 1, axis.stride),
                    1};
}

static void nest_by_element(nest *n) {
    add_examples(n, false);
    for (int i = 0; i < n->rank; i++) {
        int64_t stride = n->over->axes[i].stride;
        add_loop(n, blocks_along(n, i).count, false,
                 (steps){{[Y] = {1 + i, 1}, [PLANE] = {i, stride}}});
        if (stride > 1)
            add_loop(n, stride, false, (steps){{[W] = {i, 1}, [PLANE] = {i, 1}}});
    }
    for (int i = 0; i < n->rank; i++) {
        int64_t stride = n->over->axes[i].stride;
        blocks b = blocks_along(n, i);
        n->maps[W].start[n->lead + i] = (b.windows - 1) * stride;
        add_loop(n, b.windows, true, (steps){{[W] = {i, -stride}, [Y] = {1 + i, b.apart}}});
    }
    add_outputs(n, true);
    add_groups(n);
    add_inputs(n, false);
}

static clnet_value over_elements(const nest *n, clnet_value y, double fill) {
    for (int i = n->rank - 1; i >= 0; i--) {
        blocks b = blocks_along(n, i);
        int64_t reach = (b.windows - 1) * b.apart;
        y = cn_range_of(n->graph, y, n->lead + 1 + i, b.first - reach, b.count + reach, fill);
    }
    return walk(n, Y, y);
}

// Where x starts within its first block.
static int64_t first_phase(const nest *n, int i) {
    return n->over->axes[i].pad - blocks_along(n, i).first * n->over->axes[i].stride;
}

static clnet_value join_blocks(const nest *n, clnet_value x) {
    if (n->lead) // then every stride is 1
        return x;
    cn_shape padded = n->x;
    for (int i = 0; i < n->rank; i++)
        padded.dims[1 + i] = blocks_along(n, i).count * n->over->axes[i].stride;
    x = cn_lower_reshape(n->graph, x, padded);
    for (int i = 0; i < n->rank; i++)
        x = clnet_slice(n->graph, x, 1 + i, first_phase(n, i), n->x.dims[1 + i], 1);
    return x;
}

// Puts `dilation` - 1 zeros after each element.
static clnet_value dilate(clnet_graph *graph, clnet_value w, int axis, int64_t dilation) {
    cn_shape shape = cn_shape_of(graph, w);
    shape.dims[axis] *= dilation;
    return cn_lower_reshape(
        graph, cn_pad(graph, cn_unsqueeze(graph, w, axis + 1), axis + 1, 0, dilation - 1, 0),
        shape);
}

static clnet_value convolve_transposed(nest *n, clnet_value y, clnet_value w) {
    nest_by_element(n);
    for (int i = n->rank - 1; i >= 0; i--) {
        cn_window_axis axis = n->over->axes[i];
        if (axis.stride > 1 && axis.dilation > 1)
            w = dilate(n->graph, w, i, axis.dilation);
        w = cn_range_of(n->graph, w, n->lead + i, 0, blocks_along(n, i).windows * axis.stride, 0);
    }
    y = over_elements(n, y, 0);
    return join_blocks(n, cn_sum_products(n->graph, n->rules, y, walk(n, W, w), n->reduced));
}

static clnet_value unpool(nest *n, clnet_value y, clnet_value positions) {
    clnet_graph *g = n->graph;
    nest_by_element(n);
    clnet_value own = numbered_plane(n);
    for (int i = n->rank - 1; i >= 0; i--)
        own = cn_range_of(g, own, i, -first_phase(n, i),
                          blocks_along(n, i).count * n->over->axes[i].stride, -1);
    own = walk(n, PLANE, own);
    clnet_value named = cn_binary(g, CN_EQUAL, over_elements(n, positions, -1), own);
    return join_blocks(n, cn_reduce(g, CLNET_REDUCE_SUM,
                                    cn_only_where(g, named, over_elements(n, y, 0)), n->reduced));
}

clnet_value cn_lower_directly(clnet_graph *graph, const cn_product_rules *rules,
                              cn_window_kind kind, const cn_window_sizes *sizes, clnet_value first,
                              clnet_value last) {
    nest *n = &(nest){graph,         rules,         &sizes->over, sizes->x.rank - 2,
                      sizes->points, .x = sizes->x, .y = sizes->y};
    switch (kind) {
    case CN_WINDOW_CONV: return convolve(n, first, last);
    case CN_WINDOW_INPUT: return convolve_transposed(n, first, last);
    case CN_WINDOW_WEIGHT: return correlate(n, first, last);
    case CN_WINDOW_MAX: return find_maxima(n, first);
    case CN_WINDOW_POSITIONS: return find_positions(n, first, last);
    default: return unpool(n, first, last);
    }
}

clnet_value cn_lower_window(clnet_graph *graph, const cn_product_rules *rules, const cn_node *old,
                            clnet_value first, clnet_value last) {
    cn_window_kind kind = old->window.kind;
    int rank = old->shape.rank;
    cn_order plain = cn_window_order(rank, false);
    cn_order of_last = cn_window_order(rank, kind == CN_WINDOW_CONV || kind == CN_WINDOW_INPUT);
    cn_order of_result = cn_window_order(rank, kind == CN_WINDOW_WEIGHT);
    first = cn_into_order(graph, first, rank, &plain);
    last = cn_into_order(graph, last, rank, &of_last);
    if (!cn_graph_ok(graph))
        return CLNET_NO_VALUE;
    cn_shape result = cn_shape_in_order(&old->shape, &of_result);
    bool makes_x = kind == CN_WINDOW_INPUT || kind == CN_WINDOW_UNPOOL;
    cn_window_sizes sizes = {.over = old->window.over};
    sizes.over.groups = kind >= CN_WINDOW_MAX ? old->shape.dims[1] : sizes.over.groups;
    sizes.x = makes_x ? result : cn_shape_of(graph, first);
    sizes.y = kind == CN_WINDOW_WEIGHT ? cn_shape_of(graph, last)
              : makes_x                ? cn_shape_of(graph, first)
                                       : result;
    bool by_winograd = kind < CN_WINDOW_MAX && old->type == CLNET_F32 &&
                       cn_in_memory(graph, last) && cn_suits_winograd(rules, &sizes);
    clnet_value made = by_winograd
                           ? cn_lower_winograd(graph, rules, kind, &sizes, first, last, result)
                           : cn_lower_directly(graph, rules, kind, &sizes, first, last);
    return cn_out_of_order(graph, cn_lower_reshape(graph, made, result), &of_result);
}
