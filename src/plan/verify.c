// The hazard check. It trusts nothing of fusion or packing: it replays the plan's accesses.
#include "plan/plan.h"

#include <stdlib.h>
#include <string.h>

// Levels and stages are held plus one, so that 0 means never.
typedef struct {
    int written_level;
    int writer;
    const cn_access *write;
    int placed_level;
} history;

typedef struct {
    const cn_plan *plan;
    const cn_routine_plan *routine;
    history *buffers;
    CN_LIST(int64_t) bounds; // where any scratch buffer starts or ends, in order
    int *owners;             // of the scratch between two bounds: the buffer last written, plus one
} replay;

static clnet_status hazard(const cn_stage *stage, const char *what) {
    return CN_FAIL(CLNET_ERROR_INTERNAL, "faulty plan: stage \"%s\" of level %d %s", stage->label,
                   stage->level, what);
}

static int compare_offsets(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int bound_index(const replay *r, int64_t offset) {
    const int64_t *found =
        bsearch(&offset, r->bounds.items, (size_t)r->bounds.count, sizeof offset, compare_offsets);
    return (int)(found - r->bounds.items);
}

static clnet_status find_bounds(replay *r, cn_arena *arena) {
    CN_TRY(CN_PUSH(arena, r->bounds, 0));
    CN_EACH (buffer, r->plan->buffers) {
        if (buffer->pool == CN_POOL_SCRATCH) {
            CN_TRY(CN_PUSH(arena, r->bounds, buffer->offset));
            CN_TRY(CN_PUSH(arena, r->bounds, buffer->offset + buffer->bytes));
        }
    }
    qsort(r->bounds.items, (size_t)r->bounds.count, sizeof(int64_t), compare_offsets);
    int distinct = 1;
    CN_EACH (bound, r->bounds)
        if (*bound != r->bounds.items[distinct - 1])
            r->bounds.items[distinct++] = *bound;
    r->bounds.count = distinct;
    r->owners = CN_NEW(arena, int, distinct);
    return r->owners ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static bool in_bounds(const cn_stage *stage, const cn_instruction *instruction,
                      const cn_access *access, const cn_buffer *buffer) {
    int64_t low = access->offset;
    int64_t high = access->offset;
    for (int axis = 0; axis <= stage->rank; axis++) {
        int64_t reach = axis < stage->rank ? access->strides[axis] * (stage->extents[axis] - 1) : 0;
        // The last part of a split reduction may be short, so count its terms as one axis.
        if (stage->split_terms && instruction < stage->code.items + stage->inner_count &&
            (axis == 0 || axis == stage->kept))
            reach = axis == 0 ? 0 : access->strides[axis] * (stage->split_terms - 1);
        if (axis == stage->rank && instruction->action == CN_DO_GATHER)
            reach = instruction->numbers[1] * (instruction->numbers[0] - 1);
        if (axis == stage->rank && instruction->action == CN_DO_STORE &&
            instruction->detail == CN_STORE_BY_ROW)
            reach = instruction->numbers[1] * (instruction->numbers[0] - 1);
        *(reach < 0 ? &low : &high) += reach;
    }
    return low >= 0 && high < buffer->rows * buffer->pitch && instruction->type == buffer->type;
}

static clnet_status replay_write(replay *r, int index, const cn_access *access) {
    const cn_stage *stage = &r->routine->stages.items[index];
    const cn_buffer *buffer = &r->plan->buffers.items[access->buffer];
    history *past = &r->buffers[access->buffer];
    bool is_concat = cn_node_at(r->plan->graph, buffer->value)->op == CN_CONCAT;
    if (buffer->pool == CN_POOL_SHARED || (past->writer && !is_concat))
        return hazard(stage, "writes an array that is not its own to write");
    past->written_level = stage->level + 1;
    past->writer = index + 1;
    past->write = access;
    if (buffer->pool != CN_POOL_SCRATCH)
        return CLNET_OK;
    if (buffer->offset + buffer->bytes > r->routine->scratch_bytes)
        return hazard(stage, "writes past the scratch pool");
    int end = bound_index(r, buffer->offset + buffer->bytes);
    for (int i = bound_index(r, buffer->offset); i < end; i++) {
        if (past->placed_level && r->owners[i] != access->buffer + 1)
            return hazard(stage, "adds to an array that was overwritten");
        r->owners[i] = access->buffer + 1;
    }
    past->placed_level = past->placed_level ? past->placed_level : stage->level + 1;
    return CLNET_OK;
}

static clnet_status replay_read(replay *r, int index, const cn_instruction *instruction,
                                const cn_access *access) {
    const cn_stage *stage = &r->routine->stages.items[index];
    const cn_buffer *buffer = &r->plan->buffers.items[access->buffer];
    const history *past = &r->buffers[access->buffer];
    if (buffer->pool == CN_POOL_SCRATCH) {
        if (!past->placed_level || past->placed_level > stage->level)
            return hazard(stage, "reads an array before it is written");
        int end = bound_index(r, buffer->offset + buffer->bytes);
        for (int i = bound_index(r, buffer->offset); i < end; i++)
            if (r->owners[i] != access->buffer + 1)
                return hazard(stage, "reads an array that was overwritten");
    } else if (past->written_level == stage->level + 1) {
        bool in_place = past->writer == index + 1 && instruction->action == CN_DO_LOAD &&
                        past->write->offset == access->offset &&
                        memcmp(past->write->strides, access->strides, sizeof access->strides) == 0;
        if (!in_place)
            return hazard(stage, "reads a state while it is being written");
    } else if (access->fresh != (past->written_level != 0)) {
        return hazard(stage, "reads a state on the wrong side of its commit");
    }
    return CLNET_OK;
}

static clnet_status replay_stage(replay *r, int index, bool writes) {
    const cn_stage *stage = &r->routine->stages.items[index];
    CN_EACH (instruction, stage->code) {
        if (instruction->access < 0 || (instruction->action == CN_DO_STORE) != writes)
            continue;
        const cn_access *access = &stage->accesses.items[instruction->access];
        if (access->buffer == CN_NO_BUFFER)
            continue;
        if (!in_bounds(stage, instruction, access, &r->plan->buffers.items[access->buffer]))
            return hazard(stage, "reaches outside an array");
        CN_TRY(writes ? replay_write(r, index, access)
                      : replay_read(r, index, instruction, access));
    }
    return CLNET_OK;
}

static clnet_status replay_routine(replay *r, cn_arena *arena) {
    r->buffers = CN_NEW(arena, history, r->plan->buffers.count);
    if (!r->buffers)
        return CLNET_ERROR_MEMORY;
    CN_TRY(find_bounds(r, arena));
    for (int first = 0, end = 0; first < r->routine->stages.count; first = end) {
        end = cn_level_end(r->routine, first, r->routine->stages.count);
        // A level's stages run in any order, so its reads are checked against all of its writes.
        for (int writes = 1; writes >= 0; writes--)
            for (int stage = first; stage < end; stage++)
                CN_TRY(replay_stage(r, stage, writes));
    }
    return CLNET_OK;
}

clnet_status cn_plan_verify(const cn_plan *plan) {
    for (int i = 0; i < plan->graph->routines.count; i++) {
        cn_arena arena = {0};
        clnet_status status =
            replay_routine(&(replay){.plan = plan, .routine = &plan->routines[i]}, &arena);
        cn_arena_free(&arena);
        CN_TRY(status);
    }
    return CLNET_OK;
}
