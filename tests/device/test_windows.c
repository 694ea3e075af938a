// Convolutions, pools and their gradients against the interpreter. CLNET_TEST_GRAPHS asks for
// random ones too.
#include "support/check.h"
#include "support/compare.h"
#include "support/window_cases.h"

#include <stdlib.h>

static void windows_match_the_interpreter(void **unused) {
    (void)unused;
    uint64_t seed = 1;
    clnet_graph *graph = clnet_graph_create();
    for (int i = 0; i < window_case_count; i++)
        probe_window_case(graph, &window_cases[i], &seed);
    assert_matches_interpreter(graph, CLNET_SCHEDULE_WIDE, 2, 1e-5);
    clnet_graph_destroy(graph);

    const char *asked = getenv("CLNET_TEST_GRAPHS");
    for (uint64_t number = 0; asked && number < strtoull(asked, NULL, 10); number++) {
        print_message("graph %d\n", (int)number);
        graph = clnet_graph_create();
        clnet_graph_set_replicas(graph, 1 + (int64_t)number % 2);
        for (int i = 0; i < 3; i++) {
            window_case which = random_window_case(&seed);
            probe_window_case(graph, &which, &seed);
        }
        assert_matches_interpreter(graph, (clnet_schedule)(number % 4), 2, 1e-5);
        clnet_graph_destroy(graph);
    }
}

static void winograds_method_matches_the_interpreter(void **unused) {
    (void)unused;
    static const window_case tiled = {
        CONVOLUTION, {4, {3, 17, 10, 7}}, 19, {.extent = {5, 3}, .pad_before = {2, 1}}};
    const char *asked = getenv("CLNET_TEST_GRAPHS");
    uint64_t seed = 1;
    assert_int_equal(setenv("CLNET_CONV", "winograd", 1), 0);
    for (uint64_t number = 0; number <= (asked ? strtoull(asked, NULL, 10) / 2 : 0); number++) {
        clnet_graph *graph = clnet_graph_create();
        window_case which = number == 0 ? tiled : random_winograd_case(&seed);
        probe_window_case(graph, &which, &seed);
        assert_matches_interpreter(graph, number % 2 ? CLNET_SCHEDULE_WIDE : CLNET_SCHEDULE_SLICED,
                                   2, 1e-5);
        clnet_graph_destroy(graph);
    }
    assert_int_equal(unsetenv("CLNET_CONV"), 0);
}

// They lie in another order on the device, which nothing outside may show.
static void learnt_weights_are_written_and_read_in_their_own_order(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_value x =
        clnet_state(graph, "x", CLNET_F32, 3, (int64_t[]){1, 2, 2}, (float[]){1, 2, 3, 4});
    clnet_value w = clnet_state(graph, "w", CLNET_F32, 3, (int64_t[]){3, 2, 2}, NULL);
    clnet_value gradient = CLNET_NO_VALUE;
    clnet_gradients(graph, clnet_conv(graph, x, w, NULL), 1, &w, &gradient);
    clnet_set_next(graph, w, cn_binary(graph, CN_ADD, w, gradient));
    clnet_session *session = test_session(graph, CLNET_SCHEDULE_AUTO, 0);
    float values[12];
    for (int i = 0; i < 12; i++)
        values[i] = (float)(10 * i);
    assert_ok(clnet_session_write(session, "w", values, sizeof values));
    assert_ok(clnet_session_run(session, 1, NULL));
    assert_ok(clnet_session_read(session, "w", values, sizeof values));
    for (int i = 0; i < 12; i++)
        assert_close(values[i], 10 * i + i % 4 + 1, 0);
    clnet_session_destroy(session);
    clnet_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_match_the_interpreter),
        cmocka_unit_test(winograds_method_matches_the_interpreter),
        cmocka_unit_test(learnt_weights_are_written_and_read_in_their_own_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
