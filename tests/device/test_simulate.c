// Whole simulations on the device.
#include "io/npz.h"
#include "support/folder.h"
#include "support/interpreter.h"
#include "support/networks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static clnet_device *device;
static cn_arena arena;

static int open_device(void **state) {
    (void)state;
    return clnet_device_create(NULL, NULL, &device) != CLNET_OK;
}

static int close_device(void **state) {
    (void)state;
    cn_arena_free(&arena);
    clnet_device_destroy(device);
    return 0;
}

static clnet_status simulate(const clnet_network *network, double seconds,
                             clnet_simulate_options options, clnet_report *report) {
    options.size = sizeof options;
    options.out = options.out ? options.out : "out.npz";
    return clnet_simulate(device, network, seconds, &options, report);
}

static const double *result(const char *name, cn_shape shape) {
    cn_npz *npz = NULL;
    cn_array array;
    assert_ok(cn_npz_open("out.npz", &npz));
    assert_ok(cn_npz_read(npz, name, CLNET_F64, &arena, &array));
    cn_npz_close(npz);
    assert_string_equal(cn_shape_phrase(&array.shape).text, cn_shape_phrase(&shape).text);
    return array.data;
}

static clnet_network *load_example(const char *name, const char *override) {
    clnet_network *network = NULL;
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/examples/%s.json", CLNET_SOURCE_DIR, name);
    assert_ok(clnet_network_load(path, override != NULL, &override, &network));
    return network;
}

static bool stop_early(void *context, int64_t done, int64_t total) {
    (void)context;
    (void)total;
    return done == 0;
}

static const char *const lif_ramp =
    "'inputs': [{'name': 'u', 'dimensions': 33, 'function': '0.9 * 1.15 ^ i'}], 'populations': ["
    "{'name': 'a', 'neurons': 33, 'gains': 1, 'biases': 0}], 'connections': [{'from': 'u', 'to':"
    "'a.neurons', 'synapse': null}], 'probes': ['a.neurons']";

static void lif_rates_match_the_closed_form(void **state) {
    (void)state;
    clnet_network *network = network_from(lif_ramp);
    assert_ok(simulate(network, 10, (clnet_simulate_options){0}, NULL));
    const double *spikes = result("a.neurons", CN_SHAPE(10000, 33));
    for (int neuron = 0; neuron < 33; neuron++) {
        double count = 0;
        for (int step = 0; step < 10000; step++)
            count += spikes[step * 33 + neuron] / 1000;
        assert_close(count, 10 * lif_rate(0.9 * pow(1.15, neuron)), 1.1);
    }
    clnet_network_destroy(network);
}

static void an_interrupt_leaves_a_file_of_the_steps_so_far(void **state) {
    (void)state;
    clnet_network *network = network_from(lif_ramp);
    clnet_report report = {.size = sizeof report};
    assert_int_equal(
        simulate(network, 1e6, (clnet_simulate_options){.on_progress = stop_early}, &report),
        CLNET_INTERRUPTED);
    assert_in_range(report.steps, 1, 10000000);
    result("a.neurons", CN_SHAPE(report.steps, 33));
    assert_close(result("t", CN_SHAPE(report.steps))[report.steps - 1], (double)report.steps / 1000,
                 0);
    assert_int_equal(count_entries(".", NULL), 1);
    clnet_network_destroy(network);
}

static clnet_status decline(void *context, const clnet_samples *samples) {
    (void)samples;
    ++*(int *)context;
    return CLNET_INTERRUPTED;
}

static clnet_status count_in_order(void *context, const clnet_samples *samples) {
    assert_int_equal(samples->first, *(int64_t *)context);
    *(int64_t *)context += samples->count;
    return CLNET_OK;
}

static void a_stop_from_the_samples_callback_can_be_resumed(void **state) {
    (void)state;
    clnet_network *network = network_from(lif_ramp);
    assert_ok(simulate(network, 20, (clnet_simulate_options){0}, NULL));
    const double *whole = result("a.neurons", CN_SHAPE(20000, 33));
    int calls = 0;
    clnet_simulate_options options = {
        .checkpoint = "saved", .resume = true, .on_samples = decline, .context = &calls};
    assert_fails(simulate(network, 20, options, NULL), CLNET_INTERRUPTED, "of 20000 steps");
    assert_int_equal(calls, 1);

    int64_t delivered = 0;
    clnet_report report = {.size = sizeof report};
    options.on_samples = count_in_order;
    options.context = &delivered;
    assert_ok(simulate(network, 20, options, &report));
    assert_in_range(report.restored_steps, 1, 19999);
    assert_int_equal(report.restored_steps + report.steps, 20000);
    assert_int_equal(delivered, 20000);
    assert_memory_equal(result("a.neurons", CN_SHAPE(20000, 33)), whole,
                        sizeof *whole * 20000 * 33);
    options.out = "saved";
    assert_fails(simulate(network, 20, options, NULL), CLNET_ERROR_INPUT, "need a file each");
    clnet_network_destroy(network);
}

// Rate neurons, so that no rounding moves a spike. It has each kind of input, synapse and weight.
static const char *const mixture =
    "'inputs': [{'name': 'u', 'noise': 'band_limited', 'cutoff': 20, 'dimensions': 2, 'period': 1,"
    "'deviation': 0.3}, {'name': 'v', 'noise': 'white', 'deviation': 0.01},"
    "{'name': 'rows', 'data': [0.1, -0.4, 0.3], 'period': 0.0075}], 'populations': ["
    "{'name': 'a', 'neurons': 33, 'dimensions': 2, 'neuron': 'rectified_linear'},"
    "{'name': 'b', 'neurons': 7, 'dimensions': 3, 'neuron': 'rectified_linear'}], 'connections': ["
    "{'from': 'u', 'to': 'a', 'learning': 'voja'}, {'from': 'v', 'to': 'b[1]'},"
    "{'from': 'a', 'to': 'b[2,0]', 'synapse': {'type': 'alpha', 'tau': 0.01}, 'name': 'd',"
    " 'learning': 'pes'}, {'from': 'rows', 'to': 'd.pes[0]'},"
    "{'name': 'c', 'from': 'a.neurons', 'to': 'b.neurons', 'transform': {'normal': [0, 1e-4]},"
    " 'learning': ['oja', 'bcm']}],"
    "'probes': [{'target': 'b', 'synapse': 0.01}, {'target': 'c.weights', 'period': 0.05}]";

static void assert_near_to_scale(const double *got, const double *wanted, int count) {
    double scale = 0;
    for (int i = 0; i < count; i++)
        scale = fmax(scale, fabs(wanted[i]));
    assert_true(scale > 0);
    for (int i = 0; i < count; i++)
        assert_close(got[i], wanted[i], 1e-4 * scale);
}

// Over 100 steps.
static void assert_near_to_interpreter(const clnet_network *network, uint64_t seed,
                                       const char *probe, const double *got) {
    clnet_graph *graph = NULL;
    clnet_build_options options = {.size = sizeof options, .seed = seed};
    assert_ok(clnet_network_build(network, &options, &graph));
    interpreter *oracle = interpreter_create(graph, seed);
    assert_ok(interpreter_run(oracle, 100));
    interpreter_samples wanted = interpreter_probe(oracle, probe);
    assert_near_to_scale(got, wanted.data, (int)(wanted.count * wanted.elements));
    interpreter_destroy(oracle);
    clnet_graph_destroy(graph);
}

static void each_replica_matches_a_single_run_and_the_interpreter(void **state) {
    (void)state;
    clnet_network *network = network_from(mixture);
    assert_ok(simulate(network, 0.1, (clnet_simulate_options){.seed = 4, .replicas = 3}, NULL));
    const double *values = result("b", CN_SHAPE(3, 100, 3)) + 600;
    const double *weights = result("c.weights", CN_SHAPE(3, 2, 7, 33)) + 924;
    assert_close(result("t_c.weights", CN_SHAPE(2))[1], 0.1, 0);
    assert_ok(simulate(network, 0.1, (clnet_simulate_options){.seed = 6}, NULL));
    assert_near_to_scale(values, result("b", CN_SHAPE(100, 3)), 300);
    assert_near_to_interpreter(network, 6, "b", values);
    assert_near_to_interpreter(network, 6, "c.weights", weights);
    clnet_network_destroy(network);
}

static void memristors_keep_their_accuracy_in_single_precision(void **state) {
    (void)state;
    clnet_network *network = network_from(
        "'inputs': [{'name': 'u', 'dimensions': 33, 'function': 'i % 3'}, {'name': 'error',"
        "'dimensions': 7, 'function': 'i - 2.5'}], 'nodes': [{'name': 'n', 'dimensions': 7}],"
        "'connections': [{'name': 'c', 'from': 'u', 'to': 'n', 'transform': 0, 'learning': 'mpes'},"
        "{'from': 'error', 'to': 'c.mpes'}], 'probes': [{'target': 'c.weights', 'period': 0.05}]");
    assert_ok(simulate(network, 0.1, (clnet_simulate_options){0}, NULL));
    assert_near_to_interpreter(network, 0, "c.weights", result("c.weights", CN_SHAPE(2, 7, 33)));
    clnet_network_destroy(network);
}

// Runs an example for 30 s, and returns its mean squared error over the last quarter.
static double score(const char *name, int64_t replicas, clnet_report *report) {
    const char *shape = getenv("CLNET_TARGET");
    // A CPU needs a minute for these in the GPU shape.
    if (shape && strcmp(shape, "gpu") == 0 && !getenv("CLNET_TEST_FULL"))
        skip();
    clnet_network *network = load_example(name, NULL);
    assert_ok(simulate(network, 30, (clnet_simulate_options){.replicas = replicas}, report));
    clnet_network_destroy(network);
    const double *pre = result("pre", CN_SHAPE(replicas, 30000, 3));
    const double *post = result("post", CN_SHAPE(replicas, 30000, 3));
    result("weights", CN_SHAPE(replicas, 3, 100, 100));
    double sum = 0;
    for (int64_t i = 0; i < replicas * 90000; i++)
        sum += i % 90000 < 67500 ? 0 : pow(pre[i] - post[i], 2);
    return sum / (double)(replicas * 22500);
}

// Without learning the error is about 0.4. tests/peers holds both to their 20-replica scores.
static void pes_learns(void **state) {
    (void)state;
    assert_close(score("pes", 4, NULL), 0, 0.21);
}

static void pes_takes_few_launches(void **state) {
    (void)state;
    clnet_report report = {.size = sizeof report};
    score("pes", 1, &report);
    assert_int_equal(report.steps, 30000);
    assert_in_range(report.launches, 1, 99);
}

static void mpes_learns(void **state) {
    (void)state;
    assert_close(score("mpes", 1, NULL), 0, 0.03);
}

static void hopeless_runs_are_refused_before_any_work(void **state) {
    (void)state;
    clnet_network *network = load_example("pes", "neurons=3e6");
    assert_fails(simulate(network, 1, (clnet_simulate_options){0}, NULL), CLNET_ERROR_DEVICE,
                 "pes.json");
    assert_fails(simulate(network, 1, (clnet_simulate_options){.out = "absent/out.npz"}, NULL),
                 CLNET_ERROR_INPUT, "absent");
    assert_fails(simulate(network, 0.0001, (clnet_simulate_options){0}, NULL), CLNET_ERROR_INPUT,
                 "steps of 0.001 s");
    assert_int_equal(count_entries(".", NULL), 0);
    clnet_network_destroy(network);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(lif_rates_match_the_closed_form),
        test_in_folder(an_interrupt_leaves_a_file_of_the_steps_so_far),
        test_in_folder(a_stop_from_the_samples_callback_can_be_resumed),
        test_in_folder(each_replica_matches_a_single_run_and_the_interpreter),
        test_in_folder(memristors_keep_their_accuracy_in_single_precision),
        test_in_folder(pes_learns),
        test_in_folder(pes_takes_few_launches),
        test_in_folder(mpes_learns),
        test_in_folder(hopeless_runs_are_refused_before_any_work),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
