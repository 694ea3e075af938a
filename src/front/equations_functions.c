// The functions that equations can call, each built from the graph's own operations.
#include "front/equations_parser.h"
#include "transform/arithmetic.h"

#include <limits.h>
#include <math.h>
#include <string.h>

typedef struct {
    cn_scope *scope;
    clnet_graph *graph;
    const clnet_value *in;
    int count;
    int kind; // the function's scalar operation, reduction or distribution
} call;

static clnet_value scalar_op(const call *c) {
    return cn_apply(c->graph, (cn_scalar_op)c->kind, c->in);
}

static clnet_value tangent(const call *c) {
    clnet_value sine = cn_unary(c->graph, CN_SIN, c->in[0]);
    return cn_binary(c->graph, CN_DIV, sine, cn_unary(c->graph, CN_COS, c->in[0]));
}

static clnet_value logarithm_to_base(const call *c) {
    return cn_with_number(c->graph, CN_DIV, cn_unary(c->graph, CN_LOG, c->in[0]), log(c->kind));
}

static clnet_value clip(const call *c) {
    return cn_binary(c->graph, CN_MIN, cn_binary(c->graph, CN_MAX, c->in[0], c->in[1]), c->in[2]);
}

static clnet_value relu(const call *c) {
    return cn_with_number(c->graph, CN_MAX, c->in[0], 0);
}

// From 40 on, softplus(x) is x even in double precision. The cap keeps the unused branch finite.
static clnet_value softplus(const call *c) {
    const double linear_from = 40;
    clnet_value power =
        cn_unary(c->graph, CN_EXP, cn_with_number(c->graph, CN_MIN, c->in[0], linear_from));
    clnet_value curve = cn_unary(c->graph, CN_LOG1P, power);
    return cn_select(c->graph, cn_with_number(c->graph, CN_LESS, c->in[0], linear_from), curve,
                     c->in[0]);
}

static clnet_value gelu(const call *c) {
    clnet_value error =
        cn_unary(c->graph, CN_ERF, cn_with_number(c->graph, CN_MUL, c->in[0], M_SQRT1_2));
    clnet_value share =
        cn_with_number(c->graph, CN_MUL, cn_with_number(c->graph, CN_ADD, error, 1), 0.5);
    return cn_binary(c->graph, CN_MUL, c->in[0], share);
}

// ---- Reductions

// Over the axis that argument `axis_at` names, if there is one, and else as the scope says.
static clnet_value reduce(const call *c, clnet_reduction kind, clnet_value x, int axis_at) {
    cn_shape shape = cn_shape_of(c->graph, x);
    double number = -1;
    if (axis_at >= c->count && !(c->scope->stacked && shape.rank > 1))
        return clnet_reduce(c->graph, kind, x, 0, NULL);
    if (axis_at < c->count && (!cn_literal_value(c->graph, c->in[axis_at], &number) ||
                               number != trunc(number) || fabs(number) > INT_MAX))
        return cn_graph_fail(c->graph, "the axis must be a fixed whole number");
    int axis = (int)number;
    return cn_check_axis(c->graph, &shape, &axis) ? cn_reduce(c->graph, kind, x, 1U << axis)
                                                  : CLNET_NO_VALUE;
}

static clnet_value reduction(const call *c) {
    return reduce(c, (clnet_reduction)c->kind, c->in[0], 1);
}

static clnet_value mean(const call *c) {
    clnet_value sum = reduce(c, CLNET_REDUCE_SUM, c->in[0], 1);
    cn_shape all = cn_shape_of(c->graph, c->in[0]);
    cn_shape kept = cn_shape_of(c->graph, sum);
    return cn_with_number(c->graph, CN_DIV, sum,
                          (double)cn_shape_elements(&all) / (double)cn_shape_elements(&kept));
}

static clnet_value truth(const call *c) {
    clnet_value flags = clnet_cast(c->graph, c->in[0], CLNET_BOOL);
    return cn_binary(c->graph, CN_LESS, clnet_scalar(c->graph, 0),
                     reduce(c, (clnet_reduction)c->kind, flags, 1));
}

static clnet_value dot(const call *c) {
    return reduce(c, CLNET_REDUCE_SUM, cn_binary(c->graph, CN_MUL, c->in[0], c->in[1]), 2);
}

static clnet_value norm(const call *c) {
    clnet_value squares = cn_with_number(c->graph, CN_POW, c->in[0], 2);
    return cn_unary(c->graph, CN_SQRT, reduce(c, CLNET_REDUCE_SUM, squares, 1));
}

// Of the elements of one argument, or element by element across several.
static clnet_value extreme(const call *c) {
    if (c->count == 1)
        return reduction(c);
    clnet_value best = c->in[0];
    for (int i = 1; i < c->count; i++)
        best = cn_binary(c->graph, c->kind == CLNET_REDUCE_MAX ? CN_MAX : CN_MIN, best, c->in[i]);
    return best;
}

// ---- Random draws

static clnet_value draw(const call *c) {
    const cn_scope *scope = c->scope;
    if (scope->draws == CN_DRAW_NEVER)
        return cn_graph_fail(c->graph, "random draws are not possible here");
    if (c->count == 1)
        return cn_graph_fail(c->graph, "write uniform(), uniform(low, high), normal() or "
                                       "normal(mean, deviation)");
    clnet_value unit = (scope->draws == CN_DRAW_ONCE ? clnet_random_once : clnet_random)(
        c->graph, (clnet_distribution)c->kind, scope->draw_shape.rank, scope->draw_shape.dims);
    if (c->count == 0)
        return unit;
    clnet_value width =
        c->kind == CLNET_UNIFORM ? cn_binary(c->graph, CN_SUB, c->in[1], c->in[0]) : c->in[1];
    return cn_binary(c->graph, CN_ADD, c->in[0], cn_binary(c->graph, CN_MUL, width, unit));
}

// ---- The table

typedef struct {
    const char *name;
    int fewest;
    int most;
    clnet_value (*build)(const call *);
    int kind;
} function;

static const function functions[] = {
    {"abs", 1, 1, scalar_op, CN_ABS},
    {"sign", 1, 1, scalar_op, CN_SIGN},
    {"floor", 1, 1, scalar_op, CN_FLOOR},
    {"ceil", 1, 1, scalar_op, CN_CEIL},
    {"round", 1, 1, scalar_op, CN_ROUND},
    {"sqrt", 1, 1, scalar_op, CN_SQRT},
    {"exp", 1, 1, scalar_op, CN_EXP},
    {"expm1", 1, 1, scalar_op, CN_EXPM1},
    {"log", 1, 1, scalar_op, CN_LOG},
    {"log1p", 1, 1, scalar_op, CN_LOG1P},
    {"sin", 1, 1, scalar_op, CN_SIN},
    {"cos", 1, 1, scalar_op, CN_COS},
    {"tanh", 1, 1, scalar_op, CN_TANH},
    {"sigmoid", 1, 1, scalar_op, CN_SIGMOID},
    {"erf", 1, 1, scalar_op, CN_ERF},
    {"detach", 1, 1, scalar_op, CN_DETACH},
    {"pow", 2, 2, scalar_op, CN_POW},
    {"mod", 2, 2, scalar_op, CN_MOD},
    {"quotient", 2, 2, scalar_op, CN_QUOTIENT},
    {"where", 3, 3, scalar_op, CN_SELECT},
    {"tan", 1, 1, tangent, 0},
    {"log2", 1, 1, logarithm_to_base, 2},
    {"log10", 1, 1, logarithm_to_base, 10},
    {"clip", 3, 3, clip, 0},
    {"relu", 1, 1, relu, 0},
    {"softplus", 1, 1, softplus, 0},
    {"gelu", 1, 1, gelu, 0},
    {"min", 1, INT_MAX, extreme, CLNET_REDUCE_MIN},
    {"max", 1, INT_MAX, extreme, CLNET_REDUCE_MAX},
    {"sum", 1, 2, reduction, CLNET_REDUCE_SUM},
    {"prod", 1, 2, reduction, CLNET_REDUCE_PRODUCT},
    {"amin", 1, 2, reduction, CLNET_REDUCE_MIN},
    {"amax", 1, 2, reduction, CLNET_REDUCE_MAX},
    {"mean", 1, 2, mean, 0},
    {"any", 1, 2, truth, CLNET_REDUCE_MAX},
    {"all", 1, 2, truth, CLNET_REDUCE_MIN},
    {"norm", 1, 2, norm, 0},
    {"dot", 2, 3, dot, 0},
    {"uniform", 0, 2, draw, CLNET_UNIFORM},
    {"normal", 0, 2, draw, CLNET_NORMAL},
};

static const function *find_function(const char *name) {
    for (int i = 0; i < CN_COUNT(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    return NULL;
}

bool cn_equation_is_function(const char *name) {
    return find_function(name) != NULL;
}

static clnet_value refuse_function(const cn_scope *scope, const char *name) {
    if (cn_scope_find(scope, name))
        return cn_graph_fail(scope->graph, "\"%s\" is not a function; a product needs its *", name);
    cn_suggestion suggestion = {.given = name};
    for (int i = 0; i < CN_COUNT(functions); i++)
        cn_suggestion_consider(&suggestion, functions[i].name);
    return cn_graph_fail(scope->graph, "no function \"%s\"%s", name,
                         cn_suggestion_phrase(&suggestion).text);
}

clnet_value cn_equation_call(cn_scope *scope, const char *name, const cn_values *arguments) {
    const function *found = find_function(name);
    if (!found)
        return refuse_function(scope, name);
    if (arguments->count < found->fewest || arguments->count > found->most) {
        bool too_few = arguments->count < found->fewest;
        int limit = too_few ? found->fewest : found->most;
        const char *bound = too_few ? "at least " : "at most ";
        return cn_graph_fail(scope->graph, "%s takes %s%d argument%s, not %d", name,
                             found->fewest == found->most ? "" : bound, limit,
                             limit == 1 ? "" : "s", arguments->count);
    }
    return found->build(
        &(call){scope, scope->graph, arguments->items, arguments->count, found->kind});
}
