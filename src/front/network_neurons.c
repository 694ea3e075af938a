#include "front/network_neurons.h"

#include <string.h>

clnet_status cn_neuron_find(const clnet_network *network, const clnet_population *population,
                            cn_neuron *neuron) {
    cn_suggestion suggestion = {.given = population->neuron ? population->neuron : "lif"};
    int own = network->neuron_types.count;
    int built_in = 0;
    const clnet_neuron_type *built_ins = cn_builtin_neuron_types(&built_in);
    for (int i = 0; i < own + built_in; i++) {
        const clnet_neuron_type *type =
            i < own ? &network->neuron_types.items[i] : &built_ins[i - own];
        if (strcmp(type->name, suggestion.given) == 0) {
            *neuron =
                (cn_neuron){.type = type,
                            .settings = {network,
                                         i >= own,
                                         {type->parameters, type->parameter_count},
                                         {population->parameters, population->parameter_count}},
                            .initial_state = population->initial_state};
            return CLNET_OK;
        }
        cn_suggestion_consider(&suggestion, type->name);
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "no neuron type \"%s\"%s", suggestion.given,
                   cn_suggestion_phrase(&suggestion).text);
}

clnet_status cn_neuron_define_names(const cn_neuron *neuron, cn_scope *scope, cn_shape shape) {
    static const clnet_parameter amplitude = {"amplitude", 1};
    CN_TRY(cn_define_settings(scope, &neuron->settings, (cn_parameters){&amplitude, 1}));
    if (!neuron->settings.built_in)
        cn_define_network_parameters(scope, neuron->settings.network,
                                     (const char *[]){"J", "t", "output", NULL});
    CN_TRY(cn_declare_constants(scope, neuron->type->constants,
                                neuron->in_batches ? cn_one_of_batch(shape) : shape));
    for (int i = 0; neuron->drawn && i < scope->variables.count; i++) {
        if (!neuron->drawn[i])
            continue;
        clnet_value *value = &scope->variables.items[i].value;
        const cn_node *node = cn_node_at(scope->graph, *value);
        *value = clnet_cast(scope->graph,
                            clnet_constant(scope->graph, CLNET_F32, node->shape.rank,
                                           node->shape.dims, neuron->drawn[i]),
                            node->type);
    }
    return clnet_graph_status(scope->graph);
}

static clnet_status evaluate_constants(cn_neuron *neuron, const cn_scope *scope, cn_arena *arena) {
    clnet_graph *graph = scope->graph;
    CN_EACH (variable, scope->variables)
        if (variable->value && !cn_literal_value(graph, variable->value, &(double){0}))
            cn_evaluator_want(graph, variable->value);
    cn_evaluator evaluator;
    CN_TRY(cn_evaluator_prepare(&evaluator, graph));
    evaluator.draws_everything = true;
    CN_TRY(cn_evaluator_run(&evaluator));
    const float **drawn = CN_NEW(arena, const float *, scope->variables.count);
    for (int i = 0; drawn && i < scope->variables.count; i++) {
        clnet_value value = scope->variables.items[i].value;
        if (!value || cn_literal_value(graph, value, &(double){0}))
            continue;
        int64_t count = cn_shape_elements(&cn_node_at(graph, value)->shape);
        float *values = CN_NEW(arena, float, count);
        if (!values)
            return CLNET_ERROR_MEMORY;
        for (int64_t k = 0; k < count; k++)
            values[k] = (float)evaluator.values[value][k];
        drawn[i] = values;
    }
    neuron->drawn = drawn;
    return drawn ? CLNET_OK : CLNET_ERROR_MEMORY;
}

clnet_status cn_neuron_draw_constants(cn_neuron *neuron, int64_t count, int stream,
                                      cn_arena *arena) {
    cn_scope scope = {.graph = clnet_graph_create(), .stacked = true};
    if (!scope.graph)
        return CLNET_ERROR_MEMORY;
    scope.graph->random_streams = stream;
    clnet_status status = cn_neuron_define_names(neuron, &scope, CN_SHAPE(1, count));
    if (status == CLNET_OK && scope.graph->random_streams > stream)
        status = evaluate_constants(neuron, &scope, arena);
    clnet_graph_destroy(scope.graph);
    return cn_in_neuron_type(status, neuron);
}

clnet_status cn_neuron_run_step(const cn_neuron *neuron, cn_scope *scope, const char *owner,
                                clnet_value current, clnet_value time, cn_state_variables *states) {
    clnet_graph *graph = scope->graph;
    cn_shape shape = cn_shape_of(graph, current);
    // Rates are measured on a grid of currents, which the population's own values would not fit.
    cn_state_text state = {"state", neuron->type->state, owner ? neuron->initial_state : NULL,
                           shape, neuron->restart};
    CN_TRY(cn_declare_state(scope, state, owner, states));
    cn_scope_define(scope, "J", current, CN_READ_ONLY);
    cn_scope_define(scope, "t", time, CN_READ_ONLY);
    // A type may keep its output as state.
    if (!cn_scope_find(scope, "output"))
        cn_scope_define(scope, "output", cn_filled(graph, CLNET_F32, shape, 0), CN_WRITABLE);
    scope->draws = CN_DRAW_EACH_STEP;
    scope->draw_shape = shape;
    CN_TRY(cn_run_step(scope, neuron->settings.network, neuron->type->step));
    const cn_variable *output = cn_scope_find(scope, "output");
    if (!output->assigned || output->access != CN_WRITABLE)
        return CN_FAIL(CLNET_ERROR_INPUT, "step: it must set \"output\"");
    return CLNET_OK;
}

clnet_status cn_in_neuron_type(clnet_status status, const cn_neuron *neuron) {
    return cn_error_at(status, "neuron type \"%s\"", neuron->type->name);
}

clnet_status cn_neuron_build_step(const cn_neuron *neuron, cn_scope *scope, const char *owner,
                                  clnet_value current, clnet_value time, clnet_value *output) {
    cn_state_variables states = {0};
    CN_TRY(cn_in_neuron_type(
        cn_neuron_define_names(neuron, scope, cn_shape_of(scope->graph, current)), neuron));
    CN_TRY(cn_in_neuron_type(cn_neuron_run_step(neuron, scope, owner, current, time, &states),
                             neuron));
    cn_commit_state(scope, &states);
    *output = cn_binary(scope->graph, CN_MUL, cn_scope_value(scope, "output"),
                        cn_scope_value(scope, "amplitude"));
    return clnet_graph_status(scope->graph);
}

clnet_value cn_neuron_build_output(const cn_neuron *neuron, cn_scope *scope, clnet_value current) {
    clnet_value time = cn_literal(scope->graph, CLNET_F32, 0);
    clnet_status status =
        cn_neuron_run_step(neuron, scope, NULL, current, time, &(cn_state_variables){0});
    cn_graph_keep(scope->graph, cn_in_neuron_type(status, neuron));
    return cn_scope_value(scope, "output");
}
