// Joins the routines of a graph in strands, so that one kernel with one set of bodies runs any.
#include "plan/passes.h"

// A GPU hides latency with several groups on each compute unit.
enum { GPU_GROUPS_PER_UNIT = 4 };

static clnet_status add_routine(cn_plan *plan, int index) {
    cn_routine_plan *all = plan->strands;
    const cn_routine_plan *routine = &plan->routines[index];
    const cn_routine *effects = &plan->graph->routines.items[index];
    cn_launch launch = {CN_LAUNCH_SERIAL, all->stages.count, all->stages.count, 1};
    if (cn_runs_in_strands(plan, index) && routine->stages.count > 0) {
        if (!routine->resident || effects->probes.count > 0)
            return CN_FAIL(CLNET_ERROR_INTERNAL, "the routine \"%s\" cannot run as a strand",
                           effects->name);
        CN_EACH (stage, routine->stages)
            CN_TRY(CN_PUSH(&plan->arena, all->stages, *stage));
        launch.end_stage = all->stages.count;
        all->can_fail |= routine->can_fail;
        all->scratch_bytes = cn_max(all->scratch_bytes, routine->scratch_bytes);
        all->partial_count = cn_max(all->partial_count, routine->partial_count);
    }
    return CN_PUSH(&plan->arena, all->launches, launch);
}

clnet_status cn_join_strands(cn_plan *plan) {
    const clnet_graph *graph = plan->graph;
    cn_routine_plan *all = plan->strands = CN_NEW(&plan->arena, cn_routine_plan, 1);
    if (!all)
        return CLNET_ERROR_MEMORY;
    all->tabled = all->resident = true;
    for (int routine = 0; routine < graph->routines.count; routine++)
        CN_TRY(add_routine(plan, routine));
    all->local_scratch = cn_scratch_fits_group(plan, all);
    int64_t most = cn_size_product(graph->routines.count, graph->replicas);
    all->ring_bytes = cn_size_sum(
        CN_RING_HEADER, cn_size_product(most, (1 + CN_STRAND_WORDS) * (int64_t)sizeof(int32_t)));
    int64_t per_unit = plan->target.shape == CN_GPU_SHAPE ? GPU_GROUPS_PER_UNIT : 1;
    plan->strand_groups = cn_min(most, per_unit * plan->target.compute_units);
    cn_arena arena = {0};
    clnet_status status = cn_find_bodies(plan, all, &arena);
    cn_arena_free(&arena);
    return status;
}
