// graphs-watched GRAPH SCHEDULE: one graph against the interpreter. They have odd sizes, and are as
// small as still reaches each part of the GPU shape, since Oclgrind is slow.
#include "graph/build.h"
#include "support/check.h"
#include "support/compare.h"

#include <string.h>

static uint64_t seed = 1;

static clnet_value floats(clnet_graph *graph, cn_shape shape) {
    return random_state(graph, shape, -2, 2, &seed);
}

static clnet_value sum(clnet_graph *graph, clnet_value x, unsigned axes) {
    return cn_reduce(graph, CLNET_REDUCE_SUM, x, axes);
}

// One array passes through scratch, to work-items other than those that wrote it.
static void add_relay(clnet_graph *graph) {
    clnet_value x = floats(graph, CN_SHAPE(37));
    clnet_value made = cn_unary(graph, CN_SIN, x);
    probe_case(graph, "made", made);
    clnet_set_next(graph, x, clnet_slice(graph, made, 0, 36, 37, -1));
}

static void add_maps(clnet_graph *graph) {
    clnet_graph_set_replicas(graph, 2);
    clnet_value x = floats(graph, CN_SHAPE(7, 5));
    clnet_value bent = cn_unary(graph, CN_ERF, x);
    clnet_set_next(graph, x, bent);
    probe_case(graph, "padded", cn_pad(graph, clnet_transpose(graph, bent, NULL), 1, 1, 1, 3));
    clnet_value operands[] = {clnet_iota(graph, 7), clnet_scalar(graph, 7), clnet_step(graph)};
    probe_case(graph, "shuffled", clnet_gather(graph, x, cn_apply(graph, CN_SHUFFLE, operands), 0));
    probe_case(graph, "draws", clnet_random(graph, CLNET_NORMAL, 1, (int64_t[]){5}));
    probe_case(graph, "bytes", clnet_cast(graph, floats(graph, CN_SHAPE(3)), CLNET_U8));
}

static void add_reductions(clnet_graph *graph) {
    clnet_value wide = floats(graph, CN_SHAPE(3, 131));
    clnet_value tall = floats(graph, CN_SHAPE(131, 3));
    clnet_value squat = floats(graph, CN_SHAPE(9, 11));
    clnet_value tiny = floats(graph, CN_SHAPE(3, 5));
    clnet_value arrays[] = {squat, tiny};
    for (int i = 0; i < CN_COUNT(arrays); i++)
        for (unsigned axes = 1; axes < 3; axes++)
            probe_case(graph, "sum", sum(graph, arrays[i], axes));
    // Two accumulators of different widths share a loop.
    probe_case(graph, "max", cn_reduce(graph, CLNET_REDUCE_MAX, wide, 2));
    probe_case(graph, "f64", sum(graph, clnet_cast(graph, wide, CLNET_F64), 2));
    // A matrix is used and learnt in one pass.
    clnet_value totals = sum(graph, tall, 1);
    clnet_set_next(graph, tall, cn_binary(graph, CN_MUL, tall, clnet_scalar(graph, 0.5)));
    probe_case(graph, "two levels", sum(graph, cn_unary(graph, CN_ABS, totals), 3));
}

static void add_long_arrays(clnet_graph *graph) {
    clnet_value line = floats(graph, CN_SHAPE(1031));
    probe_case(graph, "sum", sum(graph, line, 1));
    clnet_probe_every(graph, "rare", floats(graph, CN_SHAPE(2311)), 2);
}

static void add_product(clnet_graph *graph) {
    probe_case(
        graph, "product",
        clnet_matmul(graph, floats(graph, CN_SHAPE(13, 17)), floats(graph, CN_SHAPE(17, 11))));
}

// A serial launch follows the product's. With an input it is a call, and so is tabled.
static void add_mixture(clnet_graph *graph) {
    clnet_value x =
        clnet_matmul(graph, floats(graph, CN_SHAPE(13, 17)), floats(graph, CN_SHAPE(17, 11)));
    x = cn_binary(graph, CN_ADD, x, clnet_input(graph, "zeros", CLNET_F32, 1, (int64_t[]){11}));
    probe_case(graph, "centred", cn_binary(graph, CN_SUB, x, sum(graph, x, 3)));
}

static void add_products(clnet_graph *graph) {
    add_product(graph);
    add_product(graph);
    clnet_value turned = cn_swap_last_axes(graph, floats(graph, CN_SHAPE(5, 67)));
    clnet_value biased =
        cn_binary(graph, CN_ADD, clnet_matmul(graph, turned, floats(graph, CN_SHAPE(5, 35))),
                  floats(graph, CN_SHAPE(35)));
    probe_case(graph, "transposed and fused", biased);
    probe_case(graph, "narrow",
               clnet_matmul(graph, floats(graph, CN_SHAPE(65, 3)), floats(graph, CN_SHAPE(3, 19))));
}

static const struct {
    const char *name;
    void (*add)(clnet_graph *);
    int steps;
} graphs[] = {{"relay", add_relay, 3},           {"maps", add_maps, 2},
              {"reductions", add_reductions, 2}, {"long", add_long_arrays, 2},
              {"product", add_product, 1},       {"products", add_products, 1},
              {"mixture", add_mixture, 1}};

static const char *const schedules[] = {[CLNET_SCHEDULE_AUTO] = "auto",
                                        [CLNET_SCHEDULE_RESIDENT] = "resident",
                                        [CLNET_SCHEDULE_WIDE] = "wide",
                                        [CLNET_SCHEDULE_NO_BATCH] = "no-batch"};

static void the_graph_matches_the_interpreter(void **state) {
    char **words = *state;
    int which = 0;
    while (which < CN_COUNT(graphs) && strcmp(graphs[which].name, words[1]) != 0)
        which++;
    int schedule = 0;
    while (schedule < CN_COUNT(schedules) && strcmp(schedules[schedule], words[2]) != 0)
        schedule++;
    assert_true(which < CN_COUNT(graphs) && schedule < CN_COUNT(schedules));
    clnet_graph *graph = clnet_graph_create();
    graphs[which].add(graph);
    assert_matches_interpreter(graph, (clnet_schedule)schedule, graphs[which].steps, 1e-5);
    clnet_graph_destroy(graph);
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(the_graph_matches_the_interpreter, words)};
    return count == 3 ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
