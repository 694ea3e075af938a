// Gradient rules of the scalar operations. They use the result where they can, since the forward
// pass has usually stored it already.
#include "transform/arithmetic.h"
#include "transform/gradient.h"

#include <math.h>

// y = op(a, b), with the gradient dy of y.
typedef struct {
    clnet_value a;
    clnet_value b;
    clnet_value y;
    clnet_value dy;
} terms;

static clnet_value one_minus(clnet_graph *g, clnet_value x) {
    return cn_subtract(g, clnet_scalar(g, 1), x);
}

static clnet_value slope_of_unary(clnet_graph *g, cn_scalar_op op, const terms *t) {
    switch (op) {
    case CN_ABS: return cn_unary(g, CN_SIGN, t->a);
    case CN_SQRT: return cn_divide(g, clnet_scalar(g, 0.5), t->y);
    case CN_EXP: return t->y;
    case CN_EXPM1: return cn_unary(g, CN_EXP, t->a);
    case CN_SIN: return cn_unary(g, CN_COS, t->a);
    case CN_COS: return cn_unary(g, CN_NEG, cn_unary(g, CN_SIN, t->a));
    case CN_TANH: return one_minus(g, cn_multiply(g, t->y, t->y));
    case CN_SIGMOID: return cn_multiply(g, t->y, one_minus(g, t->y));
    case CN_ERF: {
        clnet_value exponent = cn_unary(g, CN_NEG, cn_multiply(g, t->a, t->a));
        return cn_with_number(g, CN_MUL, cn_unary(g, CN_EXP, exponent), M_2_SQRTPI);
    }
    default:
        cn_graph_keep(g, CN_FAIL(CLNET_ERROR_INTERNAL, "%s has no gradient rule",
                                 cn_scalar_describe(op)->name));
        return CLNET_NO_VALUE;
    }
}

// x^0 is flat in x and 0^x is flat in x, where the formulas would give 0 times infinity.
static clnet_value slope_of_power(clnet_graph *g, const terms *t, int input) {
    clnet_value slope =
        input == 0
            ? cn_multiply(g, t->b, cn_binary(g, CN_POW, t->a, cn_with_number(g, CN_SUB, t->b, 1)))
            : cn_multiply(g, t->y, cn_unary(g, CN_LOG, t->a));
    return cn_except_where(g, cn_with_number(g, CN_EQUAL, input == 0 ? t->b : t->a, 0), slope);
}

// A tie with a fixed number goes to the number, so relu has the slope 0 at 0. Others are shared.
static clnet_value share_of_extreme(clnet_graph *g, const terms *t, int input) {
    clnet_value other = input == 0 ? t->b : t->a;
    double number = 0;
    clnet_value other_won = cn_binary(g, CN_EQUAL, t->y, other);
    if (cn_literal_value(g, other, &number))
        return cn_except_where(g, other_won, t->dy);
    return cn_select(g, cn_binary(g, CN_EQUAL, t->a, t->b), cn_with_number(g, CN_MUL, t->dy, 0.5),
                     cn_except_where(g, other_won, t->dy));
}

static clnet_value negative_product(clnet_graph *g, clnet_value a, clnet_value b) {
    return cn_unary(g, CN_NEG, cn_multiply(g, a, b));
}

clnet_value cn_gradient_map_rule(clnet_graph *graph, clnet_value value, int input,
                                 clnet_value gradient) {
    clnet_graph *g = graph;
    const cn_node *node = cn_node_at(g, value);
    const terms t = {node->inputs[0], node->inputs[node->input_count > 1], value, gradient};
    switch (node->scalar) {
    case CN_COPY:
    case CN_STAND_IN:
    case CN_ADD: return t.dy;
    case CN_CAST: return clnet_cast(g, t.dy, cn_node_at(g, t.a)->type);
    case CN_NEG: return cn_unary(g, CN_NEG, t.dy);
    case CN_SUB: return input == 0 ? t.dy : cn_unary(g, CN_NEG, t.dy);
    case CN_MUL: return cn_multiply(g, t.dy, input == 0 ? t.b : t.a);
    case CN_DIV:
        return input == 0 ? cn_divide(g, t.dy, t.b)
                          : negative_product(g, cn_divide(g, t.dy, t.b), t.y);
    case CN_MOD:
        return input == 0 ? t.dy : negative_product(g, t.dy, cn_binary(g, CN_QUOTIENT, t.a, t.b));
    case CN_POW: return cn_multiply(g, t.dy, slope_of_power(g, &t, input));
    case CN_LOG: return cn_divide(g, t.dy, t.a);
    case CN_LOG1P: return cn_divide(g, t.dy, cn_with_number(g, CN_ADD, t.a, 1));
    case CN_MIN:
    case CN_MAX: return share_of_extreme(g, &t, input);
    case CN_SELECT: return (input == 1 ? cn_only_where : cn_except_where)(g, t.a, t.dy);
    default: return cn_multiply(g, t.dy, slope_of_unary(g, node->scalar, &t));
    }
}
