// Convolutions and pools without a device: their values, gradients, lowering and refusals.
#include "support/check.h"
#include "support/compare.h"
#include "support/interpreter.h"
#include "support/window_cases.h"
#include "transform/arithmetic.h"

#include <math.h>

static void assert_values(const clnet_graph *graph, clnet_value x, const double *wanted,
                          int count) {
    assert_int_equal(cn_shape_elements(&cn_node_at(graph, x)->shape), count);
    interpreter *run = interpreter_create(graph, 0);
    const double *got = interpreter_value(run, x);
    for (int i = 0; i < count; i++)
        assert_close(got[i], wanted[i], 1e-12);
    interpreter_destroy(run);
}

#define ASSERT_VALUES(graph, x, ...)                                                               \
    assert_values(graph, x, (double[]){__VA_ARGS__}, CN_COUNT(((double[]){__VA_ARGS__})))

static void small_windows_give_known_values(void **unused) {
    (void)unused;
    clnet_graph *g = clnet_graph_create();
    clnet_value x =
        clnet_state(g, "x", CLNET_F32, 3, (int64_t[]){1, 1, 5}, (float[]){-1, 4, 4, -2, -5});
    clnet_value w = clnet_state(g, "w", CLNET_F32, 3, (int64_t[]){1, 1, 2}, (float[]){10, 1});
    clnet_window window = {
        .size = sizeof window, .extent = {3}, .stride = {2}, .pad_before = {1}, .pad_after = {1}};
    ASSERT_VALUES(g, clnet_conv(g, x, w, &window), -1, 44, -25);
    ASSERT_VALUES(g, clnet_conv_transposed(g, x, w, &window), -1, 40, 4, 40, 4, -20, -2, -50);
    ASSERT_VALUES(g, clnet_pool(g, CLNET_POOL_SUM, x, &window), 3, 6, -7);
    ASSERT_VALUES(g, clnet_pool(g, CLNET_POOL_MEAN, x, &window), 1.5, 2, -3.5);
    ASSERT_VALUES(g, cn_pool_positions(g, x, &window), 1, 1, 3);
    clnet_value relu = cn_with_number(g, CN_MAX, x, 0);
    ASSERT_VALUES(g, clnet_pool(g, CLNET_POOL_MAX, relu, &window), 4, 4, 0);
    clnet_value biased = cn_with_number(g, CN_MAX, cn_with_number(g, CN_ADD, x, 1), 0);
    ASSERT_VALUES(g, clnet_pool(g, CLNET_POOL_MAX, biased, &window), 5, 5, 0);
    // What differs within a window is no bias.
    clnet_value ramp = clnet_cast(g, clnet_iota(g, 5), CLNET_F32);
    ASSERT_VALUES(g, clnet_pool(g, CLNET_POOL_MAX, cn_add(g, x, ramp), &window), 5, 6, 1);
    clnet_value pooled = clnet_pool(g, CLNET_POOL_MAX, x, &window);
    ASSERT_VALUES(g, pooled, 4, 4, -2);
    clnet_value gradient = CLNET_NO_VALUE;
    clnet_gradients(g, pooled, 1, &x, &gradient);
    ASSERT_VALUES(g, gradient, 0, 2, 0, 1, 0);
    clnet_graph_destroy(g);
}

static void lowering_keeps_the_meaning_of_windows(void **unused) {
    (void)unused;
    for (uint64_t number = 0; number < 300; number++) {
        uint64_t seed = number;
        clnet_graph *graph = clnet_graph_create();
        window_case which = random_window_case(&seed);
        probe_window_case(graph, &which, &seed);
        assert_passes_keep_meaning(graph,
                                   (cn_product_rules){.least_work = number % 2 ? 0 : INT64_MAX});
        clnet_graph_destroy(graph);
    }
}

static void winograds_method_keeps_the_meaning_of_convolutions(void **unused) {
    (void)unused;
    for (uint64_t number = 0; number < 60; number++) {
        uint64_t seed = number;
        clnet_graph *graph = clnet_graph_create();
        window_case which = random_winograd_case(&seed);
        probe_window_case(graph, &which, &seed);
        cn_product_rules rules = {.least_work = number % 2 ? 0 : INT64_MAX, .winograd_cost = -1};
        assert_passes_keep_meaning(graph, rules);
        clnet_graph_destroy(graph);
    }
}

// Of the products that a step of learning lowers to.
static int64_t multiplications(window_case which, double winograd_cost) {
    uint64_t seed = 0;
    clnet_graph *graph = clnet_graph_create();
    clnet_graph *lowered = NULL;
    probe_window_case(graph, &which, &seed);
    assert_ok(cn_lower(graph, (cn_product_rules){.winograd_cost = winograd_cost}, &lowered));
    int64_t count = 0;
    for (clnet_value value = 1; value < lowered->nodes.count; value++) {
        const cn_node *node = cn_node_at(lowered, value);
        if (node->op == CN_PRODUCT)
            count += cn_shape_elements(&cn_node_at(lowered, node->inputs[0])->shape);
    }
    clnet_graph_destroy(lowered);
    clnet_graph_destroy(graph);
    return count;
}

static void winograds_method_is_used_where_it_saves_enough(void **unused) {
    (void)unused;
    window_case which = {CONVOLUTION, {4, {8, 48, 16, 16}}, 48, {.extent = {5, 5}}};
    assert_true(10 * multiplications(which, 80) < 5 * multiplications(which, 0));
    which.x.dims[1] = 3;
    assert_int_equal(multiplications(which, 80), multiplications(which, 0));
}

// Compares one element of a gradient with a central difference. The step is exact in f32.
static void assert_slope(const clnet_graph *graph, clnet_value loss, clnet_value operand,
                         clnet_value gradient, uint64_t *seed) {
    const cn_node *node = cn_node_at(graph, operand);
    int64_t count = cn_shape_elements(&node->shape);
    int64_t at = (int64_t)(next_uniform(seed) * (double)count);
    interpreter *run = interpreter_create(graph, 0);
    double slope = interpreter_value(run, gradient)[at];
    float *moved = test_calloc((size_t)count, sizeof *moved);
    double ends[2][2] = {{0}};
    for (int side = 0; side < 2; side++) {
        for (int64_t i = 0; i < count; i++)
            moved[i] = ((const float *)node->stored.data)[i] + (i != at ? 0
                                                                : side  ? 0x1p-16F
                                                                        : -0x1p-16F);
        interpreter_write(run, node->name, moved, (size_t)count * sizeof *moved);
        ends[side][0] = moved[at];
        ends[side][1] = interpreter_value(run, loss)[0];
    }
    assert_close(slope, (ends[1][1] - ends[0][1]) / (ends[1][0] - ends[0][0]),
                 1e-6 * fmax(1, fabs(slope)));
    test_free(moved);
    interpreter_destroy(run);
}

static clnet_value smooth_sum(clnet_graph *graph, clnet_value x) {
    return clnet_reduce(graph, CLNET_REDUCE_SUM, cn_unary(graph, CN_SIN, x), 0, NULL);
}

// The second round differentiates the first one's gradients, which reaches the remaining rules.
static void gradients_match_differences(void **unused) {
    (void)unused;
    for (uint64_t number = 0; number < 60; number++) {
        uint64_t seed = number;
        clnet_graph *graph = clnet_graph_create();
        window_case which = random_window_case(&seed);
        window_values made = add_window_case(graph, &which, &seed);
        clnet_value loss = smooth_sum(graph, made.result);
        for (int round = 0; round < 2; round++) {
            clnet_value gradients[2] = {0};
            clnet_gradients(graph, loss, made.operand_count, made.operands, gradients);
            for (int i = 0; i < made.operand_count; i++)
                assert_slope(graph, loss, made.operands[i], gradients[i], &seed);
            loss = cn_add(graph, smooth_sum(graph, gradients[0]),
                          smooth_sum(graph, gradients[made.operand_count - 1]));
        }
        clnet_graph_destroy(graph);
    }
}

static void windows_that_do_not_fit_are_refused(void **unused) {
    (void)unused;
    const struct {
        window_case which;
        const char *words;
    } cases[] = {
        {{MAX_POOL, {2, {2, 3}}, 0, {.extent = {1}}}, "1 to 3 more axes, not over [2, 3]"},
        {{MAX_POOL, {3, {1, 1, 3}}, 0, {.stride = {1}}}, "extent must be from 1"},
        {{MEAN_POOL, {3, {1, 1, 3}}, 0, {.extent = {2}, .stride = {-1}}}, "stride must be from 1"},
        {{MAX_POOL, {3, {1, 1, 3}}, 0, {.extent = {2}, .pad_after = {INT64_MAX}}},
         "padding must be"},
        {{CONVOLUTION, {3, {1, 2, 4}}, 2, {.extent = {3}, .dilation = {2}}},
         "spans 5 does not fit axis 2"},
        {{CONVOLUTION, {3, {1, 4, 4}}, 3, {.extent = {3}, .groups = 2}},
         "do not fit the 4 channels"},
        {{TRANSPOSED, {3, {1, 2, 1}}, 2, {.extent = {2}, .pad_before = {3}}},
         "crops more than all"},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        uint64_t seed = 0;
        clnet_graph *graph = clnet_graph_create();
        add_window_case(graph, &cases[i].which, &seed);
        assert_fails(clnet_graph_status(graph), CLNET_ERROR_INPUT, cases[i].words);
        clnet_graph_destroy(graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_windows_give_known_values),
        cmocka_unit_test(lowering_keeps_the_meaning_of_windows),
        cmocka_unit_test(winograds_method_keeps_the_meaning_of_convolutions),
        cmocka_unit_test(winograds_method_is_used_where_it_saves_enough),
        cmocka_unit_test(gradients_match_differences),
        cmocka_unit_test(windows_that_do_not_fit_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
