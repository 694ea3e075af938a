// Reads a spiking network from JSON, through the public builders. See docs/networks.md.
#include "io/json_network.h"

#include "base/plain_locale.h"
#include "front/network_equations.h"
#include "io/json_numbers.h"
#include "io/json_parameters.h"

#include <string.h>

// ---- Values

// Text, or a list of texts with `between` between each two.
static clnet_status join_texts(cn_document *document, json_t *json, const char *before,
                               const char *between, const char *after, const char **joined) {
    if (!json_is_array(json))
        return cn_json_text(document, json, joined);
    cn_text text = {0};
    for (size_t i = 0; i < json_array_size(json); i++) {
        json_t *item = json_array_get(json, i);
        if (!json_is_string(item)) {
            cn_text_free(&text);
            return cn_error_at(cn_json_unexpected(item, "text"), "item %zu", i);
        }
        cn_text_add(&text, "%s%s", i ? between : "", json_string_value(item));
    }
    char *items = NULL;
    CN_TRY(cn_text_finish(&text, &items));
    *joined = cn_arena_format(&document->arena, "%s%s%s", before, items, after);
    clnet_text_destroy(items);
    return *joined ? CLNET_OK : CLNET_ERROR_MEMORY;
}

clnet_status cn_json_statements(cn_document *document, json_t *json, void *place) {
    return join_texts(document, json, "", "\n", "", place);
}

// A number as the text of an expression. Jansson writes it exactly.
static json_t *as_expression(json_t *json) {
    char digits[64] = "";
    if (!json_is_number(json))
        return json_incref(json);
    locale_t own = (locale_t)0;
    if (cn_plain_locale_begin(&own) != CLNET_OK)
        return NULL;
    size_t length = json_dumpb(json, digits, sizeof digits - 1, JSON_ENCODE_ANY);
    cn_plain_locale_end(own);
    return length > 0 && length < sizeof digits ? json_string(digits) : NULL;
}

// An expression, a number, or a list of those, which is a vector with an item on each line.
static clnet_status read_function(cn_document *document, json_t *json, void *place) {
    if (json_is_string(json))
        return cn_json_text(document, json, place);
    if (!json_is_number(json) && !json_is_array(json))
        return cn_json_unexpected(json, "an expression, or a list of them");
    json_t *items = json_array();
    bool copied = items != NULL;
    size_t count = json_is_array(json) ? json_array_size(json) : 1;
    for (size_t i = 0; copied && i < count; i++)
        copied =
            json_array_append_new(
                items, as_expression(json_is_array(json) ? json_array_get(json, i) : json)) == 0;
    clnet_status status =
        copied ? join_texts(document, items, "[", ",\n", "]", place) : CN_OUT_OF_MEMORY();
    json_decref(items);
    return status;
}

static clnet_status read_synapse_type(cn_document *document, json_t *json, void *place) {
    static const char *const names[] = {
        [CLNET_SYNAPSE_LOWPASS] = "lowpass", [CLNET_SYNAPSE_ALPHA] = "alpha"};
    (void)document;
    return cn_json_choice(json, "synapse", names, CN_COUNT(names), place);
}

static clnet_status read_synapse(cn_document *document, json_t *json, void *place) {
    clnet_synapse *synapse = place;
    synapse->type = json_is_null(json) ? CLNET_SYNAPSE_NONE : CLNET_SYNAPSE_LOWPASS;
    if (!json_is_object(json))
        return json_is_null(json) ? CLNET_OK : cn_json_number(document, json, &synapse->tau);
    const cn_json_field fields[] = {{"type", read_synapse_type, &synapse->type, true},
                                    {"tau", cn_json_number, &synapse->tau, true}};
    return cn_json_fields(document, json, CN_COUNT(fields), fields);
}

clnet_status cn_json_parameters(cn_document *document, json_t *json, void *place) {
    if (!json_is_object(json))
        return cn_json_unexpected(json, "an object");
    CN_TRY(cn_json_check_parameter_count(json));
    clnet_parameter *items = CN_NEW(&document->arena, clnet_parameter, json_object_size(json));
    if (!items)
        return CLNET_ERROR_MEMORY;
    int count = 0;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(json, key, value) {
        if (strcmp(key, "comment") == 0)
            continue;
        items[count].name = key;
        CN_TRY(cn_error_at(cn_json_number(document, value, &items[count++].value), "%s", key));
    }
    *(cn_parameters *)place = (cn_parameters){items, count};
    return CLNET_OK;
}

// ---- Types

clnet_status cn_json_neuron_type(cn_document *document, json_t *json) {
    clnet_neuron_type type = {.size = sizeof type};
    cn_parameters parameters = {0};
    const cn_json_field fields[] = {{"name", cn_json_text, &type.name, true},
                                    {"parameters", cn_json_parameters, &parameters, false},
                                    {"constants", cn_json_statements, &type.constants, false},
                                    {"state", cn_json_statements, &type.state, false},
                                    {"step", cn_json_statements, &type.step, true},
                                    {"rate", cn_json_text, &type.rate, false},
                                    {"threshold", read_function, &type.threshold, false},
                                    {"spiking", cn_json_flag, &type.spiking, false}};
    CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    type.parameter_count = parameters.count;
    type.parameters = parameters.items;
    clnet_network_add_neuron_type(document->product, &type);
    return cn_network_status(document->product);
}

static clnet_status read_modifies(cn_document *document, json_t *json, void *place) {
    static const char *const names[] = {
        [CLNET_MODIFIES_WEIGHTS] = "weights", [CLNET_MODIFIES_ENCODERS] = "encoders"};
    (void)document;
    return cn_json_choice(json, "target", names, CN_COUNT(names), place);
}

static clnet_status read_rule_input(cn_document *document, json_t *json, void *place) {
    static const char *const names[] = {
        [CLNET_RULE_INPUT_ERROR] = "error", [CLNET_RULE_INPUT_SIGNAL] = "signal"};
    (void)document;
    return cn_json_choice(json, "input", names, CN_COUNT(names), place);
}

static clnet_status read_rule_type(cn_document *document, json_t *json) {
    clnet_rule_type type = {.size = sizeof type};
    cn_parameters parameters = {0};
    const cn_json_field fields[] = {{"name", cn_json_text, &type.name, true},
                                    {"modifies", read_modifies, &type.modifies, false},
                                    {"input", read_rule_input, &type.input, false},
                                    {"parameters", cn_json_parameters, &parameters, false},
                                    {"constants", cn_json_statements, &type.constants, false},
                                    {"state", cn_json_statements, &type.state, false},
                                    {"pre_state", cn_json_statements, &type.pre_state, false},
                                    {"post_state", cn_json_statements, &type.post_state, false},
                                    {"step", cn_json_statements, &type.step, true}};
    CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    type.parameter_count = parameters.count;
    type.parameters = parameters.items;
    clnet_network_add_rule_type(document->product, &type);
    return cn_network_status(document->product);
}

// ---- Parts

static clnet_status read_noise(cn_document *document, json_t *json, void *place) {
    static const char *const names[] = {
        [CLNET_NOISE_WHITE] = "white", [CLNET_NOISE_BAND_LIMITED] = "band_limited"};
    (void)document;
    return cn_json_choice(json, "noise", names, CN_COUNT(names), place);
}

static clnet_status read_input(cn_document *document, json_t *json) {
    clnet_network_input input = {.size = sizeof input};
    const cn_json_field fields[] = {{"name", cn_json_text, &input.name, true},
                                    {"dimensions", cn_json_count, &input.dimensions, false},
                                    {"function", read_function, &input.function, false},
                                    {"noise", read_noise, &input.noise, false},
                                    {"mean", cn_json_number, &input.mean, false},
                                    {"deviation", cn_json_positive, &input.deviation, false},
                                    {"cutoff", cn_json_positive, &input.cutoff, false},
                                    {"data", cn_json_data, &input.data, false},
                                    {"period", cn_json_positive, &input.period, false},
                                    {"hold", cn_json_flag, &input.hold, false}};
    CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    clnet_network_add_input(document->product, &input);
    return cn_network_status(document->product);
}

static clnet_status read_node(cn_document *document, json_t *json) {
    clnet_node node = {.size = sizeof node};
    const cn_json_field fields[] = {{"name", cn_json_text, &node.name, true},
                                    {"dimensions", cn_json_count, &node.dimensions, false},
                                    {"function", read_function, &node.function, false}};
    CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    clnet_network_add_node(document->product, &node);
    return cn_network_status(document->product);
}

static clnet_status read_population(cn_document *document, json_t *json) {
    clnet_population part = {.size = sizeof part};
    cn_parameters parameters = {0};
    const cn_json_field fields[] = {
        {"name", cn_json_text, &part.name, true},
        {"neurons", cn_json_count, &part.neurons, true},
        {"dimensions", cn_json_count, &part.dimensions, false},
        {"radius", cn_json_positive, &part.radius, false},
        {"neuron", cn_json_text, &part.neuron, false},
        {"parameters", cn_json_parameters, &parameters, false},
        {"initial_state", cn_json_statements, &part.initial_state, false},
        {"encoders", cn_json_numbers, &part.encoders, false},
        {"intercepts", cn_json_numbers, &part.intercepts, false},
        {"max_rates", cn_json_numbers, &part.max_rates, false},
        {"gains", cn_json_numbers, &part.gains, false},
        {"biases", cn_json_numbers, &part.biases, false},
        {"eval_points", cn_json_numbers, &part.eval_points, false},
        {"eval_point_count", cn_json_count, &part.eval_point_count, false},
        {"regularization", cn_json_numbers, &part.regularization, false}};
    CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    part.parameter_count = parameters.count;
    part.parameters = parameters.items;
    clnet_network_add_population(document->product, &part);
    return cn_network_status(document->product);
}

// A rule's name, or an object. It goes on the connection that was added last.
static clnet_status read_rule(cn_document *document, json_t *json) {
    clnet_learning learning = {.size = sizeof learning, .rule = json_string_value(json)};
    cn_parameters parameters = {0};
    const cn_json_field fields[] = {{"rule", cn_json_text, &learning.rule, true},
                                    {"parameters", cn_json_parameters, &parameters, false},
                                    {"pre_synapse", read_synapse, &learning.pre_synapse, false},
                                    {"post_synapse", read_synapse, &learning.post_synapse, false}};
    if (!learning.rule)
        CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    learning.parameter_count = parameters.count;
    learning.parameters = parameters.items;
    clnet_network_add_learning(document->product, &learning);
    return cn_network_status(document->product);
}

static clnet_status read_connection(cn_document *document, json_t *json) {
    clnet_connection part = {.size = sizeof part};
    const cn_json_field fields[] = {{"name", cn_json_text, &part.name, false},
                                    {"from", cn_json_text, &part.from, true},
                                    {"to", cn_json_text, &part.to, true},
                                    {"function", read_function, &part.function, false},
                                    {"transform", cn_json_numbers, &part.transform, false},
                                    {"synapse", read_synapse, &part.synapse, false},
                                    {"full_weights", cn_json_flag, &part.full_weights, false},
                                    {"learning", NULL, NULL, false}};
    CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    clnet_network_add_connection(document->product, &part);
    json_t *learning = json_object_get(json, "learning");
    if (learning && !json_is_array(learning))
        CN_TRY(cn_error_at(read_rule(document, learning), "learning"));
    for (size_t i = 0; i < json_array_size(learning); i++)
        CN_TRY(cn_error_at(read_rule(document, json_array_get(learning, i)), "learning[%zu]", i));
    return cn_network_status(document->product);
}

static clnet_status read_probe(cn_document *document, json_t *json) {
    clnet_network_probe probe = {.size = sizeof probe, .target = json_string_value(json)};
    const cn_json_field fields[] = {{"name", cn_json_text, &probe.name, false},
                                    {"target", cn_json_text, &probe.target, true},
                                    {"function", read_function, &probe.function, false},
                                    {"synapse", read_synapse, &probe.synapse, false},
                                    {"period", cn_json_positive, &probe.period, false}};
    if (!probe.target)
        CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    clnet_network_add_probe(document->product, &probe);
    return cn_network_status(document->product);
}

// ---- The whole

static clnet_status read_network(cn_document *document) {
    static const struct {
        const char *key;
        clnet_status (*read)(cn_document *, json_t *);
    } lists[] = {{"neuron_types", cn_json_neuron_type},
                 {"rule_types", read_rule_type},
                 {"inputs", read_input},
                 {"nodes", read_node},
                 {"populations", read_population},
                 {"connections", read_connection},
                 {"probes", read_probe}};
    clnet_network *network = document->product;
    if (cn_document_has_layers(document))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it has layers, so it is a model to train, not a spiking network");
    double dt = network->dt;
    cn_json_field fields[3 + CN_COUNT(lists)] = {
        {.key = "version"}, {.key = "parameters"}, {"dt", cn_json_positive, &dt, false}};
    for (int i = 0; i < CN_COUNT(lists); i++)
        fields[3 + i].key = lists[i].key;
    CN_TRY(cn_json_fields(document, document->root, CN_COUNT(fields), fields));
    clnet_network_set_dt(network, dt);
    CN_EACH (parameter, document->parameters)
        clnet_network_set_parameter(network, parameter->name, parameter->value);
    CN_TRY(cn_network_status(network));
    for (int i = 0; i < CN_COUNT(lists); i++)
        CN_TRY(cn_json_each(document, lists[i].key, lists[i].read));
    CN_TRY(clnet_network_check(network));
    // From now on the network names the file in its own errors.
    network->source = document->path ? cn_arena_string(&network->arena, document->path) : NULL;
    return document->path && !network->source ? CLNET_ERROR_MEMORY : CLNET_OK;
}

// A small compressed file can unpack to gigabytes, so first the network is checked by their shapes.
static clnet_status skim_and_read(cn_document *document) {
    document->skims = true;
    CN_TRY(read_network(document));
    if (!cn_json_has_skipped_arrays(document))
        return CLNET_OK;
    document->skims = false;
    clnet_network_destroy(document->product);
    document->product = clnet_network_create();
    return document->product ? read_network(document) : CLNET_ERROR_MEMORY;
}

static clnet_status load(cn_document document, int override_count, const char *const *overrides,
                         clnet_network **network) {
    if (!network)
        return CN_FAIL(CLNET_ERROR_INPUT, "there is no place for the network");
    document.product = clnet_network_create();
    clnet_status status = document.product ? cn_document_open(&document, override_count, overrides)
                                           : CLNET_ERROR_MEMORY;
    status = cn_document_close(&document, status == CLNET_OK ? skim_and_read(&document) : status);
    *network = status == CLNET_OK ? document.product : NULL;
    if (!*network)
        clnet_network_destroy(document.product);
    return status;
}

clnet_status clnet_network_load(const char *path, int override_count, const char *const *overrides,
                                clnet_network **network) {
    return load((cn_document){.path = path}, override_count, overrides, network);
}

clnet_status clnet_network_parse(const char *json, int override_count, const char *const *overrides,
                                 clnet_network **network) {
    return load((cn_document){.text = json}, override_count, overrides, network);
}
