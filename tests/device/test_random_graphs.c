// Seeded random graphs against the interpreter, under every schedule. CLNET_TEST_GRAPHS asks for
// more.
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs_agree_under_every_schedule),
                                       cmocka_unit_test(sliced_graphs_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
