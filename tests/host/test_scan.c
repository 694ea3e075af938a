// Scans, their gradients and their removal, in the interpreter.
#include "emit/emit.h"
#include "graph/scan.h"
#include "support/check.h"
#include "support/interpreter.h"
#include "support/scan_cases.h"
#include "transform/arithmetic.h"
#include "transform/lower.h"
#include "transform/scan_removal.h"

#include <math.h>
#include <string.h>

enum { STEPS = 3, REPLICAS = 2 };

static const scan_sizes all_sizes[] = {{1, 2, 3}, {2, 1, 2}, {5, 2, 3}};
static const char *const operand_names[] = {"first", "sequence", "weight", "bias"};

// The operands learn, so each step differs, and a state that changed too early would show.
static clnet_graph *learning_case(int index, scan_sizes sizes, bool unrolled) {
    clnet_graph *g = clnet_graph_create();
    clnet_graph_set_replicas(g, REPLICAS);
    clnet_value operands[SCAN_OPERANDS];
    for (int i = 0; i < SCAN_OPERANDS; i++) {
        cn_shape shape = scan_operand_shape(sizes, i);
        operands[i] = clnet_state_from(g, operand_names[i],
                                       clnet_random_once(g, CLNET_UNIFORM, shape.rank, shape.dims));
    }
    clnet_value noisy[SCAN_OPERANDS];
    for (int i = 0; i < SCAN_OPERANDS; i++)
        noisy[i] = cn_subtract(g, operands[i], clnet_random(g, CLNET_UNIFORM, 0, NULL));
    scan_case built = scan_case_build(g, index, noisy, unrolled);
    clnet_probe(g, "last", built.last);
    clnet_probe(g, "stack", built.stack);
    clnet_value second[SCAN_OPERANDS];
    clnet_value slopes =
        cn_multiply(g, built.gradients[SCAN_FIRST], built.gradients[SCAN_SEQUENCE]);
    clnet_gradients(g, slopes, SCAN_OPERANDS, operands, second);
    for (int i = 0; i < SCAN_OPERANDS; i++) {
        clnet_probe(g, cn_phrase_of("gradient of %s", operand_names[i]).text, built.gradients[i]);
        clnet_probe(g, cn_phrase_of("second gradient of %s", operand_names[i]).text, second[i]);
        clnet_value change = cn_with_number(g, CN_MUL, built.gradients[i], 0.01);
        clnet_set_next(g, operands[i], cn_subtract(g, operands[i], change));
    }
    return g;
}

static void assert_same_probes(const clnet_graph *graph, const clnet_graph *other, int routine) {
    interpreter *oracles[] = {interpreter_create(graph, 7), interpreter_create(other, 7)};
    for (int i = 0; i < 2; i++)
        assert_ok(interpreter_run_routine(oracles[i], routine, STEPS));
    assert_true(graph->routines.items[routine].probes.count > 0);
    CN_EACH (probe, graph->routines.items[routine].probes) {
        interpreter_samples wanted = interpreter_probe(oracles[0], probe->name);
        interpreter_samples got = interpreter_probe(oracles[1], probe->name);
        assert_int_equal(got.count, STEPS);
        assert_int_equal(got.elements, wanted.elements);
        for (int64_t i = 0; i < STEPS * got.replicas * got.elements; i++)
            if (!(fabs(got.data[i] - wanted.data[i]) <= 1e-10 * (1 + fabs(wanted.data[i]))))
                fail_msg("%s[%d] is %.12g, not %.12g", probe->name, (int)i, got.data[i],
                         wanted.data[i]);
    }
    for (int i = 0; i < 2; i++)
        interpreter_destroy(oracles[i]);
}

static void scans_and_their_gradients_match_unrolled_graphs(void **unused) {
    (void)unused;
    for (int index = 0; index < scan_case_count(); index++) {
        for (int i = 0; i < CN_COUNT(all_sizes); i++) {
            clnet_graph *unrolled = learning_case(index, all_sizes[i], true);
            clnet_graph *scanned = learning_case(index, all_sizes[i], false);
            assert_same_probes(unrolled, scanned, CN_STEP_ROUTINE);
            clnet_graph_destroy(unrolled);
            clnet_graph_destroy(scanned);
        }
    }
}

static void check_differences(int index, scan_sizes sizes) {
    clnet_graph *g = clnet_graph_create();
    clnet_value operands[SCAN_OPERANDS];
    for (int i = 0; i < SCAN_OPERANDS; i++) {
        cn_shape shape = scan_operand_shape(sizes, i);
        operands[i] = clnet_input(g, operand_names[i], CLNET_F64, shape.rank, shape.dims);
    }
    scan_case built = scan_case_build(g, index, operands, false);
    interpreter *oracle = interpreter_create(g, 0);
    double values[SCAN_OPERANDS][64];
    size_t counts[SCAN_OPERANDS];
    uint64_t seed = 1;
    for (int which = 0; which < SCAN_OPERANDS; which++) {
        counts[which] = (size_t)cn_shape_elements(&cn_node_at(g, operands[which])->shape);
        for (size_t i = 0; i < counts[which]; i++)
            values[which][i] = 2 * next_uniform(&seed) - 1;
        interpreter_write(oracle, operand_names[which], values[which], 8 * counts[which]);
    }
    for (int which = 0; which < SCAN_OPERANDS; which++) {
        for (size_t i = 0; i < counts[which]; i++) {
            double losses[3];
            for (int side = 0; side < 3; side++) {
                values[which][i] += side == 1 ? -2e-6 : 1e-6;
                interpreter_write(oracle, operand_names[which], values[which], 8 * counts[which]);
                losses[side] = *interpreter_value(oracle, built.loss);
            }
            double wanted = (losses[0] - losses[1]) / 2e-6;
            assert_close(interpreter_value(oracle, built.gradients[which])[i], wanted,
                         1e-6 * (1 + fabs(wanted)));
        }
    }
    interpreter_destroy(oracle);
    clnet_graph_destroy(g);
}

static void gradients_match_finite_differences(void **unused) {
    (void)unused;
    for (int index = 0; index < scan_case_count(); index++)
        check_differences(index, (scan_sizes){5, 2, 3});
}

static void check_removal(clnet_graph *graph, int routine) {
    clnet_graph *plain = NULL;
    clnet_graph *lowered = NULL;
    clnet_graph *hoisted = NULL;
    assert_ok(cn_remove_scans(graph, &plain));
    for (clnet_value value = 1; value < plain->nodes.count; value++)
        assert_true(cn_node_at(plain, value)->op < CN_TURN);
    assert_same_probes(graph, plain, routine);
    assert_ok(cn_lower(plain, (cn_product_rules){.least_side = 2, .wanted_outputs = 1}, &lowered));
    assert_ok(cn_hoist(lowered, &hoisted));
    assert_same_probes(graph, hoisted, routine);
    clnet_graph_destroy(hoisted);
    clnet_graph_destroy(lowered);
    clnet_graph_destroy(plain);
}

static void removal_keeps_the_meaning(void **unused) {
    (void)unused;
    for (int index = 0; index < scan_case_count(); index++) {
        for (int i = 0; i < CN_COUNT(all_sizes); i++) {
            clnet_graph *graph = learning_case(index, all_sizes[i], false);
            check_removal(graph, CN_STEP_ROUTINE);
            clnet_graph_destroy(graph);
        }
    }
}

static void routines_may_share_a_scan(void **unused) {
    (void)unused;
    clnet_graph *g = clnet_graph_create();
    clnet_value first = clnet_cast(g, clnet_step(g), CLNET_I32);
    cn_scan scan = cn_scan_begin(g, 4);
    clnet_value sum = cn_scan_carry(&scan, first);
    cn_scan_set_next(&scan, sum, cn_add(g, sum, cn_scan_row(&scan, clnet_iota(g, 4))));
    clnet_value loop = cn_scan_end(&scan);
    clnet_probe(g, "total", cn_scan_last(g, loop, sum));
    int other = cn_graph_begin_routine(g, "other");
    clnet_probe(g, "sums", cn_scan_stack(g, loop, sum));
    interpreter *oracle = interpreter_create(g, 0);
    assert_ok(interpreter_run(oracle, 2));
    assert_ok(interpreter_run_routine(oracle, other, 2));
    assert_memory_equal(interpreter_probe(oracle, "total").integers, ((int64_t[]){6, 7}), 16);
    assert_memory_equal(interpreter_probe(oracle, "sums").integers,
                        ((int64_t[]){0, 0, 1, 3, 1, 1, 2, 4}), 64);
    check_removal(g, CN_STEP_ROUTINE);
    check_removal(g, other);
    interpreter_destroy(oracle);
    clnet_graph_destroy(g);
}

typedef struct {
    int nodes;
    int stages;
    int body_products;
    size_t source;
} plan_size;

static plan_size size_for(int64_t turns, const cn_target *target) {
    clnet_graph *g = clnet_graph_create();
    clnet_value operands[SCAN_OPERANDS];
    for (int i = 0; i < SCAN_OPERANDS; i++) {
        // Enough rows that the sum over all turns is cut into parts at either length.
        cn_shape shape = scan_operand_shape((scan_sizes){turns, 256, 64}, i);
        operands[i] = clnet_state(g, operand_names[i], CLNET_F32, shape.rank, shape.dims, NULL);
    }
    scan_case built = scan_case_build(g, 0, operands, false);
    for (int i = 0; i < SCAN_OPERANDS; i++)
        clnet_set_next(g, operands[i], built.gradients[i]);
    cn_plan *plan = NULL;
    cn_program program;
    // Left to itself, the planner would slice the larger arrays, which adds a few stages once.
    assert_ok(cn_plan_create(g, target, CLNET_SCHEDULE_RESIDENT, &plan));
    assert_ok(cn_emit(plan, &program));
    plan_size size = {.nodes = plan->graph->nodes.count, .source = strlen(program.source)};
    for (int routine = 0; routine < plan->graph->routines.count; routine++)
        size.stages += plan->routines[routine].stages.count;
    CN_EACH (prelude, plan->graph->routines.items[CN_STEP_ROUTINE].preludes)
        CN_EACH (stage, plan->routines[prelude->routine].stages)
            size.body_products += prelude->turns == turns && stage->kind == CN_STAGE_PRODUCT;
    cn_program_free(&program);
    cn_plan_destroy(plan);
    clnet_graph_destroy(g);
    return size;
}

static void plans_do_not_grow_with_the_turns(void **unused) {
    (void)unused;
    cn_target target = {.shape = CN_CPU_SHAPE,
                        .compute_units = 1,
                        .vector_width = 8,
                        .group_size = 1,
                        .largest_buffer = 1L << 33,
                        .memory_bytes = 1L << 34,
                        .launch_seconds = 5e-6,
                        .unit_rate = 5e10};
    plan_size few = size_for(10, &target);
    plan_size many = size_for(1000, &target);
    assert_int_equal(many.nodes, few.nodes);
    assert_int_equal(many.stages, few.stages);
    // Only its numbers get longer.
    assert_in_range(many.source, few.source, few.source + few.source / 50);
    // One in each of four bodies: the weight's gradient is taken after the loops.
    assert_int_equal(many.body_products, 4);
}

// ---- Refusals

typedef struct {
    clnet_graph *graph;
    clnet_value x;
    cn_scan scan;
    clnet_value carry;
} open_scan;

static open_scan begun(void) {
    open_scan s = {.graph = clnet_graph_create()};
    s.x = clnet_input(s.graph, "x", CLNET_F32, 1, (int64_t[]){3});
    s.scan = cn_scan_begin(s.graph, 3);
    s.carry = cn_scan_carry(&s.scan, s.x);
    return s;
}

static clnet_value ended(open_scan *s) {
    cn_scan_set_next(&s->scan, s->carry, s->carry);
    return cn_scan_end(&s->scan);
}

static void assert_refused(open_scan s, const char *words) {
    clnet_graph *plain = NULL;
    assert_fails(cn_remove_scans(s.graph, &plain), CLNET_ERROR_INPUT, words);
    assert_null(plain);
    clnet_graph_destroy(s.graph);
}

static void nested_scans_and_draws_are_refused(void **unused) {
    (void)unused;
    open_scan s = begun();
    cn_scan inner = cn_scan_begin(s.graph, 3);
    cn_scan_carry(&inner, s.carry);
    assert_refused(s, "first value is a value of a scan's body, and scans cannot be nested");
    s = begun();
    inner = cn_scan_begin(s.graph, 3);
    cn_add(s.graph, cn_scan_row(&inner, s.x), s.carry);
    assert_refused(s, "scans cannot be nested");
    s = begun();
    clnet_random(s.graph, CLNET_NORMAL, 0, NULL);
    ended(&s);
    assert_refused(s, "cannot draw random numbers");
    s = begun();
    clnet_state_from(s.graph, "start", cn_scan_last(s.graph, ended(&s), s.carry));
    assert_refused(s, "initial value of \"start\": it depends on a changing value");
}

static void mistakes_are_named(void **unused) {
    (void)unused;
    open_scan s = begun();
    cn_scan_begin(s.graph, 0);
    assert_refused(s, "turns, not 0");
    s = begun();
    cn_scan_end(&s.scan);
    assert_refused(s, "has no next value");
    s = begun();
    cn_scan_row(&s.scan, clnet_iota(s.graph, 4));
    assert_refused(s, "3 turns cannot read a sequence of shape [4]");
    s = begun();
    cn_scan_set_next(&s.scan, s.carry, clnet_iota(s.graph, 4));
    assert_refused(s, "next value of a carry: the shape [4] does not broadcast to [3]");
    s = begun();
    cn_scan_last(s.graph, ended(&s), s.x);
    assert_refused(s, "only a carry has a last value");
    s = begun();
    clnet_value loop = ended(&s);
    cn_scan_stack(s.graph, loop, cn_unary(s.graph, CN_NEG, s.carry));
    assert_refused(s, "was not in the body");
    s = begun();
    ended(&s);
    clnet_probe(s.graph, "leak", s.carry);
    assert_refused(s, "\"leak\" is given a value from inside a scan");
    s = begun();
    clnet_value gradient = CLNET_NO_VALUE;
    clnet_gradients(s.graph, cn_scan_last(s.graph, ended(&s), s.carry), 1, &s.carry, &gradient);
    assert_refused(s, "is inside a scan");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scans_and_their_gradients_match_unrolled_graphs),
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(removal_keeps_the_meaning),
        cmocka_unit_test(routines_may_share_a_scan),
        cmocka_unit_test(plans_do_not_grow_with_the_turns),
        cmocka_unit_test(nested_scans_and_draws_are_refused),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
