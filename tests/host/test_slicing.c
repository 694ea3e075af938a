// Which stages the planner runs a slice at a time, and the hazard check's part in that.
#include "support/batch_graph.h"
#include "support/plans.h"
#include "transform/arithmetic.h"

// Two convolutions of 48 channels with a pool between them, whose results go to a state.
static clnet_graph *two_layers(int64_t examples, bool reverses) {
    clnet_graph *graph = clnet_graph_create();
    clnet_window same = {.size = sizeof same, .pad_before = {1, 1}, .pad_after = {1, 1}};
    clnet_window pool = {.size = sizeof pool, .extent = {2, 2}, .stride = {2, 2}};
    clnet_value x = state(graph, CN_SHAPE(examples, 3, 32, 32));
    x = clnet_conv(graph, x, state(graph, CN_SHAPE(48, 3, 3, 3)), &same);
    if (reverses)
        x = clnet_slice(graph, x, 0, examples - 1, examples, -1);
    x = clnet_pool(graph, CLNET_POOL_MAX, x, &pool);
    x = clnet_conv(graph, x, state(graph, CN_SHAPE(48, 48, 3, 3)), &same);
    clnet_set_next(graph, state(graph, cn_shape_of(graph, x)), x);
    return graph;
}

static int sliced_launches(const cn_plan *plan) {
    int count = 0;
    CN_EACH (launch, step_of(plan)->launches)
        count += launch->kind == CN_LAUNCH_SLICED;
    return count;
}

static void layers_that_keep_examples_apart_are_one_launch_in_little_scratch(void **unused) {
    (void)unused;
    cn_plan *wide = plan_for(two_layers(96, false), &cpu, CLNET_SCHEDULE_WIDE);
    cn_plan *plan = plan_for(two_layers(96, false), &cpu, CLNET_SCHEDULE_AUTO);
    assert_int_equal(sliced_launches(wide), 0);
    assert_int_equal(sliced_launches(plan), 1);
    assert_true(step_of(plan)->launches.count <= 2); // the first packs the weights
    assert_true(2 * step_of(plan)->scratch_bytes < step_of(wide)->scratch_bytes);
    cn_plan_destroy(wide);
    cn_plan_destroy(plan);
}

static void a_chain_ends_where_examples_mix(void **unused) {
    (void)unused;
    cn_plan *plan = plan_for(two_layers(96, true), &cpu, CLNET_SCHEDULE_SLICED);
    assert_int_equal(sliced_launches(plan), 2);
    cn_plan_destroy(plan);
}

static void slices_that_would_leave_cores_idle_or_suit_no_cache_are_not_made(void **unused) {
    (void)unused;
    const struct {
        const cn_target *target;
        int64_t examples;
    } cases[] = {{&cpu, 11}, {&cpu, 1}, {&gpu, 96}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        cn_plan *plan =
            plan_for(two_layers(cases[i].examples, false), cases[i].target, CLNET_SCHEDULE_AUTO);
        assert_int_equal(sliced_launches(plan), 0);
        cn_plan_destroy(plan);
    }
}

// Dense layers that learn. Each then subtracts its sum along the `summed` axes, if there are any.
static clnet_graph *dense_layers(int64_t examples, int64_t width, int depth, unsigned summed) {
    clnet_graph *graph = clnet_graph_create();
    clnet_value weights[100];
    clnet_value gradients[100];
    clnet_value x = state(graph, CN_SHAPE(examples, width));
    for (int i = 0; i < depth; i++) {
        weights[i] = state(graph, CN_SHAPE(width, width));
        x = cn_unary(graph, CN_TANH, clnet_matmul(graph, x, weights[i]));
        x = summed ? cn_subtract(graph, x, cn_reduce(graph, CLNET_REDUCE_SUM, x, summed)) : x;
    }
    clnet_gradients(graph, cn_unary(graph, CN_SIN, x), depth, weights, gradients);
    for (int i = 0; i < depth; i++)
        clnet_set_next(graph, weights[i], cn_subtract(graph, weights[i], gradients[i]));
    return graph;
}

static void large_weights_get_no_gradient_for_each_slice(void **unused) {
    (void)unused;
    cn_target two_cores = cpu;
    two_cores.compute_units = 2;
    cn_plan *wide = plan_for(dense_layers(1024, 4096, 3, 0), &two_cores, CLNET_SCHEDULE_WIDE);
    cn_plan *plan = plan_for(dense_layers(1024, 4096, 3, 0), &two_cores, CLNET_SCHEDULE_AUTO);
    assert_true(step_of(plan)->scratch_bytes <= step_of(wide)->scratch_bytes);
    cn_plan_destroy(wide);
    cn_plan_destroy(plan);
}

// A search that went through all stages from each of them would take quadratic time.
static void a_deep_model_is_searched_a_stretch_at_a_time(void **unused) {
    (void)unused;
    cn_plan *plan = plan_for(dense_layers(16, 32, 100, 2), &cpu, CLNET_SCHEDULE_SLICED);
    int sliced = 0;
    CN_EACH (launch, step_of(plan)->launches) {
        int stages = launch->kind == CN_LAUNCH_SLICED ? launch->end_stage - launch->first_stage : 0;
        assert_true(stages <= 512);
        sliced += stages;
    }
    assert_true(sliced > 512);
    cn_plan_destroy(plan);
}

// Of the last stage that reads what its chain holds for each group.
static cn_access *last_passed_read(const cn_plan *plan) {
    cn_access *found = NULL;
    CN_EACH (stage, step_of(plan)->stages)
        CN_EACH (instruction, stage->code)
            if (instruction->action == CN_DO_LOAD &&
                stage->accesses.items[instruction->access].by_group)
                found = &stage->accesses.items[instruction->access];
    assert_non_null(found);
    return found;
}

static void the_hazard_check_finds_faults_in_a_chain(void **unused) {
    (void)unused;
    cn_plan *plan = plan_for(two_layers(96, false), &cpu, CLNET_SCHEDULE_AUTO);
    cn_access *read = last_passed_read(plan);
    read->strides[0] /= 2;
    assert_fails(cn_plan_verify(plan), CLNET_ERROR_INTERNAL, "another slice");
    read->strides[0] *= 2;
    assert_ok(cn_plan_verify(plan));
    // The chain's first array is dead by then in one group, but not in the others.
    const cn_stage *first = step_of(plan)->stages.items;
    while (!first->chain)
        first++;
    int early = first->accesses.items[first->accesses.count - 1].buffer;
    plan->buffers.items[early].offset = plan->buffers.items[read->buffer].offset;
    assert_fails(cn_plan_verify(plan), CLNET_ERROR_INTERNAL, "its chain overwrites");
    cn_plan_destroy(plan);
}

// Planning ends with the hazard check.
static void random_batches_are_sliced_with_no_hazard(void **unused) {
    (void)unused;
    int launches = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        clnet_graph *graph = clnet_graph_create();
        add_batch_graph(graph, seed, 6);
        cn_target target = cpu;
        target.winograd_cost = seed % 2 ? -1 : 0;
        cn_plan *plan = plan_for(graph, &target, CLNET_SCHEDULE_SLICED);
        launches += sliced_launches(plan);
        cn_plan_destroy(plan);
    }
    assert_true(launches > 400);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_that_keep_examples_apart_are_one_launch_in_little_scratch),
        cmocka_unit_test(a_chain_ends_where_examples_mix),
        cmocka_unit_test(slices_that_would_leave_cores_idle_or_suit_no_cache_are_not_made),
        cmocka_unit_test(large_weights_get_no_gradient_for_each_slice),
        cmocka_unit_test(a_deep_model_is_searched_a_stretch_at_a_time),
        cmocka_unit_test(the_hazard_check_finds_faults_in_a_chain),
        cmocka_unit_test(random_batches_are_sliced_with_no_hazard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
