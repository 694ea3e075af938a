// The grammar of statements. Both branches of an `if` are built, and select merges what they set.
// cn_parser_descend bounds the recursion.
#include "front/equations_parser.h"

#include <stdlib.h>

static const struct {
    const char *symbol;
    cn_scalar_op op;
} updates[] = {{"+=", CN_ADD}, {"-=", CN_SUB}, {"*=", CN_MUL},
               {"/=", CN_DIV}, {"%=", CN_MOD}, {"^=", CN_POW}};

// `value` with the type and shape of `like`, if the variable keeps those.
static clnet_value conform(clnet_graph *graph, const cn_variable *variable, clnet_value like,
                           clnet_value value) {
    if (variable->access == CN_LOCAL || !cn_operand(graph, value))
        return value;
    const cn_node *old = cn_node_at(graph, like);
    value = cn_broadcast(graph, clnet_cast(graph, value, old->type), old->shape);
    cn_graph_error_at(graph, "cannot set \"%s\"", variable->name);
    return value;
}

static void assign(cn_scope *scope, const char *name, clnet_value value) {
    if (!cn_scope_find(scope, name))
        cn_scope_define(scope, name, value, CN_LOCAL);
    cn_variable *variable = cn_scope_find(scope, name);
    if (!variable)
        return;
    if (variable->access == CN_READ_ONLY) {
        cn_graph_fail(scope->graph, "\"%s\" is read-only; give the result a new name", name);
        return;
    }
    variable->value = conform(scope->graph, variable, variable->value, value);
    variable->assigned = true;
}

// What follows the name: `= x`, or `+= x` and the like.
static clnet_value parse_new_value(cn_parser *parser, const cn_token *name) {
    cn_token place = parser->token;
    if (cn_parser_accept(parser, "="))
        return cn_parse_expression(parser);
    for (int i = 0; i < CN_COUNT(updates); i++) {
        if (!cn_parser_accept(parser, updates[i].symbol))
            continue;
        clnet_value old =
            cn_parser_locate(parser, name, cn_equation_name(parser, cn_token_text(name).text));
        clnet_value change = cn_parse_expression(parser);
        return cn_parser_locate(parser, &place,
                                cn_binary(parser->graph, updates[i].op, old, change));
    }
    return cn_parser_unexpected(parser, "\"=\", \"+=\" or another assignment");
}

static void parse_assignment(cn_parser *parser) {
    cn_token name = parser->token;
    if (name.kind != CN_TOKEN_NAME) {
        cn_parser_unexpected(parser, "an assignment or \"if\"");
        return;
    }
    cn_parser_advance(parser);
    assign(parser->scope, cn_token_text(&name).text, parse_new_value(parser, &name));
    cn_parser_locate(parser, &name, CLNET_NO_VALUE);
    bool ends = parser->token.kind == CN_TOKEN_END || parser->token.kind == CN_TOKEN_LINE_END ||
                cn_parser_sees(parser, ";") || cn_parser_sees(parser, "}");
    if (!ends)
        cn_parser_unexpected(parser, "an operator or the end of the statement");
}

static void parse_block(cn_parser *parser) {
    cn_parser_skip_line_ends(parser);
    cn_parser_expect(parser, "{");
    cn_parse_statements(parser);
    cn_parser_expect(parser, "}");
    cn_parser_skip_line_ends(parser);
}

// The values of a scope's variables at one moment.
typedef struct {
    clnet_value *values;
    int count;
} snapshot;

static snapshot take_snapshot(const cn_scope *scope) {
    snapshot taken = {calloc((size_t)scope->variables.count + 1, sizeof(clnet_value)), 0};
    if (!taken.values)
        cn_graph_keep(scope->graph, CN_OUT_OF_MEMORY());
    for (; taken.values && taken.count < scope->variables.count; taken.count++)
        taken.values[taken.count] = scope->variables.items[taken.count].value;
    return taken;
}

static clnet_value value_in(const snapshot *taken, int variable) {
    return variable < taken->count ? taken->values[variable] : CLNET_NO_VALUE;
}

// The scope holds the values where `condition` is false, and `chosen` those where it is true.
static void merge(cn_scope *scope, clnet_value condition, const snapshot *chosen) {
    for (int i = 0; i < scope->variables.count && cn_graph_ok(scope->graph); i++) {
        cn_variable *variable = &scope->variables.items[i];
        clnet_value yes = value_in(chosen, i);
        clnet_value no = variable->value;
        if (yes == CLNET_NO_VALUE || no == CLNET_NO_VALUE)
            variable->value = CLNET_NO_VALUE;
        else if (yes != no)
            variable->value =
                conform(scope->graph, variable, no, cn_select(scope->graph, condition, yes, no));
    }
}

static void parse_if(cn_parser *parser) {
    cn_token place = parser->token;
    cn_scope *scope = parser->scope;
    if (!cn_parser_descend(parser))
        return;
    cn_parser_advance(parser);
    clnet_value condition = cn_parse_expression(parser);
    snapshot before = take_snapshot(scope);
    parse_block(parser);
    snapshot chosen = take_snapshot(scope);
    for (int i = 0; i < scope->variables.count; i++)
        scope->variables.items[i].value = value_in(&before, i);
    if (cn_parser_accept(parser, "else")) {
        if (cn_parser_sees(parser, "if"))
            parse_if(parser);
        else
            parse_block(parser);
    }
    merge(scope, condition, &chosen);
    cn_parser_locate(parser, &place, CLNET_NO_VALUE);
    free(before.values);
    free(chosen.values);
    parser->depth--;
}

void cn_parse_statements(cn_parser *parser) {
    while (parser->token.kind != CN_TOKEN_END && !cn_parser_sees(parser, "}")) {
        if (parser->token.kind == CN_TOKEN_LINE_END || cn_parser_sees(parser, ";"))
            cn_parser_advance(parser);
        else if (cn_parser_sees(parser, "if"))
            parse_if(parser);
        else
            parse_assignment(parser);
    }
}
