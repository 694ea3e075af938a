// A stage's instructions as OpenCL C statements. They read the indices i0, i1, ... of the stage's
// axes and the count of `live` lanes, and name each instruction's result v0, v1, ...
#ifndef CN_EMIT_CODE_H
#define CN_EMIT_CODE_H

#include "emit/expression.h"
#include "plan/plan.h"

typedef struct {
    cn_writer *writer;
    const cn_plan *plan;
    const cn_routine_plan *routine;
    const cn_body *body;
    const cn_stage *stage; // the body's first
} cn_body_writer;

// A constant, or its place in the stage's row of the table.
const char *cn_say_number(const cn_body_writer *w, int number);
const char *cn_say_extent(const cn_body_writer *w, int axis);

// Whether every stage of the body has a whole number of `size` along the axis.
bool cn_extent_divides(const cn_body_writer *w, int axis, int64_t size);

// The value that a load instruction reads.
const char *cn_say_load(const cn_body_writer *w, int instruction);

// One row of the square that a map transposes, as it lies in memory.
const char *cn_say_square_line(const cn_body_writer *w);

// What the indices of a product's rows add to the place of its left operand, and that operand.
const char *cn_say_row_offset(const cn_body_writer *w);
const char *cn_say_left(const cn_body_writer *w, const char *row_offset);

// The inner code accumulates into a0, a1, ..., named for their instructions, with `suffix` added.
const char *cn_say_inner(const cn_body_writer *w, const char *suffix);
const char *cn_say_outer(const cn_body_writer *w);

// ---- loops.c

// The statements of a body function.
const char *cn_say_body(const cn_body_writer *w);

// The 8-byte slots of local memory that a tiled product of the GPU shape needs.
int64_t cn_product_local_slots(const cn_plan *plan, const cn_stage *stage);

#endif
