#include "support/interpreter_elements.h"

#include <Random123/philox.h>
#include <math.h>

element real_element(double value) {
    return (element){value, 0};
}

element whole_element(clnet_type type, int64_t value) {
    if (type == CLNET_I32)
        value = (int32_t)(uint32_t)value;
    else if (type == CLNET_U8)
        value = (uint8_t)value;
    else if (type == CLNET_BOOL)
        value = value != 0;
    return (element){(double)value, value};
}

element element_from_real(clnet_type type, double value) {
    if (cn_type_is_float(type))
        return real_element(value);
    if (type == CLNET_BOOL)
        return whole_element(type, value != 0);
    int64_t highest = type == CLNET_U8 ? UINT8_MAX : type == CLNET_I32 ? INT32_MAX : INT64_MAX;
    int64_t lowest = type == CLNET_U8 ? 0 : -highest - 1;
    if (value >= (double)highest)
        return whole_element(type, highest);
    if (value <= (double)lowest)
        return whole_element(type, lowest);
    return whole_element(type, isnan(value) ? 0 : (int64_t)value);
}

element element_at(clnet_type type, const void *array, int64_t index) {
    switch (type) {
    case CLNET_F32: return real_element(((const float *)array)[index]);
    case CLNET_F64: return real_element(((const double *)array)[index]);
    case CLNET_I32: return whole_element(type, ((const int32_t *)array)[index]);
    case CLNET_I64: return whole_element(type, ((const int64_t *)array)[index]);
    default: return whole_element(type, ((const uint8_t *)array)[index]);
    }
}

static philox4x32_ctr_t philox(philox4x32_ctr_t counter, uint64_t key) {
    return philox4x32(counter, ((philox4x32_key_t){{(uint32_t)key, (uint32_t)(key >> 32)}}));
}

element element_draw(const cn_node *random, uint64_t seed, uint64_t step, uint64_t index) {
    step = random->random.once ? UINT64_MAX : step;
    uint32_t stream = (uint32_t)random->random.stream + ((uint32_t)(index >> 32) << 24);
    philox4x32_ctr_t words = philox(
        (philox4x32_ctr_t){{(uint32_t)index, stream, (uint32_t)step, (uint32_t)(step >> 32)}},
        seed);
    double first = (words.v[0] >> 8) * 0x1p-24;
    double second = (words.v[1] >> 8) * 0x1p-24;
    if (random->random.distribution == CLNET_UNIFORM)
        return real_element(first);
    return real_element(sqrt(-2 * log(1 - first)) * cos(2 * M_PI * second));
}

// A Feistel network on the least power of four that holds `count`, walked until it lands inside.
static int64_t shuffle(int64_t position, int64_t count, int64_t key) {
    if (count < 1 || count > INT32_MAX || position < 0 || position >= count)
        return position;
    int half = 1;
    while (INT64_C(1) << 2 * half < count)
        half++;
    uint32_t mask = (1U << half) - 1;
    uint32_t x = (uint32_t)position;
    do {
        uint32_t left = x >> half;
        uint32_t right = x & mask;
        for (uint32_t round = 0; round < 6; round++) {
            uint32_t noise = philox((philox4x32_ctr_t){{right, round, 0, 0}}, (uint64_t)key).v[0];
            uint32_t mixed = left ^ (noise & mask);
            left = right;
            right = mixed;
        }
        x = left << half | right;
    } while (x >= count);
    return x;
}

static int64_t negated(int64_t a) {
    return (int64_t)(0 - (uint64_t)a);
}

static int64_t quotient(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return b == 0 ? 0 : negated(a);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t apply_to_wholes(cn_scalar_op op, int64_t a, int64_t b, int64_t c) {
    switch (op) {
    case CN_NEG: return negated(a);
    case CN_ABS: return a < 0 ? negated(a) : a;
    case CN_SIGN: return a < 0 ? -1 : a != 0;
    case CN_ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case CN_SUB: return (int64_t)((uint64_t)a - (uint64_t)b);
    case CN_MUL: return (int64_t)((uint64_t)a * (uint64_t)b);
    case CN_QUOTIENT: return quotient(a, b);
    case CN_MOD: return b ? (int64_t)((uint64_t)a - (uint64_t)b * (uint64_t)quotient(a, b)) : 0;
    case CN_MIN: return a < b ? a : b;
    case CN_MAX: return a > b ? a : b;
    case CN_LESS: return a < b;
    case CN_LESS_EQUAL: return a <= b;
    case CN_EQUAL: return a == b;
    case CN_NOT_EQUAL: return a != b;
    case CN_NOT: return !a;
    case CN_AND: return a && b;
    case CN_OR: return a || b;
    case CN_SHUFFLE: return shuffle(a, b, c);
    default: return a; // copy, detach and cast
    }
}

static double apply_to_reals(cn_scalar_op op, double a, double b) {
    static double (*const from_libm[CN_SCALAR_OP_COUNT])(double) = {
        [CN_ABS] = fabs, [CN_FLOOR] = floor, [CN_CEIL] = ceil, [CN_ROUND] = rint,  [CN_SQRT] = sqrt,
        [CN_EXP] = exp,  [CN_EXPM1] = expm1, [CN_LOG] = log,   [CN_LOG1P] = log1p, [CN_SIN] = sin,
        [CN_COS] = cos,  [CN_TANH] = tanh,   [CN_ERF] = erf,
    };
    switch (op) {
    case CN_NEG: return -a;
    case CN_SIGN: return a < 0 ? -1 : a > 0;
    case CN_SIGMOID: return a < 0 ? exp(a) / (1 + exp(a)) : 1 / (1 + exp(-a));
    case CN_ADD: return a + b;
    case CN_SUB: return a - b;
    case CN_MUL: return a * b;
    case CN_DIV: return a / b;
    case CN_QUOTIENT: return floor(a / b);
    case CN_MOD: return a - floor(a / b) * b;
    case CN_POW: return pow(a, b);
    case CN_MIN: return a > b ? b : a;
    case CN_MAX: return b > a ? b : a;
    case CN_LESS: return isless(a, b);
    case CN_LESS_EQUAL: return islessequal(a, b);
    case CN_EQUAL: return a == b;
    case CN_NOT_EQUAL: return !(a == b);
    default: return from_libm[op] ? from_libm[op](a) : a; // else copy, detach and cast
    }
}

element element_apply(cn_scalar_op op, clnet_type working, clnet_type result, const element in[3]) {
    if (op == CN_SELECT)
        return in[0].whole ? in[1] : in[2];
    if (cn_type_is_float(working))
        return element_from_real(result, apply_to_reals(op, in[0].real, in[1].real));
    if (cn_type_is_float(result))
        return real_element(in[0].real);
    return whole_element(result, apply_to_wholes(op, in[0].whole, in[1].whole, in[2].whole));
}
