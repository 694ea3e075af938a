#include "front/network_equations.h"

#include <string.h>

static const clnet_parameter *find_parameter(cn_parameters list, const char *name) {
    for (int i = list.count - 1; i >= 0; i--)
        if (strcmp(list.items[i].name, name) == 0)
            return &list.items[i];
    return NULL;
}

static clnet_status refuse_parameter(const char *name, const cn_parameters lists[2]) {
    cn_suggestion suggestion = {.given = name};
    cn_phrase known = {""};
    for (int list = 0; list < 2; list++) {
        for (int i = 0; i < lists[list].count; i++) {
            cn_suggestion_consider(&suggestion, lists[list].items[i].name);
            known = cn_phrase_of("%s%s%s", known.text, *known.text ? ", " : "; it has ",
                                 lists[list].items[i].name);
        }
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "no parameter \"%s\"%s", name,
                   suggestion.best ? cn_suggestion_phrase(&suggestion).text : known.text);
}

static void define_number(cn_scope *scope, const char *name, double value) {
    cn_scope_define(scope, name, clnet_scalar(scope->graph, value), CN_READ_ONLY);
}

clnet_status cn_define_settings(cn_scope *scope, const cn_settings *settings,
                                cn_parameters implied) {
    const cn_parameters lists[2] = {settings->defaults, implied};
    for (int i = 0; i < settings->given.count; i++) {
        const clnet_parameter *given = &settings->given.items[i];
        if (!find_parameter(lists[0], given->name) && !find_parameter(lists[1], given->name))
            return refuse_parameter(given->name, lists);
        if (settings->built_in)
            CN_TRY(cn_builtin_check_parameter(given));
    }
    define_number(scope, "dt", settings->network->dt);
    for (int list = 0; list < 2; list++) {
        for (int i = 0; i < lists[list].count; i++) {
            const clnet_parameter *declared = &lists[list].items[i];
            const clnet_parameter *given = find_parameter(settings->given, declared->name);
            if (list == 0 || !find_parameter(lists[0], declared->name))
                define_number(scope, declared->name, (given ? given : declared)->value);
        }
    }
    return cn_error_at(clnet_graph_status(scope->graph), "parameters");
}

void cn_define_network_parameters(cn_scope *scope, const clnet_network *network,
                                  const char *const *reserved) {
    CN_EACH (parameter, network->parameters) {
        bool taken = cn_scope_find(scope, parameter->name) != NULL;
        for (const char *const *name = reserved; name && *name; name++)
            taken = taken || strcmp(*name, parameter->name) == 0;
        if (!taken)
            define_number(scope, parameter->name, parameter->value);
    }
}

static clnet_status run_statements(cn_scope *scope, const char *key, const char *text) {
    CN_TRY(clnet_graph_status(scope->graph));
    if (text)
        cn_statements(scope, text);
    return cn_error_at(clnet_graph_status(scope->graph), "%s", key);
}

static bool may_be_probed(const clnet_network *network, const char *name) {
    cn_phrase ending = cn_phrase_of(".%s", name);
    CN_EACH (probe, network->probes)
        if (probe->target && strstr(probe->target, ending.text))
            return true;
    return false;
}

clnet_status cn_run_step(cn_scope *scope, const clnet_network *network, const char *text) {
    CN_TRY(run_statements(scope, "step", text));
    CN_EACH (variable, scope->variables) {
        if (variable->access != CN_LOCAL || variable->read)
            continue;
        // A name that only one branch sets can never be read, so it is surely a slip. Any other may
        // be there for probes, and is a slip only if it is nearly a state's name and none asks.
        bool readable = variable->value != CLNET_NO_VALUE;
        cn_suggestion suggestion = {.given = variable->name};
        CN_EACH (other, scope->variables)
            if (other->access == CN_WRITABLE ||
                (!readable && other != variable && other->access == CN_LOCAL))
                cn_suggestion_consider(&suggestion, other->name);
        if (readable && (!suggestion.best || may_be_probed(network, variable->name)))
            continue;
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "step: setting \"%s\" has no effect, since it is not a state and nothing "
                       "reads it%s",
                       variable->name, cn_suggestion_phrase(&suggestion).text);
    }
    return CLNET_OK;
}

static clnet_status run_once(cn_scope *scope, const char *key, const char *text, cn_shape shape) {
    scope->draws = CN_DRAW_ONCE;
    scope->draw_shape = shape;
    return run_statements(scope, key, text);
}

clnet_status cn_declare_constants(cn_scope *scope, const char *text, cn_shape shape) {
    int first = scope->variables.count;
    CN_TRY(run_once(scope, "constants", text, shape));
    for (int i = first; i < scope->variables.count; i++)
        scope->variables.items[i].access = CN_READ_ONLY;
    return CLNET_OK;
}

static clnet_value add_state(clnet_graph *graph, const char *name, clnet_value initial) {
    cn_shape shape = cn_shape_of(graph, initial);
    double number = 0;
    if (cn_literal_value(graph, initial, &number) && number == 0)
        return clnet_state(graph, name, CLNET_F32, shape.rank, shape.dims, NULL);
    return clnet_state_from(graph, name, initial);
}

static clnet_status make_state(cn_scope *scope, const cn_state_text *given, const char *owner,
                               cn_state_variable *state) {
    clnet_graph *graph = scope->graph;
    cn_shape shape = given->shape;
    cn_variable *variable = &scope->variables.items[state->variable];
    if (variable->value == CLNET_NO_VALUE)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is set in only one branch of an if");
    const char *name = cn_arena_format(&graph->arena, "%s.%s", owner ? owner : "", variable->name);
    if (!name)
        return CLNET_ERROR_MEMORY;
    state->initial = cn_broadcast(
        graph, clnet_cast(graph, variable->value, owner ? CLNET_F32 : CLNET_F64), shape);
    if (given->restart) {
        state->before = clnet_state(graph, name, CLNET_F32, shape.rank, shape.dims, NULL);
        variable->value = cn_select(graph, given->restart, state->initial, state->before);
    } else {
        state->before = owner ? add_state(graph, name, state->initial)
                              : clnet_input(graph, name, CLNET_F64, shape.rank, shape.dims);
        variable->value = state->before;
    }
    variable->access = CN_WRITABLE;
    return clnet_graph_status(graph);
}

static clnet_status change_initial_values(cn_scope *scope, int first, const char *changes) {
    int known = scope->variables.count;
    CN_TRY(run_statements(scope, "initial_state", changes));
    if (scope->variables.count == known)
        return CLNET_OK;
    cn_suggestion suggestion = {.given = scope->variables.items[known].name};
    for (int i = first; i < known; i++)
        cn_suggestion_consider(&suggestion, scope->variables.items[i].name);
    return CN_FAIL(CLNET_ERROR_INPUT, "initial_state: no state \"%s\"%s", suggestion.given,
                   cn_suggestion_phrase(&suggestion).text);
}

clnet_status cn_declare_state(cn_scope *scope, cn_state_text given, const char *owner,
                              cn_state_variables *states) {
    const char *key = given.key;
    int first = scope->variables.count;
    CN_TRY(run_once(scope, key, given.text,
                    given.restart ? cn_one_of_batch(given.shape) : given.shape));
    CN_TRY(change_initial_values(scope, first, given.changes));
    CN_EACH (earlier, *states)
        if (scope->variables.items[earlier->variable].value != earlier->before)
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: \"%s\" is already a state", key,
                           scope->variables.items[earlier->variable].name);
    for (int i = first; i < scope->variables.count; i++) {
        cn_state_variable state = {.variable = i};
        CN_TRY(cn_error_at(make_state(scope, &given, owner, &state), "%s: \"%s\"", key,
                           scope->variables.items[i].name));
        CN_TRY(CN_PUSH(&scope->graph->arena, *states, state));
    }
    return CLNET_OK;
}

void cn_commit_state(const cn_scope *scope, const cn_state_variables *states) {
    CN_EACH (state, *states) {
        clnet_value after = scope->variables.items[state->variable].value;
        if (after != state->before)
            clnet_set_next(scope->graph, state->before, after);
    }
}

clnet_status cn_build_function(cn_scope *scope, const clnet_network *network, const char *text,
                               clnet_type type, clnet_value *result) {
    clnet_graph *graph = scope->graph;
    define_number(scope, "dt", network->dt);
    cn_define_network_parameters(scope, network, NULL);
    CN_TRY(clnet_graph_status(graph));
    clnet_value value = clnet_cast(graph, cn_expression(scope, text), type);
    cn_shape shape = cn_shape_of(graph, value);
    if (cn_shape_elements(&shape) == 0)
        cn_graph_fail(graph, "it gives no elements");
    *result = cn_reshape(graph, value, CN_SHAPE(cn_shape_elements(&shape)));
    return cn_error_at(clnet_graph_status(graph), "function");
}
