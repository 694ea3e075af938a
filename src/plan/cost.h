// What stages and launches do, in users' terms: operations, bytes and names.
#ifndef CN_PLAN_COST_H
#define CN_PLAN_COST_H

#include "plan/plan.h"

// The work that the graph asks for. Idle lanes, padding and loads that a cache serves are left out.
typedef struct {
    double flops; // each floating-point operation counts 1, so a product's term counts 2
    double bytes; // each element that a load or store touches counts once
} cn_cost;

// Of one run of a stage, for one replica.
cn_cost cn_stage_cost(const cn_plan *plan, const cn_stage *stage);

// The elements of its buffer between which an instruction's access stays.
typedef struct {
    int64_t first;
    int64_t last;
} cn_reach;

cn_reach cn_reach_of(const cn_stage *stage, const cn_instruction *instruction);

// The distinct names in a launch, the costliest first. The texts are the plan's.
clnet_status cn_launch_names(const cn_plan *plan, const cn_routine_plan *routine,
                             const cn_launch *launch, cn_arena *arena, cn_names *names);

// ---- print.c

const char *cn_stage_kind_name(cn_stage_kind kind);
const char *cn_launch_kind_name(cn_launch_kind kind);

// As "64 x 10 over 784".
cn_phrase cn_stage_space_phrase(const cn_stage *stage);

// As "launch 2: wide, 8 groups".
cn_phrase cn_launch_phrase(const cn_plan *plan, const cn_routine_plan *routine, int index);

#endif
