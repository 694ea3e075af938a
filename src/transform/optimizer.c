#include "transform/optimizer.h"

#include "transform/arithmetic.h"

#include <math.h>

static const double ADAM_MEAN_DECAY = 0.9;
static const double ADAM_SQUARE_DECAY = 0.999;
static const double RMSPROP_DECAY = 0.99;
static const double EPSILON = 1e-8;
static const double CLIP_EPSILON = 1e-6;

typedef struct {
    clnet_graph *graph;
    const cn_optimizer *optimizer;
    const cn_node *parameter;
} update;

double cn_optimizer_default_rate(clnet_optimizer kind) {
    return kind == CLNET_OPTIMIZER_RMSPROP ? 0.01 : 0.001;
}

// ---- The learning rate

// For the schedules that fall to 0: the share of the steps after the warm-up that is left.
static clnet_value share_left(clnet_graph *g, const clnet_train_options *options,
                              int64_t steps_in_epoch, clnet_value steps) {
    int64_t total = options->epochs * steps_in_epoch;
    double falling = (double)cn_max(1, total - options->warmup_steps);
    clnet_value left = cn_subtract(g, clnet_scalar(g, (double)total), steps);
    return cn_with_number(g, CN_MIN, cn_with_number(g, CN_DIV, left, falling), 1);
}

static clnet_value rate_factor(clnet_graph *g, const clnet_train_options *options,
                               int64_t steps_in_epoch, clnet_value steps) {
    if (options->rate_schedule == CLNET_RATE_CONSTANT)
        return clnet_scalar(g, 1);
    if (options->rate_schedule == CLNET_RATE_LINEAR)
        return share_left(g, options, steps_in_epoch, steps);
    if (options->rate_schedule == CLNET_RATE_COSINE) {
        // (1 + cos(pi done)) / 2, in a form that keeps its digits near the end.
        clnet_value left = share_left(g, options, steps_in_epoch, steps);
        clnet_value root = cn_unary(g, CN_SIN, cn_with_number(g, CN_MUL, left, M_PI_2));
        return cn_multiply(g, root, root);
    }
    clnet_value epoch = cn_with_number(g, CN_QUOTIENT, steps, (double)steps_in_epoch);
    clnet_value falls = cn_with_number(g, CN_QUOTIENT, epoch, (double)options->rate_period);
    return cn_unary(
        g, CN_EXP,
        cn_with_number(g, CN_MUL, clnet_cast(g, falls, CLNET_F32), log(options->rate_decay)));
}

clnet_value cn_scheduled_rate(clnet_graph *graph, const clnet_train_options *options,
                              int64_t steps_in_epoch, clnet_value steps) {
    clnet_graph *g = graph;
    clnet_label(g, "learning rate");
    clnet_value rate = cn_with_number(g, CN_MUL, rate_factor(g, options, steps_in_epoch, steps),
                                      options->learning_rate);
    if (options->warmup_steps == 0)
        return rate;
    clnet_value risen = cn_with_number(g, CN_DIV, cn_with_number(g, CN_ADD, steps, 1),
                                       (double)options->warmup_steps);
    return cn_multiply(g, rate, cn_with_number(g, CN_MIN, risen, 1));
}

// ---- Gradients and updates

void cn_clip_gradients(clnet_graph *graph, double limit, int count, clnet_value *gradients) {
    clnet_graph *g = graph;
    clnet_label(g, "clip");
    clnet_value sum = clnet_scalar(g, 0);
    for (int i = 0; i < count; i++) {
        clnet_value squares = cn_multiply(g, gradients[i], gradients[i]);
        sum = cn_add(g, sum, clnet_reduce(g, CLNET_REDUCE_SUM, squares, 0, NULL));
    }
    clnet_value norm = cn_with_number(g, CN_ADD, cn_unary(g, CN_SQRT, sum), CLIP_EPSILON);
    clnet_value factor = cn_with_number(g, CN_MIN, cn_divide(g, clnet_scalar(g, limit), norm), 1);
    for (int i = 0; i < count; i++)
        gradients[i] = cn_multiply(g, gradients[i], factor);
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
    clnet_value rate = cn_multiply(g, root, u->optimizer->rate);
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
    return cn_multiply(g, direction, u->optimizer->rate);
}

void cn_optimizer_update(clnet_graph *graph, const cn_optimizer *optimizer, clnet_value parameter,
                         clnet_value gradient) {
    const update u = {graph, optimizer, cn_operand(graph, parameter)};
    if (!u.parameter)
        return;
    bool decoupled = optimizer->kind == CLNET_OPTIMIZER_ADAMW;
    clnet_label(graph, u.parameter->name);
    if (optimizer->weight_decay != 0 && !decoupled)
        gradient = cn_add(graph, gradient,
                          cn_with_number(graph, CN_MUL, parameter, optimizer->weight_decay));
    clnet_value change = decoupled || optimizer->kind == CLNET_OPTIMIZER_ADAM
                             ? adam_change(&u, gradient)
                             : descent_change(&u, gradient);
    // Not as a factor 1 - rate * decay, which f32 would round coarsely.
    if (decoupled)
        change = cn_add(
            graph, change,
            cn_multiply(graph, parameter,
                        cn_with_number(graph, CN_MUL, optimizer->rate, optimizer->weight_decay)));
    clnet_set_next(graph, parameter, cn_subtract(graph, parameter, change));
}
