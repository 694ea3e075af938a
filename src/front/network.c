// The builders of a spiking network, which copy what they are given.
#include "front/network.h"

#include "base/sized.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

clnet_network *clnet_network_create(void) {
    clnet_network *network = calloc(1, sizeof *network);
    if (network)
        network->dt = 0.001;
    else
        (void)CN_OUT_OF_MEMORY();
    return network;
}

void clnet_network_destroy(clnet_network *network) {
    if (network)
        cn_arena_free(&network->arena);
    free(network);
}

clnet_status cn_network_status(const clnet_network *network) {
    if (!network)
        return CN_FAIL(CLNET_ERROR_INPUT, "the network is NULL");
    return cn_first_error_raise(&network->error);
}

bool cn_network_keep(clnet_network *network, clnet_status status) {
    return cn_first_error_keep(&network->error, status);
}

bool cn_network_begin_change(clnet_network *network) {
    if (!network || network->error.status != CLNET_OK)
        return false;
    network->probe_info = NULL;
    return true;
}

double clnet_network_dt(const clnet_network *network) {
    return network ? network->dt : 0;
}

int clnet_network_probe_count(const clnet_network *network) {
    return network ? network->probes.count : 0;
}

void clnet_network_set_dt(clnet_network *network, double dt) {
    if (!cn_network_begin_change(network))
        return;
    if (dt >= 1e-12 && dt <= 1e6)
        network->dt = dt;
    else
        cn_network_keep(network, CN_FAIL(CLNET_ERROR_INPUT,
                                         "dt must be from 1e-12 to 1e6 seconds, not %g", dt));
}

// Replaces the caller's text, which may be NULL, with the network's own copy.
static void own_text(clnet_network *network, const char **text) {
    if (*text) {
        *text = cn_arena_string(&network->arena, *text);
        cn_network_keep(network, *text ? CLNET_OK : CLNET_ERROR_MEMORY);
    }
}

static clnet_status check_parameter(const clnet_parameter *parameter) {
    if (!parameter->name)
        return CN_FAIL(CLNET_ERROR_INPUT, "a parameter needs a name");
    if (!isfinite(parameter->value))
        return CN_FAIL(CLNET_ERROR_INPUT, "the parameter \"%s\" must be finite, not %g",
                       parameter->name, parameter->value);
    return CLNET_OK;
}

void cn_network_own_parameters(clnet_network *network, int count,
                               const clnet_parameter **parameters) {
    if (count < 0 || (count > 0 && !*parameters)) {
        cn_network_keep(network,
                        CN_FAIL(CLNET_ERROR_INPUT,
                                "parameter_count is %d, which `parameters` does not hold", count));
        return;
    }
    clnet_parameter *copy =
        cn_arena_copy(&network->arena, *parameters, (size_t)count, sizeof *copy);
    cn_network_keep(network, copy ? CLNET_OK : CLNET_ERROR_MEMORY);
    for (int i = 0; copy && i < count && cn_network_keep(network, check_parameter(&copy[i])); i++)
        own_text(network, &copy[i].name);
    *parameters = copy;
}

void clnet_network_set_parameter(clnet_network *network, const char *name, double value) {
    clnet_parameter parameter = {name, value};
    if (!cn_network_begin_change(network) || !cn_network_keep(network, check_parameter(&parameter)))
        return;
    CN_EACH (known, network->parameters) {
        if (strcmp(known->name, name) == 0) {
            known->value = value;
            return;
        }
    }
    own_text(network, &parameter.name);
    if (parameter.name)
        cn_network_keep(network, CN_PUSH(&network->arena, network->parameters, parameter));
}

static bool read_part(clnet_network *network, void *part, size_t size, const void *given,
                      const char *type_name) {
    return cn_network_begin_change(network) &&
           cn_network_keep(network, cn_sized_read(part, size, given, type_name));
}

void clnet_network_add_neuron_type(clnet_network *network, const clnet_neuron_type *type) {
    clnet_neuron_type copy;
    if (!read_part(network, &copy, sizeof copy, type, "clnet_neuron_type"))
        return;
    const char **texts[] = {&copy.name, &copy.constants, &copy.state,
                            &copy.step, &copy.rate,      &copy.threshold};
    for (int i = 0; i < CN_COUNT(texts); i++)
        own_text(network, texts[i]);
    cn_network_own_parameters(network, copy.parameter_count, &copy.parameters);
    cn_network_keep(network, CN_PUSH(&network->arena, network->neuron_types, copy));
}

void clnet_network_add_rule_type(clnet_network *network, const clnet_rule_type *type) {
    clnet_rule_type copy;
    if (!read_part(network, &copy, sizeof copy, type, "clnet_rule_type"))
        return;
    const char **texts[] = {&copy.name,      &copy.constants,  &copy.state,
                            &copy.pre_state, &copy.post_state, &copy.step};
    for (int i = 0; i < CN_COUNT(texts); i++)
        own_text(network, texts[i]);
    cn_network_own_parameters(network, copy.parameter_count, &copy.parameters);
    cn_network_keep(network, CN_PUSH(&network->arena, network->rule_types, copy));
}

void clnet_network_add_input(clnet_network *network, const clnet_network_input *input) {
    clnet_network_input copy;
    if (!read_part(network, &copy, sizeof copy, input, "clnet_network_input"))
        return;
    own_text(network, &copy.name);
    own_text(network, &copy.function);
    cn_network_keep(network, CN_PUSH(&network->arena, network->inputs, copy));
}

void clnet_network_add_node(clnet_network *network, const clnet_node *node) {
    clnet_node copy;
    if (!read_part(network, &copy, sizeof copy, node, "clnet_node"))
        return;
    own_text(network, &copy.name);
    own_text(network, &copy.function);
    cn_network_keep(network, CN_PUSH(&network->arena, network->nodes, copy));
}

void clnet_network_add_population(clnet_network *network, const clnet_population *population) {
    clnet_population copy;
    if (!read_part(network, &copy, sizeof copy, population, "clnet_population"))
        return;
    own_text(network, &copy.name);
    own_text(network, &copy.neuron);
    own_text(network, &copy.initial_state);
    cn_network_own_parameters(network, copy.parameter_count, &copy.parameters);
    cn_network_keep(network, CN_PUSH(&network->arena, network->populations, copy));
}

void clnet_network_add_connection(clnet_network *network, const clnet_connection *connection) {
    clnet_connection copy;
    if (!read_part(network, &copy, sizeof copy, connection, "clnet_connection"))
        return;
    own_text(network, &copy.name);
    own_text(network, &copy.from);
    own_text(network, &copy.to);
    own_text(network, &copy.function);
    cn_network_keep(network, CN_PUSH(&network->arena, network->connections, copy));
}

void clnet_network_add_learning(clnet_network *network, const clnet_learning *learning) {
    cn_learning copy;
    if (!read_part(network, &copy.given, sizeof copy.given, learning, "clnet_learning"))
        return;
    copy.latest_connection = network->connections.count - 1;
    own_text(network, &copy.given.connection);
    own_text(network, &copy.given.rule);
    cn_network_own_parameters(network, copy.given.parameter_count, &copy.given.parameters);
    cn_network_keep(network, CN_PUSH(&network->arena, network->learning, copy));
}

void clnet_network_add_probe(clnet_network *network, const clnet_network_probe *probe) {
    clnet_network_probe copy;
    if (!read_part(network, &copy, sizeof copy, probe, "clnet_network_probe"))
        return;
    copy.name = copy.name ? copy.name : copy.target;
    own_text(network, &copy.name);
    own_text(network, &copy.target);
    own_text(network, &copy.function);
    cn_network_keep(network, CN_PUSH(&network->arena, network->probes, copy));
}
