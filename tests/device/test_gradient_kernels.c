// Every gradient rule on the device, against the interpreter.
#include "support/check.h"
#include "support/compare.h"
#include "support/gradient_cases.h"

static void every_rule_matches_the_interpreter(void **state) {
    (void)state;
    const int64_t sizes[] = {1, 7, 33, 257};
    clnet_graph *graph = clnet_graph_create();
    uint64_t seed = 1;
    for (int i = 0; i < CN_COUNT(sizes); i++) {
        clnet_value operands[2];
        operands[0] = random_state(graph, CN_SHAPE(GRADIENT_CASE_ROWS, sizes[i]), 0.5, 1.5, &seed);
        operands[1] = random_state(graph, CN_SHAPE(sizes[i]), 0.5, 1.5, &seed);
        for (int index = 0; index < gradient_case_count(); index++) {
            gradient_case built = gradient_case_build(graph, index, operands);
            probe_case(graph, built.name, built.gradients[0]);
            probe_case(graph, built.name, built.gradients[1]);
        }
    }
    assert_matches_interpreter(graph, CLNET_SCHEDULE_AUTO, 1, 1e-5);
    clnet_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_rule_matches_the_interpreter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
