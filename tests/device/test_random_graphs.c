// Seeded random graphs against the interpreter, under every schedule. CLNET_TEST_GRAPHS asks for
// more.
#include "graph/build.h"
#include "support/batch_graph.h"
#include "support/check.h"
#include "support/compare.h"
#include "support/random_graph.h"

#include <stdlib.h>
#include <string.h>

static uint64_t graph_count(uint64_t usual) {
    const char *asked = getenv("CLNET_TEST_GRAPHS");
    return asked ? strtoull(asked, NULL, 10) : usual;
}

static void random_graphs_agree_under_every_schedule(void **unused) {
    (void)unused;
    for (uint64_t seed = 0; seed < graph_count(3); seed++) {
        print_message("graph %d\n", (int)seed);
        clnet_graph *graph = clnet_graph_create();
        clnet_graph_set_replicas(graph, 1 + (int64_t)seed % 2);
        // The larger graphs pass the size at which stages share their bodies.
        add_random_graph(graph, seed, seed % 3 == 2 ? 70 : 16);
        for (int schedule = CLNET_SCHEDULE_RESIDENT; schedule <= CLNET_SCHEDULE_NO_BATCH;
             schedule++)
            assert_matches_interpreter(graph, (clnet_schedule)schedule, 5, 1e-5);
        clnet_graph_destroy(graph);
    }
}

static void sliced_graphs_agree(void **unused) {
    (void)unused;
    const char *shape = getenv("CLNET_TARGET");
    if (shape && strcmp(shape, "cpu") != 0)
        skip(); // only the CPU shape has slices
    for (uint64_t seed = 0; seed < graph_count(2); seed++) {
        print_message("graph %d\n", (int)seed);
        clnet_graph *graph = clnet_graph_create();
        clnet_graph_set_replicas(graph, seed % 3 == 2 ? 2 : 1);
        add_batch_graph(graph, seed, seed % 2 ? 7 : 3);
        add_random_graph(graph, seed, seed < 2 ? 0 : 16);
        assert_matches_interpreter(graph, CLNET_SCHEDULE_SLICED, 3, 1e-5);
        clnet_graph_destroy(graph);
    }
}

// On a CPU, other cores take shares of both matrices if they come in time.
static void heavy_levels_of_a_resident_step_agree(void **unused) {
    (void)unused;
    uint64_t seed = 1;
    clnet_graph *graph = clnet_graph_create();
    clnet_value x = random_state(graph, CN_SHAPE(331), -1, 1, &seed);
    clnet_value w = random_state(graph, CN_SHAPE(331, 331), -0.05, 0.05, &seed);
    clnet_value trace = random_state(graph, CN_SHAPE(97, 331), -1, 1, &seed);
    clnet_value y = cn_unary(graph, CN_TANH, clnet_matmul(graph, x, w));
    clnet_binding names[] = {
        {"w", w}, {"x", x}, {"y", y}, {"column", cn_unsqueeze(graph, x, 1)}, {"trace", trace}};
    clnet_set_next(graph, w, clnet_map(graph, "w - 0.001 * column * x", CN_COUNT(names), names));
    clnet_set_next(graph, trace, clnet_map(graph, "0.9 * sin(trace + y)", CN_COUNT(names), names));
    clnet_set_next(graph, x,
                   clnet_slice(graph,
                               clnet_reshape(graph, trace, 1, (int64_t[]){INT64_C(97) * 331}), 0, 0,
                               331, 97));
    clnet_probe(graph, "y", y);
    assert_matches_interpreter(graph, CLNET_SCHEDULE_AUTO, 60, 1e-5);
    clnet_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs_agree_under_every_schedule),
                                       cmocka_unit_test(sliced_graphs_agree),
                                       cmocka_unit_test(heavy_levels_of_a_resident_step_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
