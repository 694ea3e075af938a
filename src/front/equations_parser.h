// What the parts of the equation parser share. After an error, every token is the end of the text.
#ifndef CN_FRONT_EQUATIONS_PARSER_H
#define CN_FRONT_EQUATIONS_PARSER_H

#include "front/equations.h"
#include "front/equations_tokens.h"

typedef struct {
    cn_scope *scope;
    clnet_graph *graph;
    const char *text;
    cn_token token; // the next, not yet taken
    int brackets;   // inside any, line ends count as spaces
    int depth;      // of the parser's recursion
    bool doubles;   // numbers are f64, whatever they meet
    bool located;   // the graph's error already has its line and column
} cn_parser;

typedef CN_LIST(clnet_value) cn_values;

// ---- Tokens and errors

void cn_parser_advance(cn_parser *parser);
void cn_parser_skip_line_ends(cn_parser *parser);
bool cn_parser_sees(const cn_parser *parser, const char *symbol);

// Takes the next token if it is that symbol.
bool cn_parser_accept(cn_parser *parser, const char *symbol);
void cn_parser_expect(cn_parser *parser, const char *symbol);

// Fails with "expected `wanted`, but found" the next token.
clnet_value cn_parser_unexpected(cn_parser *parser, const char *wanted);

// Returns `built`. If building it failed the graph, the error gets the place of `token`.
clnet_value cn_parser_locate(cn_parser *parser, const cn_token *token, clnet_value built);

#define CN_PARSER_FAIL(parser, token, ...)                                                         \
    cn_parser_locate(parser, token, cn_graph_fail((parser)->graph, __VA_ARGS__))

// Goes one level deeper, or fails. After true, the caller lowers `depth` again.
bool cn_parser_descend(cn_parser *parser);

// ---- Grammar

clnet_value cn_parse_expression(cn_parser *parser);

// Up to the end of the text or a closing brace.
void cn_parse_statements(cn_parser *parser);

// ---- Meanings. The caller locates their errors.

// The value of a variable or a built-in constant.
clnet_value cn_equation_name(cn_parser *parser, const char *name);
clnet_value cn_equation_number(cn_parser *parser, double number);
clnet_value cn_equation_call(cn_scope *scope, const char *name, const cn_values *arguments);
bool cn_equation_is_function(const char *name);

// x[index], x[from:to] with CLNET_NO_VALUE for an open end, and [parts...].
clnet_value cn_equation_index(clnet_graph *graph, clnet_value x, clnet_value index);
clnet_value cn_equation_slice(clnet_graph *graph, clnet_value x, clnet_value from, clnet_value to);
clnet_value cn_equation_vector(clnet_graph *graph, cn_values *parts);

#endif
