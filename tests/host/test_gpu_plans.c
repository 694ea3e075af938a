// What a plan in the GPU shape does to keep a large card busy, and its indices cheap and right.
#include "support/plans.h"

static cn_plan *plan_of(clnet_graph *graph, clnet_value x) {
    clnet_probe(graph, "x", x);
    return plan_for(graph, &gpu, CLNET_SCHEDULE_AUTO);
}

static void assert_positions(clnet_graph *graph, clnet_value x, const char *type) {
    cn_plan *plan = plan_of(graph, x);
    cn_program program;
    assert_ok(cn_emit(plan, &program));
    assert_contains(program.source, cn_phrase_of("typedef %s position;", type).text);
    cn_program_free(&program);
    cn_plan_destroy(plan);
}

static void positions_are_as_wide_as_one_replica_needs(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_graph_set_replicas(graph, 1000);
    assert_positions(graph, cn_reduce(graph, CLNET_REDUCE_SUM, state(graph, CN_SHAPE(1000000)), 1),
                     "int");
    graph = clnet_graph_create();
    state(graph, CN_SHAPE(1L << 31));
    assert_positions(graph, cn_unary(graph, CN_SIN, state(graph, CN_SHAPE(3))), "long");
    // These indices lie in no array.
    graph = clnet_graph_create();
    clnet_value counted = clnet_iota(graph, INT32_MAX);
    assert_positions(graph, clnet_slice(graph, counted, 0, 0, 8, 1L << 28), "long");
}

static void a_reduction_with_a_short_first_axis_fills_the_card(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_value rows = clnet_slice(graph, state(graph, CN_SHAPE(32, 4099, 64)), 1, 0, 4097, 1);
    cn_plan *plan = plan_of(graph, cn_reduce(graph, CLNET_REDUCE_SUM, rows, 3));
    assert_true(step_of(plan)->launches.items[0].groups >= gpu.compute_units);
    cn_plan_destroy(plan);
}

static void a_rare_probe_starts_few_groups(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_probe_every(graph, "weights", state(graph, CN_SHAPE(3000, 3000)), 1000);
    cn_plan *plan = plan_for(graph, &gpu, CLNET_SCHEDULE_WIDE);
    assert_in_range(step_of(plan)->launches.items[0].groups, gpu.compute_units,
                    4 * gpu.compute_units);
    cn_plan_destroy(plan);
}

static void a_narrow_product_has_narrow_tiles(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    cn_plan *plan = plan_of(graph, clnet_matmul(graph, state(graph, CN_SHAPE(50000, 25)),
                                                state(graph, CN_SHAPE(25, 32))));
    const cn_tiling *tiling = &step_of(plan)->stages.items[0].tiling;
    assert_int_equal(tiling->tile_rows, 4);
    assert_int_equal(tiling->tile_columns * tiling->team, 32);
    cn_plan_destroy(plan);
}

static void only_small_products_share_a_body_across_sizes(void **unused) {
    (void)unused;
    for (int large = 0; large < 2; large++) {
        clnet_graph *graph = clnet_graph_create();
        for (int64_t terms = large ? 400 : 100, i = 0; i < 2; i++, terms++)
            clnet_probe(graph, i ? "second" : "first",
                        clnet_matmul(graph, state(graph, CN_SHAPE(64, terms)),
                                     state(graph, CN_SHAPE(terms, 64))));
        cn_plan *plan = plan_for(graph, &gpu, CLNET_SCHEDULE_AUTO);
        assert_int_equal(step_of(plan)->bodies.count, 1 + large);
        cn_plan_destroy(plan);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(positions_are_as_wide_as_one_replica_needs),
        cmocka_unit_test(a_reduction_with_a_short_first_axis_fills_the_card),
        cmocka_unit_test(a_rare_probe_starts_few_groups),
        cmocka_unit_test(a_narrow_product_has_narrow_tiles),
        cmocka_unit_test(only_small_products_share_a_body_across_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
