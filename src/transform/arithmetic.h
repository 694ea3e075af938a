// Short names for element-wise builders, for files that are mostly formulas.
//
// C leaves open the order in which arguments are evaluated, so nested calls may number their nodes
// differently under another compiler. The values are the same.
#ifndef CN_TRANSFORM_ARITHMETIC_H
#define CN_TRANSFORM_ARITHMETIC_H

#include "graph/build.h"

static inline clnet_value cn_add(clnet_graph *graph, clnet_value a, clnet_value b) {
    return cn_binary(graph, CN_ADD, a, b);
}

static inline clnet_value cn_subtract(clnet_graph *graph, clnet_value a, clnet_value b) {
    return cn_binary(graph, CN_SUB, a, b);
}

static inline clnet_value cn_multiply(clnet_graph *graph, clnet_value a, clnet_value b) {
    return cn_binary(graph, CN_MUL, a, b);
}

static inline clnet_value cn_divide(clnet_graph *graph, clnet_value a, clnet_value b) {
    return cn_binary(graph, CN_DIV, a, b);
}

// x `op` number.
static inline clnet_value cn_with_number(clnet_graph *graph, cn_scalar_op op, clnet_value x,
                                         double number) {
    return cn_binary(graph, op, x, clnet_scalar(graph, number));
}

// x where `condition` holds, and 0 elsewhere.
static inline clnet_value cn_only_where(clnet_graph *graph, clnet_value condition, clnet_value x) {
    return cn_select(graph, condition, x, clnet_scalar(graph, 0));
}

// 0 where `condition` holds, and x elsewhere.
static inline clnet_value cn_except_where(clnet_graph *graph, clnet_value condition,
                                          clnet_value x) {
    return cn_select(graph, condition, clnet_scalar(graph, 0), x);
}

#endif
