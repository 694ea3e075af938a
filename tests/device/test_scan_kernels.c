// Scans and their gradients on the device, against the interpreter.
#include "support/check.h"
#include "support/compare.h"
#include "support/scan_cases.h"
#include "transform/arithmetic.h"

// Each step starts from what the last one learnt, so carries must start afresh.
static void check_case(int index, scan_sizes sizes, clnet_schedule schedule, int64_t replicas) {
    clnet_graph *graph = clnet_graph_create();
    clnet_graph_set_replicas(graph, replicas);
    uint64_t seed = 1;
    clnet_value operands[SCAN_OPERANDS];
    for (int i = 0; i < SCAN_OPERANDS; i++)
        operands[i] = random_state(graph, scan_operand_shape(sizes, i), -0.3, 0.3, &seed);
    clnet_value states[] = {operands[0], operands[1], operands[2], operands[3]};
    operands[SCAN_FIRST] =
        cn_add(graph, operands[SCAN_FIRST], clnet_random(graph, CLNET_UNIFORM, 0, NULL));
    scan_case built = scan_case_build(graph, index, operands, false);
    probe_case(graph, built.name, built.last);
    probe_case(graph, built.name, built.stack);
    for (int i = 0; i < SCAN_OPERANDS; i++) {
        probe_case(graph, "gradient", built.gradients[i]);
        clnet_value change = cn_with_number(graph, CN_MUL, built.gradients[i], 0.001);
        clnet_set_next(graph, states[i], cn_subtract(graph, states[i], change));
    }
    assert_matches_interpreter(graph, schedule, 3, 1e-5);
    clnet_graph_destroy(graph);
}

static void resident_bodies_match_the_interpreter(void **state) {
    (void)state;
    check_case(3, (scan_sizes){5, 3, 7}, CLNET_SCHEDULE_RESIDENT, 2);
}

static void wide_bodies_match_the_interpreter(void **state) {
    (void)state;
    check_case(1, (scan_sizes){4, 9, 17}, CLNET_SCHEDULE_WIDE, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(resident_bodies_match_the_interpreter),
                                       cmocka_unit_test(wide_bodies_match_the_interpreter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
