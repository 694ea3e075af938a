#include "graph/scalar.h"

#include <math.h>

static const cn_scalar_info operations[CN_SCALAR_OP_COUNT] = {
    [CN_COPY] = {"copy", 1, CN_KEEPS_TYPE, 0},
    [CN_DETACH] = {"detach", 1, CN_KEEPS_TYPE, 0},
    [CN_STAND_IN] = {"stand_in", 2, CN_KEEPS_TYPE, 0},
    [CN_CAST] = {"cast", 1, CN_KEEPS_TYPE, 1},
    [CN_NEG] = {"neg", 1, CN_ARITHMETIC, 1},
    [CN_ABS] = {"abs", 1, CN_ARITHMETIC, 1},
    [CN_SIGN] = {"sign", 1, CN_ARITHMETIC, 4},
    [CN_FLOOR] = {"floor", 1, CN_FLOATING, 1},
    [CN_CEIL] = {"ceil", 1, CN_FLOATING, 1},
    [CN_ROUND] = {"round", 1, CN_FLOATING, 1},
    [CN_SQRT] = {"sqrt", 1, CN_FLOATING, 12},
    [CN_EXP] = {"exp", 1, CN_FLOATING, 18},
    [CN_EXPM1] = {"expm1", 1, CN_FLOATING, 20},
    [CN_LOG] = {"log", 1, CN_FLOATING, 24},
    [CN_LOG1P] = {"log1p", 1, CN_FLOATING, 32},
    [CN_SIN] = {"sin", 1, CN_FLOATING, 28},
    [CN_COS] = {"cos", 1, CN_FLOATING, 28},
    [CN_TANH] = {"tanh", 1, CN_FLOATING, 32},
    [CN_SIGMOID] = {"sigmoid", 1, CN_FLOATING, 28},
    [CN_ERF] = {"erf", 1, CN_FLOATING, 40},
    [CN_ADD] = {"add", 2, CN_ARITHMETIC, 1},
    [CN_SUB] = {"sub", 2, CN_ARITHMETIC, 1},
    [CN_MUL] = {"mul", 2, CN_ARITHMETIC, 1},
    [CN_DIV] = {"div", 2, CN_FLOATING, 8},
    [CN_QUOTIENT] = {"quotient", 2, CN_ARITHMETIC, 40},
    [CN_MOD] = {"mod", 2, CN_ARITHMETIC, 40},
    [CN_POW] = {"pow", 2, CN_FLOATING, 56},
    [CN_MIN] = {"min", 2, CN_ARITHMETIC, 1},
    [CN_MAX] = {"max", 2, CN_ARITHMETIC, 1},
    [CN_LESS] = {"less", 2, CN_COMPARISON, 1},
    [CN_LESS_EQUAL] = {"less_equal", 2, CN_COMPARISON, 1},
    [CN_EQUAL] = {"equal", 2, CN_COMPARISON, 1},
    [CN_NOT_EQUAL] = {"not_equal", 2, CN_COMPARISON, 1},
    [CN_NOT] = {"not", 1, CN_LOGICAL, 1},
    [CN_AND] = {"and", 2, CN_LOGICAL, 1},
    [CN_OR] = {"or", 2, CN_LOGICAL, 1},
    [CN_SELECT] = {"select", 3, CN_CHOICE, 1},
    [CN_SHUFFLE] = {"shuffle", 3, CN_INDEXING, 1000},
};

const cn_scalar_info *cn_scalar_describe(cn_scalar_op op) {
    return &operations[op];
}

double cn_scalar_fold(cn_scalar_op op, double a, double b, double c) {
    switch (op) {
    case CN_NEG: return -a;
    case CN_ABS: return fabs(a);
    case CN_SIGN: return (a > 0) - (a < 0);
    case CN_FLOOR: return floor(a);
    case CN_CEIL: return ceil(a);
    case CN_ROUND: return nearbyint(a);
    case CN_SQRT: return sqrt(a);
    case CN_EXP: return exp(a);
    case CN_EXPM1: return expm1(a);
    case CN_LOG: return log(a);
    case CN_LOG1P: return log1p(a);
    case CN_SIN: return sin(a);
    case CN_COS: return cos(a);
    case CN_TANH: return tanh(a);
    case CN_SIGMOID: return 1 / (1 + exp(-a));
    case CN_ERF: return erf(a);
    case CN_ADD: return a + b;
    case CN_SUB: return a - b;
    case CN_MUL: return a * b;
    case CN_DIV: return a / b;
    case CN_QUOTIENT: return floor(a / b);
    case CN_MOD: return a - b * floor(a / b);
    case CN_POW: return pow(a, b);
    case CN_MIN: return b < a ? b : a;
    case CN_MAX: return a < b ? b : a;
    case CN_LESS: return a < b;
    case CN_LESS_EQUAL: return a <= b;
    case CN_EQUAL: return a == b;
    case CN_NOT_EQUAL: return a != b;
    case CN_NOT: return a == 0;
    case CN_AND: return a != 0 && b != 0;
    case CN_OR: return a != 0 || b != 0;
    case CN_SELECT: return a != 0 ? b : c;
    default: return a;
    }
}
