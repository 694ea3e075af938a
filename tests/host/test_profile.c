// Costs, pictures and profiles of plans, with made-up times.
#include "base/printable.h"
#include "graph/build.h"
#include "runtime/profile.h"
#include "support/folder.h"

#include <jansson.h>
#include <string.h>

#define AWKWARD "a\"b\\c&lt;\n\xff\xc3\xa9"

static const cn_target gpu = {.shape = CN_GPU_SHAPE,
                              .compute_units = 132,
                              .vector_width = 1,
                              .group_size = 256,
                              .local_bytes = 49152,
                              .largest_buffer = 1L << 34,
                              .memory_bytes = 1L << 36,
                              .launch_seconds = 6e-6,
                              .barrier_seconds = 3e-7,
                              .unit_rate = 5e10};

static clnet_value input(clnet_graph *graph, const char *name, cn_shape shape) {
    return clnet_input(graph, name, CLNET_F32, shape.rank, shape.dims);
}

// Takes over the graph.
static cn_plan *plan_for(clnet_graph *graph, clnet_schedule schedule) {
    cn_plan *plan = NULL;
    assert_ok(cn_plan_create(graph, &gpu, schedule, &plan));
    clnet_graph_destroy(graph);
    return plan;
}

// Takes over the graph. The profile has a row for each launch.
static clnet_profile *profile_for(clnet_graph *graph, clnet_schedule schedule) {
    cn_plan *plan = plan_for(graph, schedule);
    clnet_profile *profile = NULL;
    assert_ok(clnet_profile_create(&profile));
    int session = cn_profile_add_session(profile, plan, false, &(clnet_report){0});
    for (int i = 0; i < plan->routines[CN_STEP_ROUTINE].launches.count; i++) {
        cn_profile_row row;
        assert_ok(cn_profile_make_row(profile, session, plan, CN_STEP_ROUTINE, i, &row));
        assert_ok(CN_PUSH(&profile->arena, profile->rows, row));
    }
    cn_plan_destroy(plan);
    return profile;
}

static cn_cost cost_of(clnet_graph *graph, int64_t first_step, int64_t steps) {
    clnet_profile *profile = profile_for(graph, CLNET_SCHEDULE_AUTO);
    cn_cost sum = {0};
    CN_EACH (row, profile->rows) {
        cn_profile_count(row, first_step, steps);
        sum = (cn_cost){sum.flops + row->launch.flops, sum.bytes + row->launch.bytes};
    }
    clnet_profile_destroy(profile);
    return sum;
}

// y = tanh(x w), where each part has its own name.
static clnet_graph *layer(int64_t rows, const char *name) {
    clnet_graph *graph = clnet_graph_create();
    clnet_value x = input(graph, "x", CN_SHAPE(rows, 70));
    clnet_value w = input(graph, "w", CN_SHAPE(70, 90));
    clnet_label(graph, name);
    clnet_value sums = clnet_matmul(graph, x, w);
    clnet_label(graph, "squash");
    clnet_probe(graph, "y", cn_unary(graph, CN_TANH, sums));
    return graph;
}

static void costs_are_those_of_the_formulas(void **state) {
    (void)state;
    cn_cost cost = cost_of(layer(500, "dense"), 0, 1);
    assert_close(cost.flops, 500 * 90 * (2 * 70 + 1), 0);
    assert_close(cost.bytes, 4 * (500 * 70 + 70 * 90 + 500 * 90), 0);

    // Windows overlap, and must not count an element once for each.
    clnet_graph *graph = clnet_graph_create();
    clnet_value images = input(graph, "x", CN_SHAPE(8, 16, 20, 20));
    clnet_probe(graph, "y",
                clnet_conv(graph, images, input(graph, "w", CN_SHAPE(32, 16, 5, 5)), NULL));
    cost = cost_of(graph, 0, 1);
    assert_close(cost.flops, 2.0 * 8 * 32 * 16 * 16 * 16 * 25, 0);
    double arrays = 4.0 * (8 * 16 * 400 + 32 * 16 * 25 + 8 * 32 * 256);
    assert_true(cost.bytes >= arrays && cost.bytes <= 3 * arrays); // a change of layout copies

    // A long sum is split into parts, of which the last is short.
    graph = clnet_graph_create();
    clnet_probe(
        graph, "y",
        clnet_reduce(graph, CLNET_REDUCE_SUM, input(graph, "x", CN_SHAPE(10000019)), 0, NULL));
    assert_close(cost_of(graph, 0, 1).flops, 10000019, 2000);

    // Three replicas record in the steps 9 and 19.
    graph = clnet_graph_create();
    clnet_graph_set_replicas(graph, 3);
    clnet_probe_every(graph, "y", input(graph, "x", CN_SHAPE(7)), 10);
    assert_close(cost_of(graph, 9, 20).bytes, 3 * 2 * 7 * (4 + 4), 0);
}

static void a_fused_launch_has_all_its_names(void **state) {
    (void)state;
    clnet_profile *profile = profile_for(layer(500, "dense"), CLNET_SCHEDULE_AUTO);
    clnet_profile_launch launch = {.size = sizeof launch};
    assert_ok(clnet_profile_describe_launch(profile, 0, &launch));
    assert_string_equal(cn_names_phrase(launch.name_count, launch.names, 99).text, "dense, squash");
    assert_fails(clnet_profile_describe_launch(profile, 1, &launch), CLNET_ERROR_INPUT, "number 1");
    clnet_profile_destroy(profile);
}

static void names_are_made_printable(void **state) {
    (void)state;
    assert_string_equal(cn_printable(AWKWARD, 99).text, "a\"b\\c&lt;??\xc3\xa9");
    assert_string_equal(cn_printable("\x1b[0m\xc2\x9b\xc0\x80\xed\xa0\x80\xe2\x82", 99).text,
                        "?[0m?????????");
    assert_string_equal(cn_printable("ab\xc3\xa9", 3).text, "ab...");
    assert_string_equal(cn_names_phrase(4, (const char *[]){"aa", "bb", "cc", "d"}, 7).text,
                        "aa, bb and 2 more");
}

static void the_picture_shows_what_flows(void **state) {
    (void)state;
    cn_plan *plan = plan_for(layer(500, AWKWARD), CLNET_SCHEDULE_NO_BATCH);
    cn_text text = {0};
    assert_ok(cn_plan_draw(plan, &text));
    assert_contains(text.bytes, "r1_inputs -> r1_launch0 [label=\"x, w\\n161.3 KiB\"");
    assert_contains(
        text.bytes,
        "r1_launch0 -> r1_launch1 [label=\"a\\\"b\\\\c&amp;lt;??\xc3\xa9\\n175.8 KiB\"");
    assert_contains(text.bytes, "-> r1_probes [label=\"y\\n175.8 KiB\"");
    assert_null(strstr(text.bytes, "r1_inputs -> r1_launch1"));
    assert_null(strstr(text.bytes, "r1_state"));
    cn_text_free(&text);
    cn_plan_destroy(plan);
}

static clnet_profile_totals totals_of(clnet_profile *profile) {
    clnet_profile_totals totals = {.size = sizeof totals};
    assert_ok(clnet_profile_summarize(profile, &totals));
    return totals;
}

static void add(clnet_profile *profile, cn_command_kind kind, double queued, double start,
                double end) {
    cn_profile_add(
        profile,
        (cn_command){.kind = kind, .amount = 1, .queued = queued, .start = start, .end = end});
}

static void each_moment_counts_once(void **state) {
    (void)state;
    clnet_profile *profile = profile_for(layer(500, "dense"), CLNET_SCHEDULE_AUTO);
    assert_string_equal(totals_of(profile).verdict, "No step has run.");
    add(profile, CN_UPLOAD, 100, 101, 104);   // a gap of 1
    add(profile, CN_KERNEL, 101, 103, 110);   // hides 1 of the upload
    add(profile, CN_DOWNLOAD, 102, 105, 106); // wholly hidden
    add(profile, CN_KERNEL, 115, 117, 120);   // 5 on the host, and a gap of 2
    add(profile, CN_DOWNLOAD, 116, 119, 124); // 4 of it show
    cn_profile_add(profile,
                   (cn_command){.queued = 130, .start = 131, .end = 132, .in_a_row = true});
    clnet_profile_totals totals = totals_of(profile);
    const double got[] = {totals.seconds,          totals.kernel_seconds, totals.upload_seconds,
                          totals.download_seconds, totals.gap_seconds,    totals.host_seconds};
    const double wanted[] = {32, 11, 2, 4, 10, 5};
    for (int i = 0; i < CN_COUNT(got); i++)
        assert_close(got[i], wanted[i], 0);
    assert_int_equal(totals.downloads, 2);
    clnet_profile_destroy(profile);
}

static void the_verdict_names_the_limit(void **state) {
    (void)state;
    const struct {
        int64_t rows;
        cn_job_kind job;
        double host, gap, kernel, download;
        const char *verdict;
        bool shared;
    } cases[] = {
        {1, CN_SIMULATING, 0, 0, 1, 0,
         "This model fills 1 of 132 compute units; add replicas or use the CPU.", false},
        {50000, CN_TRAINING, 1, 0, 3, 0, "step 0 (dense, squash) takes the most, 75% of the time",
         false},
        {50000, CN_INFERRING, 0, 0, 1, 3, "Copies to and from the device take 75% of the time;",
         false},
        {50000, CN_INFERRING, 3, 0, 1, 0, "waits for the host for 75% of the time; put a larger",
         false},
        {50000, CN_TRAINING, 0, 3, 1, 0, "75% of the time spent between them; use a larger batch",
         false},
        {1, CN_TRAINING, 0, 0, 2e-6, 0, "with 2.0 us of work in the mean launch", false},
        {50000, CN_TRAINING, 3, 0, 1, 0,
         "or the other devices for 75% of the time; use a larger batch, or use fewer devices.",
         true},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_profile *profile =
            profile_for(layer(cases[i].rows, "dense"),
                        cases[i].rows > 1 ? CLNET_SCHEDULE_AUTO : CLNET_SCHEDULE_RESIDENT);
        cn_profile_set_job(profile, cases[i].job, cases[i].shared);
        double start = cases[i].download + cases[i].host + cases[i].gap;
        add(profile, CN_DOWNLOAD, 0, 0, cases[i].download);
        add(profile, CN_KERNEL, start - cases[i].gap, start, start + cases[i].kernel);
        assert_contains(totals_of(profile).verdict, cases[i].verdict);
        clnet_profile_destroy(profile);
    }
}

static void a_long_trace_keeps_its_ends(void **state) {
    (void)state;
    enum { COMMANDS = 5 * CN_TRACE_HALF + 17 };
    clnet_profile *profile = profile_for(layer(500, AWKWARD), CLNET_SCHEDULE_AUTO);
    for (int i = 0; i < COMMANDS; i++)
        add(profile, CN_KERNEL, 7, 7 + 1e-3 * i, 7 + 1e-3 * i + 250e-6);
    assert_ok(clnet_profile_save_trace(profile, "trace.json"));
    assert_fails(clnet_profile_save_trace(profile, "no/trace.json"), CLNET_ERROR_IO, "no/trace");
    json_t *trace = json_load_file("trace.json", 0, NULL);
    json_t *events = json_object_get(trace, "traceEvents");
    int64_t next = 0; // the number of the command
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        json_t *left_out = json_object_get(json_object_get(event, "args"), "commands");
        if (left_out) {
            assert_int_equal(next, CN_TRACE_HALF);
            assert_int_equal(json_integer_value(left_out), COMMANDS - 2 * CN_TRACE_HALF);
            next += json_integer_value(left_out);
        } else if (json_object_get(event, "dur")) {
            assert_string_equal(json_string_value(json_object_get(event, "name")),
                                "a\"b\\c&lt;??\xc3\xa9, squash");
            assert_close(json_number_value(json_object_get(event, "ts")), 1e3 * (double)next++, 0);
            assert_close(json_number_value(json_object_get(event, "dur")), 250, 0);
        }
    }
    assert_int_equal(next, COMMANDS);
    json_decref(trace);
    clnet_profile_destroy(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(costs_are_those_of_the_formulas),
        cmocka_unit_test(a_fused_launch_has_all_its_names),
        cmocka_unit_test(names_are_made_printable),
        cmocka_unit_test(the_picture_shows_what_flows),
        cmocka_unit_test(each_moment_counts_once),
        cmocka_unit_test(the_verdict_names_the_limit),
        test_in_folder(a_long_trace_keeps_its_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
