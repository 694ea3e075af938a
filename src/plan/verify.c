// The hazard check. It trusts nothing of fusion or packing: it replays the plan's accesses.
#include "plan/cost.h"

#include <stdlib.h>
#include <string.h>

// Levels and stages are held plus one, so that 0 means never.
typedef struct {
    int written_level;
    int writer;
    const cn_access *write;
    bool overwritten;       // by another array, in scratch
    int64_t elements;       // written so far
    int64_t older_elements; // written before `written_level`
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
                      const cn_buffer *buffer) {
    cn_reach reach = cn_reach_of(stage, instruction);
    return reach.first >= 0 && reach.last < buffer->rows * buffer->pitch &&
           instruction->type == buffer->type;
}

static bool is_blas_matrix(const cn_stage *stage, int access, int rows, int columns) {
    const int64_t *strides = stage->accesses.items[access].strides;
    return strides[columns] == 1 ? strides[rows] >= stage->extents[columns]
                                 : strides[rows] == 1 && strides[columns] >= stage->extents[rows];
}

// Whether a product's operands lie as its kernel takes for granted.
static bool suits_kernel(const cn_stage *stage) {
    if (stage->kind == CN_STAGE_CLBLAST)
        return is_blas_matrix(stage, 0, 0, 2) && is_blas_matrix(stage, 1, 2, 1);
    return stage->kind != CN_STAGE_PRODUCT ||
           (stage->first_row_axis < stage->kept - 1 &&
            stage->accesses.items[0].strides[stage->kept - 1] == 0 &&
            stage->accesses.items[1].strides[stage->kept - 1] == 1);
}

static int64_t elements_stored(const cn_stage *stage, const cn_instruction *store) {
    if (store >= stage->code.items + stage->inner_count)
        return cn_stage_points(stage, 0, stage->kept);
    if (!stage->split_terms)
        return cn_stage_points(stage, 0, stage->rank);
    return cn_stage_points(stage, 1, stage->rank) / stage->extents[stage->kept] *
           stage->split_terms;
}

static void claim_scratch(replay *r, int index) {
    const cn_buffer *buffer = &r->plan->buffers.items[index];
    int end = bound_index(r, buffer->offset + buffer->bytes);
    for (int i = bound_index(r, buffer->offset); i < end; i++) {
        if (r->owners[i])
            r->buffers[r->owners[i] - 1].overwritten = true;
        r->owners[i] = index + 1;
    }
}

static clnet_status replay_write(replay *r, int index, const cn_instruction *instruction,
                                 const cn_access *access) {
    const cn_stage *stage = &r->routine->stages.items[index];
    const cn_buffer *buffer = &r->plan->buffers.items[access->buffer];
    history *past = &r->buffers[access->buffer];
    bool is_concat = cn_node_at(r->plan->graph, buffer->value)->op == CN_CONCAT;
    bool is_first = !past->writer;
    if (buffer->pool == CN_POOL_SHARED || !(is_first || is_concat))
        return hazard(stage, "writes an array that is not its own to write");
    if (past->written_level != stage->level + 1)
        past->older_elements = past->elements;
    past->elements += elements_stored(stage, instruction);
    past->written_level = stage->level + 1;
    past->writer = index + 1;
    past->write = access;
    if (buffer->pool != CN_POOL_SCRATCH)
        return CLNET_OK;
    if (buffer->offset + buffer->bytes > r->routine->scratch_bytes)
        return hazard(stage, "writes past the scratch pool");
    if (past->overwritten)
        return hazard(stage, "adds to an array that was overwritten");
    if (is_first)
        claim_scratch(r, access->buffer);
    return CLNET_OK;
}

static clnet_status replay_read(replay *r, int index, const cn_instruction *instruction,
                                const cn_access *access) {
    const cn_stage *stage = &r->routine->stages.items[index];
    const cn_buffer *buffer = &r->plan->buffers.items[access->buffer];
    const history *past = &r->buffers[access->buffer];
    if (buffer->pool == CN_POOL_SCRATCH) {
        int64_t ready = past->written_level > stage->level ? past->older_elements : past->elements;
        if (ready < cn_max(1, access->awaited))
            return hazard(stage, "reads an array before it is written");
        if (past->overwritten)
            return hazard(stage, "reads an array that was overwritten");
        if (past->write->by_group != access->by_group)
            return hazard(stage, "reads an array that only a chain holds");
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
    if (!suits_kernel(stage))
        return hazard(stage, "has operands that its kernel cannot read");
    CN_EACH (instruction, stage->code) {
        if (instruction->access < 0 || (instruction->action == CN_DO_STORE) != writes)
            continue;
        const cn_access *access = &stage->accesses.items[instruction->access];
        if (access->buffer == CN_NO_BUFFER)
            continue;
        if (!in_bounds(stage, instruction, &r->plan->buffers.items[access->buffer]))
            return hazard(stage, "reaches outside an array");
        CN_TRY(writes ? replay_write(r, index, instruction, access)
                      : replay_read(r, index, instruction, access));
    }
    return CLNET_OK;
}

// The groups of a chain do not wait for each other. So all that touch an array that the chain
// writes must keep to the same slice of it, and no other array may take its memory meanwhile.
static clnet_status check_slices(const replay *r, const cn_stage *stage) {
    if (stage->tiling.inner_axis == 0 || stage->tiling.outer_axis == 0 ||
        stage->units % stage->extents[0] != 0)
        return hazard(stage, "has units that span slices");
    CN_EACH (instruction, stage->code) {
        const cn_access *access = cn_access_of(stage, instruction);
        if (!access || access->buffer == CN_NO_BUFFER)
            continue;
        const history *past = &r->buffers[access->buffer];
        bool is_written_here =
            past->writer && r->routine->stages.items[past->writer - 1].chain == stage->chain;
        if (past->overwritten)
            return hazard(stage, "uses an array that its chain overwrites");
        if (!is_written_here && !access->by_group)
            continue;
        int64_t slices = access->by_group ? stage->slice_groups : stage->extents[0];
        if (!is_written_here || past->write->by_group != access->by_group ||
            past->write->strides[0] != access->strides[0] ||
            cn_reach_of(stage, instruction).last >= slices * access->strides[0])
            return hazard(stage, "reaches into another slice");
    }
    return CLNET_OK;
}

static clnet_status replay_levels(replay *r, int first, int last_end) {
    for (int end = 0; first < last_end; first = end) {
        end = cn_level_end(r->routine, first, last_end);
        // A level's stages run in any order, so its reads are checked against all of its writes.
        for (int writes = 1; writes >= 0; writes--)
            for (int stage = first; stage < end; stage++)
                CN_TRY(replay_stage(r, stage, writes));
    }
    return CLNET_OK;
}

static clnet_status replay_routine(replay *r, cn_arena *arena) {
    r->buffers = CN_NEW(arena, history, r->plan->buffers.count);
    if (!r->buffers)
        return CLNET_ERROR_MEMORY;
    CN_TRY(find_bounds(r, arena));
    for (int first = 0, end = 0; first < r->routine->stages.count; first = end) {
        end = cn_overlap_end(r->routine, first);
        CN_TRY(replay_levels(r, first, end));
        for (int i = first; i < end && r->routine->stages.items[i].chain; i++)
            CN_TRY(check_slices(r, &r->routine->stages.items[i]));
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
