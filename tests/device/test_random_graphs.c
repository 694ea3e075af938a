// Seeded random graphs against the interpreter, under every schedule. CLNET_TEST_GRAPHS asks for
// more.
#include "support/check.h"
#include "support/compare.h"
#include "support/random_graph.h"

#include <stdlib.h>

static void random_graphs_agree_under_every_schedule(void **unused) {
    (void)unused;
    const char *asked = getenv("CLNET_TEST_GRAPHS");
    uint64_t count = asked ? strtoull(asked, NULL, 10) : 3;
    for (uint64_t seed = 0; seed < count; seed++) {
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs_agree_under_every_schedule)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
