// The scalar operations that a map node applies to each element.
#ifndef CN_GRAPH_SCALAR_H
#define CN_GRAPH_SCALAR_H

typedef enum {
    CN_COPY,     // gives a view storage of its own; only lowering makes these
    CN_DETACH,   // the identity, with no gradient
    CN_STAND_IN, // a, whose gradient goes to b instead
    CN_CAST,     // float to integer truncates and saturates, and NaN gives 0; integers wrap
    CN_NEG,
    CN_ABS,
    CN_SIGN,
    CN_FLOOR,
    CN_CEIL,
    CN_ROUND, // halves go to even
    CN_SQRT,
    CN_EXP,
    CN_EXPM1,
    CN_LOG,
    CN_LOG1P,
    CN_SIN,
    CN_COS,
    CN_TANH,
    CN_SIGMOID,
    CN_ERF,
    CN_ADD,
    CN_SUB,
    CN_MUL,
    CN_DIV,      // always in floating point
    CN_QUOTIENT, // floor(a / b); for integers, 0 where b is 0
    CN_MOD,      // a - b * quotient(a, b), which has b's sign; for integers, 0 where b is 0
    CN_POW,
    CN_MIN, // b < a ? b : a, so a NaN in `a` is kept
    CN_MAX, // a < b ? b : a, likewise
    CN_LESS,
    CN_LESS_EQUAL,
    CN_EQUAL,
    CN_NOT_EQUAL,
    CN_NOT,
    CN_AND,
    CN_OR,
    CN_SELECT,  // a ? b : c
    CN_SHUFFLE, // where a, in [0, b), goes in the permutation that the key c picks; b < 2^31
    CN_SCALAR_OP_COUNT
} cn_scalar_op;

// How an operation's operand and result types follow from what it is given.
typedef enum {
    CN_KEEPS_TYPE,
    CN_ARITHMETIC, // the widest operand type; u8 counts as i32, and booleans alone as f32
    CN_FLOATING,   // as CN_ARITHMETIC, with integers as f32
    CN_COMPARISON, // operands as CN_ARITHMETIC, and a boolean result
    CN_LOGICAL,    // booleans, where any number but zero is true
    CN_CHOICE,     // a boolean, then the widest of the other two
    CN_INDEXING,   // i64
} cn_typing;

typedef struct {
    const char *name;
    int arity;
    cn_typing typing;
    int cost; // roughly, in vector instructions
} cn_scalar_info;

const cn_scalar_info *cn_scalar_describe(cn_scalar_op op);

// For folding literals while a graph is built. Not for CN_CAST or CN_SHUFFLE.
double cn_scalar_fold(cn_scalar_op op, double a, double b, double c);

#endif
