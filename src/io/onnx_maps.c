// Element-wise operators. Where a function has a corner, its gradient there is PyTorch's.
#include "io/onnx_lowering.h"

#include <math.h>

static bool is_float(clnet_graph *g, clnet_value x) {
    const cn_node *node = cn_operand(g, x);
    return node && cn_type_is_float(node->type);
}

static clnet_value is_positive(clnet_graph *g, clnet_value x) {
    return cn_binary(g, CN_LESS, clnet_scalar(g, 0), x);
}

static clnet_value is_negative(clnet_graph *g, clnet_value x) {
    return cn_with_number(g, CN_LESS, x, 0);
}

clnet_value cn_onnx_unary(cn_onnx_lowering *self) {
    return cn_unary(self->graph, (cn_scalar_op)self->node->op->variant, cn_onnx_input(self, 0));
}

// Pads x's shape at the end, so that it lines up with `axis` of `rank` axes.
static clnet_value starting_at(clnet_graph *g, clnet_value x, int axis, int rank) {
    for (int last = axis + cn_shape_of(g, x).rank; last < rank; last++)
        x = cn_unsqueeze(g, x, -1);
    return x;
}

// Before opset 7, an attribute could say where the second operand's axes start.
static clnet_value second_operand(cn_onnx_lowering *self) {
    clnet_value b = cn_onnx_input(self, 1);
    int rank = cn_onnx_input_shape(self, 0).rank;
    if (!cn_onnx_integer(self, "broadcast", 0) || !cn_onnx_has(self, "axis"))
        return b;
    return starting_at(self->graph, b, cn_onnx_axis(self, cn_onnx_integer(self, "axis", 0), rank),
                       rank);
}

clnet_value cn_onnx_binary(cn_onnx_lowering *self) {
    clnet_value a = cn_onnx_input(self, 0);
    return cn_binary(self->graph, (cn_scalar_op)self->node->op->variant, a, second_operand(self));
}

clnet_value cn_onnx_greater(cn_onnx_lowering *self) {
    clnet_value a = cn_onnx_input(self, 0);
    return cn_binary(self->graph, (cn_scalar_op)self->node->op->variant, second_operand(self), a);
}

// Integers are rounded towards zero.
clnet_value cn_onnx_quotient(clnet_graph *graph, clnet_value a, clnet_value b) {
    clnet_graph *g = graph;
    if (is_float(g, a))
        return cn_divide(g, a, b);
    clnet_value below = cn_binary(g, CN_QUOTIENT, a, b);
    clnet_value is_inexact = cn_binary(g, CN_NOT_EQUAL, cn_multiply(g, below, b), a);
    return cn_add(g, below, cn_binary(g, CN_AND, is_negative(g, below), is_inexact));
}

clnet_value cn_onnx_div(cn_onnx_lowering *self) {
    clnet_value a = cn_onnx_input(self, 0);
    return cn_onnx_quotient(self->graph, a, second_operand(self));
}

// The remainder has the divisor's sign or, as C's fmod, the dividend's.
clnet_value cn_onnx_mod(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    clnet_value a = cn_onnx_input(self, 0);
    clnet_value b = cn_onnx_input(self, 1);
    bool follows_dividend = cn_onnx_integer(self, "fmod", 0);
    if (!is_float(g, a))
        return follows_dividend ? cn_subtract(g, a, cn_multiply(g, b, cn_onnx_quotient(g, a, b)))
                                : cn_binary(g, CN_MOD, a, b);
    clnet_value size = cn_unary(g, CN_ABS, a);
    clnet_value period = cn_unary(g, CN_ABS, b);
    clnet_value rest = cn_multiply(g, cn_unary(g, CN_SIGN, a), cn_binary(g, CN_MOD, size, period));
    rest = cn_select(g, cn_binary(g, CN_LESS, size, period), a, rest); // b may be infinite
    if (follows_dividend)
        return rest;
    return cn_add(
        g, rest,
        cn_only_where(g, is_negative(g, cn_multiply(g, rest, cn_unary(g, CN_SIGN, b))), b));
}

// By repeated squaring, since floating point is inexact. A power past 63 overflows unless the base
// is -1, 0 or 1, and then only its parity matters.
static clnet_value integer_power(clnet_graph *g, clnet_value base, clnet_value exponent) {
    clnet_value left = cn_unary(g, CN_ABS, exponent);
    left = cn_binary(g, CN_MIN, left,
                     cn_with_number(g, CN_ADD, cn_with_number(g, CN_MOD, left, 2), 62));
    clnet_value one = cn_literal(g, CLNET_I32, 1);
    clnet_value power = one;
    clnet_value square = base;
    for (int bit = 0; bit < 6; bit++) {
        power =
            cn_multiply(g, power, cn_select(g, cn_with_number(g, CN_MOD, left, 2), square, one));
        square = cn_multiply(g, square, square);
        left = cn_with_number(g, CN_QUOTIENT, left, 2);
    }
    clnet_value is_fraction = cn_binary(g, CN_AND, is_negative(g, exponent),
                                        cn_binary(g, CN_NOT_EQUAL, cn_unary(g, CN_ABS, base), one));
    return cn_except_where(g, is_fraction, power);
}

clnet_value cn_onnx_pow(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    clnet_type type = cn_onnx_element_of(self->result)->type;
    clnet_value base = cn_onnx_input(self, 0);
    clnet_value exponent = second_operand(self);
    if (cn_type_is_float(type))
        return cn_binary(g, CN_POW, base, clnet_cast(g, exponent, type));
    if (!is_float(g, exponent))
        return integer_power(g, base, exponent);
    clnet_value whole = clnet_cast(g, exponent, CLNET_I32);
    return cn_select(g, cn_binary(g, CN_EQUAL, whole, exponent), integer_power(g, base, whole),
                     clnet_cast(g, cn_binary(g, CN_POW, base, exponent), type));
}

clnet_value cn_onnx_variadic(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    cn_scalar_op op = (cn_scalar_op)self->node->op->variant;
    clnet_value so_far = cn_onnx_input(self, 0);
    for (int i = 1; i < self->node->input_count; i++) {
        clnet_value next = cn_onnx_input(self, i);
        so_far = cn_binary(g, op, so_far, next);
        if (op != CN_ADD && is_float(g, next)) // the graph keeps only a first operand's NaN
            so_far = cn_select(g, cn_binary(g, CN_NOT_EQUAL, next, next), next, so_far);
    }
    return so_far;
}

clnet_value cn_onnx_mean_of_inputs(cn_onnx_lowering *self) {
    return cn_with_number(self->graph, CN_DIV, cn_onnx_variadic(self), self->node->input_count);
}

clnet_value cn_onnx_reciprocal(cn_onnx_lowering *self) {
    return cn_divide(self->graph, clnet_scalar(self->graph, 1), cn_onnx_input(self, 0));
}

clnet_value cn_onnx_where(cn_onnx_lowering *self) {
    clnet_value operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = cn_onnx_input(self, i);
    self->result = cn_onnx_input_element(self, 1);
    return cn_apply(self->graph, CN_SELECT, operands);
}

// So that a model which only stores its weights as doubles runs on a device without them.
static clnet_value narrowed_weights(clnet_graph *g, const cn_node *node) {
    int64_t count = cn_shape_elements(&node->shape);
    float *narrow = CN_NEW(&g->arena, float, count);
    for (int64_t i = 0; narrow && i < count; i++)
        narrow[i] = (float)((const double *)node->stored.data)[i];
    cn_graph_keep(g, narrow ? CLNET_OK : CLNET_ERROR_MEMORY);
    return cn_borrowed_constant(g, CLNET_F32, node->shape, narrow, false);
}

clnet_value cn_onnx_cast(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    int64_t to = cn_onnx_input_element(self, 1);
    if (to == 0 && cn_onnx_require(self, "to"))
        to = cn_onnx_attribute(self->node->proto, "to")->has_s
                 ? cn_onnx_element_named(cn_onnx_string(self, "to", "").text)
                 : cn_onnx_integer(self, "to", 0);
    cn_graph_keep(g, cn_onnx_check_element(to));
    clnet_value x = cn_onnx_input(self, 0);
    const cn_node *node = cn_operand(g, x);
    if (!node)
        return CLNET_NO_VALUE;
    self->result = (int)to;
    bool narrows = node->op == CN_CONSTANT && node->type == CLNET_F64 && node->stored.data &&
                   cn_onnx_element_of(self->result)->type == CLNET_F32;
    return narrows ? narrowed_weights(g, node) : x;
}

clnet_value cn_onnx_clip(cn_onnx_lowering *self) {
    static const char *const bounds[] = {"min", "max"};
    clnet_value x = cn_onnx_input(self, 0);
    for (int i = 0; i < 2; i++) {
        cn_scalar_op op = i == 0 ? CN_MAX : CN_MIN;
        if (cn_onnx_has(self, bounds[i]))
            x = cn_with_number(self->graph, op, x, cn_onnx_real(self, bounds[i], 0));
        else if (cn_onnx_has_input(self, i + 1))
            x = cn_binary(self->graph, op, x, cn_onnx_scalar_input(self, i + 1));
    }
    return x;
}

// ---- Activations

clnet_value cn_onnx_relu(cn_onnx_lowering *self) {
    return cn_with_number(self->graph, CN_MAX, cn_onnx_input(self, 0), 0);
}

static clnet_value leaky(clnet_graph *g, clnet_value x, clnet_value slope) {
    return cn_select(g, is_positive(g, x), x, cn_multiply(g, x, slope));
}

clnet_value cn_onnx_leaky_relu(cn_onnx_lowering *self) {
    clnet_value slope = clnet_scalar(self->graph, cn_onnx_real(self, "alpha", 0.01F));
    return leaky(self->graph, cn_onnx_input(self, 0), slope);
}

clnet_value cn_onnx_prelu(cn_onnx_lowering *self) {
    cn_shape shape = cn_onnx_input_shape(self, 0);
    clnet_value slope = cn_onnx_input(self, 1);
    if (self->model->opset < 7 && cn_onnx_input_shape(self, 1).rank == 1) // one for each channel
        slope = starting_at(self->graph, slope, 1, shape.rank);
    return cn_broadcast(self->graph, leaky(self->graph, cn_onnx_input(self, 0), slope), shape);
}

// The branch not taken must stay finite, or its gradient would be 0 times infinity.
static clnet_value elu(clnet_graph *g, clnet_value x, double alpha) {
    clnet_value curve = cn_unary(g, CN_EXPM1, cn_except_where(g, is_positive(g, x), x));
    return cn_select(g, is_positive(g, x), x, cn_with_number(g, CN_MUL, curve, alpha));
}

clnet_value cn_onnx_elu(cn_onnx_lowering *self) {
    return elu(self->graph, cn_onnx_input(self, 0), cn_onnx_real(self, "alpha", 1));
}

clnet_value cn_onnx_selu(cn_onnx_lowering *self) {
    bool is_early = self->model->opset < 6;
    double alpha = cn_onnx_real(self, "alpha", is_early ? 1.6732F : 1.67326319F);
    double gamma = cn_onnx_real(self, "gamma", is_early ? 1.0507F : 1.05070102F);
    return cn_with_number(self->graph, CN_MUL, elu(self->graph, cn_onnx_input(self, 0), alpha),
                          gamma);
}

clnet_value cn_onnx_gelu(cn_onnx_lowering *self) {
    static const char *const forms[] = {"none", "tanh"};
    clnet_graph *g = self->graph;
    clnet_value x = cn_onnx_input(self, 0);
    if (cn_onnx_choice(self, "approximate", forms, CN_COUNT(forms)) == 0) {
        clnet_value step = cn_unary(g, CN_ERF, cn_with_number(g, CN_MUL, x, M_SQRT1_2));
        return cn_multiply(g, cn_with_number(g, CN_MUL, x, 0.5),
                           cn_with_number(g, CN_ADD, step, 1));
    }
    // (1 + tanh(u)) / 2 is sigmoid(2 u), which keeps its precision far below zero.
    clnet_value cubic =
        cn_add(g, x, cn_with_number(g, CN_MUL, cn_with_number(g, CN_POW, x, 3), 0.044715));
    return cn_multiply(
        g, x, cn_unary(g, CN_SIGMOID, cn_with_number(g, CN_MUL, cubic, M_2_SQRTPI * M_SQRT2)));
}

static clnet_value hard_sigmoid(clnet_graph *g, clnet_value x, double alpha, double beta) {
    clnet_value line = cn_with_number(g, CN_ADD, cn_with_number(g, CN_MUL, x, alpha), beta);
    return cn_with_number(g, CN_MIN, cn_with_number(g, CN_MAX, line, 0), 1);
}

clnet_value cn_onnx_hard_sigmoid(cn_onnx_lowering *self) {
    return hard_sigmoid(self->graph, cn_onnx_input(self, 0), cn_onnx_real(self, "alpha", 0.2F),
                        cn_onnx_real(self, "beta", 0.5));
}

clnet_value cn_onnx_hard_swish(cn_onnx_lowering *self) {
    clnet_value x = cn_onnx_input(self, 0);
    return cn_multiply(self->graph, x, hard_sigmoid(self->graph, x, 1.0 / 6, 0.5));
}

// Choices, where max and abs would give the slope 0 at 0.
clnet_value cn_onnx_softplus(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    clnet_value x = cn_onnx_input(self, 0);
    clnet_value below = cn_select(g, is_positive(g, x), cn_unary(g, CN_NEG, x), x);
    return cn_add(g, cn_only_where(g, is_positive(g, x), x),
                  cn_unary(g, CN_LOG1P, cn_unary(g, CN_EXP, below)));
}
