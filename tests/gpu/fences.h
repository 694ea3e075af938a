// Lets Oclgrind see an overrun that stays inside a pool. It reports any access to mapped memory, so
// while a kernel runs, all that its stages have no business with is mapped.
#ifndef TESTS_GPU_FENCES_H
#define TESTS_GPU_FENCES_H

#include "runtime/session.h"

// The arguments of a launch that say what it may touch.
typedef struct {
    cl_mem ring;
    cl_long first_step;
    cl_int steps;
    cl_long ring_step;
    cl_int first;
    cl_int end;
} launch_arguments;

typedef struct {
    cl_mem part; // of a pool
    void *mapped;
} fence;

typedef struct {
    cn_arena arena;
    clnet_session *session;
    launch_arguments arguments;
    cl_mem pools[CN_POOL_COUNT];
    bool *allowed[CN_POOL_COUNT]; // by byte
    CN_LIST(fence) raised;
} fences;

clnet_status fences_start(fences *around, clnet_session *session, launch_arguments arguments);
void fences_allow(fences *around, const cn_routine_plan *routine, const cn_stage *stage);
clnet_status fences_raise(fences *around);

// Waits for the queue, and frees them.
clnet_status fences_remove(fences *around);

#endif
