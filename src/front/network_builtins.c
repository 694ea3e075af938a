// The built-in neuron types and learning rules. docs/networks.md describes them.
// Their states are in users' checkpoints, so each must keep its name and its meaning.
#include "front/network_equations.h"

#include <string.h>

#define PARAMETERS(...)                                                                            \
    .parameter_count = CN_COUNT(((const clnet_parameter[]){__VA_ARGS__})),                         \
    .parameters = (const clnet_parameter[]) {                                                      \
        __VA_ARGS__                                                                                \
    }

#define LIF_RATE "where(J > 1, 1 / (tau_ref + tau_rc * log1p(1 / (J - 1))), 0)"
#define LIF_STATE "voltage = uniform()\nrefractory_time = 0\n"

// The voltage follows its exact path for the part of the step that is not refractory. After a
// spike, solving that path for the threshold says how long ago the refractory period began.
#define LIF_STEP                                                                                   \
    "refractory_time -= dt\n"                                                                      \
    "awake = clip(dt - refractory_time, 0, dt)\n"                                                  \
    "voltage += (voltage - drive) * expm1(awake * (-1 / tau_rc))\n"                                \
    "spiked = voltage > 1\n"                                                                       \
    "output = where(spiked, 1 / dt, 0)\n"                                                          \
    "overshoot = where(spiked, (1 - voltage) / (drive - 1), 0)\n"                                  \
    "refractory_time = where(spiked, tau_ref + dt + tau_rc * log1p(overshoot), refractory_time)\n" \
    "voltage = where(spiked, 0, max(voltage, min_voltage))\n"

static const clnet_neuron_type neuron_types[] = {
    {.name = "lif",
     PARAMETERS({"tau_rc", 0.02}, {"tau_ref", 0.002}, {"min_voltage", 0}),
     .state = LIF_STATE,
     .step = "drive = J\n" LIF_STEP,
     .rate = LIF_RATE,
     .threshold = "1",
     .spiking = true},
    {.name = "lif_rate",
     PARAMETERS({"tau_rc", 0.02}, {"tau_ref", 0.002}),
     .step = "output = " LIF_RATE,
     .rate = LIF_RATE,
     .threshold = "1"},
    {.name = "adaptive_lif",
     PARAMETERS({"tau_rc", 0.02}, {"tau_ref", 0.002}, {"min_voltage", 0}, {"tau_n", 1},
                {"inc_n", 0.01}),
     .state = LIF_STATE "adaptation = 0",
     .step = "drive = J - adaptation\n" LIF_STEP
             "adaptation += dt / tau_n * (inc_n * amplitude * output - adaptation)",
     .rate = LIF_RATE,
     .threshold = "1",
     .spiking = true},
    // Its time is in milliseconds. Below a current of -30, Euler's method makes it fire.
    {.name = "izhikevich",
     PARAMETERS({"tau_recovery", 0.02}, {"coupling", 0.2}, {"reset_voltage", -65},
                {"reset_recovery", 8}),
     .state = "voltage = uniform()\nrecovery = 0",
     .step = "voltage += 1000 * dt * ((0.04 * voltage + 5) * voltage + 140 - recovery +\n"
             "                        max(J, -30))\n"
             "spiked = voltage >= 30\n"
             "output = where(spiked, 1 / dt, 0)\n"
             "voltage = where(spiked, reset_voltage, voltage)\n"
             "recovery += 1000 * dt * tau_recovery * (coupling * voltage - recovery)\n"
             "recovery += where(spiked, reset_recovery, 0)",
     .spiking = true},
    {.name = "rectified_linear",
     .step = "output = max(J, 0)",
     .rate = "max(J, 0)",
     .threshold = "0"},
    {.name = "spiking_rectified_linear",
     .state = "voltage = uniform()",
     .step = "voltage += max(J, 0) * dt\n"
             "spikes = floor(voltage)\n"
             "voltage -= spikes\n"
             "output = spikes * (1 / dt)",
     .rate = "max(J, 0)",
     .threshold = "0",
     .spiking = true},
};

// In each rule the brackets keep the work on vectors, so that a weight costs one product.
static const clnet_rule_type rule_types[] = {
    {.name = "pes",
     PARAMETERS({"learning_rate", 1e-4}),
     .step = "w += (-learning_rate * dt / pre_size * error) * pre"},
    {.name = "bcm",
     PARAMETERS({"learning_rate", 1e-9}, {"tau_theta", 1}),
     .post_state = "theta = 0",
     .step = "theta -= expm1(-dt / tau_theta) * (post_raw - theta)\n"
             "w += (learning_rate * dt * post * (post - theta)) * pre"},
    {.name = "oja",
     PARAMETERS({"learning_rate", 1e-6}, {"beta", 1}),
     .step = "w += (learning_rate * dt * post) * (pre - (beta * post) * w)"},
    {.name = "voja",
     PARAMETERS({"learning_rate", 1e-2}),
     .step = "w += (learning_rate * dt * (1 + signal) * post) * (scale * pre - w)",
     .modifies = CLNET_MODIFIES_ENCODERS,
     .input = CLNET_RULE_INPUT_SIGNAL},
    // A pulse finds the count n that gives the present resistance, and moves to n + 1. Keeping n
    // as state saves that inversion, which would magnify single precision's rounding.
    {.name = "mpes",
     PARAMETERS({"r_min", 200}, {"r_max", 2.3e8}, {"exponent", -0.146}, {"r_start", 1e8},
                {"spread", 0.15}, {"gain", 1e4}, {"threshold", 1e-5}),
     .constants = "low_plus = r_min * (1 + spread * clip(normal(), -3, 3))\n"
                  "low_minus = r_min * (1 + spread * clip(normal(), -3, 3))\n"
                  "high_plus = r_max * (1 + spread * clip(normal(), -3, 3))\n"
                  "high_minus = r_max * (1 + spread * clip(normal(), -3, 3))\n"
                  "c_plus = exponent * (1 + spread * clip(normal(), -3, 3))\n"
                  "c_minus = exponent * (1 + spread * clip(normal(), -3, 3))\n"
                  "start_plus = r_start * (1 + spread * clip(normal(), -3, 3))\n"
                  "start_minus = r_start * (1 + spread * clip(normal(), -3, 3))",
     .state = "g_plus = 1 / start_plus\n"
              "g_minus = 1 / start_minus\n"
              "n_plus = ((clip(start_plus, low_plus, high_plus) - low_plus) /\n"
              "          high_plus) ^ (1 / c_plus)\n"
              "n_minus = ((clip(start_minus, low_minus, high_minus) - low_minus) /\n"
              "           high_minus) ^ (1 / c_minus)",
     .step = "learning = any(abs(error) > threshold)\n"
             "active = learning and pre > 0.5\n"
             "up = error < 0\n"
             "n = where(up, n_plus, n_minus) + 1\n"
             "g = 1 / (where(up, low_plus, low_minus) +\n"
             "         where(up, high_plus, high_minus) * n ^ where(up, c_plus, c_minus))\n"
             "if active and up { n_plus = n; g_plus = g }\n"
             "if active and error > 0 { n_minus = n; g_minus = g }\n"
             "if learning { w = gain / (1 / r_min - 1 / r_max) * (g_plus - g_minus) }"},
};

const clnet_neuron_type *cn_builtin_neuron_types(int *count) {
    *count = CN_COUNT(neuron_types);
    return neuron_types;
}

bool cn_builtin_has_lif_rate(const clnet_neuron_type *type) {
    return type->rate && strcmp(type->rate, LIF_RATE) == 0;
}

const clnet_rule_type *cn_builtin_rule_types(int *count) {
    *count = CN_COUNT(rule_types);
    return rule_types;
}

clnet_status cn_builtin_check_parameter(const clnet_parameter *parameter) {
    static const struct {
        const char *names; // each between spaces
        double sign;
        bool may_be_zero;
        const char *wording;
    } limits[] = {
        {" tau_rc tau_n tau_recovery tau_theta r_min r_max r_start ", 1, false, "positive"},
        {" tau_ref inc_n coupling learning_rate beta spread threshold ", 1, true, "0 or more"},
        {" min_voltage ", -1, true, "0 or less"},
        {" exponent ", -1, false, "negative"},
    };
    for (int i = 0; i < CN_COUNT(limits); i++) {
        bool allowed = parameter->value * limits[i].sign > 0 ||
                       (parameter->value == 0 && limits[i].may_be_zero);
        if (!allowed && strstr(limits[i].names, cn_phrase_of(" %s ", parameter->name).text))
            return CN_FAIL(CLNET_ERROR_INPUT, "%s must be %s, not %g", parameter->name,
                           limits[i].wording, parameter->value);
    }
    if (strcmp(parameter->name, "spread") == 0 && 3 * parameter->value >= 1)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "spread must be below 1/3, so that every resistance is positive, not %g",
                       parameter->value);
    return CLNET_OK;
}
