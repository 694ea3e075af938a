#include "support/random_graph.h"

#include "graph/build.h"
#include "support/check.h"
#include "support/compare.h"

enum { MOST_VALUES = 512, MOST_ELEMENTS = 20000 };

typedef struct {
    clnet_graph *graph;
    uint64_t seed;
    clnet_value values[MOST_VALUES];
    bool used[MOST_VALUES];
    int count;
} generator;

static int below(generator *g, int64_t limit) {
    return (int)(next_uniform(&g->seed) * (double)limit);
}

static int64_t any_size(generator *g) {
    static const int64_t sizes[] = {1, 2, 3, 7, 7, 16, 33, 33, 257};
    return sizes[below(g, CN_COUNT(sizes))];
}

static clnet_value keep(generator *g, clnet_value x) {
    cn_shape shape = cn_shape_of(g->graph, x);
    if (g->count < MOST_VALUES && cn_shape_elements(&shape) <= MOST_ELEMENTS)
        g->values[g->count++] = x;
    return x;
}

static clnet_value use(generator *g, int index) {
    g->used[index] = true;
    return g->values[index];
}

// Mostly a recent value, so that graphs are deep.
static clnet_value pick(generator *g) {
    return use(g, g->count - 1 - below(g, below(g, 3) ? cn_min(4, g->count) : g->count));
}

static clnet_value fresh(generator *g, cn_shape shape) {
    if (below(g, 5) > 0)
        return keep(g, random_state(g->graph, shape, -1, 1, &g->seed));
    return (below(g, 2) ? clnet_random : clnet_random_once)(g->graph, CLNET_UNIFORM, shape.rank,
                                                            shape.dims);
}

// A value that broadcasts to the shape, or has exactly that shape.
static clnet_value partner(generator *g, cn_shape shape, bool exact) {
    int start = below(g, g->count);
    for (int i = 0; i < g->count; i++) {
        int index = (start + i) % g->count;
        cn_shape other = cn_shape_of(g->graph, g->values[index]);
        cn_shape wide = shape;
        if (cn_shape_widen(&wide, &other) && cn_shape_equal(exact ? &other : &wide, &shape) &&
            below(g, 3) > 0)
            return use(g, index);
    }
    return fresh(g, shape);
}

static clnet_value scaled(generator *g, clnet_value x, double factor) {
    return cn_binary(g->graph, CN_MUL, x, clnet_scalar(g->graph, factor));
}

static clnet_value any_map(generator *g, clnet_value x, cn_shape shape) {
    static const char *const formulas[] = {
        "tanh(a + b)",       "a * b",           "0.5 * (a - b)",      "sin(a) * cos(b)",
        "a / (1.5 + b * b)", "exp(-a * a) * b", "log1p(a * a) - 0.3", "0.7 * max(a, b)",
    };
    clnet_binding bindings[] = {{"a", x}, {"b", partner(g, shape, false)}};
    return clnet_map(g->graph, formulas[below(g, CN_COUNT(formulas))], 2, bindings);
}

static clnet_value any_reduction(generator *g, clnet_value x, cn_shape shape) {
    bool sum = below(g, 3) > 0;
    clnet_value reduced = cn_reduce(g->graph, sum ? CLNET_REDUCE_SUM : CLNET_REDUCE_MAX, x,
                                    1U + (unsigned)below(g, (1 << shape.rank) - 1));
    cn_shape kept = cn_shape_of(g->graph, reduced);
    double share = (double)cn_shape_elements(&kept) / (double)cn_shape_elements(&shape);
    reduced = scaled(g, reduced, sum ? share : 1);
    return below(g, 2) ? reduced : cn_reshape(g->graph, reduced, cn_shape_squeezed(&kept));
}

static clnet_value any_product(generator *g, clnet_value x, cn_shape shape) {
    int64_t depth = shape.dims[shape.rank - 1];
    int64_t columns = cn_min(any_size(g), cn_max(1, MOST_ELEMENTS / depth));
    clnet_value matrix =
        below(g, 2) ? partner(g, CN_SHAPE(depth, columns), true)
                    : cn_swap_last_axes(g->graph, partner(g, CN_SHAPE(columns, depth), true));
    return scaled(g, clnet_matmul(g->graph, x, matrix), 1 / (double)depth);
}

static clnet_value any_slice(generator *g, clnet_value x, int axis, int64_t size) {
    int64_t stride = (int64_t[]){1, 1, 2, -1, -3}[below(g, 5)];
    int64_t start = below(g, size);
    int64_t room = stride > 0 ? (size - 1 - start) / stride : start / -stride;
    return clnet_slice(g->graph, x, axis, start, 1 + room - below(g, room / 2), stride);
}

static clnet_value any_gather(generator *g, clnet_value x, int axis, int64_t size) {
    int32_t indices[33];
    int64_t count = cn_min(any_size(g), CN_COUNT(indices));
    for (int64_t i = 0; i < count; i++)
        indices[i] = below(g, size);
    return clnet_gather(g->graph, x, clnet_constant(g->graph, CLNET_I32, 1, &count, indices), axis);
}

// Two products with one matrix, which merge.
static clnet_value twin_products(generator *g, clnet_value x, cn_shape shape) {
    int64_t depth = shape.dims[shape.rank - 1];
    clnet_value matrix = partner(g, CN_SHAPE(depth, 16), true);
    clnet_value rows = partner(g, CN_SHAPE(1 + below(g, 3), depth), true);
    keep(g, scaled(g, clnet_matmul(g->graph, rows, matrix), 1 / (double)depth));
    return scaled(g, clnet_matmul(g->graph, x, matrix), 1 / (double)depth);
}

// What follows a window has its channels last, which every other operation must cope with.
static clnet_value any_window(generator *g, clnet_value x, cn_shape shape) {
    for (; shape.rank < 3; shape = cn_shape_of(g->graph, x))
        x = cn_unsqueeze(g->graph, x, 0);
    if (shape.rank > 3 || shape.dims[2] > 33)
        return x;
    clnet_window window = {.size = sizeof window,
                           .extent = {3},
                           .stride = {1 + below(g, 2)},
                           .pad_before = {1},
                           .pad_after = {1}};
    if (below(g, 3) == 0)
        return clnet_pool(g->graph, below(g, 2) ? CLNET_POOL_MAX : CLNET_POOL_MEAN, x, &window);
    clnet_value weights = fresh(g, CN_SHAPE(cn_min(any_size(g), 16), shape.dims[1], 3));
    return scaled(g, clnet_conv(g->graph, x, weights, &window), 1 / (double)shape.dims[1]);
}

static clnet_value any_operation(generator *g) {
    clnet_graph *graph = g->graph;
    clnet_value x = pick(g);
    cn_shape shape = cn_shape_of(graph, x);
    if (shape.rank == 0)
        return cn_binary(graph, CN_MUL, x, fresh(g, CN_SHAPE(7, 33)));
    int axis = below(g, shape.rank);
    cn_shape other = shape;
    other.dims[axis] = 1 + below(g, 7);
    int64_t elements = cn_shape_elements(&shape);
    switch (below(g, 17)) {
    case 10: return twin_products(g, x, shape);
    case 11: return any_window(g, x, shape);
    case 12:
        return cn_pad(g->graph, cn_pad(g->graph, x, axis, 1, below(g, 3), 0.5),
                      below(g, shape.rank), below(g, 2), 1, -0.5);
    case 0:
    case 1: return any_reduction(g, x, shape);
    case 2:
    case 3: return any_product(g, x, shape);
    case 4: return any_slice(g, x, axis, shape.dims[axis]);
    case 5: return clnet_transpose(graph, x, NULL);
    case 6: return cn_reshape(graph, x, CN_SHAPE(shape.dims[axis], elements / shape.dims[axis]));
    case 7: return clnet_concat(graph, 3, (clnet_value[]){x, partner(g, other, true), x}, axis);
    case 8: return any_gather(g, x, axis, shape.dims[axis]);
    case 9: {
        int64_t size = any_size(g);
        clnet_value column = shape.rank > 2 ? x : cn_unsqueeze(graph, x, -1);
        return shape.rank > 2 ? x
                              : cn_binary(graph, CN_MUL, column, partner(g, CN_SHAPE(size), true));
    }
    default: return any_map(g, x, shape);
    }
}

void add_random_graph(clnet_graph *graph, uint64_t seed, int operations) {
    generator g = {.graph = graph, .seed = seed};
    for (int i = 0; i < 2; i++) {
        int64_t rows = cn_min(any_size(&g), 33);
        keep(&g, random_state(graph, CN_SHAPE(rows, any_size(&g)), -1, 1, &g.seed));
    }
    for (int i = 0; i < operations; i++)
        keep(&g, any_operation(&g));
    assert_ok(clnet_graph_status(graph));
    for (int i = 0, count = g.count; i < count; i++) {
        const cn_node *node = cn_node_at(graph, g.values[i]);
        bool unset = cn_index_find(&graph->routines.items[CN_STEP_ROUTINE].updated, &g.values[i],
                                   sizeof(clnet_value)) < 0;
        if (node->op == CN_STATE && unset && below(&g, 4) > 0) {
            bool moves = below(&g, 3) == 0;
            clnet_set_next(graph, g.values[i],
                           moves ? partner(&g, node->shape, false)
                                 : any_map(&g, g.values[i], node->shape));
        }
    }
    for (int i = 0; i < g.count; i++)
        if (!g.used[i] || below(&g, 6) == 0)
            clnet_probe_every(graph, cn_phrase_of("value %d", i).text, g.values[i],
                              below(&g, 5) ? 1 : 2);
    assert_ok(clnet_graph_status(graph));
}
