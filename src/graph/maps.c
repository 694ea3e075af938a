// Element-wise builders: type promotion, folding of literals, and algebraic shortcuts.
#include "graph/build.h"

#include <math.h>

static bool adapts(const clnet_graph *graph, clnet_value x) {
    const cn_node *node = cn_node_at(graph, x);
    if (node->op == CN_VIEW)
        node = cn_node_at(graph, node->inputs[0]);
    return node->op == CN_LITERAL && node->literal.adapts;
}

static clnet_type wider(clnet_type a, clnet_type b) {
    static const int order[CN_TYPE_COUNT] = {[CLNET_BOOL] = 0, [CLNET_U8] = 1,  [CLNET_I32] = 2,
                                             [CLNET_I64] = 3,  [CLNET_F32] = 4, [CLNET_F64] = 5};
    return order[a] >= order[b] ? a : b;
}

// The narrowest type that holds an adapting number beside operands of type `beside`.
static clnet_type type_for_number(double number, clnet_type beside) {
    if (beside == CLNET_BOOL || number != trunc(number) || fabs(number) >= 0x1p63)
        return CLNET_F32;
    return fabs(number) > INT32_MAX ? CLNET_I64 : CLNET_I32;
}

static clnet_type widest_type(const clnet_graph *graph, const clnet_value *operands, int count) {
    clnet_type fixed = CLNET_BOOL;
    for (int i = 0; i < count; i++)
        if (!adapts(graph, operands[i]))
            fixed = wider(fixed, cn_node_at(graph, operands[i])->type);
    clnet_type widest = fixed;
    double number = 0;
    for (int i = 0; i < count; i++)
        if (adapts(graph, operands[i]) && cn_literal_value(graph, operands[i], &number))
            widest = wider(widest, type_for_number(number, fixed));
    return widest;
}

static clnet_type working_type(const clnet_graph *graph, const cn_scalar_info *info,
                               const clnet_value *operands) {
    clnet_type widest = widest_type(graph, operands, info->arity);
    switch (info->typing) {
    case CN_KEEPS_TYPE: return widest;
    case CN_LOGICAL: return CLNET_BOOL;
    case CN_INDEXING: return CLNET_I64;
    case CN_CHOICE: return widest_type(graph, operands + 1, 2);
    case CN_FLOATING: return wider(widest, CLNET_F32);
    default: return widest == CLNET_BOOL ? CLNET_F32 : wider(widest, CLNET_I32);
    }
}

static bool is_number(const clnet_graph *graph, clnet_value x, double number) {
    double value = 0;
    return cn_literal_value(graph, x, &value) && value == number;
}

// Folds in double precision, where every operand is a literal and that gives the device's answer.
static clnet_value fold(clnet_graph *graph, const cn_node *node, clnet_type working,
                        const clnet_value *operands) {
    double numbers[3] = {0};
    bool adapting = true;
    for (int i = 0; i < node->input_count; i++) {
        if (!cn_literal_value(graph, operands[i], &numbers[i]))
            return CLNET_NO_VALUE;
        bool is_condition = node->scalar == CN_SELECT && i == 0;
        adapting = adapting && (is_condition || adapts(graph, operands[i]));
    }
    // Beside a number of a fixed type, the rest are rounded to it, as they would be on the device.
    for (int i = node->scalar == CN_SELECT; !adapting && working == CLNET_F32 && i < 3; i++)
        numbers[i] = (float)numbers[i];
    adapting = adapting && node->type != CLNET_BOOL;
    double result = cn_scalar_fold(node->scalar, numbers[0], numbers[1], numbers[2]);
    bool integer = node->type == CLNET_I32 || node->type == CLNET_I64;
    double exact_below = node->type == CLNET_I32 ? 0x1p31 : 0x1p52;
    double largest = fmax(fabs(numbers[0]), fabs(numbers[1]));
    if (node->scalar == CN_SHUFFLE ||
        (integer && !(fabs(result) < exact_below && largest < exact_below)))
        return CLNET_NO_VALUE;
    return cn_broadcast(
        graph, adapting ? clnet_scalar(graph, result) : cn_literal(graph, node->type, result),
        node->shape);
}

static clnet_value small_power(clnet_graph *graph, clnet_value x, clnet_value exponent) {
    double power = 0;
    if (!cn_literal_value(graph, exponent, &power))
        return CLNET_NO_VALUE;
    if (power == 0.5)
        return cn_unary(graph, CN_SQRT, x);
    if (power == -1)
        return cn_binary(graph, CN_DIV, clnet_scalar(graph, 1), x);
    if (power != 1 && power != 2 && power != 3 && power != 4)
        return CLNET_NO_VALUE;
    clnet_value product = x;
    for (int factors = 1; factors < (int)power; factors++)
        product = cn_binary(graph, CN_MUL, product, x);
    return product;
}

// A cheaper value that equals the node once broadcast, or CLNET_NO_VALUE.
static clnet_value shortcut(clnet_graph *graph, const cn_node *node) {
    const clnet_value *in = node->inputs;
    double neutral = node->scalar == CN_MUL || node->scalar == CN_DIV || node->scalar == CN_AND;
    switch (node->scalar) {
    case CN_ADD:
    case CN_MUL:
    case CN_AND:
    case CN_OR:
        if (is_number(graph, in[0], neutral))
            return in[1];
        return is_number(graph, in[1], neutral) ? in[0] : CLNET_NO_VALUE;
    case CN_SUB:
    case CN_DIV: return is_number(graph, in[1], neutral) ? in[0] : CLNET_NO_VALUE;
    case CN_POW: return small_power(graph, in[0], in[1]);
    case CN_SELECT:
        if (is_number(graph, in[0], 0))
            return in[2];
        return is_number(graph, in[0], 1) || in[1] == in[2] ? in[1] : CLNET_NO_VALUE;
    default: return CLNET_NO_VALUE;
    }
}

clnet_value cn_apply(clnet_graph *graph, cn_scalar_op op, const clnet_value *operands) {
    const cn_scalar_info *info = cn_scalar_describe(op);
    clnet_value inputs[3] = {0};
    cn_node node = {.op = CN_MAP, .input_count = info->arity, .inputs = inputs, .scalar = op};
    for (int i = 0; i < info->arity; i++) {
        const cn_node *operand = cn_operand(graph, operands[i]);
        if (!operand)
            return CLNET_NO_VALUE;
        if (!cn_shape_widen(&node.shape, &operand->shape))
            return cn_graph_fail(graph, "cannot combine the shapes %s and %s",
                                 cn_shape_phrase(&node.shape).text,
                                 cn_shape_phrase(&operand->shape).text);
    }
    clnet_type working = working_type(graph, info, operands);
    node.type = info->typing == CN_COMPARISON ? CLNET_BOOL : working;
    if (cn_shape_elements(&node.shape) == 0)
        return cn_filled(graph, node.type, node.shape, 0);
    clnet_value folded = fold(graph, &node, working, operands);
    if (folded != CLNET_NO_VALUE)
        return folded;
    for (int i = 0; i < info->arity; i++)
        inputs[i] =
            clnet_cast(graph, operands[i], op == CN_SELECT && i == 0 ? CLNET_BOOL : working);
    clnet_value cheaper = shortcut(graph, &node);
    return cheaper != CLNET_NO_VALUE ? cn_broadcast(graph, cheaper, node.shape)
                                     : cn_graph_add(graph, &node);
}

clnet_value clnet_cast(clnet_graph *graph, clnet_value x, clnet_type type) {
    const cn_node *source = cn_operand(graph, x);
    if (!source || !cn_check_type(graph, type))
        return CLNET_NO_VALUE;
    double number = 0;
    // Integers wrap when narrowed, which is left to the device.
    bool narrows = !cn_type_is_float(source->type) && wider(source->type, type) != type;
    if ((cn_literal_value(graph, x, &number) && !narrows) || cn_shape_elements(&source->shape) == 0)
        return cn_filled(graph, type, source->shape, number);
    if (source->type == type)
        return x;
    cn_node node = {.op = CN_MAP,
                    .type = type,
                    .shape = source->shape,
                    .input_count = 1,
                    .inputs = &x,
                    .scalar = CN_CAST};
    return cn_graph_add(graph, &node);
}
