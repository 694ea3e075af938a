// What networks compute, on the interpreter. tests/peers compares the same things with Nengo.
#include "front/network.h"
#include "support/interpreter.h"
#include "support/networks.h"

#include <math.h>
#include <stdio.h>

static clnet_graph *graph;
static interpreter *machine;

static int release(void **state) {
    (void)state;
    interpreter_destroy(machine);
    clnet_graph_destroy(graph);
    machine = NULL;
    graph = NULL;
    return 0;
}

// Takes the network over.
static void run_network(clnet_network *network, int64_t steps, uint64_t seed, int64_t replicas) {
    release(NULL);
    clnet_build_options options = {.size = sizeof options, .seed = seed, .replicas = replicas};
    assert_ok(clnet_network_build(network, &options, &graph));
    clnet_network_destroy(network);
    assert_ok(cn_graph_verify(graph));
    machine = interpreter_create(graph, seed);
    assert_ok(interpreter_run(machine, steps));
}

static void run(const char *keys, int64_t steps) {
    run_network(network_from(keys), steps, 0, 1);
}

static double at(const char *probe, int64_t sample, int64_t element) {
    interpreter_samples samples = interpreter_probe(machine, probe);
    assert_in_range(sample, 0, samples.count - 1);
    return samples.data[sample * samples.replicas * samples.elements + element];
}

static double mean_power(const char *probe, int64_t element, int power) {
    int64_t count = interpreter_probe(machine, probe).count;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += pow(at(probe, i, element), power);
    return sum / (double)count;
}

static void assert_sample(const char *probe, int64_t sample, int count, const double *wanted) {
    assert_int_equal(interpreter_probe(machine, probe).elements, count);
    for (int i = 0; i < count; i++)
        assert_close(at(probe, sample, i), wanted[i], 1e-6 * (1 + fabs(wanted[i])));
}

#define ASSERT_SAMPLE(probe, sample, ...)                                                          \
    assert_sample(probe, sample, CN_COUNT(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})

static void synapses_follow_their_step_responses_one_step_late(void **state) {
    (void)state;
    run("'dt': 0.002, 'inputs': [{'name': 'u', 'function': [1, 't']}], 'probes': ['u',"
        "{'name': 'low', 'target': 'u[0]', 'synapse': 0.01},"
        "{'name': 'delay', 'target': 'u[1]', 'synapse': 0},"
        "{'name': 'alpha', 'target': 'u[0]', 'synapse': {'type': 'alpha', 'tau': 0.01}}]",
        30);
    for (int step = 0; step < 30; step++) {
        double x = step * 0.002 / 0.01;
        ASSERT_SAMPLE("u", step, 1, (step + 1) * 0.002);
        ASSERT_SAMPLE("delay", step, step * 0.002);
        ASSERT_SAMPLE("low", step, 1 - exp(-x));
        ASSERT_SAMPLE("alpha", step, 1 - (1 + x) * exp(-x));
    }
}

static void selections_transforms_and_nodes_add_up_within_a_step(void **state) {
    (void)state;
    run("'parameters': {'d': 2}, 'inputs': [{'name': 'u', 'dimensions': 3, 'function': 'i + 1'}],"
        "'nodes': [{'name': 'last', 'dimensions': 4, 'function': ['sum(x)', 'x[0] * d']},"
        "          {'name': 'n', 'dimensions': 4}],"
        "'connections': [{'from': 'n', 'to': 'last', 'synapse': null},"
        "  {'from': 'u[:d]', 'to': 'n[1:3]', 'transform': [10, 20], 'synapse': null},"
        "  {'from': 'u[2,2]', 'to': 'n[3,0]', 'function': 'x * [1, 2]', 'synapse': null},"
        "  {'from': 'u[::-1]', 'to': 'n[::2]', 'transform': [[1, 0, 0], [0, 1, 5]], 'synapse': "
        "null},"
        "  {'from': 'u[-1]', 'to': 'n', 'transform': {'fill': 100}, 'synapse': 0}],"
        "'probes': ['n', 'last']",
        2);
    ASSERT_SAMPLE("n", 0, 9, 10, 47, 3);
    ASSERT_SAMPLE("last", 0, 69, 18);
    ASSERT_SAMPLE("n", 1, 309, 310, 347, 303);
}

static void neurons_start_at_their_intercept_and_reach_their_maximum_rate(void **state) {
    (void)state;
    const struct {
        const char *type;
        double tolerance;
    } cases[] = {{"lif", 1}, {"lif_rate", 1e-3}, {"rectified_linear", 1e-3},
                 {"own", 2}, {"izhikevich", 3},  {"spiking_rectified_linear", 1}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        char keys[1000];
        (void)snprintf(
            keys, sizeof keys,
            "'neuron_types': [{'name': 'own', 'state': 'v = 0', 'step': ['v += 9 * dt * (J - 2)',"
            "  'output = 0', 'if v > 1 { v -= 1; output = 1 / dt }']}],"
            "'inputs': [{'name': 'u', 'function': 2}], 'populations': [{'name': 'a', 'neurons': 3,"
            "'neuron': '%s', 'radius': 2, 'encoders': [3, 1, -1], 'max_rates': [40, 90, 90],"
            "'intercepts': [0, 0.5, -0.9]}], 'connections': [{'from': 'u', 'to': 'a',"
            "'synapse': null}], 'probes': ['a.neurons']",
            cases[i].type);
        run(keys, 1000);
        assert_close(mean_power("a.neurons", 0, 1), 40, cases[i].tolerance);
        assert_close(mean_power("a.neurons", 1, 1), 90, cases[i].tolerance);
        // Izhikevich neurons spike once from their initial voltage.
        assert_close(mean_power("a.neurons", 2, 1), 0, cases[i].tolerance / 2.5);
    }
}

static void adaptation_slows_a_neuron_to_its_fixed_point(void **state) {
    (void)state;
    run("'populations': [{'name': 'a', 'neurons': 1, 'gains': 1, 'biases': 5, 'neuron':"
        "'adaptive_lif', 'parameters': {'tau_n': 0.2, 'inc_n': 0.02}}], 'probes': ['a.adaptation',"
        "{'target': 'a.neurons', 'synapse': 0.3}]",
        3000);
    double rate = at("a.neurons", 2999, 0);
    assert_close(at("a.adaptation", 2999, 0), 0.02 * rate, 0.1);
    assert_close(rate, lif_rate(5 - 0.02 * rate), 3);
}

// Both ways of solving, with more eval points than neurons and with fewer, each over several slabs.
static void decoders_read_out_functions(void **state) {
    (void)state;
    run("'inputs': [{'name': 'u', 'function': [0.8, -1.2]}], 'populations': ["
        "{'name': 'a', 'neurons': 300, 'dimensions': 2, 'radius': 2, 'neuron': 'lif_rate',"
        " 'regularization': 0.01},"
        "{'name': 'b', 'neurons': 600, 'dimensions': 2, 'radius': 2, 'neuron': 'lif_rate',"
        " 'eval_point_count': 200, 'parameters': {'amplitude': 0.01}}],"
        "'connections': [{'from': 'u', 'to': 'a', 'synapse': null},"
        "  {'from': 'a[::-1]', 'to': 'b', 'synapse': null, 'transform': [[1, 0], [0, -1]]}],"
        "'probes': ['b', {'target': 'a', 'function': ['x[0] * x[1]', 'norm(x)', 'x[x[0] > 9]']}]",
        1);
    const double wanted[] = {-0.96, hypot(0.8, 1.2), 0.8};
    for (int i = 0; i < 3; i++)
        assert_close(at("a", 0, i), wanted[i], 0.05);
    assert_close(at("b", 0, 0), -1.2, 0.03);
    assert_close(at("b", 0, 1), -0.8, 0.03);
}

static void default_encoders_and_eval_points_are_uniform(void **state) {
    (void)state;
    enum { POINTS = 4000, MOST = 9 };
    static double values[POINTS * MOST];
    for (int size = 1; size <= MOST; size++) {
        for (int ball = 0; ball < 2; ball++) {
            cn_numbers numbers = {.kind = ball ? CN_NUMBERS_BALL : CN_NUMBERS_SPHERE};
            cn_numbers_write(&numbers, cn_draw_key_for(1, "a", "b"), POINTS, size, values);
            for (int axis = 0; axis < size; axis++) {
                double sum = 0;
                double squares = 0;
                for (int i = 0; i < POINTS; i++) {
                    sum += values[i * size + axis];
                    squares += pow(values[i * size + axis], 2);
                }
                assert_close(sum / POINTS, 0, 0.025);
                assert_close(squares / POINTS, 1.0 / (size + 2 * ball), 0.01);
            }
        }
    }
}

// Neurons whose output is their current, so each rule's first change can be worked out by hand.
static void run_rule(const char *connection, const char *more, const char *probe) {
    char keys[2000];
    (void)snprintf(
        keys, sizeof keys,
        "'dt': 0.5, 'rule_types': [{'name': 'own', 'input': 'signal', 'pre_state': 'trace = 1',"
        "  'state': 'count = 0', 'step': ['trace += pre_raw', 'count += post_raw * trace',"
        "  'w = signal * count / sum(count, pre_axis)']}],"
        "'inputs': [{'name': 'u', 'function': [3, -1]}], 'populations': ["
        "{'name': 'a', 'neurons': 2, 'gains': 1, 'biases': [1, 2], 'neuron': 'rectified_linear'},"
        "{'name': 'b', 'neurons': 3, 'dimensions': 2, 'gains': 2, 'biases': [4, 5, 6],"
        " 'encoders': [[1, 0], [0, 1], [-1, 0]], 'neuron': 'rectified_linear'}],"
        "'connections': [{'name': 'c', %s}%s], 'probes': [{'name': 'p', 'target': '%s'}]",
        connection, more, probe);
    run(keys, 2);
}

#define NEURONS "'from': 'a.neurons', 'to': 'b.neurons', 'transform': {'fill': 1}, "
#define RULE(name, more)                                                                           \
    "{'rule': '" name "', 'pre_synapse': 0, 'parameters': {'learning_rate': 2" more "}}"
#define INTO(rule, from) ", {'from': '" from "', 'to': 'c." rule "', 'synapse': null}"

static void rules_make_their_first_change_in_the_second_step(void **state) {
    (void)state;
    run_rule(NEURONS "'learning': " RULE("pes", ""), INTO("pes", "u"), "c.weights");
    ASSERT_SAMPLE("p", 0, 1, 1, 1, 1, 1, 1);
    ASSERT_SAMPLE("p", 1, -2, -5, 2, 3, 4, 7);
    run_rule("'from': 'a.neurons', 'to': 'b', 'learning': " RULE("pes", ""), INTO("pes", "u"),
             "c.weights");
    ASSERT_SAMPLE("p", 1, -0.5, -3, 0.5, 2);
    run_rule(NEURONS "'learning': " RULE("oja", ", 'beta': 0.5"), "", "c.weights");
    ASSERT_SAMPLE("p", 1, -3, 1, -6.5, -1.5, -11, -5);
    run_rule(NEURONS "'learning': " RULE("bcm", ", 'tau_theta': '0.5 / log(2)'"), "", "c.weights");
    ASSERT_SAMPLE("p", 1, 9, 17, 13.5, 26, 19, 37);
    run_rule(NEURONS "'learning': [" RULE("pes", "") "," RULE("oja", ", 'beta': 0.5") "]",
             INTO("pes", "u"), "c.weights");
    ASSERT_SAMPLE("p", 1, -6, -5, -5.5, 0.5, -8, 1);
    run_rule("'from': 'u', 'to': 'b', 'synapse': null, 'learning': {'rule': 'voja',"
             "'post_synapse': null, 'parameters': {'learning_rate': 0.1}}",
             INTO("voja", "u[0]"), "b.encoders");
    ASSERT_SAMPLE("p", 1, 10, -4, 3.6, -0.4, -2, 0);
}

static void users_rules_keep_state_for_each_side_and_weight(void **state) {
    (void)state;
    run_rule(NEURONS "'learning': 'own'", INTO("own", "u[0]"), "c.weights");
    ASSERT_SAMPLE("p", 1, 1.2, 1.8, 1.2, 1.8, 1.2, 1.8);
    run_rule(NEURONS "'learning': 'own'", "", "c.own.count");
    ASSERT_SAMPLE("p", 0, 8, 12, 10, 15, 12, 18);
    run_rule(NEURONS "'learning': 'own'", "", "c.own.trace");
    ASSERT_SAMPLE("p", 1, 3, 5);
}

// The rule as it is usually stated, which keeps the resistance.
static double pulsed(double resistance) {
    double pulses = pow((fmin(fmax(resistance, 200), 2.3e8) - 200) / 2.3e8, 1 / -0.146);
    return 200 + 2.3e8 * pow(pulses + 1, -0.146);
}

static void memristors_follow_their_power_law(void **state) {
    (void)state;
    run_rule(NEURONS "'learning': {'rule': 'mpes', 'pre_synapse': 1,"
                     "'parameters': {'spread': 0, 'r_start': 2e8}}",
             INTO("mpes", "u"), "c.weights");
    assert_ok(interpreter_run(machine, 8));
    double once = 2e8;
    for (int step = 1; step < 10; step++) {
        // The first neuron's filtered activity starts below 0.5, so it is a pulse behind.
        double before = 1e4 * (1 / once - 1 / 2e8) / (1 / 200.0 - 1 / 2.3e8);
        once = pulsed(once);
        double now = 1e4 * (1 / once - 1 / 2e8) / (1 / 200.0 - 1 / 2.3e8);
        const double wanted[] = {-before, -now, before, now, before, now};
        for (int i = 0; i < 6; i++)
            assert_close(at("p", step, i), wanted[i], 1e-5 * now);
    }
}

static void the_mpes_example_is_the_built_in_rule(void **state) {
    (void)state;
    double weights[2][49];
    for (int built_in = 0; built_in < 2; built_in++) {
        clnet_network *network = NULL;
        assert_ok(clnet_network_load(CLNET_SOURCE_DIR "/examples/mpes.json", 1,
                                     (const char *[]){"neurons=7"}, &network));
        if (built_in) {
            network->learning.items[0].given.rule = "mpes";
            network->connections.items[4].to = "learned.mpes";
        }
        network->probes.items[2].period = 0.1;
        run_network(network, 100, 0, 1);
        for (int i = 0; i < 49; i++)
            weights[built_in][i] = at("weights", 0, i);
    }
    assert_true(weights[0][0] != 0);
    assert_memory_equal(weights[0], weights[1], sizeof weights[0]);
}

static void data_and_noise_have_their_timing_and_spread(void **state) {
    (void)state;
    run("'inputs': [{'name': 'loop', 'data': [[0, 5], [1, 6], [2, 7]], 'period': 0.0025},"
        "{'name': 'held', 'data': [1, 2, 3], 'hold': true},"
        "{'name': 'white', 'noise': 'white', 'deviation': 0.1, 'mean': 0.2},"
        "{'name': 'smooth', 'noise': 'band_limited', 'cutoff': 100, 'period': 2, 'deviation': "
        "0.5}],"
        "'probes': ['loop', 'held', 'white', 'smooth']",
        4000);
    double roughness = 0;
    for (int step = 0; step < 2000; step++) {
        int row = step * 2 / 5 % 3;
        ASSERT_SAMPLE("loop", step, row, row + 5);
        ASSERT_SAMPLE("held", step, fmin(step + 1, 3));
        ASSERT_SAMPLE("smooth", step + 2000, at("smooth", step, 0));
        roughness += pow(at("smooth", step + 1, 0) - at("smooth", step, 0), 2) / 2000;
    }
    double mean = mean_power("white", 0, 1);
    assert_close(mean, 0.2 / sqrt(0.001), 0.2);
    assert_close(mean_power("white", 0, 2) - mean * mean, 10, 0.8);
    assert_close(mean_power("smooth", 0, 2), 0.25, 0.05);
    // With a flat spectrum up to f, a step's change has (2 pi f dt)^2 / 3 of the power.
    assert_close(roughness / mean_power("smooth", 0, 2), pow(0.2 * M_PI, 2) / 3, 0.025);
}

static void replicas_are_single_runs_with_later_seeds(void **state) {
    (void)state;
    const char *keys =
        "'inputs': [{'name': 'u', 'noise': 'white', 'deviation': 0.02}], 'populations': ["
        "{'name': 'a', 'neurons': 7, 'encoders': {'choice': [[1], [-1]]}}, {'name': 'b',"
        "'neurons': 9}], 'connections': [{'from': 'u', 'to': 'a'}, {'from': 'a.neurons', 'to':"
        "'b.neurons', 'transform': {'normal': [0, 1e-3]}, 'learning': 'oja'}],"
        "'probes': [{'target': 'b', 'synapse': 0.01}]";
    double together[3];
    run_network(network_from(keys), 60, 5, 3);
    for (int replica = 0; replica < 3; replica++)
        together[replica] = at("b", 59, replica);
    assert_true(together[0] != together[1]);
    for (int replica = 0; replica < 3; replica++) {
        run_network(network_from(keys), 60, 5 + (uint64_t)replica, 1);
        assert_true(at("b", 59, 0) == together[replica]);
    }
}

static void the_builders_copy_and_come_in_any_order(void **state) {
    (void)state;
    clnet_network *network = clnet_network_create();
    char name[] = "c";
    double matrix[] = {1, 2};
    clnet_learning learning = {.size = sizeof learning, .connection = name, .rule = "grow"};
    clnet_network_add_learning(network, &learning);
    clnet_network_probe probe = {.size = sizeof probe, .target = "n", .period = 0.002};
    clnet_network_add_probe(network, &probe);
    clnet_connection connection = {.size = sizeof connection,
                                   .name = name,
                                   .from = "u",
                                   .to = "n",
                                   .transform =
                                       clnet_numbers_array(network, 2, (int64_t[]){2, 1}, matrix),
                                   .synapse = {CLNET_SYNAPSE_NONE, 0}};
    clnet_network_add_connection(network, &connection);
    name[0] = 'x';
    matrix[0] = 9;
    assert_fails(clnet_network_check(network), CLNET_ERROR_INPUT, "no rule \"grow\"");
    clnet_network_add_rule_type(
        network,
        &(clnet_rule_type){.size = sizeof(clnet_rule_type), .name = "grow", .step = "w *= k"});
    clnet_network_add_node(network, &(clnet_node){sizeof(clnet_node), "n", 2, NULL});
    clnet_network_input input = {.size = sizeof input, .name = "u", .function = "k"};
    clnet_network_add_input(network, &input);
    clnet_network_set_parameter(network, "k", 3);
    clnet_probe_info info = {.size = sizeof info};
    assert_ok(clnet_network_describe_probe(network, 0, &info));
    assert_true(info.elements == 2 && info.period == 2 && !info.spikes);
    run_network(network, 2, 0, 1);
    ASSERT_SAMPLE("n", 0, 9, 18);
}

static bool refuse_to_go_on(void *calls) {
    return ++*(int *)calls < 3;
}

static void building_keeps_its_first_error_and_can_be_stopped(void **state) {
    (void)state;
    clnet_network *network = network_from("'populations': [{'name': 'a', 'neurons': 9}],"
                                          "'probes': ['a']");
    int calls = 0;
    clnet_build_options options = {
        .size = sizeof options, .on_progress = refuse_to_go_on, .context = &calls};
    assert_fails(clnet_network_build(network, &options, &graph), CLNET_INTERRUPTED, "interrupted");
    assert_null(graph);
    assert_int_equal(clnet_numbers_uniform(network, 2, 1), 0);
    clnet_network_set_dt(network, -1);
    assert_fails(clnet_network_check(network), CLNET_ERROR_INPUT, "the low end, 2, is above");
    clnet_network_destroy(network);
    clnet_network_add_node(NULL, NULL);
    assert_fails(clnet_network_check(NULL), CLNET_ERROR_INPUT, "NULL");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(synapses_follow_their_step_responses_one_step_late),
        cmocka_unit_test(selections_transforms_and_nodes_add_up_within_a_step),
        cmocka_unit_test(neurons_start_at_their_intercept_and_reach_their_maximum_rate),
        cmocka_unit_test(adaptation_slows_a_neuron_to_its_fixed_point),
        cmocka_unit_test(decoders_read_out_functions),
        cmocka_unit_test(default_encoders_and_eval_points_are_uniform),
        cmocka_unit_test(rules_make_their_first_change_in_the_second_step),
        cmocka_unit_test(users_rules_keep_state_for_each_side_and_weight),
        cmocka_unit_test(memristors_follow_their_power_law),
        cmocka_unit_test(the_mpes_example_is_the_built_in_rule),
        cmocka_unit_test(data_and_noise_have_their_timing_and_spread),
        cmocka_unit_test(replicas_are_single_runs_with_later_seeds),
        cmocka_unit_test(the_builders_copy_and_come_in_any_order),
        cmocka_unit_test_setup(building_keeps_its_first_error_and_can_be_stopped, release),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
