// What the scheduler decides, for devices that are only described.
#include "emit/emit.h"
#include "graph/build.h"
#include "runtime/session.h"
#include "support/check.h"
#include "support/plans.h"
#include "support/random_graph.h"

#include <string.h>

// A layer whose weights learn: W is read for a product and rewritten in each step.
static clnet_graph *learning_layer(int64_t size, int64_t replicas) {
    clnet_graph *graph = clnet_graph_create();
    clnet_graph_set_replicas(graph, replicas);
    clnet_value x = state(graph, CN_SHAPE(size));
    clnet_value error = state(graph, CN_SHAPE(size));
    clnet_value w = state(graph, CN_SHAPE(size, size));
    clnet_probe(graph, "y", cn_unary(graph, CN_TANH, clnet_matmul(graph, x, w)));
    clnet_value change = cn_binary(graph, CN_MUL, cn_unsqueeze(graph, x, 1), error);
    clnet_set_next(graph, w, cn_binary(graph, CN_ADD, w, change));
    return graph;
}

static void a_product_and_its_update_are_one_pass(void **unused) {
    (void)unused;
    for (int i = 0; i < 2; i++) {
        cn_plan *plan = plan_for(learning_layer(97, 1), i ? &gpu : &cpu, CLNET_SCHEDULE_AUTO);
        assert_int_equal(step_of(plan)->stages.count, 1);
        assert_int_equal(step_of(plan)->scratch_bytes, 0);
        cn_plan_destroy(plan);
    }
}

static void an_update_waits_for_the_product_that_reads_its_result(void **unused) {
    (void)unused;
    for (int i = 0; i < 2; i++) {
        clnet_graph *graph = clnet_graph_create();
        clnet_value x = state(graph, CN_SHAPE(97));
        clnet_value w = state(graph, CN_SHAPE(97, 97));
        clnet_value change = cn_binary(graph, CN_MUL, cn_unsqueeze(graph, x, 1), x);
        clnet_value learnt = cn_binary(graph, CN_ADD, w, change);
        clnet_set_next(graph, w, learnt);
        clnet_value late = cn_unary(graph, CN_TANH, x);
        clnet_probe(graph, "y", clnet_matmul(graph, learnt, late));
        cn_plan *plan = plan_for(graph, i ? &gpu : &cpu, CLNET_SCHEDULE_AUTO);
        assert_int_equal(step_of(plan)->stages.count, 2); // one is the tanh
        cn_plan_destroy(plan);
    }
}

static void what_no_step_reads_is_left_to_the_last_step_of_a_launch(void **unused) {
    (void)unused;
    for (int wide = 0; wide < 2; wide++) {
        clnet_graph *graph = clnet_graph_create();
        clnet_value x = state(graph, CN_SHAPE(97));
        clnet_set_next(graph, x, cn_unary(graph, CN_TANH, x));
        clnet_set_next(graph, state(graph, CN_SHAPE(97)), cn_unary(graph, CN_EXP, x));
        cn_plan *plan = plan_for(graph, &cpu, wide ? CLNET_SCHEDULE_WIDE : CLNET_SCHEDULE_AUTO);
        int left = 0;
        CN_EACH (stage, step_of(plan)->stages)
            CN_EACH (instruction, stage->code)
                left += instruction->last_only;
        assert_int_equal(left, wide ? 0 : 2); // the exp and its store
        cn_plan_destroy(plan);
    }
}

static void small_or_replicated_models_are_resident(void **unused) {
    (void)unused;
    const struct {
        const cn_target *target;
        int64_t size;
        int64_t replicas;
        bool resident;
    } cases[] = {{&cpu, 100, 1, true}, {&cpu, 2000, 1, false}, {&cpu, 2000, 8, true},
                 {&gpu, 100, 1, true}, {&gpu, 2000, 1, false}, {&gpu, 300, 264, true}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        cn_plan *plan = plan_for(learning_layer(cases[i].size, cases[i].replicas), cases[i].target,
                                 CLNET_SCHEDULE_AUTO);
        assert_int_equal(step_of(plan)->resident, cases[i].resident);
        if (!cases[i].resident)
            assert_true(step_of(plan)->launches.items[0].groups >=
                        cn_min(32, cases[i].target->compute_units));
        cn_plan_destroy(plan);
    }
}

static void a_long_sum_is_split_to_fill_the_device(void **unused) {
    (void)unused;
    for (int i = 0; i < 2; i++) {
        const cn_target *target = i ? &gpu : &cpu;
        clnet_graph *graph = clnet_graph_create();
        clnet_probe(graph, "sum",
                    cn_reduce(graph, CLNET_REDUCE_SUM, state(graph, CN_SHAPE(10000019)), 1));
        cn_plan *plan = plan_for(graph, target, CLNET_SCHEDULE_AUTO);
        assert_int_equal(step_of(plan)->launches.count, 2);
        assert_true(step_of(plan)->launches.items[0].groups >= target->compute_units);
        cn_plan_destroy(plan);
    }
}

static void splits_suit_any_rank_and_any_terms(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_value turned =
        clnet_transpose(graph, state(graph, CN_SHAPE(3, 3, 3, 3, 3, 3, 3, 257)), NULL);
    clnet_probe(graph, "max",
                cn_reduce(graph, CLNET_REDUCE_MAX, cn_unary(graph, CN_TANH, turned), ~0U));
    clnet_value draws = clnet_random(graph, CLNET_UNIFORM, 1, (int64_t[]){100003});
    clnet_probe(graph, "sum", cn_reduce(graph, CLNET_REDUCE_SUM, draws, 1));
    cn_plan *plan = plan_for(graph, &cpu, CLNET_SCHEDULE_WIDE);
    int splits = 0;
    CN_EACH (stage, step_of(plan)->stages) {
        splits += stage->split_terms > 0;
        assert_true(stage->split_terms == 0 || stage->tiling.inner_axis > 0);
    }
    assert_int_equal(splits, 2);
    cn_plan_destroy(plan);
}

static void clblast_gets_no_buffer_that_it_cannot_reach(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_value a = state(graph, CN_SHAPE(1024, 1024));
    state(graph, CN_SHAPE(1L << 31));
    clnet_probe(graph, "y", clnet_matmul(graph, a, a));
    cn_plan *plan = plan_for(graph, &gpu, CLNET_SCHEDULE_AUTO);
    assert_int_equal(step_of(plan)->launches.items[0].kind, CN_LAUNCH_PRODUCT);
    cn_plan_destroy(plan);
}

static void batches_shrink_on_a_slow_device_and_grow_back(void **unused) {
    (void)unused;
    assert_int_equal(cn_next_batch_steps(1000, 1000, 1000, 0.04), 1000);
    assert_int_equal(cn_next_batch_steps(1000, 1000, 1000, 4), 25);
    assert_int_equal(cn_next_batch_steps(25, 1000, 1, 60), 1);
    assert_int_equal(cn_next_batch_steps(25, 1000, 25, 0.1), 25);
    assert_int_equal(cn_next_batch_steps(25, 1000, 25, 0.001), 50);
}

static void only_a_lone_heavy_resident_step_gets_a_crew(void **unused) {
    (void)unused;
    const struct {
        int64_t size;
        int64_t replicas;
        clnet_schedule schedule;
        bool crew;
    } cases[] = {{300, 1, CLNET_SCHEDULE_AUTO, true},
                 {50, 1, CLNET_SCHEDULE_AUTO, false},
                 {300, 8, CLNET_SCHEDULE_AUTO, false},
                 {300, 1, CLNET_SCHEDULE_RESIDENT, false}};
    cn_target target = cpu;
    target.can_crew = true;
    target.launch_seconds = 20e-6;
    for (int i = 0; i < CN_COUNT(cases); i++) {
        cn_plan *plan =
            plan_for(learning_layer(cases[i].size, cases[i].replicas), &target, cases[i].schedule);
        assert_true(step_of(plan)->resident);
        assert_int_equal(step_of(plan)->launches.items[0].groups > 1, cases[i].crew);
        cn_plan_destroy(plan);
    }
}

static void no_batch_launches_each_operation(void **unused) {
    (void)unused;
    cn_plan *plan = plan_for(learning_layer(33, 1), &cpu, CLNET_SCHEDULE_NO_BATCH);
    // Multiply, sum, tanh, record; multiply, add, commit.
    assert_int_equal(step_of(plan)->launches.count, 7);
    cn_plan_destroy(plan);
}

static void only_large_products_on_a_gpu_go_to_clblast(void **unused) {
    (void)unused;
    const int64_t sizes[] = {24, 128, 1024};
    const cn_launch_kind kinds[] = {CN_LAUNCH_SERIAL, CN_LAUNCH_PRODUCT, CN_LAUNCH_CLBLAST};
    for (int i = 0; i < 3; i++) {
        clnet_graph *graph = clnet_graph_create();
        clnet_value a = state(graph, CN_SHAPE(sizes[i], sizes[i]));
        clnet_probe(graph, "y", cn_unary(graph, CN_TANH, clnet_matmul(graph, a, a)));
        cn_plan *plan = plan_for(graph, &gpu, CLNET_SCHEDULE_AUTO);
        assert_int_equal(step_of(plan)->launches.items[0].kind, kinds[i]);
        // Our own products take in what follows them.
        assert_int_equal(step_of(plan)->stages.count, i == 2 ? 2 : 1);
        cn_plan_destroy(plan);
    }
}

static cn_plan *chain_of_products(int length) {
    clnet_graph *graph = clnet_graph_create();
    clnet_value w = state(graph, CN_SHAPE(64, 64));
    clnet_value x = state(graph, CN_SHAPE(64));
    for (int i = 0; i < length; i++)
        x = cn_unary(graph, CN_TANH, clnet_matmul(graph, x, w));
    clnet_probe(graph, "x", x);
    return plan_for(graph, &cpu, CLNET_SCHEDULE_AUTO);
}

static void a_long_chain_reuses_its_scratch_and_code(void **unused) {
    (void)unused;
    cn_plan *plan = chain_of_products(20000);
    assert_int_equal(step_of(plan)->scratch_bytes, sizeof(float[2][64]));
    assert_in_range(step_of(plan)->bodies.count, 1, 3);
    cn_plan_destroy(plan);
}

static void the_hazard_check_finds_planted_faults(void **unused) {
    (void)unused;
    const char *const faults[] = {"before it is written", "was overwritten", "outside an array"};
    for (int fault = 0; fault < CN_COUNT(faults); fault++) {
        cn_plan *plan = chain_of_products(3);
        cn_stage *stages = step_of(plan)->stages.items;
        if (fault == 0)
            stages[1].level = stages[0].level;
        if (fault == 1)
            plan->buffers.items[plan->buffers.count - 1].offset = 0;
        if (fault == 2)
            stages[0].accesses.items[0].offset++;
        assert_fails(cn_plan_verify(plan), CLNET_ERROR_INTERNAL, faults[fault]);
        cn_plan_destroy(plan);
    }
    cn_plan *plan = plan_for(learning_layer(33, 1), &cpu, CLNET_SCHEDULE_AUTO);
    CN_EACH (access, step_of(plan)->stages.items[0].accesses)
        if (!access->whole && access->strides[0] && access->strides[1])
            access->strides[1] = 0;
    assert_fails(cn_plan_verify(plan), CLNET_ERROR_INTERNAL, "while it is being written");
    cn_plan_destroy(plan);

    // The commit comes last here. Moved to the front, it would overwrite what others still need.
    clnet_graph *graph = clnet_graph_create();
    clnet_value x = state(graph, CN_SHAPE(7));
    clnet_probe(graph, "reversed", clnet_slice(graph, x, 0, 6, 7, -1));
    clnet_set_next(graph, x, clnet_scalar(graph, 1));
    plan = plan_for(graph, &cpu, CLNET_SCHEDULE_AUTO);
    cn_stage *stages = step_of(plan)->stages.items;
    cn_stage commit = stages[1];
    stages[1] = stages[0];
    stages[0] = commit;
    assert_fails(cn_plan_verify(plan), CLNET_ERROR_INTERNAL, "wrong side of its commit");
    cn_plan_destroy(plan);
}

static void the_hazard_check_waits_for_every_part_of_a_concat(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_value parts[] = {state(graph, CN_SHAPE(7)), state(graph, CN_SHAPE(5))};
    clnet_probe(graph, "y", cn_unary(graph, CN_SIN, clnet_concat(graph, 2, parts, 0)));
    cn_plan *plan = plan_for(graph, &cpu, CLNET_SCHEDULE_AUTO);
    cn_stage *stages = step_of(plan)->stages.items;
    stages[1].level = stages[2].level;
    assert_fails(cn_plan_verify(plan), CLNET_ERROR_INTERNAL, "before it is written");
    cn_plan_destroy(plan);
}

static void clblast_gets_only_matrices_that_it_can_read(void **unused) {
    (void)unused;
    for (int i = 0; i < 8; i++) {
        clnet_graph *graph = clnet_graph_create();
        clnet_value sides[] = {state(graph, CN_SHAPE(1024, 1024)),
                               state(graph, CN_SHAPE(1024, 1024))};
        bool repeats = i < 4;
        clnet_value odd = clnet_slice(graph, sides[i % 2], i / 2 % 2, 1023, repeats ? 1 : 1024, -1);
        sides[i % 2] = cn_broadcast(graph, odd, CN_SHAPE(1024, 1024));
        clnet_probe(graph, "y", clnet_matmul(graph, sides[0], sides[1]));
        cn_plan *plan = plan_for(graph, &gpu, CLNET_SCHEDULE_AUTO);
        int calls = 0;
        CN_EACH (stage, step_of(plan)->stages) {
            if (stage->kind != CN_STAGE_CLBLAST)
                continue;
            calls++;
            stage->accesses.items[0].strides[0] = 0;
            assert_fails(cn_plan_verify(plan), CLNET_ERROR_INTERNAL, "cannot read");
        }
        assert_int_equal(calls, !repeats);
        cn_plan_destroy(plan);
    }
}

// Planning ends with the hazard check.
static void random_graphs_plan_with_no_hazard(void **unused) {
    (void)unused;
    for (uint64_t seed = 0; seed < 400; seed++) {
        clnet_graph *graph = clnet_graph_create();
        add_random_graph(graph, seed, 40);
        cn_plan *plan = plan_for(graph, seed % 2 ? &cpu : &gpu, (clnet_schedule)(seed / 2 % 5));
        const cn_routine_plan *step = step_of(plan);
        assert_true(8 * step->partial_count + (step->local_scratch ? step->scratch_bytes : 0) <=
                    plan->target.local_bytes);
        assert_true(source_length(plan) > 0);
        cn_plan_destroy(plan);
    }
}

static void what_the_device_cannot_hold_is_refused(void **unused) {
    (void)unused;
    const int64_t sizes[] = {50000, 1000000};
    const char *const limits[] = {"largest buffer is 8.0 GiB", "memory is 16.0 GiB"};
    cn_plan *plan = NULL;
    for (int i = 0; i < 2; i++) {
        clnet_graph *graph = learning_layer(sizes[i], 1);
        assert_fails(cn_plan_create(graph, &cpu, CLNET_SCHEDULE_AUTO, &plan), CLNET_ERROR_DEVICE,
                     limits[i]);
        assert_contains(clnet_last_error(), "largest array is \"s3\"");
        clnet_graph_destroy(graph);
    }
    clnet_graph *graph = clnet_graph_create();
    clnet_probe(graph, "x", clnet_input(graph, "x", CLNET_F64, 0, NULL));
    assert_fails(cn_plan_create(graph, &gpu, CLNET_SCHEDULE_AUTO, &plan), CLNET_ERROR_DEVICE,
                 "f64");
    clnet_graph_destroy(graph);
}

static void names_never_reach_the_source(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_label(graph, "user_text");
    clnet_probe(graph, "user_text",
                cn_unary(graph, CN_EXP, clnet_input(graph, "user_text", CLNET_F32, 0, NULL)));
    cn_plan *plan = plan_for(graph, &cpu, CLNET_SCHEDULE_AUTO);
    cn_program program;
    assert_ok(cn_emit(plan, &program));
    assert_null(strstr(program.source, "user_text"));
    cn_program_free(&program);
    cn_plan_destroy(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_and_its_update_are_one_pass),
        cmocka_unit_test(an_update_waits_for_the_product_that_reads_its_result),
        cmocka_unit_test(what_no_step_reads_is_left_to_the_last_step_of_a_launch),
        cmocka_unit_test(small_or_replicated_models_are_resident),
        cmocka_unit_test(a_long_sum_is_split_to_fill_the_device),
        cmocka_unit_test(splits_suit_any_rank_and_any_terms),
        cmocka_unit_test(clblast_gets_no_buffer_that_it_cannot_reach),
        cmocka_unit_test(batches_shrink_on_a_slow_device_and_grow_back),
        cmocka_unit_test(only_a_lone_heavy_resident_step_gets_a_crew),
        cmocka_unit_test(no_batch_launches_each_operation),
        cmocka_unit_test(only_large_products_on_a_gpu_go_to_clblast),
        cmocka_unit_test(a_long_chain_reuses_its_scratch_and_code),
        cmocka_unit_test(the_hazard_check_finds_planted_faults),
        cmocka_unit_test(the_hazard_check_waits_for_every_part_of_a_concat),
        cmocka_unit_test(clblast_gets_only_matrices_that_it_can_read),
        cmocka_unit_test(random_graphs_plan_with_no_hazard),
        cmocka_unit_test(what_the_device_cannot_hold_is_refused),
        cmocka_unit_test(names_never_reach_the_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
