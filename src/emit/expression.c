#include "emit/expression.h"

#include "graph/build.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *cn_memory_type(clnet_type type) {
    return cn_type_size(type) == 1 ? "uchar" : cn_lane_type(type);
}

const char *cn_lane_type(clnet_type type) {
    switch (type) {
    case CLNET_F32: return "float";
    case CLNET_F64: return "double";
    case CLNET_I64: return "long";
    default: return "int";
    }
}

const char *cn_say_type(cn_lanes_writer lanes, clnet_type type) {
    return cn_say(lanes.writer, "%s%s", cn_lane_type(type),
                  cn_say_width(lanes.writer, lanes.width));
}

static const char *say_float(cn_writer *writer, clnet_type type, double value) {
    if (isnan(value) || isinf(value))
        return isnan(value) ? "NAN" : value < 0 ? "(-INFINITY)" : "INFINITY";
    cn_phrase digits = cn_phrase_of("%.*g", type == CLNET_F32 ? 9 : 17, fabs(value));
    // The locale's decimal point may be any bytes.
    const char *point = digits.text + strspn(digits.text, "0123456789");
    const char *fraction = point;
    while (*fraction && *fraction != 'e' && !isdigit((unsigned char)*fraction))
        fraction++;
    return cn_say(writer, signbit(value) ? "(-%.*s.%s%s)" : "%.*s.%s%s", (int)(point - digits.text),
                  digits.text, fraction, type == CLNET_F32 ? "f" : "");
}

const char *cn_say_literal(cn_writer *writer, clnet_type type, double value) {
    if (cn_type_is_float(type))
        return say_float(writer, type, type == CLNET_F32 ? (float)value : value);
    double limit = type == CLNET_I64 ? 0x1p63 : 0x1p31;
    if (value >= limit || value <= -limit)
        return cn_say(writer, "%s_%s", type == CLNET_I64 ? "LONG" : "INT",
                      value < 0 ? "MIN" : "MAX");
    return cn_say(writer, "(%" PRId64 "%s)", (int64_t)value, type == CLNET_I64 ? "L" : "");
}

// In a form, $a, $b and $c are the operands, $T their type, $t one lane of it and $W the width.
static const char *say_form(cn_lanes_writer lanes, const char *form, clnet_type type,
                            const char *const operands[3]) {
    return CN_FILL(lanes.writer, form, {"a", operands[0]}, {"b", operands[1]}, {"c", operands[2]},
                   {"T", cn_say_type(lanes, type)}, {"t", cn_lane_type(type)},
                   {"W", cn_say_width(lanes.writer, lanes.width)},
                   {"N", cn_say_integer(lanes.writer, lanes.width)});
}

static bool is_wide(clnet_type type) {
    return cn_type_size(type) == 8;
}

const char *cn_say_cast(cn_lanes_writer lanes, const char *x, clnet_type from, clnet_type to) {
    const char *const operands[3] = {x, "", ""};
    if (to == CLNET_BOOL)
        return say_form(lanes, "convert_int$W($a != ($t)0)", from, operands);
    const char *form = "convert_$T($a)";
    if (from == CLNET_BOOL)
        form = "convert_$T($a & 1)";
    else if (cn_type_is_float(from) && to == CLNET_U8)
        form = "clamp(convert_$T_sat($a), 0, 255)";
    else if (cn_type_is_float(from) && !cn_type_is_float(to))
        form = "convert_$T_sat($a)";
    else if (to == CLNET_U8)
        form = "(convert_$T($a) & 255)";
    return say_form(lanes, form, to, operands);
}

// Signed overflow is undefined in OpenCL C, so integers work as unsigned. Division is guarded from
// 0 and -1, which trap.
static const char *integer_form(cn_scalar_op op) {
#define DIVISOR "(($b == ($t)0) | ($b == ($t)-1) ? ($T)1 : $b)"
#define ROUNDS_DOWN "(($a % " DIVISOR " != ($t)0) & (($a ^ $b) < ($t)0))"
    switch (op) {
    case CN_NEG: return "as_$T(-as_u$T($a))";
    case CN_ABS: return "as_$T(abs($a))";
    case CN_ADD: return "as_$T(as_u$T($a) + as_u$T($b))";
    case CN_SUB: return "as_$T(as_u$T($a) - as_u$T($b))";
    case CN_MUL: return "as_$T(as_u$T($a) * as_u$T($b))";
    case CN_QUOTIENT:
        return "($b == ($t)0 ? ($T)0 : $b == ($t)-1 ? as_$T(-as_u$T($a)) : $a / " DIVISOR
               " - (" ROUNDS_DOWN " ? ($T)1 : ($T)0))";
    case CN_MOD: return "($a % " DIVISOR " + (" ROUNDS_DOWN " ? $b : ($T)0))";
    default: return NULL;
    }
#undef DIVISOR
#undef ROUNDS_DOWN
}

static const char *const forms[CN_SCALAR_OP_COUNT] = {
    [CN_NEG] = "(-$a)",
    [CN_ABS] = "fabs($a)",
    [CN_SIGN] = "($a > ($t)0 ? ($T)1 : $a < ($t)0 ? ($T)-1 : ($T)0)",
    [CN_FLOOR] = "floor($a)",
    [CN_CEIL] = "ceil($a)",
    [CN_ROUND] = "rint($a)",
    [CN_SQRT] = "sqrt($a)",
    [CN_ADD] = "($a + $b)",
    [CN_SUB] = "($a - $b)",
    [CN_MUL] = "($a * $b)",
    [CN_DIV] = "($a / $b)",
    [CN_QUOTIENT] = "floor($a / $b)",
    [CN_MOD] = "($a - $b * floor($a / $b))",
    [CN_MIN] = "($b < $a ? $b : $a)",
    [CN_MAX] = "($a < $b ? $b : $a)",
    [CN_LESS] = "($a < $b)",
    [CN_LESS_EQUAL] = "($a <= $b)",
    [CN_EQUAL] = "($a == $b)",
    [CN_NOT_EQUAL] = "($a != $b)",
    [CN_NOT] = "(!$a)",
    [CN_AND] = "($a & $b)",
    [CN_OR] = "($a | $b)",
    [CN_SELECT] = "($a ? $b : $c)",
    [CN_SHUFFLE] = "shuffle_$N($a, $b, $c)",
};

// The rest are calls to the function of their own name.
static const char *call_form(cn_lanes_writer lanes, cn_scalar_op op, clnet_type type) {
    // PoCL's erf is wrong for tiny numbers once subnormals are flushed, so every shape uses ours.
    bool own = (lanes.own_maths || op == CN_ERF) && type == CLNET_F32;
    lanes.writer->maths_widths |= own ? lanes.width : 0;
    const cn_scalar_info *info = cn_scalar_describe(op);
    if (op == CN_SIGMOID)
        return cn_say(lanes.writer, "(($t)1 / (($t)1 + exp%s(-$a)))", own ? "_$N" : "");
    return cn_say(lanes.writer, "%s%s(%s)", info->name, own ? "_$N" : "",
                  info->arity == 1 ? "$a" : "$a, $b");
}

const char *cn_say_operation(cn_lanes_writer lanes, cn_scalar_op op, clnet_type type,
                             const char *const operands[3]) {
    const char *form = cn_type_is_float(type) ? NULL : integer_form(op);
    form = form ? form : forms[op];
    form = form ? form : call_form(lanes, op, type);
    if (op == CN_SHUFFLE)
        lanes.writer->random_widths |= lanes.width;
    // The lanes of a condition must be as wide as those that it comes from or chooses between.
    if (is_wide(type) && op == CN_SELECT)
        form = "(convert_long$W($a) ? $b : $c)";
    if (is_wide(type) && cn_scalar_describe(op)->typing == CN_COMPARISON)
        form = cn_say(lanes.writer, "convert_int$W%s", form);
    return say_form(lanes, form, type, operands);
}

const char *cn_say_combine(cn_lanes_writer lanes, clnet_reduction kind, clnet_type type,
                           const char *so_far, const char *term) {
    const char *const operands[3] = {so_far, term, ""};
    // A NaN wins from either side, so the result does not depend on the order of the terms.
    if (cn_type_is_float(type) && (kind == CLNET_REDUCE_MAX || kind == CLNET_REDUCE_MIN))
        return say_form(lanes,
                        kind == CLNET_REDUCE_MAX ? "(($a < $b) | ($b != $b) ? $b : $a)"
                                                 : "(($b < $a) | ($b != $b) ? $b : $a)",
                        type, operands);
    return cn_say_operation(lanes, cn_reduction_op(kind), type, operands);
}
