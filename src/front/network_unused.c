// Equations are parsed as they are lowered, so a type that nothing uses is tried in a network of
// its own. It may be written for one size, so only a fault that is the same at two sizes counts.
#include "front/network_lowering.h"

#include <string.h>

typedef struct {
    const clnet_neuron_type *neuron; // exactly one of the two
    const clnet_rule_type *rule;
} unused_type;

static void add_user(clnet_network *trial, unused_type type, int64_t size) {
    clnet_population population = {.size = sizeof population,
                                   .name = "trial",
                                   .neurons = size,
                                   .dimensions = size,
                                   .neuron = type.neuron ? type.neuron->name : NULL};
    clnet_network_add_population(trial, &population);
    if (!type.rule) {
        clnet_network_add_neuron_type(trial, type.neuron);
        return;
    }
    const char *end = type.rule->modifies == CLNET_MODIFIES_ENCODERS ? "trial" : "trial.neurons";
    clnet_connection connection = {.size = sizeof connection, .from = end, .to = end};
    clnet_learning learning = {.size = sizeof learning, .rule = type.rule->name};
    clnet_network_add_rule_type(trial, type.rule);
    clnet_network_add_connection(trial, &connection);
    clnet_network_add_learning(trial, &learning);
}

static clnet_status try_at_size(const clnet_network *network, unused_type type, int64_t size) {
    clnet_network *trial = clnet_network_create();
    if (!trial)
        return CLNET_ERROR_MEMORY;
    clnet_network_set_dt(trial, network->dt);
    CN_EACH (parameter, network->parameters)
        clnet_network_set_parameter(trial, parameter->name, parameter->value);
    add_user(trial, type, size);
    clnet_status status = clnet_network_check(trial);
    clnet_network_destroy(trial);
    return status;
}

static clnet_status try_type(const clnet_network *network, unused_type type) {
    char first[CN_ERROR_BYTES];
    clnet_status status = try_at_size(network, type, 5);
    if (status != CLNET_ERROR_INPUT)
        return status;
    memcpy(first, clnet_last_error(), sizeof first);
    status = try_at_size(network, type, 7);
    if (status != CLNET_ERROR_INPUT)
        return status;
    if (strcmp(first, clnet_last_error()) != 0)
        return CLNET_OK;
    // The message starts with a place in the trial, which would mean nothing to the user.
    const char *cause = strstr(first, ": ");
    return CN_FAIL(status, "%s", cause ? cause + 2 : first);
}

static bool is_used(const cn_lowering *lowering, unused_type type) {
    CN_EACH (unit, lowering->units)
        if (unit->kind == CN_UNIT_POPULATION && unit->tuning.neuron.type == type.neuron)
            return true;
    CN_EACH (rule, lowering->rules)
        if (rule->type == type.rule)
            return true;
    return false;
}

static clnet_status check(const cn_lowering *lowering, unused_type type) {
    return is_used(lowering, type) ? CLNET_OK : try_type(lowering->network, type);
}

clnet_status cn_unused_types_check(const cn_lowering *lowering) {
    const clnet_network *network = lowering->network;
    for (int i = 0; i < network->neuron_types.count; i++)
        CN_TRY(
            cn_error_at(check(lowering, (unused_type){.neuron = &network->neuron_types.items[i]}),
                        "neuron_types[%d]", i));
    for (int i = 0; i < network->rule_types.count; i++)
        CN_TRY(cn_error_at(check(lowering, (unused_type){.rule = &network->rule_types.items[i]}),
                           "rule_types[%d]", i));
    return CLNET_OK;
}
