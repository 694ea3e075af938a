// Scalar operations as OpenCL C, on any number of lanes.
#ifndef CN_EMIT_EXPRESSION_H
#define CN_EMIT_EXPRESSION_H

#include "emit/writer.h"
#include "graph/scalar.h"

// The lanes that some code works on. In registers u8 is an int, and a boolean is whatever a
// comparison of ints gives: -1 in a vector, and 1 alone.
typedef struct {
    cn_writer *writer;
    int width;
    bool own_maths; // maths.cl's functions, in place of the driver's
} cn_lanes_writer;

// A lane's type in memory, and in a register.
const char *cn_memory_type(clnet_type type);
const char *cn_lane_type(clnet_type type);

// As "float16".
const char *cn_say_type(cn_lanes_writer lanes, clnet_type type);

// One lane's worth, whatever the locale. Infinities become an integer type's limits.
const char *cn_say_literal(cn_writer *writer, clnet_type type, double value);

const char *cn_say_cast(cn_lanes_writer lanes, const char *x, clnet_type from, clnet_type to);

// `type` is that of the last operand. Operands are names, or are in brackets.
const char *cn_say_operation(cn_lanes_writer lanes, cn_scalar_op op, clnet_type type,
                             const char *const operands[3]);

// Combines what a reduction has so far with one more term.
const char *cn_say_combine(cn_lanes_writer lanes, clnet_reduction kind, clnet_type type,
                           const char *so_far, const char *term);

#endif
