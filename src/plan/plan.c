// Runs the planner's passes, and checks that the result suits the device.
#include "plan/passes.h"

#include "transform/lower.h"
#include "transform/scan_removal.h"

#include <stdlib.h>

static cn_product_rules product_rules(const cn_plan *plan, int64_t replicas) {
    const cn_target *target = &plan->target;
    int64_t units = cn_divide_up(target->compute_units, replicas);
    // A panel of 1024 terms by 64 columns is 256 KiB, which a core's own cache holds.
    if (target->shape == CN_CPU_SHAPE)
        return (cn_product_rules){.least_side = 2,
                                  .least_work = 2048,
                                  .library_from = target->clblast_from,
                                  .wanted_outputs = units > 1 ? 1024 * units : 1,
                                  .cached_terms = 1024,
                                  .winograd_cost = target->winograd_cost};
    // A tiled product on a GPU needs a launch of its own, so it has to be worth one.
    return (cn_product_rules){.least_side = 16,
                              .least_work =
                                  plan->schedule == CLNET_SCHEDULE_RESIDENT ? INT64_MAX : 1 << 18,
                              .library_from = target->clblast_from,
                              .wanted_outputs = 2048 * units,
                              .winograd_cost = target->winograd_cost};
}

static clnet_status prepare_graph(cn_plan *plan, const clnet_graph *graph) {
    clnet_graph *lowered = NULL;
    clnet_graph *merged = NULL;
    clnet_graph *scanless = NULL;
    CN_TRY(cn_remove_scans(graph, &scanless));
    graph = scanless ? scanless : graph;
    clnet_status status =
        plan->schedule == CLNET_SCHEDULE_NO_BATCH ? CLNET_OK : cn_merge_products(graph, &merged);
    if (status == CLNET_OK)
        status = cn_lower(merged ? merged : graph, product_rules(plan, graph->replicas), &lowered);
    clnet_graph_destroy(merged);
    clnet_graph_destroy(scanless);
    CN_TRY(status);
    status = cn_hoist(lowered, &plan->graph);
    clnet_graph_destroy(lowered);
    CN_TRY(status);
    for (clnet_value value = 1; value < plan->graph->nodes.count; value++)
        if (cn_node_at(plan->graph, value)->type == CLNET_F64 && !plan->target.has_doubles)
            return CN_FAIL(CLNET_ERROR_DEVICE,
                           "the model uses f64 (at \"%s\"), which the device lacks; use f32",
                           cn_node_at(plan->graph, value)->name);
    return CLNET_OK;
}

static clnet_status plan_routine(cn_plan *plan, int index, cn_arena *arena) {
    cn_routine_plan *routine = &plan->routines[index];
    routine->first_ring_buffer = plan->buffers.count;
    int buffer = 0;
    CN_EACH (probe, plan->graph->routines.items[index].probes)
        CN_TRY(cn_add_buffer(plan, CN_POOL_RING, probe->value, &buffer));
    int first_scratch_buffer = plan->buffers.count;
    cn_fusion fusion;
    bool *unfused = NULL;
    CN_TRY(cn_fuse(plan, index, NULL, arena, &fusion));
    CN_TRY(cn_find_rare_code(plan, index, &fusion, arena, &unfused));
    if (unfused)
        CN_TRY(cn_fuse(plan, index, unfused, arena, &fusion));
    CN_TRY(cn_build_stages(plan, index, &fusion, arena));
    CN_TRY(cn_slice_chains(plan, routine));
    CN_TRY(cn_schedule(plan, routine));
    CN_TRY(cn_mark_last_step(plan, routine, arena));
    CN_TRY(cn_pack_scratch(plan, routine, first_scratch_buffer));
    routine->local_scratch = routine->resident && cn_scratch_fits_group(plan, routine);
    return CLNET_OK;
}

// This waits for all routines, since any may be another's prelude.
static clnet_status finish_routine(cn_plan *plan, int index, cn_arena *arena) {
    cn_bound_batches(plan, index);
    cn_place_ring(plan, index);
    if (cn_runs_in_strands(plan, index))
        return CLNET_OK;
    CN_TRY(cn_share_bodies(plan, index, arena));
    cn_form_crew(plan, index);
    return CLNET_OK;
}

static clnet_status for_each_routine(cn_plan *plan,
                                     clnet_status (*pass)(cn_plan *, int, cn_arena *)) {
    for (int routine = 0; routine < plan->graph->routines.count; routine++) {
        cn_arena arena = {0};
        clnet_status status = pass(plan, routine, &arena);
        cn_arena_free(&arena);
        CN_TRY(status);
    }
    return CLNET_OK;
}

static clnet_status refuse_size(const cn_plan *plan, const char *what, int64_t needed,
                                const char *limit_name, int64_t limit) {
    const cn_buffer *largest = NULL;
    CN_EACH (buffer, plan->buffers)
        if (!largest || buffer->bytes > largest->bytes)
            largest = buffer;
    cn_phrase advice = {""};
    if (largest) {
        const cn_node *node = cn_node_at(plan->graph, largest->value);
        advice = cn_phrase_of("; its largest array is \"%.100s\" %s%s", node->name,
                              cn_type_name(node->type), cn_shape_phrase(&node->shape).text);
    }
    return CN_FAIL(CLNET_ERROR_DEVICE,
                   "the model is too large for the device: it needs %s %s, and the device's %s is "
                   "%s%s. Use %s or a larger device",
                   cn_bytes_phrase((double)needed).text, what, limit_name,
                   cn_bytes_phrase((double)limit).text, advice.text,
                   plan->graph->replicas > 1 ? "fewer replicas, a smaller model"
                                             : "a smaller model");
}

static clnet_status check_fit(const cn_plan *plan) {
    const cn_target *target = &plan->target;
    if (cn_plan_device_bytes(plan) > target->memory_bytes)
        return refuse_size(plan, "in all", cn_plan_device_bytes(plan), "memory",
                           target->memory_bytes);
    for (cn_pool pool = 0; pool < CN_POOL_COUNT; pool++)
        if (cn_plan_pool_bytes(plan, pool) > target->largest_buffer)
            return refuse_size(plan, "in one buffer", cn_plan_pool_bytes(plan, pool),
                               "largest buffer", target->largest_buffer);
    return CLNET_OK;
}

// CLBlast counts its way into a buffer with 32 bits.
static bool is_too_large_for_clblast(const cn_plan *plan) {
    bool too_large = false;
    for (cn_pool pool = 0; pool < CN_POOL_RING; pool++)
        too_large |= cn_plan_pool_bytes(plan, pool) / cn_type_size(CLNET_F32) > INT32_MAX;
    return too_large && plan->target.clblast_from > 0;
}

static clnet_status make_plan(cn_plan *plan, const clnet_graph *graph) {
    CN_TRY(prepare_graph(plan, graph));
    CN_TRY(cn_place_stored(plan));
    plan->routines = CN_NEW(&plan->arena, cn_routine_plan, plan->graph->routines.count);
    if (!plan->routines)
        return CLNET_ERROR_MEMORY;
    CN_TRY(for_each_routine(plan, plan_routine));
    CN_TRY(for_each_routine(plan, finish_routine));
    if (graph->in_strands)
        CN_TRY(cn_join_strands(plan));
    CN_TRY(check_fit(plan));
    return cn_plan_verify(plan);
}

clnet_status cn_plan_create(const clnet_graph *graph, const cn_target *target,
                            clnet_schedule schedule, cn_plan **plan) {
    *plan = NULL;
    if ((unsigned)schedule > CLNET_SCHEDULE_SLICED)
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_schedule", (int)schedule);
    cn_plan *made = calloc(1, sizeof *made);
    if (!made)
        return CN_OUT_OF_MEMORY();
    made->target = *target;
    made->schedule = schedule;
    if (graph->in_strands) {
        made->schedule = CLNET_SCHEDULE_RESIDENT;
        made->target.clblast_from = 0;
    }
    clnet_status status = make_plan(made, graph);
    if (status == CLNET_OK && is_too_large_for_clblast(made)) {
        cn_target own_products = *target;
        own_products.clblast_from = 0;
        cn_plan_destroy(made);
        return cn_plan_create(graph, &own_products, schedule, plan);
    }
    if (status == CLNET_OK)
        *plan = made;
    else
        cn_plan_destroy(made);
    return status;
}

void cn_plan_destroy(cn_plan *plan) {
    if (!plan)
        return;
    clnet_graph_destroy(plan->graph);
    cn_arena_free(&plan->arena);
    free(plan);
}
