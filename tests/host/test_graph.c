// The builders: sharing, folding, types, and errors. Then the verifier and the graph's passes.
#include "graph/build.h"
#include "support/check.h"
#include "support/compare.h"
#include "support/interpreter.h"
#include "support/random_graph.h"
#include "transform/lower.h"

static int create_graph(void **graph) {
    *graph = clnet_graph_create();
    return !*graph;
}

static int destroy_graph(void **graph) {
    clnet_graph_destroy(*graph);
    return 0;
}

static clnet_value input(clnet_graph *graph, clnet_type type, cn_shape shape) {
    return clnet_input(graph, cn_phrase_of("x%d", graph->nodes.count).text, type, shape.rank,
                       shape.dims);
}

static void equal_values_are_one_node(void **state) {
    clnet_graph *graph = *state;
    clnet_value x = input(graph, CLNET_F32, CN_SHAPE(3, 7));
    assert_int_equal(cn_unary(graph, CN_EXP, x), cn_unary(graph, CN_EXP, x));
    assert_int_not_equal(cn_unary(graph, CN_EXP, x), cn_unary(graph, CN_LOG, x));
    assert_int_not_equal(clnet_random(graph, CLNET_NORMAL, 0, NULL),
                         clnet_random(graph, CLNET_NORMAL, 0, NULL));
    assert_int_equal(clnet_transpose(graph, clnet_transpose(graph, x, NULL), NULL), x);
    assert_int_equal(clnet_slice(graph, clnet_slice(graph, x, 1, 6, 7, -1), 1, 6, 7, -1), x);
    assert_int_equal(cn_reshape(graph, cn_reshape(graph, x, CN_SHAPE(21)), CN_SHAPE(3, 7)), x);
    assert_int_equal(cn_binary(graph, CN_MUL, clnet_scalar(graph, 1), x), x);
    assert_int_equal(cn_binary(graph, CN_POW, x, clnet_scalar(graph, 2)),
                     cn_binary(graph, CN_MUL, x, x));
}

static void literals_fold_in_double_precision(void **state) {
    clnet_graph *graph = *state;
    clnet_value tiny = clnet_scalar(graph, 1e-12);
    clnet_value one = clnet_scalar(graph, 1);
    double value = 0;
    assert_true(cn_literal_value(
        graph, cn_binary(graph, CN_SUB, cn_binary(graph, CN_ADD, one, tiny), one), &value));
    assert_close(value, 1e-12, 1e-15);
    clnet_value tenth = clnet_scalar(graph, 0.1);
    assert_true(cn_literal_value(
        graph, cn_binary(graph, CN_EQUAL, clnet_cast(graph, tenth, CLNET_F32), tenth), &value));
    assert_close(value, 1, 0);
}

static void types_promote(void **state) {
    clnet_graph *graph = *state;
    clnet_value half = clnet_scalar(graph, 0.5);
    clnet_value two = clnet_scalar(graph, 2);
    clnet_value of[CN_TYPE_COUNT];
    for (clnet_type type = 0; type <= CLNET_BOOL; type++)
        of[type] = input(graph, type, CN_SHAPE(2));
    const struct {
        cn_scalar_op op;
        clnet_value a;
        clnet_value b;
        clnet_type type;
    } cases[] = {
        {CN_MUL, of[CLNET_I64], two, CLNET_I64},
        {CN_MUL, of[CLNET_I64], half, CLNET_F32},
        {CN_MUL, of[CLNET_F64], half, CLNET_F64},
        {CN_MUL, of[CLNET_BOOL], two, CLNET_F32},
        {CN_ADD, of[CLNET_U8], of[CLNET_U8], CLNET_I32},
        {CN_ADD, of[CLNET_I32], clnet_scalar(graph, 1e10), CLNET_I64},
        {CN_DIV, of[CLNET_I32], of[CLNET_I32], CLNET_F32},
        {CN_LESS, of[CLNET_F32], of[CLNET_I32], CLNET_BOOL},
    };
    for (int i = 0; i < CN_COUNT(cases); i++)
        assert_int_equal(
            cn_node_at(graph, cn_binary(graph, cases[i].op, cases[i].a, cases[i].b))->type,
            cases[i].type);
}

// Runs `mistake` on a new graph that has the f32[3, 7] input x and the f32[7] state s.
#define assert_refused(mistake, words)                                                             \
    do {                                                                                           \
        clnet_graph *g = clnet_graph_create();                                                     \
        clnet_value x = clnet_input(g, "x", CLNET_F32, 2, (int64_t[]){3, 7});                      \
        clnet_value s = clnet_state(g, "s", CLNET_F32, 1, (int64_t[]){7}, NULL);                   \
        assert_true(x &&s);                                                                        \
        mistake;                                                                                   \
        assert_int_equal(cn_binary(g, CN_ADD, x, s), CLNET_NO_VALUE);                              \
        assert_fails(clnet_graph_status(g), CLNET_ERROR_INPUT, words);                             \
        clnet_graph_destroy(g);                                                                    \
    } while (0)

static void mistakes_are_named_and_the_first_is_kept(void **unused) {
    (void)unused;
    assert_refused(clnet_matmul(g, x, x), "cannot multiply the matrices [3, 7] and [3, 7]");
    assert_refused(cn_binary(g, CN_ADD, clnet_transpose(g, x, NULL), s), "[7, 3] and [7]");
    assert_refused(cn_pad(g, x, 1, -5, -3, 0), "cannot pad axis 1 of [3, 7] by -5 and -3");
    assert_refused(clnet_slice(g, x, 1, 5, 3, 1), "no slice of axis 1 of [3, 7]");
    assert_refused(clnet_slice(g, x, 1, 1, INT64_MAX, INT64_MAX), "no slice");
    assert_refused(clnet_slice(g, x, 2, 0, 1, 1), "has no axis 2");
    assert_refused(clnet_transpose(g, x, (int[]){0, 0}), "axis 0 twice");
    assert_refused(cn_reshape(g, x, CN_SHAPE(20)), "cannot reshape [3, 7] to [20]");
    assert_refused(clnet_concat(g, 2, (clnet_value[]){x, s}, 0), "cannot join");
    assert_refused(clnet_gather(g, x, s, 0), "indices must be integers");
    assert_refused(clnet_set_next(g, s, x), "next value of \"s\": the shape [3, 7]");
    assert_refused(clnet_set_next(g, x, x), "only a state");
    assert_refused((clnet_set_next(g, s, s), clnet_set_next(g, s, s)), "already set");
    assert_refused(clnet_state_from(g, "t", s), "depends on a changing value");
    assert_refused(clnet_input(g, "x", CLNET_F32, 0, NULL), "already an input or state named");
    assert_refused((clnet_probe(g, "p", x), clnet_probe(g, "p", s)), "already a probe");
    assert_refused(clnet_probe_every(g, "p", x, 0), "the period");
    assert_refused(clnet_probe(g, "p", 99), "99 is not a value");
    assert_refused(clnet_graph_set_replicas(g, 2), "before adding any value");
    assert_refused(clnet_cast(g, x, (clnet_type)17), "not a clnet_type");
    assert_refused(input(g, CLNET_F32, CN_SHAPE(-1)), "cannot have the size -1");
    assert_refused(input(g, CLNET_F32, CN_SHAPE(1L << 40, 1L << 40)), "too large");
}

static void a_null_graph_is_a_failed_one(void **unused) {
    (void)unused;
    clnet_value x = clnet_state(NULL, "x", CLNET_F32, 0, NULL, NULL);
    clnet_set_next(NULL, x, clnet_matmul(NULL, clnet_transpose(NULL, x, NULL), clnet_step(NULL)));
    clnet_probe(NULL, "x", clnet_reduce(NULL, CLNET_REDUCE_SUM, x, 0, NULL));
    assert_int_equal(x, CLNET_NO_VALUE);
    assert_fails(clnet_graph_status(NULL), CLNET_ERROR_INPUT, "NULL");
}

static void the_verifier_finds_a_wrong_node(void **state) {
    clnet_graph *graph = *state;
    clnet_value slice = clnet_slice(graph, input(graph, CLNET_F32, CN_SHAPE(7)), 0, 2, 5, 1);
    assert_ok(cn_graph_verify(graph));
    graph->nodes.items[slice]->view.start[0] = 3;
    assert_fails(cn_graph_verify(graph), CLNET_ERROR_INTERNAL, "(view) does not fit");
}

static void passes_keep_the_meaning_of_random_graphs(void **unused) {
    (void)unused;
    for (uint64_t seed = 0; seed < 60; seed++) {
        clnet_graph *graph = clnet_graph_create();
        add_random_graph(graph, seed, 20);
        assert_passes_keep_meaning(graph, (cn_product_rules){.least_side = 2,
                                                             .least_work = seed % 2 ? 0 : INT64_MAX,
                                                             .library_from = seed % 4 == 1});
        clnet_graph_destroy(graph);
    }
}

static void what_never_changes_moves_to_setup(void **state) {
    clnet_graph *graph = *state;
    clnet_label(graph, "s");
    clnet_value fixed = cn_unary(graph, CN_EXP, clnet_constant(graph, CLNET_F32, 0, NULL, NULL));
    clnet_value s = clnet_state(graph, "s", CLNET_F32, 0, NULL, NULL);
    clnet_set_next(graph, s, cn_binary(graph, CN_ADD, s, fixed));
    clnet_graph *hoisted = NULL;
    assert_ok(cn_hoist(graph, &hoisted));
    cn_text text = {0};
    cn_graph_print(hoisted, &text);
    assert_string_equal(text.bytes, "v1: f32[] = constant \"s\"\n"
                                    "v2: f32[] = exp v1 \"s\"\n"
                                    "v3: f32[] = state \"s\"\n"
                                    "v4: f32[] = state \"s\"\n"
                                    "v5: f32[] = add v4 v3 \"s\"\n"
                                    "setup: v3 <- v2\n"
                                    "step: v4 <- v5\n");
    assert_int_equal(cn_graph_find(hoisted, "s"), 4);
    cn_text_free(&text);
    clnet_graph_destroy(hoisted);
}

#define graph_test(test) cmocka_unit_test_setup_teardown(test, create_graph, destroy_graph)

int main(void) {
    const struct CMUnitTest tests[] = {
        graph_test(equal_values_are_one_node),
        graph_test(literals_fold_in_double_precision),
        graph_test(types_promote),
        cmocka_unit_test(mistakes_are_named_and_the_first_is_kept),
        cmocka_unit_test(a_null_graph_is_a_failed_one),
        graph_test(the_verifier_finds_a_wrong_node),
        cmocka_unit_test(passes_keep_the_meaning_of_random_graphs),
        graph_test(what_never_changes_moves_to_setup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
