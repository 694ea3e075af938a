#include "plan/cost.h"

#include "plan/passes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// ---- Operations and bytes

static double points_along(const cn_stage *stage, unsigned axes) {
    double points = 1;
    for (int axis = 0; axis < stage->rank; axis++)
        points *= axes >> axis & 1 ? (double)stage->extents[axis] : 1;
    // The last part of a split reduction may be short.
    if (stage->split_terms && axes & 1 && axes >> stage->kept & 1)
        points *= (double)stage->split_terms /
                  ((double)stage->extents[0] * (double)stage->extents[stage->kept]);
    return points;
}

// The outer code runs over the kept axes alone.
static int rank_at(const cn_stage *stage, const cn_instruction *instruction) {
    return instruction - stage->code.items < stage->inner_count ? stage->rank : stage->kept;
}

static unsigned moving_axes(const cn_stage *stage, const cn_instruction *instruction) {
    unsigned axes = 0;
    for (int axis = 0; instruction->access >= 0 && axis < rank_at(stage, instruction); axis++)
        axes |= (unsigned)(stage->accesses.items[instruction->access].strides[axis] != 0) << axis;
    return axes;
}

cn_reach cn_reach_of(const cn_stage *stage, const cn_instruction *instruction) {
    const cn_access *access = &stage->accesses.items[instruction->access];
    cn_reach reach = {access->offset, access->offset};
    for (int axis = 0; axis < rank_at(stage, instruction); axis++) {
        int64_t extent = stage->extents[axis];
        // The last part of a split reduction may be short, so count its terms as one axis.
        if (stage->split_terms && rank_at(stage, instruction) > stage->kept)
            extent = axis == 0 ? 1 : axis == stage->kept ? stage->split_terms : extent;
        extent = axis == 0 && access->by_group ? stage->slice_groups : extent;
        int64_t way = access->strides[axis] * (extent - 1);
        *(way < 0 ? &reach.first : &reach.last) += way;
    }
    if (instruction->action == CN_DO_GATHER ||
        (instruction->action == CN_DO_STORE && instruction->detail == CN_STORE_BY_ROW)) {
        int64_t way = instruction->numbers[1] * (instruction->numbers[0] - 1);
        *(way < 0 ? &reach.first : &reach.last) += way;
    }
    return reach;
}

// Windows that overlap touch fewer elements than they have points.
static double bytes_touched(const cn_plan *plan, const cn_stage *stage,
                            const cn_instruction *instruction, double points) {
    int index = cn_buffer_of(stage, instruction);
    if (index == CN_NO_BUFFER)
        return 0;
    const cn_buffer *buffer = &plan->buffers.items[index];
    cn_reach reach = cn_reach_of(stage, instruction);
    double most = (double)cn_min(reach.last - reach.first + 1, buffer->rows * buffer->row);
    return fmin(points, most) * (double)cn_type_size(buffer->type);
}

static bool is_arithmetic(const cn_instruction *instruction) {
    if (instruction->action != CN_DO_APPLY || !cn_type_is_float(instruction->type))
        return false;
    cn_typing typing = cn_scalar_describe((cn_scalar_op)instruction->detail)->typing;
    return typing == CN_ARITHMETIC || typing == CN_FLOATING;
}

cn_cost cn_stage_cost(const cn_plan *plan, const cn_stage *stage) {
    cn_cost cost = {0};
    CN_EACH (instruction, stage->code) {
        if (instruction->last_only)
            continue;
        unsigned all_axes = (1U << rank_at(stage, instruction)) - 1;
        bool sums = instruction->action == CN_DO_ACCUMULATE && cn_type_is_float(instruction->type);
        if (sums || is_arithmetic(instruction))
            cost.flops += points_along(stage, all_axes);
        unsigned axes =
            instruction->action == CN_DO_GATHER ? all_axes : moving_axes(stage, instruction);
        cost.bytes += bytes_touched(plan, stage, instruction, points_along(stage, axes));
    }
    return cost;
}

// ---- Names

// Returns the name's place in the list, or -1 when out of memory.
static int place_name(cn_arena *arena, cn_names *names, cn_index *places, cn_arena *index_arena,
                      const char *name) {
    int place = cn_index_find(places, name, strlen(name));
    if (place >= 0)
        return place;
    place = names->count;
    bool added = cn_index_add(places, index_arena, name, strlen(name), place) == CLNET_OK &&
                 CN_PUSH(arena, *names, name) == CLNET_OK;
    return added ? place : -1;
}

clnet_status cn_name_stage(cn_plan *plan, const cn_cluster *cluster, cn_stage *stage) {
    cn_arena scratch = {0};
    cn_index places = {0};
    bool sound = true;
    for (int i = -1; sound && i < cluster->tasks.count; i++) {
        const char *name =
            i < 0 ? stage->label : cn_node_at(plan->graph, cluster->tasks.items[i].value)->name;
        // Most stages have one name, and need no index.
        if (!*name || (stage->names.count > 0 && strcmp(name, stage->names.items[0]) == 0))
            continue;
        sound = stage->names.count == 0
                    ? CN_PUSH(&plan->arena, stage->names, name) == CLNET_OK
                    : place_name(&plan->arena, &stage->names, &places, &scratch, name) >= 0;
    }
    cn_arena_free(&scratch);
    return sound ? CLNET_OK : CLNET_ERROR_MEMORY;
}

typedef struct {
    const char *name;
    double work;
    int place;
} weighed_name;

static int costliest_first(const void *first, const void *second) {
    const weighed_name *a = first;
    const weighed_name *b = second;
    return a->work != b->work ? (a->work < b->work ? 1 : -1) : a->place - b->place;
}

clnet_status cn_launch_names(const cn_plan *plan, const cn_routine_plan *routine,
                             const cn_launch *launch, cn_arena *arena, cn_names *names) {
    *names = (cn_names){0};
    const cn_stage *stages = routine->stages.items;
    size_t most = 1;
    for (int i = launch->first_stage; i < launch->end_stage; i++)
        most += (size_t)stages[i].names.count;
    weighed_name *weighed = CN_NEW(arena, weighed_name, most);
    if (!weighed)
        return CLNET_ERROR_MEMORY;
    cn_index places = {0};
    for (int i = launch->first_stage; i < launch->end_stage; i++) {
        cn_cost cost = cn_stage_cost(plan, &stages[i]);
        double work = (cost.flops + cost.bytes) / (double)cn_max(stages[i].period, 1);
        CN_EACH (name, stages[i].names) {
            int place = place_name(arena, names, &places, arena, *name);
            if (place < 0)
                return CLNET_ERROR_MEMORY;
            // A stage's label, which comes first, is the name of its sum if it has one.
            double share = name == stages[i].names.items ? 1 : 1.0 / stages[i].names.count;
            weighed[place] = (weighed_name){*name, weighed[place].work + share * work, place};
        }
    }
    qsort(weighed, (size_t)names->count, sizeof *weighed, costliest_first);
    for (int i = 0; i < names->count; i++)
        names->items[i] = weighed[i].name;
    return CLNET_OK;
}
