// The oracle itself, against answers worked out apart from it.
#include "graph/build.h"
#include "support/check.h"
#include "support/interpreter.h"

#include <math.h>

static void check_doubles(const double *got, const double *wanted, int count) {
    for (int i = 0; i < count; i++)
        assert_close(got[i], wanted[i], 0);
}

#define assert_doubles(got, ...)                                                                   \
    check_doubles(got, (double[]){__VA_ARGS__}, CN_COUNT(((double[]){__VA_ARGS__})))

static void arrays_are_rearranged_and_contracted(void **state) {
    (void)state;
    clnet_graph *g = clnet_graph_create();
    clnet_value m = clnet_reshape(g, clnet_iota(g, 6), 2, (int64_t[]){2, 3});
    clnet_value turned = clnet_transpose(g, m, NULL);
    clnet_value product = clnet_matmul(g, m, turned);
    clnet_value joined = clnet_concat(g, 2, (clnet_value[]){clnet_slice(g, m, 1, 2, 2, -2), m}, 1);
    clnet_value sums = clnet_reduce(g, CLNET_REDUCE_SUM, turned, 1, (int[]){1});
    clnet_value chosen = clnet_input(g, "chosen", CLNET_I32, 1, (int64_t[]){2});
    clnet_value gathered = clnet_gather(g, m, chosen, 1);
    clnet_probe(g, "gathered", gathered);
    interpreter *oracle = interpreter_create(g, 0);
    assert_doubles(interpreter_value(oracle, product), 5, 14, 14, 50);
    assert_doubles(interpreter_value(oracle, joined), 2, 0, 0, 1, 2, 5, 3, 3, 4, 5);
    assert_doubles(interpreter_value(oracle, sums), 3, 5, 7);
    interpreter_write(oracle, "chosen", (int32_t[]){2, 1}, 8);
    assert_doubles(interpreter_value(oracle, gathered), 2, 1, 5, 4);
    interpreter_write(oracle, "chosen", (int32_t[]){0, 3}, 8);
    assert_fails(interpreter_run(oracle, 1), CLNET_ERROR_RUN, "index 3");
    interpreter_destroy(oracle);
    clnet_graph_destroy(g);
}

static void states_commit_together_in_each_routine(void **state) {
    (void)state;
    clnet_graph *g = clnet_graph_create();
    clnet_graph_set_replicas(g, 2);
    clnet_value a = clnet_state_from(g, "a", cn_seed(g));
    clnet_value b = clnet_state(g, "b", CLNET_I64, 0, NULL, NULL);
    clnet_set_next(g, a, b);
    clnet_set_next(g, b, a);
    clnet_probe_every(g, "a", a, 3);
    int other = cn_graph_begin_routine(g, "other");
    clnet_set_next(g, a, clnet_step(g));
    interpreter *oracle = interpreter_create(g, 7);
    assert_ok(interpreter_run(oracle, 7));
    assert_int_equal(interpreter_probe(oracle, "a").count, 2);
    assert_doubles(interpreter_probe(oracle, "a").data, 7, 8, 0, 0);
    assert_ok(interpreter_run_routine(oracle, other, 3));
    assert_doubles(interpreter_read(oracle, "a"), 2, 2);
    assert_doubles(interpreter_read(oracle, "b"), 7, 8);
    interpreter_destroy(oracle);
    clnet_graph_destroy(g);
}

static void integers_are_exact_and_wrap(void **state) {
    (void)state;
    const struct {
        cn_scalar_op op;
        int64_t a, b, wanted;
    } cases[] = {
        {CN_ADD, INT64_MAX, 1, INT64_MIN},
        {CN_SUB, INT64_MAX, 2, INT64_MAX - 2},
        {CN_LESS, INT64_MAX - 1, INT64_MAX, 1},
        {CN_QUOTIENT, -7, 2, -4},
        {CN_QUOTIENT, INT64_MIN, -1, INT64_MIN},
        {CN_MOD, 7, -2, -1},
        {CN_MOD, 7, 0, 0},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_graph *g = clnet_graph_create();
        clnet_value result =
            cn_binary(g, cases[i].op, clnet_constant(g, CLNET_I64, 0, NULL, &cases[i].a),
                      clnet_constant(g, CLNET_I64, 0, NULL, &cases[i].b));
        clnet_value reals =
            clnet_constant(g, CLNET_F32, 1, (int64_t[]){4}, (float[]){NAN, -1.5F, 300, 1e20F});
        clnet_value words = clnet_cast(g, reals, CLNET_I32);
        clnet_value bytes = clnet_cast(g, words, CLNET_U8);
        interpreter *oracle = interpreter_create(g, 0);
        assert_int_equal(interpreter_integers(oracle, result)[0], cases[i].wanted);
        assert_doubles(interpreter_value(oracle, words), 0, -1, 300, INT32_MAX);
        assert_doubles(interpreter_value(oracle, bytes), 0, 255, 44, 255);
        interpreter_destroy(oracle);
        clnet_graph_destroy(g);
    }
}

// Philox4x32-10 of a zero counter and key is a published test vector.
static void draws_follow_philox(void **state) {
    (void)state;
    clnet_graph *g = clnet_graph_create();
    clnet_value draw = clnet_random(g, CLNET_UNIFORM, 0, NULL);
    interpreter *oracle = interpreter_create(g, 0);
    assert_doubles(interpreter_value(oracle, draw), 0x6627e8 * 0x1p-24);
    interpreter_destroy(oracle);
    clnet_graph_destroy(g);
}

static void a_shuffle_is_a_permutation(void **state) {
    (void)state;
    const int counts[] = {1, 2, 7, 16, 33, 257};
    for (int i = 0; i < CN_COUNT(counts); i++) {
        clnet_graph *g = clnet_graph_create();
        clnet_value operands[] = {clnet_iota(g, counts[i]), clnet_scalar(g, counts[i]), cn_seed(g)};
        clnet_value shuffled = cn_apply(g, CN_SHUFFLE, operands);
        interpreter *oracle = interpreter_create(g, 3);
        const int64_t *places = interpreter_integers(oracle, shuffled);
        bool taken[257] = {false};
        int unmoved = 0;
        for (int j = 0; j < counts[i]; j++) {
            assert_in_range(places[j], 0, counts[i] - 1);
            assert_false(taken[places[j]]);
            taken[places[j]] = true;
            unmoved += places[j] == j;
        }
        assert_in_range(unmoved, 0, 5);
        interpreter_destroy(oracle);
        clnet_graph_destroy(g);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_are_rearranged_and_contracted),
        cmocka_unit_test(states_commit_together_in_each_routine),
        cmocka_unit_test(integers_are_exact_and_wrap),
        cmocka_unit_test(draws_follow_philox),
        cmocka_unit_test(a_shuffle_is_a_permutation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
