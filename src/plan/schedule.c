// Chooses, by a cost model, which levels run in one group and which across the whole device.
#include "plan/passes.h"

#include <math.h>

enum {
    MOST_QUEUED_LAUNCHES = 512,
    MOST_BATCH_STEPS = 1 << 20,
    LEAST_PART_TERMS = 16,
};

// Short enough for display watchdogs and Ctrl-C, even where the estimate is ten times too low.
static const double batch_seconds = 0.04;

typedef struct {
    int first_stage;
    int end_stage;
    double serial_seconds; // infinite if it cannot be serial
    double wide_seconds;
    bool serial;
    // The cheapest ways to get here with this level wide (0) or serial (1): was the last one
    // serial?
    bool after_serial[2];
} level_cost;

static bool needs_own_launch(const cn_plan *plan, const cn_stage *stage) {
    return stage->kind == CN_STAGE_CLBLAST || cn_is_gpu_product(plan, stage);
}

// How many groups one replica needs to fill the device. A GPU hides latency with several a unit.
static int64_t groups_to_fill(const cn_plan *plan, const cn_stage *stage) {
    bool hides_latency = plan->target.shape == CN_GPU_SHAPE && !needs_own_launch(plan, stage);
    return cn_max(2, cn_divide_up((int64_t)plan->target.compute_units * (hides_latency ? 4 : 1),
                                  plan->graph->replicas));
}

static double stage_seconds(const cn_plan *plan, const cn_stage *stage) {
    return stage->work / plan->target.unit_rate / (double)stage->period;
}

// What spreading work has to save. A plan that must be wide spreads all that it can.
static double least_gain(const cn_plan *plan) {
    return plan->schedule == CLNET_SCHEDULE_WIDE ? 1e-12 : plan->target.launch_seconds;
}

static void tile_wide(const cn_plan *plan, cn_stage *stage) {
    int64_t wanted = groups_to_fill(plan, stage);
    cn_tile(plan, stage, wanted, plan->target.group_size);
    stage->groups = stage->units;
    if (plan->target.shape == CN_CPU_SHAPE) {
        // A share shorter than a launch is not worth waking a core for.
        double worthwhile = stage_seconds(plan, stage) / least_gain(plan);
        stage->groups = (int64_t)fmax(1, fmin(worthwhile, (double)cn_min(wanted, stage->units)));
    }
}

// Whether a step is too short for a wide level, and the launches around it, to gain anything.
static bool is_short(const cn_plan *plan, cn_routine_plan *routine) {
    double seconds = 0;
    CN_EACH (stage, routine->stages) {
        cn_tile(plan, stage, 1, plan->target.group_size);
        seconds += stage_seconds(plan, stage);
    }
    return seconds < 4 * plan->target.launch_seconds;
}

// Into how many parts a reduction is worth splitting. Fewer than 2 leaves it whole.
static int64_t parts_worth_making(const cn_plan *plan, cn_stage *stage, int64_t crew) {
    if (stage->kind != CN_STAGE_REDUCE || stage->chain ||
        plan->schedule == CLNET_SCHEDULE_RESIDENT || plan->schedule == CLNET_SCHEDULE_NO_BATCH)
        return 1;
    int64_t most = cn_min(stage->extents[stage->kept], cn_stage_terms(stage) / LEAST_PART_TERMS);
    if (crew > 1)
        return stage->units < crew ? cn_min(crew, most) : 1;
    tile_wide(plan, stage);
    double seconds = stage_seconds(plan, stage);
    double filled = seconds * (double)plan->graph->replicas / plan->target.compute_units;
    if (seconds / (double)stage->groups - filled < 2 * least_gain(plan))
        return 1;
    return cn_min(cn_divide_up(groups_to_fill(plan, stage), stage->groups), most);
}

static clnet_status split_long_reductions(cn_plan *plan, cn_routine_plan *routine) {
    __typeof__(routine->stages) stages = {0};
    bool stays_resident = is_short(plan, routine);
    for (int first = 0, end = 0, level = 0; first < routine->stages.count; first = end) {
        end = cn_level_end(routine, first, routine->stages.count);
        CN_LIST(cn_stage) finishes = {0};
        for (int i = first; i < end; i++) {
            cn_stage stage = routine->stages.items[i];
            int64_t crew =
                stays_resident ? cn_crew_shares(plan, (int)(routine - plan->routines), &stage) : 1;
            int64_t parts = parts_worth_making(plan, &stage, crew);
            if (parts > 1) {
                cn_stage finish;
                CN_TRY(cn_split_reduction(plan, &stage, parts, &finish));
                finish.level = level + 1;
                CN_TRY(CN_PUSH(&plan->arena, finishes, finish));
            }
            stage.level = level;
            CN_TRY(CN_PUSH(&plan->arena, stages, stage));
        }
        CN_EACH (finish, finishes)
            CN_TRY(CN_PUSH(&plan->arena, stages, *finish));
        level += finishes.count > 0 ? 2 : 1;
    }
    routine->stages = stages;
    return CLNET_OK;
}

static level_cost cost_chain(const cn_plan *plan, cn_routine_plan *routine, int first, int end) {
    level_cost chain = {first, end, INFINITY, .wide_seconds = plan->target.launch_seconds};
    for (int i = first; i < end; i++) {
        cn_stage *stage = &routine->stages.items[i];
        cn_tile(plan, stage, 1, 1);
        stage->groups = stage->extents[0];
        chain.wide_seconds +=
            stage_seconds(plan, stage) * (double)plan->graph->replicas / plan->target.compute_units;
    }
    return chain;
}

static level_cost cost_level(const cn_plan *plan, cn_routine_plan *routine, int first, int end) {
    const cn_target *target = &plan->target;
    double replicas = (double)plan->graph->replicas;
    level_cost level = {.first_stage = first, .end_stage = end};
    double total = 0;
    double longest_group = 0;
    int launches = 0;
    int phases = 1;
    bool shares_launch = false;
    for (cn_stage *stage = routine->stages.items + first; stage < routine->stages.items + end;
         stage++) {
        bool own_launch = needs_own_launch(plan, stage);
        cn_tile(plan, stage, 1, target->group_size);
        level.serial_seconds += own_launch ? INFINITY : stage_seconds(plan, stage);
        phases = (int)cn_max(phases, stage->phases);
        tile_wide(plan, stage);
        total += stage_seconds(plan, stage);
        longest_group = fmax(longest_group, stage_seconds(plan, stage) / (double)stage->groups);
        launches += own_launch;
        shares_launch |= !own_launch;
    }
    level.serial_seconds += phases * target->barrier_seconds;
    level.serial_seconds *= ceil(replicas / target->compute_units);
    level.wide_seconds = (launches + shares_launch) * target->launch_seconds +
                         fmax(longest_group, total * replicas / target->compute_units);
    return level;
}

// Marks the cheapest mix of serial and wide levels, and returns its time for one step.
static double choose_mix(const cn_plan *plan, level_cost *levels, int count) {
    bool may_be_serial =
        plan->schedule != CLNET_SCHEDULE_WIDE && plan->schedule != CLNET_SCHEDULE_NO_BATCH;
    double launch = plan->target.launch_seconds;
    double best[2] = {0, INFINITY};
    double resident = may_be_serial ? 0 : INFINITY;
    for (level_cost *level = levels; level < levels + count; level++) {
        bool must_be_serial =
            plan->schedule == CLNET_SCHEDULE_RESIDENT && isfinite(level->serial_seconds);
        level->after_serial[0] = best[1] < best[0];
        level->after_serial[1] = best[1] < best[0] + launch;
        double wide = fmin(best[0], best[1]) + level->wide_seconds;
        double serial = fmin(best[0] + launch, best[1]) + level->serial_seconds;
        best[0] = must_be_serial ? INFINITY : wide;
        best[1] = may_be_serial ? serial : INFINITY;
        resident += level->serial_seconds;
    }
    // With every level serial, many steps share one launch, so it costs nothing.
    bool all_serial = resident <= fmin(best[0], best[1]);
    bool serial = best[1] < best[0];
    for (int i = count - 1; i >= 0; i--) {
        levels[i].serial = all_serial || serial;
        serial = levels[i].after_serial[serial];
    }
    return fmin(resident, fmin(best[0], best[1]));
}

static int64_t partial_slots(const cn_plan *plan, const cn_stage *stage) {
    int64_t slots = 0;
    CN_EACH (instruction, stage->code)
        if (instruction->action == CN_DO_ACCUMULATE && stage->phases > 1)
            slots += plan->target.group_size;
    return slots;
}

// In one group a level's stages run side by side: each gets its own partial results, while they
// fit a third of local memory, and starts on its own warp.
static void tile_serial(const cn_plan *plan, cn_routine_plan *routine, const level_cost *level) {
    int group = plan->target.group_size;
    int64_t slots = 0;
    int64_t items = 0;
    for (int i = level->first_stage; i < level->end_stage; i++) {
        cn_stage *stage = &routine->stages.items[i];
        cn_tile(plan, stage, 1, group);
        if ((slots + partial_slots(plan, stage)) * 8 > plan->target.local_bytes / 3)
            cn_tile(plan, stage, 1, 1);
        stage->groups = 1;
        if (plan->target.shape == CN_GPU_SHAPE) {
            stage->partials = slots;
            stage->shift = items % group;
            slots += partial_slots(plan, stage);
            items +=
                cn_round_up(cn_stage_points(stage, 0, stage->kept) * stage->tiling.team, CN_WARP);
        }
    }
    routine->partial_count = cn_max(routine->partial_count, slots);
}

static clnet_status extend(cn_plan *plan, cn_routine_plan *routine, cn_launch launch,
                           bool may_join) {
    cn_launch *last =
        routine->launches.count > 0 ? &routine->launches.items[routine->launches.count - 1] : NULL;
    if (!may_join || !last || last->kind != launch.kind)
        return CN_PUSH(&plan->arena, routine->launches, launch);
    last->end_stage = launch.end_stage;
    last->groups += launch.kind == CN_LAUNCH_SERIAL ? 0 : launch.groups;
    return CLNET_OK;
}

// PoCL hands a core a run of neighbouring groups, so uneven groups would leave cores idle. A CPU
// gets one group for each core instead, and the stages are dealt out among them.
static void deal_groups(const cn_plan *plan, cn_routine_plan *routine, cn_launch *launch) {
    cn_stage *stages = routine->stages.items;
    if (plan->target.shape == CN_CPU_SHAPE)
        launch->groups = cn_min(launch->groups, groups_to_fill(plan, &stages[launch->first_stage]));
    int64_t dealt = 0;
    for (int i = launch->first_stage; i < launch->end_stage; i++) {
        stages[i].first_group = stages[i].groups == launch->groups ? 0 : dealt % launch->groups;
        dealt += stages[i].groups;
    }
}

static clnet_status add_wide_level(cn_plan *plan, cn_routine_plan *routine,
                                   const level_cost *level) {
    cn_stage *stages = routine->stages.items;
    if (stages[level->first_stage].chain)
        return CN_PUSH(&plan->arena, routine->launches,
                       (cn_launch){CN_LAUNCH_SLICED, level->first_stage, level->end_stage,
                                   stages[level->first_stage].slice_groups});
    // Stages that share a launch must be neighbours.
    for (int i = level->first_stage, front = i; i < level->end_stage; i++) {
        if (!needs_own_launch(plan, &stages[i])) {
            cn_stage moved = stages[i];
            stages[i] = stages[front];
            stages[front++] = moved;
        }
    }
    for (int i = level->first_stage; i < level->end_stage; i++) {
        cn_launch launch = {CN_LAUNCH_WIDE, i, i + 1, stages[i].groups};
        if (needs_own_launch(plan, &stages[i]))
            launch.kind =
                stages[i].kind == CN_STAGE_CLBLAST ? CN_LAUNCH_CLBLAST : CN_LAUNCH_PRODUCT;
        CN_TRY(
            extend(plan, routine, launch, launch.kind == CN_LAUNCH_WIDE && i > level->first_stage));
        routine->partial_count = cn_max(routine->partial_count, partial_slots(plan, &stages[i]));
    }
    return CLNET_OK;
}

clnet_status cn_schedule(cn_plan *plan, cn_routine_plan *routine) {
    CN_TRY(split_long_reductions(plan, routine));
    if (!routine->stages.items)
        return CLNET_OK;
    CN_TRY(cn_find_buckets(plan, routine));
    CN_LIST(level_cost) levels = {0};
    for (int first = 0, end = 0; first < routine->stages.count; first = end) {
        end = cn_overlap_end(routine, first);
        level_cost cost = routine->stages.items[first].chain
                              ? cost_chain(plan, routine, first, end)
                              : cost_level(plan, routine, first, end);
        CN_TRY(CN_PUSH(&plan->arena, levels, cost));
    }
    routine->step_seconds = choose_mix(plan, levels.items, levels.count);
    CN_EACH (level, levels) {
        cn_launch serial = {CN_LAUNCH_SERIAL, level->first_stage, level->end_stage, 1};
        if (level->serial)
            tile_serial(plan, routine, level);
        CN_TRY(level->serial ? extend(plan, routine, serial,
                                      !cn_follows_bucket(plan, routine, level->first_stage))
                             : add_wide_level(plan, routine, level));
    }
    CN_EACH (launch, routine->launches)
        if (launch->kind == CN_LAUNCH_WIDE)
            deal_groups(plan, routine, launch);
    routine->resident = routine->launches.count == 1 &&
                        routine->launches.items[0].kind == CN_LAUNCH_SERIAL &&
                        plan->graph->routines.items[routine - plan->routines].preludes.count == 0;
    return CLNET_OK;
}

// Such a routine gives the same in every step until its inputs change, so it runs a step at a time.
static bool is_function(const cn_plan *plan, int index) {
    const cn_routine *effects = &plan->graph->routines.items[index];
    bool changes = effects->preludes.count > 0;
    CN_EACH (stage, plan->routines[index].stages)
        CN_EACH (instruction, stage->code)
            changes |= instruction->action == CN_DO_STEP || instruction->action == CN_DO_RANDOM ||
                       stage->period > 1;
    return !changes && cn_runs_briefly(plan, index);
}

void cn_bound_batches(cn_plan *plan, int index) {
    cn_routine_plan *routine = &plan->routines[index];
    double seconds = routine->step_seconds;
    double launches = routine->resident ? 0 : routine->launches.count;
    CN_EACH (prelude, plan->graph->routines.items[index].preludes) {
        const cn_routine_plan *before = &plan->routines[prelude->routine];
        seconds += before->step_seconds * (double)prelude->turns;
        launches += before->resident ? 1 : before->launches.count * (double)prelude->turns;
        routine->can_fail |= before->can_fail;
    }
    double steps =
        fmin(batch_seconds / fmax(seconds, 1e-12), MOST_QUEUED_LAUNCHES / fmax(launches, 1e-12));
    routine->batch_steps =
        is_function(plan, index) ? 1 : (int64_t)fmax(1, fmin(MOST_BATCH_STEPS, steps));
}
