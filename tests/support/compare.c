#include "support/compare.h"

#include "support/check.h"
#include "support/interpreter.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

clnet_device *test_device(void) {
    static clnet_device *device;
    if (!device)
        assert_ok(clnet_device_create(NULL, NULL, &device));
    return device;
}

clnet_session *test_session(const clnet_graph *graph, clnet_schedule schedule, uint64_t seed) {
    clnet_session_options options = {.size = sizeof options, .seed = seed, .schedule = schedule};
    clnet_session *session = NULL;
    assert_ok(clnet_session_create(test_device(), graph, &options, &session));
    return session;
}

recording *recording_create(void) {
    recording *record = calloc(1, sizeof *record);
    assert_non_null(record);
    return record;
}

void recording_destroy(recording *record) {
    for (int i = 0; i < record->count; i++)
        free(record->probes[i].data);
    free(record);
}

static clnet_status append_samples(void *context, const clnet_samples *samples) {
    recording *record = context;
    assert_in_range(samples->probe, 0, CN_COUNT(record->probes) - 1);
    struct recorded_probe *probe = &record->probes[samples->probe];
    int64_t sample_bytes = samples->replicas * samples->elements * cn_type_size(samples->type);
    assert_int_equal(probe->bytes, samples->first * sample_bytes);
    size_t bytes = (size_t)(samples->count * sample_bytes);
    unsigned char *data = realloc(probe->data, probe->bytes + bytes + 1);
    if (!data)
        return CLNET_ERROR_MEMORY;
    memcpy(data + probe->bytes, samples->data, bytes);
    *probe = (struct recorded_probe){samples->type, probe->bytes + bytes, data};
    record->count = (int)cn_max(record->count, samples->probe + 1);
    return CLNET_OK;
}

void record_steps(clnet_session *session, int64_t steps, recording *record) {
    clnet_run_options options = {
        .size = sizeof options, .on_samples = append_samples, .context = record};
    assert_ok(clnet_session_run(session, steps, &options));
}

double recorded(const recording *record, int probe, int64_t element) {
    const void *data = record->probes[probe].data;
    clnet_type type = record->probes[probe].type;
    assert_true((size_t)(element * cn_type_size(type)) < record->probes[probe].bytes);
    return cn_element_real(type, data, element);
}

static bool probe_matches(const recording *record, int probe, const char *name,
                          interpreter_samples wanted, double tolerance) {
    const struct recorded_probe *got = &record->probes[probe];
    int64_t elements = wanted.count * wanted.replicas * wanted.elements;
    assert_int_equal(got->bytes, elements * cn_type_size(got->type));
    double scale = 1;
    for (int64_t i = 0; i < elements; i++)
        scale = isfinite(wanted.data[i]) ? fmax(scale, fabs(wanted.data[i])) : scale;
    for (int64_t i = 0; i < elements; i++) {
        double value = recorded(record, probe, i);
        bool same = value == wanted.data[i] || (isnan(value) && isnan(wanted.data[i]));
        if (got->type == CLNET_I64)
            same = ((const int64_t *)got->data)[i] == wanted.integers[i];
        if (same || (!wanted.integers && fabs(value - wanted.data[i]) <= tolerance * scale))
            continue;
        print_error("probe \"%s\", element %" PRId64 " of %" PRId64 ": %.17g, expected %.17g\n",
                    name, i, elements, value, wanted.data[i]);
        return false;
    }
    return true;
}

void assert_matches_interpreter(const clnet_graph *graph, clnet_schedule schedule, int64_t steps,
                                double tolerance) {
    const uint64_t seed = UINT64_C(0x1234567800000009);
    clnet_session *session = test_session(graph, schedule, seed);
    recording *record = recording_create();
    // In two runs, so that whatever carries from one to the next is checked too.
    record_steps(session, steps / 2, record);
    record_steps(session, steps - steps / 2, record);
    clnet_session_destroy(session);
    interpreter *oracle = interpreter_create(graph, seed);
    assert_ok(interpreter_run(oracle, steps));
    const cn_routine *routine = &graph->routines.items[CN_STEP_ROUTINE];
    assert_true(routine->probes.count > 0);
    int mismatches = 0;
    for (int i = 0; i < routine->probes.count; i++) {
        const char *name = routine->probes.items[i].name;
        mismatches += !probe_matches(record, i, name, interpreter_probe(oracle, name), tolerance);
    }
    interpreter_destroy(oracle);
    recording_destroy(record);
    if (mismatches > 0)
        fail_msg("%d probes differ under schedule %d", mismatches, (int)schedule);
}

static void assert_same_samples(const clnet_graph *before, const clnet_graph *after,
                                double tolerance) {
    interpreter *runs[] = {interpreter_create(before, 3), interpreter_create(after, 3)};
    assert_ok(interpreter_run(runs[0], 4));
    assert_ok(interpreter_run(runs[1], 4));
    CN_EACH (probe, before->routines.items[CN_STEP_ROUTINE].probes) {
        interpreter_samples wanted = interpreter_probe(runs[0], probe->name);
        interpreter_samples got = interpreter_probe(runs[1], probe->name);
        assert_int_equal(got.count * got.elements, wanted.count * wanted.elements);
        for (int64_t i = 0; i < wanted.count * wanted.elements; i++)
            assert_close(got.data[i], wanted.data[i], tolerance);
    }
    interpreter_destroy(runs[0]);
    interpreter_destroy(runs[1]);
}

void assert_passes_keep_meaning(const clnet_graph *graph, cn_product_rules rules) {
    clnet_graph *merged = NULL;
    clnet_graph *lowered = NULL;
    clnet_graph *hoisted = NULL;
    assert_ok(cn_merge_products(graph, &merged));
    assert_ok(cn_lower(merged, rules, &lowered));
    assert_ok(cn_hoist(lowered, &hoisted));
    // Winograd's tables are rounded to f32. All other passes are exact.
    assert_same_samples(graph, hoisted, rules.winograd_cost != 0 ? 1e-5 : 1e-12);
    clnet_graph_destroy(hoisted);
    clnet_graph_destroy(lowered);
    clnet_graph_destroy(merged);
}

clnet_value random_state(clnet_graph *graph, cn_shape shape, double low, double high,
                         uint64_t *seed) {
    int64_t count = cn_shape_elements(&shape);
    float *data = test_calloc((size_t)count + 1, sizeof *data);
    for (int64_t i = 0; i < count; i++)
        data[i] = (float)(low + (high - low) * next_uniform(seed));
    clnet_value state = clnet_state(graph, cn_phrase_of("state%d", graph->nodes.count).text,
                                    CLNET_F32, shape.rank, shape.dims, data);
    test_free(data);
    return state;
}

void probe_case(clnet_graph *graph, const char *what, clnet_value x) {
    cn_shape shape = cn_shape_of(graph, x);
    int number = graph->routines.items[graph->routine].probes.count;
    clnet_probe(graph, cn_phrase_of("%s %s #%d", what, cn_shape_phrase(&shape).text, number).text,
                x);
    assert_ok(clnet_graph_status(graph));
}
