// Probes: finding the value that a target names, and recording it.
#include "front/network_lowering.h"

#include <string.h>

// `others` are the part's attributes beside the scope's variables, and end with NULL.
static clnet_status find_variable(const cn_scope *scope, const cn_end *end,
                                  const char *const *others, clnet_value *value) {
    *value = cn_scope_value(scope, end->attribute);
    if (*value)
        return CLNET_OK;
    cn_suggestion suggestion = {.given = end->attribute};
    cn_phrase known = {""};
    for (; *others; others++) {
        cn_suggestion_consider(&suggestion, *others);
        known = cn_phrase_of("%s%s%s", known.text, *known.text ? ", " : "; there is ", *others);
    }
    CN_EACH (variable, scope->variables) {
        cn_suggestion_consider(&suggestion, variable->name);
        if (variable->access == CN_WRITABLE)
            known = cn_phrase_of("%s%s%s", known.text, *known.text ? ", " : "; there is ",
                                 variable->name);
    }
    // The usual word is nearer to a name inside the built-in equations than to the right one.
    if (end->kind == CN_END_VALUE && cn_scope_find(scope, "J") &&
        strcmp(end->attribute, "spikes") == 0)
        suggestion.best = "neurons";
    return CN_FAIL(CLNET_ERROR_INPUT, "\"%s\" names nothing to probe%s", end->text,
                   suggestion.best ? cn_suggestion_phrase(&suggestion).text : known.text);
}

static clnet_status find_in_unit(cn_lowering *lowering, const cn_end *end, clnet_value *value) {
    clnet_graph *graph = lowering->graph;
    const cn_unit *unit = &lowering->units.items[end->index];
    bool is_population = unit->kind == CN_UNIT_POPULATION;
    const char *attribute = end->attribute;
    if (!attribute) {
        *value = unit->output;
    } else if (end->kind == CN_END_VALUE && unit->input && strcmp(attribute, "input") == 0) {
        *value = unit->input;
    } else if (is_population && strcmp(attribute, "encoders") == 0) {
        *value = clnet_transpose(graph, unit->encoders, NULL);
    } else if (is_population && strcmp(attribute, "current") == 0) {
        *value = cn_scope_value(&unit->scope, "J");
    } else {
        const char *others[] = {"neurons", "current", "encoders", "input", NULL};
        CN_TRY(find_variable(&unit->scope, end, others + (is_population ? 0 : 4 - !!unit->input),
                             value));
    }
    return CLNET_OK;
}

static clnet_status find_in_connection(cn_lowering *lowering, const cn_end *end,
                                       clnet_value *value) {
    const cn_connection *connection = &lowering->connections.items[end->index];
    if (end->attribute && strcmp(end->attribute, "weights") != 0)
        return find_variable(&(cn_scope){0}, end, (const char *[]){"weights", NULL}, value);
    *value =
        end->attribute ? cn_connection_shown_weights(lowering, connection) : connection->output;
    return CLNET_OK;
}

static clnet_status find_in_rule(cn_lowering *lowering, const cn_end *end, clnet_value *value) {
    clnet_graph *graph = lowering->graph;
    const cn_rule *rule = &lowering->rules.items[end->index];
    *value = rule->input;
    if (!end->attribute)
        return CLNET_OK;
    CN_TRY(find_variable(&rule->scope, end, (const char *[]){NULL}, value));
    bool is_activity = strcmp(end->attribute, "pre") == 0 || strcmp(end->attribute, "post") == 0;
    if (is_activity && !cn_scope_find(&rule->scope, end->attribute)->read)
        return CN_FAIL(CLNET_ERROR_INPUT, "the rule has no use for \"%s\", so it is not kept",
                       end->attribute);
    cn_shape shape = cn_shape_of(graph, *value);
    cn_shape weights = cn_shape_of(graph, cn_scope_value(&rule->scope, "w"));
    if (!cn_shape_equal(&shape, &weights))
        *value = cn_reshape(graph, *value, CN_SHAPE(cn_shape_elements(&shape)));
    else if (rule->pre_major)
        *value = clnet_transpose(graph, *value, NULL);
    return CLNET_OK;
}

static clnet_status find_decoded(cn_lowering *lowering, cn_end *end, const char *function,
                                 int index, clnet_value *value) {
    const cn_unit *unit = &lowering->units.items[end->index];
    const char *place = cn_arena_format(&lowering->arena, "probes[%d]", index);
    if (!place)
        return CLNET_ERROR_MEMORY;
    CN_TRY(cn_end_select(lowering, end, unit->size_out));
    CN_TRY(cn_population_decoders(lowering, end, function, place, value));
    *value = clnet_matmul(lowering->graph, *value, unit->output);
    return CLNET_OK;
}

static clnet_status find_value(cn_lowering *lowering, cn_end *end, int index, clnet_value *value) {
    clnet_graph *graph = lowering->graph;
    const char *function = lowering->network->probes.items[index].function;
    if (end->kind == CN_END_VALUE && !end->attribute &&
        lowering->units.items[end->index].kind == CN_UNIT_POPULATION)
        return find_decoded(lowering, end, function, index, value);
    if (end->kind == CN_END_RULE)
        CN_TRY(find_in_rule(lowering, end, value));
    else if (end->kind == CN_END_CONNECTION)
        CN_TRY(find_in_connection(lowering, end, value));
    else
        CN_TRY(find_in_unit(lowering, end, value));
    *value = clnet_cast(graph, *value, CLNET_F32);
    if (cn_shape_of(graph, *value).rank == 0)
        *value = cn_unsqueeze(graph, *value, 0);
    CN_TRY(clnet_graph_status(graph));
    CN_TRY(cn_end_select(lowering, end, cn_shape_of(graph, *value).dims[0]));
    *value = cn_end_take(lowering, end, *value, 0);
    return cn_function_apply(lowering, function, value);
}

// A probe's name is also that of its array in a file, beside the arrays of times.
static clnet_status claim_arrays(cn_lowering *lowering, const char *name, int64_t period) {
    const char *times = cn_arena_format(&lowering->arena, "t_%s", name);
    if (!times)
        return CLNET_ERROR_MEMORY;
    for (const char *next = name; *next; next++)
        if ((unsigned char)*next < ' ' || *next == '/' || *next == '\\')
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "the name \"%s\" may not hold / \\ or a control character", name);
    if (!*name || strcmp(name, "t") == 0 || strlen(name) > 1000)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "a probe's name has 1 to 1000 bytes, and \"t\" is kept for the times");
    for (int i = 0; i < (period > 1 ? 2 : 1); i++) {
        const char *array = i ? times : name;
        if (cn_index_find(&lowering->arrays, array, strlen(array)) >= 0)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "an earlier probe, or its times, has the name \"%s\"; give this one "
                           "another",
                           array);
        CN_TRY(cn_index_add(&lowering->arrays, &lowering->arena, array, strlen(array), 0));
    }
    return CLNET_OK;
}

clnet_status cn_probe_lower(cn_lowering *lowering, int index) {
    clnet_graph *graph = lowering->graph;
    const clnet_network_probe *probe = &lowering->network->probes.items[index];
    clnet_probe_info *info = &lowering->probes[index];
    *info = (clnet_probe_info){.name = probe->name, .period = 1};
    if (!probe->target)
        return CN_FAIL(CLNET_ERROR_INPUT, "it needs a \"target\"");
    if (probe->period != 0)
        CN_TRY(cn_whole_steps("period", probe->period, lowering->network->dt, &info->period));
    CN_TRY(claim_arrays(lowering, probe->name, info->period));
    clnet_label(graph, cn_phrase_of("probe %s", probe->name).text);
    cn_end end;
    clnet_value value = CLNET_NO_VALUE;
    CN_TRY(cn_end_find(lowering, probe->target, &end));
    CN_TRY(find_value(lowering, &end, index, &value));
    CN_TRY(cn_filter_apply(lowering, probe->synapse, CLNET_SYNAPSE_NONE,
                           cn_phrase_of("probes[%d]", index).text, "synapse", &value));
    clnet_probe_every(graph, probe->name, value, info->period);
    cn_shape shape = cn_shape_of(graph, value);
    info->rank = shape.rank;
    memcpy(info->shape, shape.dims, sizeof info->shape);
    info->elements = cn_shape_elements(&shape);
    info->spikes = end.kind == CN_END_NEURONS && !end.attribute && !probe->function &&
                   probe->synapse.type < CLNET_SYNAPSE_LOWPASS &&
                   lowering->units.items[end.index].tuning.neuron.type->spiking;
    return clnet_graph_status(graph);
}
