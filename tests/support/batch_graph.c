#include "support/batch_graph.h"

#include "support/check.h"
#include "support/compare.h"
#include "transform/arithmetic.h"

enum { MOST_LEARNT = 64, KINDS = 10 };

typedef struct {
    clnet_graph *graph;
    uint64_t seed;
    clnet_value learnt[MOST_LEARNT];
    int learnt_count;
} generator;

static int64_t below(generator *g, int64_t count) {
    return (int64_t)(next_uniform(&g->seed) * (double)count);
}

static clnet_value learnt(generator *g, cn_shape shape, double size) {
    assert_true(g->learnt_count < MOST_LEARNT);
    return g->learnt[g->learnt_count++] = random_state(g->graph, shape, -size, size, &g->seed);
}

static clnet_value convolved(generator *g, clnet_value x, int64_t channels) {
    clnet_window window = {.size = sizeof window, .pad_before = {1, 1}, .pad_after = {1, 1}};
    int64_t outputs = (int64_t[]){3, 16, 19}[below(g, 3)];
    clnet_value weights = learnt(g, CN_SHAPE(outputs, channels, 3, 3), 0.7 / (double)channels);
    x = clnet_conv(g->graph, x, weights, &window);
    return cn_add(g->graph, x, learnt(g, CN_SHAPE(outputs, 1, 1), 0.5));
}

static clnet_value remembered(generator *g, clnet_value x, cn_shape shape) {
    clnet_value trace = random_state(g->graph, shape, -1, 1, &g->seed);
    clnet_value next = cn_with_number(g->graph, CN_MUL, cn_add(g->graph, x, trace), 0.5);
    clnet_set_next(g->graph, trace, next);
    return below(g, 2) ? next : cn_add(g->graph, x, trace);
}

static clnet_value next_layer(generator *g, clnet_value x) {
    clnet_graph *graph = g->graph;
    cn_shape shape = cn_shape_of(graph, x);
    clnet_window pool = {.size = sizeof pool, .extent = {2, 2}, .pad_before = {1, 1}};
    switch (below(g, KINDS)) {
    case 0: return clnet_pool(graph, CLNET_POOL_MAX, x, &pool);
    case 1: return cn_unary(graph, CN_TANH, clnet_transpose(graph, x, (int[]){0, 1, 3, 2}));
    case 2: return remembered(g, x, shape);
    case 3: return cn_add(graph, x, clnet_random(graph, CLNET_UNIFORM, shape.rank, shape.dims));
    case 4: // each example meets another
        return cn_multiply(graph, cn_unary(graph, CN_SIN, x),
                           clnet_slice(graph, x, 0, shape.dims[0] - 1, shape.dims[0], -1));
    case 5: // and here all others
        return cn_subtract(graph, x, cn_reduce(graph, CLNET_REDUCE_MAX, x, 1U | 1U << 2));
    case 6: return clnet_matmul(graph, x, learnt(g, CN_SHAPE(shape.dims[3], 2 + below(g, 5)), 0.4));
    default: return convolved(g, x, shape.dims[1]);
    }
}

void add_batch_graph(clnet_graph *graph, uint64_t seed, int operations) {
    generator g = {.graph = graph, .seed = seed};
    int64_t examples = (int64_t[]){4, 6, 7, 12}[below(&g, 4)];
    clnet_value x = learnt(&g, CN_SHAPE(examples, 2, 5, 4), 1);
    for (int i = 0; i < operations; i++)
        x = next_layer(&g, x);
    probe_case(graph, "result", x);
    clnet_value gradients[MOST_LEARNT] = {0};
    clnet_gradients(graph, cn_unary(graph, CN_SIN, x), g.learnt_count, g.learnt, gradients);
    for (int i = 0; i < g.learnt_count; i++) {
        probe_case(graph, "learnt", g.learnt[i]);
        clnet_value change = cn_with_number(graph, CN_MUL, gradients[i], 0.001);
        clnet_set_next(graph, g.learnt[i], cn_subtract(graph, g.learnt[i], change));
    }
}
