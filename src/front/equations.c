// Scopes, and the ways into the equation parser.
#include "front/equations_parser.h"

#include <math.h>
#include <string.h>

// Each `if` looks at every name.
enum { MOST_NAMES = 4096 };

// A scope's own names hide these.
static const cn_named_number constants[] = {
    {"pi", M_PI}, {"inf", INFINITY}, {"true", 1}, {"false", 0}};

cn_variable *cn_scope_find(const cn_scope *scope, const char *name) {
    int place = cn_index_find(&scope->places, name, strlen(name));
    return place < 0 ? NULL : &scope->variables.items[place];
}

clnet_value cn_scope_value(const cn_scope *scope, const char *name) {
    const cn_variable *variable = cn_scope_find(scope, name);
    return variable ? variable->value : CLNET_NO_VALUE;
}

static clnet_status check_new_name(const cn_scope *scope, const char *name) {
    cn_token token;
    if (cn_token_read(name, &token) != CLNET_OK || token.kind != CN_TOKEN_NAME ||
        token.length != strlen(name))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "\"%s\" cannot be a name in equations; a name is letters, digits and _, "
                       "starts with no digit, and is none of: and, or, not, if, else",
                       name);
    if (cn_scope_find(scope, name))
        return CN_FAIL(CLNET_ERROR_INPUT, "the name \"%s\" is already taken", name);
    if (scope->variables.count == MOST_NAMES)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "with \"%s\" there are more than %d names; reuse some, or use vectors", name,
                       MOST_NAMES);
    return CLNET_OK;
}

static clnet_status add_variable(cn_scope *scope, cn_variable variable) {
    cn_arena *arena = &scope->graph->arena;
    CN_TRY(check_new_name(scope, variable.name));
    variable.name = cn_arena_string(arena, variable.name);
    if (!variable.name)
        return CLNET_ERROR_MEMORY;
    CN_TRY(CN_PUSH(arena, scope->variables, variable));
    return cn_index_add(&scope->places, arena, variable.name, strlen(variable.name),
                        scope->variables.count - 1);
}

void cn_scope_define(cn_scope *scope, const char *name, clnet_value value, cn_access access) {
    cn_variable variable = {.name = name ? name : "", .value = value, .access = access};
    if (cn_operand(scope->graph, value))
        cn_graph_keep(scope->graph, add_variable(scope, variable));
}

clnet_value cn_equation_number(cn_parser *parser, double number) {
    return parser->doubles ? cn_literal(parser->graph, CLNET_F64, number)
                           : clnet_scalar(parser->graph, number);
}

static clnet_value refuse_name(const cn_scope *scope, const char *name) {
    if (cn_equation_is_function(name))
        return cn_graph_fail(scope->graph, "\"%s\" is a function; write %s(...)", name, name);
    cn_suggestion suggestion = {.given = name};
    cn_phrase known = {""};
    CN_EACH (variable, scope->variables) {
        cn_suggestion_consider(&suggestion, variable->name);
        if (strlen(known.text) + strlen(variable->name) + 2 < sizeof known.text)
            known = cn_phrase_of("%s%s%s", known.text, *known.text ? ", " : "; the names here are ",
                                 variable->name);
    }
    for (int i = 0; i < CN_COUNT(constants); i++)
        cn_suggestion_consider(&suggestion, constants[i].name);
    return cn_graph_fail(scope->graph, "no name \"%s\"%s%s", name,
                         cn_suggestion_phrase(&suggestion).text, suggestion.best ? "" : known.text);
}

clnet_value cn_equation_name(cn_parser *parser, const char *name) {
    cn_variable *variable = cn_scope_find(parser->scope, name);
    if (variable && variable->value == CLNET_NO_VALUE)
        return cn_graph_fail(parser->graph,
                             "\"%s\" is set in only one branch of an if; set it before the if too",
                             name);
    if (variable) {
        variable->read = true;
        return variable->value;
    }
    for (int i = 0; i < CN_COUNT(constants); i++)
        if (strcmp(name, constants[i].name) == 0)
            return cn_equation_number(parser, constants[i].value);
    return refuse_name(parser->scope, name);
}

static bool start(cn_parser *parser, cn_scope *scope, const char *text) {
    if (!text || !cn_graph_ok(scope->graph))
        return cn_graph_fail(scope->graph, "the equation is NULL");
    parser->scope = scope;
    parser->graph = scope->graph;
    parser->text = text;
    parser->token = (cn_token){.start = text, .symbol = ""};
    cn_parser_advance(parser);
    return true;
}

static clnet_value whole_expression(cn_scope *scope, const char *text, bool doubles) {
    cn_parser parser = {.brackets = 1, .doubles = doubles};
    if (!start(&parser, scope, text))
        return CLNET_NO_VALUE;
    clnet_value value = cn_parse_expression(&parser);
    if (parser.token.kind != CN_TOKEN_END)
        return cn_parser_unexpected(&parser, "an operator or the end of the expression");
    return cn_parser_locate(&parser, &parser.token, value);
}

clnet_value cn_expression(cn_scope *scope, const char *text) {
    return whole_expression(scope, text, false);
}

static void whole_statements(cn_scope *scope, const char *text, bool doubles) {
    cn_parser parser = {.doubles = doubles};
    if (!start(&parser, scope, text))
        return;
    cn_parse_statements(&parser);
    if (parser.token.kind != CN_TOKEN_END)
        CN_PARSER_FAIL(&parser, &parser.token, "this \"}\" closes nothing");
}

void cn_statements(cn_scope *scope, const char *text) {
    whole_statements(scope, text, false);
}

clnet_status cn_constant_expression(const char *text, int count, const cn_named_number *numbers,
                                    double *result) {
    clnet_graph *graph = clnet_graph_create();
    if (!graph)
        return CLNET_ERROR_MEMORY;
    cn_scope scope = {.graph = graph, .draws = CN_DRAW_NEVER};
    for (int i = 0; i < count; i++)
        cn_scope_define(&scope, numbers[i].name, cn_literal(graph, CLNET_F64, numbers[i].value),
                        CN_READ_ONLY);
    // The graph folds every operation on literals as it is built.
    if (!cn_literal_value(graph, whole_expression(&scope, text, true), result))
        cn_graph_fail(graph, "this must be one number, worked out without vectors");
    clnet_status status = clnet_graph_status(graph);
    clnet_graph_destroy(graph);
    return status;
}

clnet_value clnet_map(clnet_graph *graph, const char *expression, int count,
                      const clnet_binding *bindings) {
    if (!cn_graph_ok(graph) || count < 0 || (count > 0 && !bindings))
        return cn_graph_fail(graph, "clnet_map needs an array of %d bindings", count);
    cn_scope scope = {.graph = graph};
    for (int i = 0; i < count; i++) {
        cn_scope_define(&scope, bindings[i].name, bindings[i].value, CN_READ_ONLY);
        // Bindings that clash may still be sliced or reduced, so that is no error yet.
        cn_shape shape = cn_shape_of(graph, bindings[i].value);
        if (!cn_shape_widen(&scope.draw_shape, &shape))
            scope.draws = CN_DRAW_NEVER;
    }
    clnet_value value = cn_expression(&scope, expression);
    cn_graph_error_at(graph, "expression \"%.80s\"", expression ? expression : "");
    return value;
}

// Such a name is most likely a misspelt variable.
static void refuse_unread_locals(const cn_scope *scope) {
    CN_EACH (local, scope->variables) {
        if (local->access != CN_LOCAL || local->read)
            continue;
        cn_suggestion suggestion = {.given = local->name};
        CN_EACH (other, scope->variables)
            if (other->access == CN_WRITABLE)
                cn_suggestion_consider(&suggestion, other->name);
        cn_graph_fail(scope->graph, "setting \"%s\" has no effect, since nothing reads it%s",
                      local->name, cn_suggestion_phrase(&suggestion).text);
        return;
    }
}

void clnet_statements(clnet_graph *graph, const char *text, int input_count,
                      const clnet_binding *inputs, int variable_count, clnet_binding *variables) {
    if (input_count < 0 || (input_count > 0 && !inputs) || variable_count < 1 || !variables) {
        cn_graph_fail(graph, "clnet_statements needs its inputs, and at least one variable");
        return;
    }
    cn_scope scope = {.graph = graph};
    for (int i = 0; i < input_count; i++)
        cn_scope_define(&scope, inputs[i].name, inputs[i].value, CN_READ_ONLY);
    for (int i = 0; i < variable_count; i++)
        cn_scope_define(&scope, variables[i].name, variables[i].value, CN_WRITABLE);
    if (cn_graph_ok(graph)) {
        scope.draw_shape = cn_shape_of(graph, variables[0].value);
        whole_statements(&scope, text, cn_node_at(graph, variables[0].value)->type == CLNET_F64);
        refuse_unread_locals(&scope);
    }
    for (int i = 0; i < variable_count; i++)
        variables[i].value =
            cn_graph_ok(graph) ? cn_scope_value(&scope, variables[i].name) : CLNET_NO_VALUE;
}
