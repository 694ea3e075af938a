// What the scheduler makes of many small operations, and of convolutional layers.
#include "support/plans.h"
#include "transform/arithmetic.h"
#include "transform/optimizer.h"

static void splits_and_joins_cost_no_stage(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_value x = state(graph, CN_SHAPE(2, 33));
    clnet_value halves[] = {cn_unary(graph, CN_EXP, clnet_slice(graph, x, 0, 0, 1, 1)),
                            cn_unary(graph, CN_SIN, clnet_slice(graph, x, 0, 1, 1, 1))};
    clnet_probe(graph, "sum",
                cn_reduce(graph, CLNET_REDUCE_SUM, clnet_concat(graph, 2, halves, 0), 1));
    cn_plan *plan = plan_for(graph, &cpu, CLNET_SCHEDULE_WIDE);
    assert_int_equal(step_of(plan)->stages.count, 3);
    assert_int_equal(step_of(plan)->launches.count, 2);
    cn_plan_destroy(plan);
}

static cn_plan *ragged_branches(int count) {
    clnet_graph *graph = clnet_graph_create();
    for (int i = 0; i < count; i++) {
        clnet_value x = state(graph, CN_SHAPE(20 + i % 50));
        clnet_value scaled = cn_binary(graph, CN_MUL, x, clnet_scalar(graph, 2 + i));
        clnet_set_next(graph, x, cn_unary(graph, CN_TANH, scaled));
    }
    return plan_for(graph, &gpu, CLNET_SCHEDULE_WIDE);
}

static void ragged_branches_share_one_body_and_launch(void **unused) {
    (void)unused;
    cn_plan *few = ragged_branches(100);
    cn_plan *many = ragged_branches(1000);
    assert_int_equal(step_of(many)->launches.count, 1);
    assert_int_equal(step_of(many)->bodies.count, 1);
    assert_in_range(source_length(many), source_length(few), source_length(few) + 10);
    cn_plan_destroy(few);
    cn_plan_destroy(many);
}

static void joins_of_joins_go_straight_to_their_probe(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_value joined = cn_unary(graph, CN_EXP, state(graph, CN_SHAPE(2, 33)));
    for (int i = 0; i < 999; i++) {
        clnet_value part = cn_unary(graph, CN_EXP, state(graph, CN_SHAPE(1 + i % 3, 33)));
        joined = clnet_concat(graph, 2, (clnet_value[]){joined, part}, 0);
    }
    clnet_probe(graph, "all", joined);
    cn_plan *plan = plan_for(graph, &gpu, CLNET_SCHEDULE_WIDE);
    assert_int_equal(step_of(plan)->stages.count, 1000);
    assert_int_equal(step_of(plan)->launches.count, 1);
    assert_int_equal(step_of(plan)->scratch_bytes, 0);
    cn_plan_destroy(plan);
}

// A chain of seeded operations, in which no stretch repeats.
static size_t source_of_chain(int length) {
    static const cn_scalar_op ops[] = {CN_ADD, CN_SUB, CN_MUL, CN_MAX, CN_TANH};
    clnet_graph *graph = clnet_graph_create();
    clnet_value first = clnet_input(graph, "x", CLNET_F32, 1, (int64_t[]){32});
    clnet_value x = first;
    uint64_t seed = 0;
    for (int i = 0; i < length; i++)
        x = cn_binary(graph, ops[(int)(5 * next_uniform(&seed))], x, first);
    clnet_probe(graph, "y", x);
    cn_plan *plan = plan_for(graph, &cpu, CLNET_SCHEDULE_AUTO);
    size_t bytes = source_length(plan);
    cn_plan_destroy(plan);
    return bytes;
}

static void code_follows_the_kinds_of_operation(void **unused) {
    (void)unused;
    size_t few = source_of_chain(200);
    assert_in_range(source_of_chain(2000), 1, 2 * few);
    assert_in_range(source_of_chain(20000), 1, 2 * few);
}

static int count_stages(const cn_plan *plan, cn_stage_kind kind) {
    int count = 0;
    CN_EACH (stage, step_of(plan)->stages)
        count += stage->kind == kind;
    return count;
}

static void products_with_one_matrix_merge(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_value w = state(graph, CN_SHAPE(64, 64));
    for (int i = 0; i < 20; i++) {
        clnet_value x = state(graph, CN_SHAPE(1 + i % 2, 64));
        for (int layer = 0; layer < 2; layer++)
            x = cn_unary(graph, CN_TANH, clnet_matmul(graph, x, w));
        clnet_probe(graph, cn_phrase_of("y%d", i).text, x);
    }
    cn_plan *plan = plan_for(graph, &cpu, CLNET_SCHEDULE_AUTO);
    assert_int_equal(count_stages(plan, CN_STAGE_REDUCE), 0);
    assert_int_equal(count_stages(plan, CN_STAGE_PRODUCT), 2);
    CN_EACH (stage, step_of(plan)->stages)
        assert_true(stage->kind != CN_STAGE_PRODUCT || cn_product_rows(stage) == 30);
    cn_plan_destroy(plan);
}

// Two convolutions with biases and relus, and a dense layer stored as PyTorch does, under Adam.
static clnet_graph *training_step(void) {
    clnet_graph *graph = clnet_graph_create();
    clnet_value x = state(graph, CN_SHAPE(32, 1, 12, 12));
    clnet_value learnt[5] = {0};
    for (int i = 0; i < 4; i += 2) {
        learnt[i] = state(graph, CN_SHAPE(32, i ? 32 : 1, 3, 3));
        learnt[i + 1] = state(graph, CN_SHAPE(32, 1, 1));
        clnet_label(graph, "convolution");
        x = cn_with_number(graph, CN_MAX,
                           cn_add(graph, clnet_conv(graph, x, learnt[i], NULL), learnt[i + 1]), 0);
    }
    learnt[4] = state(graph, CN_SHAPE(512, 2048));
    x = clnet_matmul(graph, cn_reshape(graph, x, CN_SHAPE(32, 2048)),
                     cn_swap_last_axes(graph, learnt[4]));
    clnet_value gradients[5] = {0};
    clnet_gradients(graph, cn_multiply(graph, x, x), 5, learnt, gradients);
    cn_optimizer adam = {.kind = CLNET_OPTIMIZER_ADAM,
                         .rate = clnet_scalar(graph, 0.001),
                         .steps = clnet_step(graph)};
    for (int i = 0; i < 5; i++)
        cn_optimizer_update(graph, &adam, learnt[i], gradients[i]);
    return graph;
}

static int count_stores(const cn_plan *plan, const cn_stage *stage, cn_pool pool) {
    int stores = 0;
    CN_EACH (instruction, stage->code)
        stores +=
            instruction->action == CN_DO_STORE &&
            plan->buffers.items[stage->accesses.items[instruction->access].buffer].pool == pool;
    return stores;
}

static bool applies(const cn_stage *stage, cn_scalar_op op) {
    bool found = false;
    CN_EACH (instruction, stage->code)
        found |= instruction->action == CN_DO_APPLY && instruction->detail == (int)op;
    return found;
}

static void convolutions_take_in_bias_activation_and_optimizer(void **unused) {
    (void)unused;
    for (int i = 0; i < 2; i++) {
        cn_plan *plan = plan_for(training_step(), i ? &gpu : &cpu, CLNET_SCHEDULE_AUTO);
        int activations = 0;
        int updates = 0;
        CN_EACH (stage, step_of(plan)->stages) {
            activations +=
                stage->kind == CN_STAGE_PRODUCT && applies(stage, CN_ADD) && applies(stage, CN_MAX);
            updates += stage->kind != CN_STAGE_MAP && count_stores(plan, stage, CN_POOL_STATE) == 3;
            // Nothing as large as the dense weights is ever transposed.
            assert_true(stage->kind != CN_STAGE_MAP ||
                        cn_stage_points(stage, 0, stage->rank) < 1 << 20);
        }
        assert_int_equal(activations, 2);
        assert_int_equal(updates, 5);
        cn_plan_destroy(plan);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splits_and_joins_cost_no_stage),
        cmocka_unit_test(ragged_branches_share_one_body_and_launch),
        cmocka_unit_test(joins_of_joins_go_straight_to_their_probe),
        cmocka_unit_test(code_follows_the_kinds_of_operation),
        cmocka_unit_test(products_with_one_matrix_merge),
        cmocka_unit_test(convolutions_take_in_bias_activation_and_optimizer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
