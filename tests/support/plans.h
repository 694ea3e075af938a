// Plans for devices that are only described.
#ifndef TESTS_SUPPORT_PLANS_H
#define TESTS_SUPPORT_PLANS_H

#include "emit/emit.h"
#include "graph/build.h"
#include "support/check.h"

#include <string.h>

static const cn_target cpu = {CN_CPU_SHAPE,
                              8,
                              8,
                              1,
                              32768,
                              1L << 33,
                              1L << 34,
                              .has_doubles = true,
                              .launch_seconds = 5e-6,
                              .unit_rate = 5e10};
static const cn_target gpu = {CN_GPU_SHAPE,
                              132,
                              1,
                              256,
                              49152,
                              1L << 34,
                              1L << 36,
                              .clblast_from = 1L << 27,
                              .launch_seconds = 6e-6,
                              .barrier_seconds = 3e-7,
                              .unit_rate = 5e10};

static inline clnet_value state(clnet_graph *graph, cn_shape shape) {
    return clnet_state(graph, cn_phrase_of("s%d", graph->nodes.count).text, CLNET_F32, shape.rank,
                       shape.dims, NULL);
}

// Takes over the graph, whose arrays a plan alone never reads.
static inline cn_plan *plan_for(clnet_graph *graph, const cn_target *target,
                                clnet_schedule schedule) {
    cn_plan *plan = NULL;
    assert_ok(cn_plan_create(graph, target, schedule, &plan));
    clnet_graph_destroy(graph);
    return plan;
}

static inline cn_routine_plan *step_of(const cn_plan *plan) {
    return &plan->routines[CN_STEP_ROUTINE];
}

static inline size_t source_length(const cn_plan *plan) {
    cn_program program;
    assert_ok(cn_emit(plan, &program));
    size_t length = strlen(program.source);
    cn_program_free(&program);
    return length;
}

#endif
