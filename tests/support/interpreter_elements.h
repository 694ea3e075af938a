// The interpreter's arithmetic on single elements, which shares nothing with src/.
#ifndef TESTS_SUPPORT_INTERPRETER_ELEMENTS_H
#define TESTS_SUPPORT_INTERPRETER_ELEMENTS_H

#include "graph/graph.h"

// `real` is always set, and `whole` holds an integer or boolean exactly.
typedef struct {
    double real;
    int64_t whole;
} element;

element real_element(double value);

// Wraps `value` into the range of an integer type.
element whole_element(clnet_type type, int64_t value);

// `value` as an element of `type`. For an integer type it truncates and saturates.
element element_from_real(clnet_type type, double value);

element element_at(clnet_type type, const void *array, int64_t index);

// Applies an operation to operands of type `working`, for a result of type `result`.
element element_apply(cn_scalar_op op, clnet_type working, clnet_type result, const element in[3]);

element element_draw(const cn_node *random, uint64_t seed, uint64_t step, uint64_t index);

#endif
