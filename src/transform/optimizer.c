#include "transform/optimizer.h"

#include "transform/arithmetic.h"

#include <math.h>

static const double ADAM_MEAN_DECAY = 0.9;
static const double ADAM_SQUARE_DECAY = 0.999;
static const double RMSPROP_DECAY = 0.99;
static const double EPSILON = 1e-8;

typedef struct {
    clnet_graph *graph;
    const cn_optimizer *optimizer;
    const cn_node *parameter;
} update;

double cn_optimizer_default_rate(clnet_optimizer kind) {
    return kind == CLNET_OPTIMIZER_RMSPROP ? 0.01 : 0.001;
}

// Steps the state `role` to decay * itself + x, and returns that.
static clnet_value accumulate(const update *u, const char *role, double decay, clnet_value x) {
    clnet_graph *g = u->graph;
    const cn_node *like = u->parameter;
    const char *name = cn_arena_format(&g->arena, "%s %s", like->name, role);
    if (!cn_graph_keep(g, name ? CLNET_OK : CLNET_ERROR_MEMORY))
        return CLNET_NO_VALUE;
    clnet_value state = cn_graph_find(g, name);
    if (state == CLNET_NO_VALUE)
        state = clnet_state(g, name, like->type, like->shape.rank, like->shape.dims, NULL);
    clnet_value next = cn_add(g, cn_with_number(g, CN_MUL, state, decay), x);
    clnet_set_next(g, state, next);
    return next;
}

static clnet_value root_mean_square(const update *u, double decay, clnet_value gradient) {
    clnet_graph *g = u->graph;
    clnet_value share = cn_multiply(g, cn_with_number(g, CN_MUL, gradient, 1 - decay), gradient);
    return cn_unary(g, CN_SQRT, accumulate(u, "mean square", decay, share));
}

// 1 - decay^t, through expm1 because the subtraction would lose most digits while t is small.
static clnet_value bias_correction(const update *u, double decay) {
    clnet_graph *g = u->graph;
    clnet_value t =
        clnet_cast(g, cn_with_number(g, CN_ADD, u->optimizer->steps, 1), u->parameter->type);
    return cn_unary(g, CN_NEG, cn_unary(g, CN_EXPM1, cn_with_number(g, CN_MUL, t, log(decay))));
}

// rate (m / c1) / (sqrt(v / c2) + e), with both corrections moved into scalars.
static clnet_value adam_change(const update *u, clnet_value gradient) {
    clnet_graph *g = u->graph;
    clnet_label(g, "adam");
    clnet_value root = cn_unary(g, CN_SQRT, bias_correction(u, ADAM_SQUARE_DECAY));
    clnet_value epsilon = cn_with_number(g, CN_MUL, root, EPSILON);
    clnet_value rate = cn_with_number(g, CN_MUL, root, u->optimizer->learning_rate);
    rate = cn_divide(g, rate, bias_correction(u, ADAM_MEAN_DECAY));

    clnet_label(g, u->parameter->name);
    clnet_value mean = accumulate(u, "mean", ADAM_MEAN_DECAY,
                                  cn_with_number(g, CN_MUL, gradient, 1 - ADAM_MEAN_DECAY));
    clnet_value spread = cn_add(g, root_mean_square(u, ADAM_SQUARE_DECAY, gradient), epsilon);
    return cn_multiply(g, rate, cn_divide(g, mean, spread));
}

static clnet_value descent_change(const update *u, clnet_value direction) {
    clnet_graph *g = u->graph;
    clnet_label(g, u->parameter->name);
    if (u->optimizer->kind == CLNET_OPTIMIZER_RMSPROP)
        direction = cn_divide(
            g, direction,
            cn_with_number(g, CN_ADD, root_mean_square(u, RMSPROP_DECAY, direction), EPSILON));
    if (u->optimizer->momentum != 0)
        direction = accumulate(u, "velocity", u->optimizer->momentum, direction);
    return cn_with_number(g, CN_MUL, direction, u->optimizer->learning_rate);
}

void cn_optimizer_update(clnet_graph *graph, const cn_optimizer *optimizer, clnet_value parameter,
                         clnet_value gradient) {
    const update u = {graph, optimizer, cn_operand(graph, parameter)};
    if (!u.parameter)
        return;
    clnet_value change = optimizer->kind == CLNET_OPTIMIZER_ADAM ? adam_change(&u, gradient)
                                                                 : descent_change(&u, gradient);
    clnet_set_next(graph, parameter, cn_subtract(graph, parameter, change));
}
