// A plan as OpenCL C, with the table that its kernels read. No text of the user's goes into it.
#ifndef CN_EMIT_EMIT_H
#define CN_EMIT_EMIT_H

#include "plan/plan.h"

// The order of every kernel's parameters, as KERNEL_PARAMETERS in common.cl has them. The pools
// come first.
enum {
    CN_ARGUMENT_TABLE = CN_POOL_COUNT,
    CN_ARGUMENT_SEED,
    CN_ARGUMENT_FIRST_STEP,
    CN_ARGUMENT_STEPS,
    CN_ARGUMENT_RING_STEP,
    CN_ARGUMENT_FIRST,
    CN_ARGUMENT_END,
};

// How to make one of the plan's launches.
typedef struct {
    int kernel; // -1 for CLBlast's
    int first;  // entries of the table
    int end;
} cn_call;

typedef struct {
    cn_arena arena;
    const char *source;
    int kernel_count;
    CN_LIST(int64_t) table;
    cn_call **calls; // by routine, then launch
} cn_program;

// Call cn_program_free whatever this returns.
clnet_status cn_emit(const cn_plan *plan, cn_program *program);
void cn_program_free(cn_program *program);

static inline cn_phrase cn_kernel_name(int kernel) {
    return cn_phrase_of("launch_%d", kernel);
}

#endif
