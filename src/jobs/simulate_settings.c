// Each part of the network gets a digest of its description, and not of what is built from it:
// decoders differ in their last bits from machine to machine.
//
// The digests are in users' files. A field counts under its place in the lists below, and only if
// it is not zero. So a new field goes at the end of its list, and older files still resume.
#include "jobs/simulate_settings.h"

#include "front/network.h"

#include <inttypes.h>
#include <string.h>

#define LIST(type, ...)                                                                            \
    CN_COUNT(((type[]){__VA_ARGS__})), (type[]) {                                                  \
        __VA_ARGS__                                                                                \
    }
#define TEXTS(...) LIST(const char *, __VA_ARGS__)
#define VALUES(...) LIST(double, __VA_ARGS__)

static uint64_t with_field(uint64_t digest, int64_t place, const void *data, size_t bytes) {
    return cn_digest(cn_digest(digest, &place, sizeof place), data, bytes);
}

static uint64_t digest_of(int text_count, const char *const *texts, int value_count,
                          const double *values) {
    uint64_t digest = 0;
    for (int i = 0; i < text_count; i++)
        if (texts[i])
            digest = with_field(digest, i, texts[i], strlen(texts[i]));
    for (int i = 0; i < value_count; i++)
        if (values[i] != 0)
            digest = with_field(digest, -1 - i, &values[i], sizeof *values);
    return digest;
}

// In any order.
static uint64_t with_parameters(uint64_t digest, int count, const clnet_parameter *parameters) {
    for (int i = 0; i < count; i++)
        digest += digest_of(TEXTS(parameters[i].name), VALUES(parameters[i].value));
    return digest;
}

static uint64_t with_numbers(uint64_t digest, const clnet_network *network, int count,
                             const clnet_numbers *ids) {
    for (int i = 0; i < count; i++) {
        if (ids[i] < 1 || ids[i] > network->numbers.count)
            continue;
        const cn_numbers *numbers = &network->numbers.items[ids[i] - 1];
        double form[] = {numbers->kind, numbers->offset, numbers->scale};
        digest = with_field(digest, i, form, sizeof form);
        digest =
            cn_digest(digest, numbers->shape.dims, (size_t)numbers->shape.rank * sizeof(int64_t));
        if (numbers->data)
            digest = cn_digest(digest, numbers->data,
                               (size_t)cn_shape_elements(&numbers->shape) * sizeof(double));
    }
    return digest;
}

static void add_named(cn_settings *settings, const char *kind, const char *name, uint64_t digest) {
    const char *full = cn_arena_format(&settings->arena, "the %s \"%s\"", kind, name ? name : "");
    settings->failed |= !full;
    cn_settings_add_digest(settings, full ? full : "", digest);
}

static void add_types(const clnet_network *network, cn_settings *settings) {
    CN_EACH (type, network->neuron_types) {
        uint64_t digest =
            digest_of(TEXTS(type->constants, type->state, type->step, type->rate, type->threshold),
                      VALUES(type->spiking));
        add_named(settings, "neuron type", type->name,
                  with_parameters(digest, type->parameter_count, type->parameters));
    }
    CN_EACH (type, network->rule_types) {
        uint64_t digest = digest_of(
            TEXTS(type->constants, type->state, type->pre_state, type->post_state, type->step),
            VALUES(type->modifies, type->input));
        add_named(settings, "rule type", type->name,
                  with_parameters(digest, type->parameter_count, type->parameters));
    }
}

static void add_units(const clnet_network *network, cn_settings *settings) {
    CN_EACH (input, network->inputs) {
        uint64_t digest =
            digest_of(TEXTS(input->function),
                      VALUES((double)input->dimensions, input->noise, input->mean, input->deviation,
                             input->cutoff, input->period, input->hold));
        add_named(settings, "input", input->name, with_numbers(digest, network, 1, &input->data));
    }
    CN_EACH (node, network->nodes)
        add_named(settings, "node", node->name,
                  digest_of(TEXTS(node->function), VALUES((double)node->dimensions)));
    CN_EACH (group, network->populations) {
        uint64_t digest = digest_of(TEXTS(group->neuron, group->initial_state),
                                    VALUES((double)group->neurons, (double)group->dimensions,
                                           group->radius, (double)group->eval_point_count));
        digest = with_numbers(digest, network,
                              LIST(clnet_numbers, group->encoders, group->intercepts,
                                   group->max_rates, group->gains, group->biases,
                                   group->eval_points, group->regularization));
        add_named(settings, "population", group->name,
                  with_parameters(digest, group->parameter_count, group->parameters));
    }
}

static void add_wiring(const clnet_network *network, cn_settings *settings) {
    for (int i = 0; i < network->connections.count; i++) {
        const clnet_connection *link = &network->connections.items[i];
        uint64_t digest =
            digest_of(TEXTS(link->name, link->from, link->to, link->function),
                      VALUES(link->synapse.type, link->synapse.tau, link->full_weights));
        cn_settings_add_digest(settings, cn_phrase_of("connections[%d]", i).text,
                               with_numbers(digest, network, 1, &link->transform));
    }
    for (int i = 0; i < network->learning.count; i++) {
        const clnet_learning *rule = &network->learning.items[i].given;
        int connection = rule->connection ? 0 : network->learning.items[i].latest_connection;
        uint64_t digest =
            digest_of(TEXTS(rule->connection, rule->rule),
                      VALUES(connection, rule->pre_synapse.type, rule->pre_synapse.tau,
                             rule->post_synapse.type, rule->post_synapse.tau));
        cn_settings_add_digest(settings, cn_phrase_of("learning rule number %d", i + 1).text,
                               with_parameters(digest, rule->parameter_count, rule->parameters));
    }
    // Its place counts, since that names the state of its synapse.
    for (int i = 0; i < network->probes.count; i++) {
        const clnet_network_probe *probe = &network->probes.items[i];
        add_named(settings, "probe", probe->name,
                  digest_of(TEXTS(probe->target, probe->function),
                            VALUES(probe->synapse.type, probe->synapse.tau, probe->period, i)));
    }
}

void cn_simulation_settings(const clnet_network *network, const clnet_simulate_options *options,
                            cn_settings *settings) {
    cn_settings_add(settings, "the kind of run", "simulation");
    cn_settings_add(settings, "the seed", "%" PRIu64, options->seed);
    cn_settings_add(settings, "the number of replicas", "%" PRId64, cn_max(options->replicas, 1));
    CN_EACH (parameter, network->parameters) {
        const char *name =
            cn_arena_format(&settings->arena, "the parameter \"%s\"", parameter->name);
        settings->failed |= !name;
        cn_settings_add_number(settings, name ? name : "", parameter->value);
    }
    cn_settings_add_number(settings, "the time step", network->dt);
    add_types(network, settings);
    add_units(network, settings);
    add_wiring(network, settings);
}
