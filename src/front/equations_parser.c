// The parser's way through the tokens, and the places of its errors.
#include "front/equations_parser.h"

#include <string.h>

// Each level takes a few kilobytes of stack, so this suits small threads too.
enum { DEEPEST = 64 };

clnet_value cn_parser_locate(cn_parser *parser, const cn_token *token, clnet_value built) {
    if (cn_graph_ok(parser->graph))
        return built;
    if (!parser->located) {
        size_t line = 1;
        size_t column = 1;
        for (const char *next = parser->text; next < token->start; next++) {
            line += *next == '\n';
            column = *next == '\n' ? 1 : column + 1;
        }
        cn_graph_error_at(parser->graph, "line %zu, column %zu", line, column);
        parser->located = true;
    }
    parser->token = (cn_token){.kind = CN_TOKEN_END, .start = "", .symbol = ""};
    return CLNET_NO_VALUE;
}

bool cn_parser_sees(const cn_parser *parser, const char *symbol) {
    return strcmp(parser->token.symbol, symbol) == 0;
}

void cn_parser_advance(cn_parser *parser) {
    cn_token *token = &parser->token;
    parser->brackets += cn_parser_sees(parser, "(") || cn_parser_sees(parser, "[");
    parser->brackets -= cn_parser_sees(parser, ")") || cn_parser_sees(parser, "]");
    do {
        cn_graph_keep(parser->graph, cn_token_read(token->start + token->length, token));
        cn_parser_locate(parser, token, CLNET_NO_VALUE);
    } while (token->kind == CN_TOKEN_LINE_END && parser->brackets > 0);
}

void cn_parser_skip_line_ends(cn_parser *parser) {
    while (parser->token.kind == CN_TOKEN_LINE_END)
        cn_parser_advance(parser);
}

bool cn_parser_accept(cn_parser *parser, const char *symbol) {
    if (!cn_parser_sees(parser, symbol))
        return false;
    cn_parser_advance(parser);
    return true;
}

clnet_value cn_parser_unexpected(cn_parser *parser, const char *wanted) {
    const char *hint = cn_parser_sees(parser, "=") ? "; a comparison is written ==" : "";
    return CN_PARSER_FAIL(parser, &parser->token, "expected %s, but found %s%s", wanted,
                          cn_token_phrase(&parser->token).text, hint);
}

void cn_parser_expect(cn_parser *parser, const char *symbol) {
    if (!cn_parser_accept(parser, symbol))
        cn_parser_unexpected(parser, cn_phrase_of("\"%s\"", symbol).text);
}

bool cn_parser_descend(cn_parser *parser) {
    if (parser->depth == DEEPEST) {
        CN_PARSER_FAIL(parser, &parser->token,
                       "this is nested more than %d deep; give its parts names", DEEPEST);
        return false;
    }
    parser->depth++;
    return true;
}
