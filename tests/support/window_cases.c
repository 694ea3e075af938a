#include "support/window_cases.h"

#include "support/check.h"
#include "support/compare.h"

const window_case window_cases[] = {
    {CONVOLUTION,
     {4, {4, 3, 12, 14}},
     33,
     {.extent = {3, 5}, .pad_before = {1, 2}, .pad_after = {1, 2}}},
    {CONVOLUTION,
     {4, {6, 17, 21, 20}},
     18,
     {.extent = {3, 3}, .stride = {2, 2}, .pad_before = {1, 0}}},
    {CONVOLUTION,
     {3, {5, 32, 60}},
     34,
     {.extent = {4}, .dilation = {2}, .pad_after = {3}, .groups = 2}},
    {CONVOLUTION,
     {4, {2, 19, 7, 7}},
     19,
     {.extent = {3, 3}, .pad_before = {1, 1}, .pad_after = {1, 1}, .groups = 19}},
    {TRANSPOSED,
     {5, {2, 4, 3, 2, 3}},
     6,
     {.extent = {2, 3, 2},
      .stride = {2, 2, 3},
      .dilation = {1, 2, 1},
      .pad_before = {1, 0, 0},
      .pad_after = {0, -1, 1},
      .groups = 2}},
    // With one channel, the product's columns are the phases of the stride. Its sum is cut too.
    {TRANSPOSED, {3, {2, 600, 120}}, 1, {.extent = {4}, .stride = {2}, .pad_before = {1}}},
    {MAX_POOL,
     {4, {2, 19, 8, 9}},
     0,
     {.extent = {3, 2}, .stride = {2, 2}, .pad_before = {1, 0}, .pad_after = {1, 0}}},
    {MEAN_POOL, {4, {2, 5, 6, 7}}, 0, {.extent = {3, 2}, .stride = {2, 1}, .pad_before = {1, 1}}},
};

const int window_case_count = CN_COUNT(window_cases);

static int64_t between(uint64_t *seed, int64_t low, int64_t high) {
    return low + (int64_t)(next_uniform(seed) * (double)(high - low + 1));
}

window_case random_window_case(uint64_t *seed) {
    window_case c = {.form = (window_form)between(seed, CONVOLUTION, MEAN_POOL)};
    clnet_window *w = &c.window;
    w->groups = between(seed, 1, 3);
    c.outputs = w->groups * between(seed, 1, 3);
    c.x.rank = (int)between(seed, 3, 5);
    c.x.dims[0] = between(seed, 1, 2);
    c.x.dims[1] = w->groups * between(seed, 1, 3);
    for (int i = 0; i < c.x.rank - 2; i++) {
        w->extent[i] = between(seed, 1, c.x.rank == 5 ? 2 : 4);
        w->stride[i] = between(seed, 1, 3);
        // A pool's windows all hold something, so that its results are finite.
        bool pools = c.form >= MAX_POOL;
        w->dilation[i] = between(seed, 1, 2);
        int64_t span = (w->extent[i] - 1) * w->dilation[i] + 1;
        w->pad_before[i] = between(seed, -1, pools ? span / 2 : 2);
        w->pad_after[i] = between(seed, -1, pools ? span / 2 : 2);
        int64_t padding = w->pad_before[i] + w->pad_after[i];
        int64_t least = c.form == TRANSPOSED ? padding + 2 - span : span - padding;
        c.x.dims[2 + i] =
            cn_max(pools ? span + 1 : 1, least) + between(seed, 0, c.x.rank == 5 ? 1 : 4);
    }
    return c;
}

window_case random_winograd_case(uint64_t *seed) {
    window_case c = random_window_case(seed);
    while (c.form >= MAX_POOL)
        c = random_window_case(seed);
    clnet_window *w = &c.window;
    w->extent[0] = between(seed, 3, 7);
    w->dilation[0] = 1;
    w->pad_before[0] = between(seed, -2, w->extent[0]);
    for (int i = 0; i < c.x.rank - 2; i++)
        w->stride[i] = 1;
    c.x.dims[2] = w->extent[0] + between(seed, 4, 13);
    return c;
}

window_values add_window_case(clnet_graph *graph, const window_case *which, uint64_t *seed) {
    clnet_window window = which->window;
    window.size = sizeof window;
    window_values made = {{random_state(graph, which->x, -1, 1, seed)}, 1, CLNET_NO_VALUE};
    if (which->form >= MAX_POOL) {
        made.result = clnet_pool(graph, which->form == MAX_POOL ? CLNET_POOL_MAX : CLNET_POOL_MEAN,
                                 made.operands[0], &window);
        return made;
    }
    bool transposed = which->form == TRANSPOSED;
    cn_shape weights = which->x;
    weights.dims[0] = transposed ? which->x.dims[1] : which->outputs;
    weights.dims[1] = (transposed ? which->outputs : which->x.dims[1]) / cn_max(1, window.groups);
    for (int axis = 2; axis < weights.rank; axis++)
        weights.dims[axis] = window.extent[axis - 2];
    made.operands[made.operand_count++] = random_state(graph, weights, -1, 1, seed);
    made.result = (transposed ? clnet_conv_transposed : clnet_conv)(graph, made.operands[0],
                                                                    made.operands[1], &window);
    return made;
}

void probe_window_case(clnet_graph *graph, const window_case *which, uint64_t *seed) {
    window_values made = add_window_case(graph, which, seed);
    probe_case(graph, "result", made.result);
    clnet_value weighting = random_state(graph, cn_shape_of(graph, made.result), -1, 1, seed);
    clnet_value gradients[2] = {0};
    clnet_gradients(graph, cn_binary(graph, CN_MUL, made.result, weighting), made.operand_count,
                    made.operands, gradients);
    probe_case(graph, "input gradient", gradients[0]);
    if (made.operand_count == 1)
        return;
    probe_case(graph, "weight gradient", gradients[1]);
    // Weights that learn lie in another order.
    clnet_value change = cn_binary(graph, CN_MUL, gradients[1], clnet_scalar(graph, 0.01));
    clnet_set_next(graph, made.operands[1], cn_binary(graph, CN_SUB, made.operands[1], change));
}
