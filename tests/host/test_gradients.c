// Gradient rules against finite differences, and their chosen values where there is no slope.
#include "front/losses.h"
#include "support/check.h"
#include "support/gradient_cases.h"
#include "support/interpreter.h"

#include <math.h>

enum { LARGEST = 33 };

static double total_of(interpreter *oracle, clnet_graph *graph, clnet_value value) {
    cn_shape shape = cn_shape_of(graph, value);
    const double *elements = interpreter_value(oracle, value);
    double total = 0;
    for (int64_t i = 0; i < cn_shape_elements(&shape); i++)
        total += elements[i];
    return total;
}

static void check_case(int index, int64_t size) {
    const char *const names[] = {"a", "b"};
    const size_t counts[] = {(size_t)size * GRADIENT_CASE_ROWS, (size_t)size};
    clnet_graph *graph = clnet_graph_create();
    clnet_value operands[2];
    operands[0] = clnet_input(graph, "a", CLNET_F64, 2, (int64_t[]){GRADIENT_CASE_ROWS, size});
    operands[1] = clnet_input(graph, "b", CLNET_F64, 1, &size);
    gradient_case built = gradient_case_build(graph, index, operands);
    interpreter *oracle = interpreter_create(graph, 0);
    double values[2][GRADIENT_CASE_ROWS * LARGEST];
    uint64_t seed = (uint64_t)index;
    for (int which = 0; which < 2; which++) {
        for (size_t i = 0; i < counts[which]; i++)
            values[which][i] = 0.5 + next_uniform(&seed);
        interpreter_write(oracle, names[which], values[which], counts[which] * sizeof(double));
        assert_true(cn_shape_equal(&cn_node_at(graph, built.gradients[which])->shape,
                                   &cn_node_at(graph, operands[which])->shape));
    }
    for (int which = 0; which < 2; which++) {
        for (size_t i = 0; i < counts[which]; i++) {
            const double offsets[] = {-1e-6, 1e-6, 0};
            double middle = values[which][i];
            double losses[3];
            for (int side = 0; side < 3; side++) {
                values[which][i] = middle + offsets[side];
                interpreter_write(oracle, names[which], values[which],
                                  counts[which] * sizeof(double));
                losses[side] = total_of(oracle, graph, built.loss);
            }
            double wanted = (losses[1] - losses[0]) / (offsets[1] - offsets[0]);
            double got = interpreter_value(oracle, built.gradients[which])[i];
            if (!(fabs(got - wanted) <= 1e-6 * (1 + fabs(wanted))))
                fail_msg("%s, size %d: d/d%s[%zu] is %.9g, not %.9g", built.name, (int)size,
                         names[which], i, got, wanted);
        }
    }
    interpreter_destroy(oracle);
    clnet_graph_destroy(graph);
}

static void every_rule_matches_finite_differences(void **state) {
    (void)state;
    const int64_t sizes[] = {1, 7, LARGEST};
    for (int index = 0; index < gradient_case_count(); index++)
        for (int i = 0; i < CN_COUNT(sizes); i++)
            check_case(index, sizes[i]);
}

static void kinks_ties_and_zeros_have_set_gradients(void **state) {
    (void)state;
    const struct {
        const char *loss;
        float x[3];
        double wanted[3];
    } cases[] = {
        {"relu(x)", {-1, 0, 1}, {0, 0, 1}},
        {"max(0, x)", {-1, 0, 1}, {0, 0, 1}},
        {"abs(x)", {-1, 0, 1}, {-1, 0, 1}},
        {"softplus(x)", {-1000, 0, 1000}, {0, 0.5, 1}},
        {"max(x, [1, 1, 1])", {0, 1, 2}, {0, 0.5, 1}},
        {"max(x, x)", {0, 1, 2}, {1, 1, 1}},
        {"max(x)", {2, 1, 2}, {0.5, 0, 0.5}},
        {"prod(x)", {2, 0, 3}, {0, 6, 0}},
        {"prod(x)", {0, 0, 3}, {0, 0, 0}},
        {"x ^ [0, 1, 2]", {0, 0, 0}, {0, 1, 0}},
        {"0 ^ x", {1, 2, 3}, {0, 0, 0}},
        {"x * detach(x)", {1, 2, 3}, {1, 2, 3}},
        {"(x > 1) * 2.5", {1, 2, 3}, {0, 0, 0}},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_graph *graph = clnet_graph_create();
        clnet_value x = clnet_constant(graph, CLNET_F32, 1, (int64_t[]){3}, cases[i].x);
        clnet_binding wide = {"x", clnet_cast(graph, x, CLNET_F64)};
        clnet_value gradient = CLNET_NO_VALUE;
        clnet_gradients(graph, clnet_map(graph, cases[i].loss, 1, &wide), 1, &x, &gradient);
        interpreter *oracle = interpreter_create(graph, 0);
        assert_int_equal(cn_node_at(graph, gradient)->type, CLNET_F32);
        for (int j = 0; j < 3; j++)
            assert_close(interpreter_value(oracle, gradient)[j], cases[i].wanted[j], 1e-12);
        interpreter_destroy(oracle);
        clnet_graph_destroy(graph);
    }
}

static void only_paths_to_the_targets_get_nodes(void **state) {
    (void)state;
    clnet_graph *graph = clnet_graph_create();
    clnet_value x = clnet_input(graph, "x", CLNET_F32, 2, (int64_t[]){4, 4});
    clnet_value w = clnet_input(graph, "w", CLNET_F32, 2, (int64_t[]){4, 4});
    clnet_value loss = clnet_matmul(graph, cn_unary(graph, CN_SIN, x), w);
    int products = 0;
    clnet_value gradient = CLNET_NO_VALUE;
    clnet_gradients(graph, loss, 1, &w, &gradient);
    for (clnet_value value = loss + 1; value < graph->nodes.count; value++) {
        assert_int_not_equal(cn_node_at(graph, value)->op, CN_MAP);
        products += cn_node_at(graph, value)->op == CN_MATMUL;
    }
    assert_int_equal(products, 1);
    clnet_graph_destroy(graph);
}

static void a_long_chain_needs_no_stack(void **state) {
    (void)state;
    clnet_graph *graph = clnet_graph_create();
    clnet_value x = clnet_input(graph, "x", CLNET_F64, 0, NULL);
    clnet_value y = x;
    for (int i = 0; i < 100001; i++)
        y = cn_unary(graph, CN_NEG, y);
    clnet_value gradient = CLNET_NO_VALUE;
    clnet_gradients(graph, y, 1, &x, &gradient);
    double slope = 0;
    assert_true(cn_literal_value(graph, gradient, &slope));
    assert_close(slope, -1, 0);
    clnet_graph_destroy(graph);
}

static void bad_targets_are_refused(void **state) {
    (void)state;
    const char *const words[] = {"only f32 and f64", "is a view", "is not a value"};
    for (int i = 0; i < CN_COUNT(words); i++) {
        clnet_graph *graph = clnet_graph_create();
        clnet_value x = clnet_input(graph, "x", CLNET_F32, 1, (int64_t[]){4});
        const clnet_value targets[] = {clnet_iota(graph, 4), clnet_slice(graph, x, 0, 0, 2, 1), 99};
        clnet_value gradient = x;
        clnet_gradients(graph, x, 1, &targets[i], &gradient);
        assert_int_equal(gradient, CLNET_NO_VALUE);
        assert_fails(clnet_graph_status(graph), CLNET_ERROR_INPUT, words[i]);
        clnet_graph_destroy(graph);
    }
}

// Scores `spread` apart, so that the wider spreads would overflow a plain softmax.
static void check_loss_gradient(clnet_loss loss, int64_t classes, double spread) {
    enum { EXAMPLES = 4 };
    clnet_graph *graph = clnet_graph_create();
    clnet_binding draws = {
        "u", clnet_random_once(graph, CLNET_UNIFORM, 2, (int64_t[]){EXAMPLES, classes})};
    clnet_value outputs = cn_binary(graph, CN_MUL, draws.value, clnet_scalar(graph, spread));
    const clnet_value targets[] = {clnet_map(graph, "floor(u[0] * 2)", 1, &draws),
                                   clnet_map(graph, "u * u / sum(u * u, 1)", 1, &draws)};
    clnet_value derived[2];
    clnet_value written[2];
    for (int i = 0; i < 2; i++) {
        clnet_gradients(graph, cn_example_losses(graph, loss, outputs, targets[i]), 1, &outputs,
                        &derived[i]);
        written[i] = cn_mean_loss_gradient(graph, loss, outputs, targets[i]);
    }
    interpreter *oracle = interpreter_create(graph, 0);
    for (int64_t i = 0; i < 2 * classes * EXAMPLES; i++) {
        double wanted = interpreter_value(oracle, derived[i % 2])[i / 2] / EXAMPLES;
        assert_close(interpreter_value(oracle, written[i % 2])[i / 2], wanted,
                     1e-6 * fabs(wanted) + 1e-12);
    }
    interpreter_destroy(oracle);
    clnet_graph_destroy(graph);
}

static void written_loss_gradients_equal_derived_ones(void **state) {
    (void)state;
    const int64_t widths[] = {2, 7, 33};
    for (int i = 0; i < CN_COUNT(widths); i++) {
        check_loss_gradient(CLNET_LOSS_CROSS_ENTROPY, widths[i], 3);
        check_loss_gradient(CLNET_LOSS_CROSS_ENTROPY, widths[i], 1e4);
        check_loss_gradient(CLNET_LOSS_SQUARED_ERROR, widths[i], 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rule_matches_finite_differences),
        cmocka_unit_test(kinks_ties_and_zeros_have_set_gradients),
        cmocka_unit_test(only_paths_to_the_targets_get_nodes),
        cmocka_unit_test(a_long_chain_needs_no_stack),
        cmocka_unit_test(bad_targets_are_refused),
        cmocka_unit_test(written_loss_gradients_equal_derived_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
