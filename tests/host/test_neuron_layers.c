// Layers of neurons: their rates, their spikes, and how the two agree.
#include "support/interpreter.h"
#include "support/layer_cases.h"
#include "transform/arithmetic.h"

#include <math.h>
#include <string.h>

enum { NEURONS = 4 };

static double smooth_lif_rate(double current) {
    double widths = (current - 1) / 0.02;
    if (widths < -100)
        return 1 / (0.002 + 0.02 * (-widths - log(0.02)));
    double drive = widths > 100 ? current - 1 : 0.02 * log1p(exp(widths));
    return 1 / (0.002 + 0.02 * log1p(1 / drive));
}

static void lif_rates_are_smooth_at_every_current(void **state) {
    (void)state;
    const float currents[] = {-1e30F, -1e4F, 0, 0.59F, 0.61F, 0.99F, 1, 1.39F, 1.41F, 5, 1e30F};
    applied_model applied = apply_model(model_of_layer("1", "{'type': 'neurons'}"),
                                        CN_MODEL_TRAINING, CN_COUNT(currents), currents);
    clnet_value slopes = CLNET_NO_VALUE;
    clnet_gradients(applied.graph, applied.y, 1, &applied.x, &slopes);
    interpreter *oracle = interpreter_create(applied.graph, 0);
    for (int i = 0; i < CN_COUNT(currents); i++) {
        double rate = smooth_lif_rate(currents[i]);
        double step = 1e-6 * fmax(1, fabsf(currents[i]));
        double slope = (smooth_lif_rate(currents[i] + step) - smooth_lif_rate(currents[i] - step)) /
                       (2 * step);
        assert_close(interpreter_value(oracle, applied.y)[i], rate, 1e-6 * rate);
        assert_close(interpreter_value(oracle, slopes)[i], slope, 1e-5 * slope + 1e-30);
    }
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);
}

// The outputs for one example, after `steps` time steps if there are any.
static void run_layer(const char *layer, const float x[NEURONS], int steps, double y[NEURONS]) {
    applied_model applied = apply_model(model_of_layer("4", layer),
                                        steps ? CN_MODEL_SPIKING : CN_MODEL_EVALUATING, 1, x);
    interpreter *oracle = interpreter_create(applied.graph, 0);
    if (steps > 1)
        assert_ok(interpreter_run(oracle, steps - 1));
    for (int i = 0; i < NEURONS; i++)
        y[i] = interpreter_value(oracle, applied.y)[i];
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);
}

static void every_type_is_tuned_and_spikes_at_its_rate(void **state) {
    (void)state;
    const char *const types[] = {"lif", "lif_rate", "rectified_linear", "spiking_rectified_linear",
                                 "izhikevich"};
    const float x[NEURONS] = {-3, 0.5F, 1, 2};
    for (int i = 0; i < CN_COUNT(types); i++) {
        cn_phrase layer = cn_phrase_of("{'type': 'neurons', 'neuron': '%s', 'max_rate': 100, "
                                       "'intercept': -0.5, 'parameters': {'amplitude': 0.01}}",
                                       types[i]);
        double rates[NEURONS];
        double spikes[NEURONS];
        run_layer(layer.text, x, 0, rates);
        run_layer(layer.text, x, 1000, spikes);
        assert_close(rates[0], 0, 0.01);
        assert_close(rates[2], 1, 0.03);
        for (int k = 0; k < NEURONS; k++)
            assert_close(spikes[k], rates[k], 0.01 + 0.04 * rates[k]);
    }
}

static void synapses_are_lowpasses(void **state) {
    (void)state;
    clnet_model *model =
        model_of_layer("1", "{'type': 'neurons', 'neuron': 'rectified_linear', 'synapse': 0.002}");
    clnet_model_set_output_synapse(model, 0.1);
    applied_model applied = apply_model(model, CN_MODEL_SPIKING, 1, (float[]){3});
    interpreter *oracle = interpreter_create(applied.graph, 0);
    double inner = 0;
    double outer = 0;
    for (int step = 0; step < 5; step++) {
        inner += (1 - exp(-0.5)) * (3 - inner);
        outer += (1 - exp(-0.01)) * (inner - outer);
        assert_close(interpreter_value(oracle, applied.y)[0], outer, 1e-6 * outer);
        assert_ok(interpreter_run(oracle, 1));
    }
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);
}

// The first example is shown twice, beside other examples and in another row.
static void an_example_depends_on_no_other(void **state) {
    (void)state;
    enum { STEPS = 40, OUTPUTS = 6 };
    const char *const models[] = {
        "'input': 3, 'layers': [{'type': 'dense', 'outputs': 6}, {'type': 'neurons', 'max_rate': "
        "300, 'intercept': -2, 'neuron': 'adaptive_lif', 'synapse': 0.01}]",
        "'input': 3, 'neuron_types': [{'name': 'own', 'constants': 'c = normal()', 'state': 'v = "
        "uniform()', 'step': 'v += c * t + sum(J); output = v', 'rate': 'J'}], 'layers': "
        "[{'type': 'dense', 'outputs': 6}, {'type': 'neurons', 'neuron': 'own'}]"};
    const float batches[2][6] = {{1, 2, -1, 5, 5, 5}, {-4, 0, 3, 1, 2, -1}};
    for (int i = 0; i < CN_COUNT(models); i++) {
        clnet_model *model = model_from(models[i]);
        clnet_graph *graph = clnet_graph_create();
        clnet_value x = clnet_input(graph, "x", CLNET_F32, 2, (int64_t[]){2, 3});
        clnet_value time_step = cn_with_number(graph, CN_MOD, clnet_step(graph), STEPS);
        const clnet_value *states = cn_model_add_states(graph, model);
        clnet_probe_every(graph, "y", cn_model_apply_spiking(graph, model, states, x, time_step),
                          STEPS);
        interpreter *oracle = interpreter_create(graph, 0);
        for (int batch = 0; batch < 2; batch++) {
            interpreter_write(oracle, "x", batches[batch], sizeof batches[batch]);
            assert_ok(interpreter_run(oracle, STEPS));
        }
        const double *y = interpreter_probe(oracle, "y").data;
        assert_memory_equal(y, y + (ptrdiff_t)3 * OUTPUTS, OUTPUTS * sizeof *y);
        assert_memory_not_equal(y, y + OUTPUTS, OUTPUTS * sizeof *y);
        interpreter_destroy(oracle);
        clnet_graph_destroy(graph);
        clnet_model_destroy(model);
    }
}

static void drawn_constants_are_the_same_in_every_run(void **state) {
    (void)state;
    double first[NEURONS];
    for (cn_model_mode mode = CN_MODEL_TRAINING; mode <= CN_MODEL_SPIKING; mode++) {
        clnet_model *model = model_from(
            "'input': 1, 'neuron_types': [{'name': 'own', 'constants': 'c = uniform(1, 2)', "
            "'step': "
            "'output = c'}], 'layers': [{'type': 'dropout'}, {'type': 'dense', 'outputs': 4}, "
            "{'type': 'neurons', 'neuron': 'own'}]");
        applied_model applied = apply_model(model, mode, 2, NULL);
        interpreter *oracle = interpreter_create(applied.graph, mode);
        const double *y = interpreter_value(oracle, applied.y);
        if (mode == CN_MODEL_TRAINING)
            memcpy(first, y, sizeof first);
        assert_memory_equal(y + NEURONS, first, sizeof first);
        assert_true(y[0] >= 1 && y[0] < 2 && y[0] != y[1]);
        interpreter_destroy(oracle);
        applied_model_destroy(&applied);
    }
}

static void silent_neurons_pass_no_gradient(void **state) {
    (void)state;
    applied_model applied = apply_model(
        model_from("'input': 1, 'neuron_types': [{'name': 'own', 'step': 'if J > 0 { output = "
                   "sqrt(J) }'}], 'layers': [{'type': 'neurons', 'neuron': 'own'}, {'type': "
                   "'batch_norm', 'epsilon': 3}]"),
        CN_MODEL_TRAINING, 3, (float[]){-1, 0, 4});
    clnet_value slopes = CLNET_NO_VALUE;
    clnet_gradients(applied.graph, weighted_sum(&applied), 1, &applied.x, &slopes);
    interpreter *oracle = interpreter_create(applied.graph, 0);
    const double *got = interpreter_value(oracle, slopes);
    assert_true(got[0] == 0 && got[1] == 0 && isnormal(got[2]));
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);
}

static void only_neurons_spike(void **state) {
    (void)state;
    applied_model applied =
        apply_model(model_of_layer("1", "{'type': 'relu'}"), CN_MODEL_EVALUATING, 1, NULL);
    cn_model_apply(applied.graph, applied.model, applied.states, applied.x, CN_MODEL_SPIKING);
    assert_fails(clnet_graph_status(applied.graph), CLNET_ERROR_INPUT, "no layer of neurons");
    applied_model_destroy(&applied);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lif_rates_are_smooth_at_every_current),
        cmocka_unit_test(every_type_is_tuned_and_spikes_at_its_rate),
        cmocka_unit_test(synapses_are_lowpasses),
        cmocka_unit_test(an_example_depends_on_no_other),
        cmocka_unit_test(drawn_constants_are_the_same_in_every_run),
        cmocka_unit_test(silent_neurons_pass_no_gradient),
        cmocka_unit_test(only_neurons_spike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
