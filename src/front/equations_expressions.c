// The grammar of expressions, by precedence climbing. cn_parser_descend bounds the recursion.
#include "front/equations_parser.h"

typedef enum { ANY, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER } binding_power;

typedef struct {
    const char *symbol;
    binding_power power;
    cn_scalar_op op;
    bool swapped;
} binary_operator;

static const binary_operator operators[] = {
    {"or", OR, CN_OR, false},
    {"and", AND, CN_AND, false},
    {"<", COMPARISON, CN_LESS, false},
    {">", COMPARISON, CN_LESS, true},
    {"<=", COMPARISON, CN_LESS_EQUAL, false},
    {">=", COMPARISON, CN_LESS_EQUAL, true},
    {"==", COMPARISON, CN_EQUAL, false},
    {"!=", COMPARISON, CN_NOT_EQUAL, false},
    {"+", SUM, CN_ADD, false},
    {"-", SUM, CN_SUB, false},
    {"*", PRODUCT, CN_MUL, false},
    {"/", PRODUCT, CN_DIV, false},
    {"%", PRODUCT, CN_MOD, false},
    {"^", POWER, CN_POW, false},
};

static clnet_value parse_above(cn_parser *parser, binding_power floor);

// Expressions parted by commas, from the opening bracket to past `closing`.
static cn_values parse_list(cn_parser *parser, const char *closing) {
    cn_values list = {0};
    cn_parser_advance(parser);
    while (cn_graph_ok(parser->graph) && !cn_parser_sees(parser, closing)) {
        clnet_value item = cn_parse_expression(parser);
        cn_graph_keep(parser->graph, CN_PUSH(&parser->graph->arena, list, item));
        if (!cn_parser_accept(parser, ","))
            break;
    }
    cn_parser_expect(parser, closing);
    return list;
}

static clnet_value parse_name_or_call(cn_parser *parser) {
    cn_token name = parser->token;
    cn_parser_advance(parser);
    if (!cn_parser_sees(parser, "("))
        return cn_equation_name(parser, cn_token_text(&name).text);
    cn_values arguments = parse_list(parser, ")");
    if (!cn_graph_ok(parser->graph))
        return CLNET_NO_VALUE;
    return cn_equation_call(parser->scope, cn_token_text(&name).text, &arguments);
}

static clnet_value parse_atom(cn_parser *parser) {
    cn_token first = parser->token;
    if (first.kind == CN_TOKEN_NAME)
        return parse_name_or_call(parser);
    if (first.kind == CN_TOKEN_NUMBER) {
        cn_parser_advance(parser);
        return cn_equation_number(parser, first.number);
    }
    if (cn_parser_sees(parser, "[")) {
        cn_values parts = parse_list(parser, "]");
        return cn_equation_vector(parser->graph, &parts);
    }
    if (!cn_parser_accept(parser, "("))
        return cn_parser_unexpected(parser, "a value");
    clnet_value inner = cn_parse_expression(parser);
    cn_parser_expect(parser, ")");
    return inner;
}

static clnet_value parse_subscript(cn_parser *parser, clnet_value x) {
    cn_token opening = parser->token;
    cn_parser_advance(parser);
    clnet_value from = cn_parser_sees(parser, ":") ? CLNET_NO_VALUE : cn_parse_expression(parser);
    bool is_slice = cn_parser_accept(parser, ":");
    clnet_value to =
        is_slice && !cn_parser_sees(parser, "]") ? cn_parse_expression(parser) : CLNET_NO_VALUE;
    cn_parser_expect(parser, "]");
    return cn_parser_locate(parser, &opening,
                            is_slice ? cn_equation_slice(parser->graph, x, from, to)
                                     : cn_equation_index(parser->graph, x, from));
}

static clnet_value parse_operand(cn_parser *parser) {
    cn_parser_skip_line_ends(parser);
    cn_token first = parser->token;
    if (cn_parser_accept(parser, "+"))
        return parse_above(parser, SIGN);
    bool negated = cn_parser_accept(parser, "-");
    if (negated || cn_parser_accept(parser, "not")) {
        // As in C and Python: !a < b compares !a, and `not a < b` negates the comparison.
        clnet_value x = parse_above(parser, negated || first.length == 1 ? SIGN : NOT);
        return cn_parser_locate(parser, &first,
                                cn_unary(parser->graph, negated ? CN_NEG : CN_NOT, x));
    }
    clnet_value x = cn_parser_locate(parser, &first, parse_atom(parser));
    while (cn_parser_sees(parser, "["))
        x = parse_subscript(parser, x);
    return x;
}

static const binary_operator *operator_above(const cn_parser *parser, binding_power floor) {
    for (int i = 0; i < CN_COUNT(operators); i++)
        if (operators[i].power > floor && cn_parser_sees(parser, operators[i].symbol))
            return &operators[i];
    return NULL;
}

// An operand, and all the operators after it that bind tighter than `floor`.
static clnet_value parse_above(cn_parser *parser, binding_power floor) {
    if (!cn_parser_descend(parser))
        return CLNET_NO_VALUE;
    clnet_graph *graph = parser->graph;
    clnet_value result = parse_operand(parser);
    clnet_value middle = CLNET_NO_VALUE; // the b of a < b < c, which means a < b and b < c
    for (const binary_operator *found; (found = operator_above(parser, floor));) {
        cn_token place = parser->token;
        cn_parser_advance(parser);
        clnet_value right = parse_above(parser, found->power == POWER ? SIGN : found->power);
        bool chained = found->power == COMPARISON && middle != CLNET_NO_VALUE;
        clnet_value left = chained ? middle : result;
        clnet_value built = cn_binary(graph, found->op, found->swapped ? right : left,
                                      found->swapped ? left : right);
        result = cn_parser_locate(parser, &place,
                                  chained ? cn_binary(graph, CN_AND, result, built) : built);
        middle = found->power == COMPARISON ? right : CLNET_NO_VALUE;
    }
    parser->depth--;
    return result;
}

clnet_value cn_parse_expression(cn_parser *parser) {
    clnet_value first = parse_above(parser, ANY);
    cn_token place = parser->token;
    bool condition_first = cn_parser_accept(parser, "?");
    if (!condition_first && !cn_parser_accept(parser, "if"))
        return first;
    if (!cn_parser_descend(parser))
        return CLNET_NO_VALUE;
    clnet_value second = cn_parse_expression(parser);
    cn_parser_expect(parser, condition_first ? ":" : "else");
    clnet_value otherwise = cn_parse_expression(parser);
    parser->depth--;
    return cn_parser_locate(parser, &place,
                            cn_select(parser->graph, condition_first ? first : second,
                                      condition_first ? second : first, otherwise));
}
