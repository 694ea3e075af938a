// Finds chains of stages that a CPU can run one slice of their arrays at a time, such as a few
// examples of a batch. What passes along a chain then stays in a core's cache, and the cores need
// not wait for each other between its levels.
#include "plan/cost.h"
#include "plan/passes.h"

#include <string.h>

enum {
    WANTED_BYTES = 1 << 20, // that a slice touches: a core's own cache
    MOST_BYTES = 8 << 20,   // its part of the shared one
    PARTS_BYTES = 64 << 20, // that the slices of any sum may leave
    LEAST_FIRST_BYTES = 256 << 10,
    LEAST_PASSED_BYTES = 2 << 20, // less stays in the caches anyway
    LEAST_ROWS = 24,              // of a product in each slice, which reads its right operand anew
    LEAST_FAR_ROWS = 128,         // where that operand is too large for a core's cache
    LEAST_TERMS = 128,            // of a sum in each slice, which writes its own results
    MOST_SLICES = 4096,
    REACH = 256, // stages on either side of a seed, which keeps the search linear
};

// Where a stage goes. It is free until something ties it to the chain.
typedef enum { FREE, BEFORE, WITHIN, AFTER, ZONES } zone;

// What the stages of a zone do with one buffer.
typedef struct {
    bool read;
    bool written;
    bool whole; // some do not keep to their own slice
} usage;

typedef struct {
    int64_t common; // divisor of the sliced axes
    int64_t most;   // slices
    int64_t bytes;  // of the arrays that are sliced
} bounds;

typedef struct {
    cn_plan *plan;
    cn_routine_plan *routine;
    int64_t groups;
    bool forced;
    zone *zones;        // by stage
    int *axes;          // by stage within: the one that is sliced
    usage *uses[ZONES]; // by buffer
    bounds limits;
} chain;

// The part of a stage's code that is sliced. The outer code of a sliced sum runs after the chain.
static int sliced_end(const cn_stage *stage, int axis) {
    return axis < stage->kept ? stage->code.count : stage->inner_count;
}

static int buffer_at(const cn_stage *stage, int index) {
    return cn_buffer_of(stage, &stage->code.items[index]);
}

static bool stores(const cn_stage *stage, int index) {
    return stage->code.items[index].action == CN_DO_STORE;
}

// Whether an axis cuts the whole of an instruction's array into blocks, one for each of its steps.
static bool leads(const chain *c, const cn_stage *stage, int index, int axis) {
    const cn_instruction *instruction = &stage->code.items[index];
    const cn_buffer *buffer = &c->plan->buffers.items[buffer_at(stage, index)];
    int64_t block = stage->accesses.items[instruction->access].strides[axis];
    int64_t elements = buffer->rows * buffer->pitch;
    // The array's bounds then keep the first and last blocks apart, and so all.
    return buffer->pool != CN_POOL_RING && block * stage->extents[axis] == elements;
}

static bool clashes(const chain *c, zone with, const cn_stage *stage, int first, int end) {
    for (int i = first; i < end; i++) {
        int buffer = buffer_at(stage, i);
        if (buffer != CN_NO_BUFFER &&
            (c->uses[with][buffer].written || (stores(stage, i) && c->uses[with][buffer].read)))
            return true;
    }
    return false;
}

static void note_uses(chain *c, zone by, const cn_stage *stage, int first, int end, int axis) {
    for (int i = first; i < end; i++) {
        if (buffer_at(stage, i) == CN_NO_BUFFER)
            continue;
        usage *use = &c->uses[by][buffer_at(stage, i)];
        *(stores(stage, i) ? &use->written : &use->read) = true;
        use->whole |= by == WITHIN && !leads(c, stage, i, axis);
    }
}

// The fewest slices that each fit a core's cache, else the most that fit the shared one, else 0.
static int64_t count_slices(const chain *c, bounds limits) {
    int64_t best = 0;
    for (int64_t count = 2; count <= cn_min(limits.common, limits.most); count++) {
        if (limits.common % count != 0)
            continue;
        bool even = 7 * cn_round_up(count, c->groups) <= 8 * count;
        if (!even && !c->forced)
            continue;
        best = limits.bytes / count <= MOST_BYTES || c->forced ? count : 0;
        if (limits.bytes / count <= WANTED_BYTES && !c->forced)
            break;
    }
    return best;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

// Each slice of a sum leaves results of its own, which must not dwarf the sum's operands.
static int64_t most_parts(const chain *c, const cn_stage *stage) {
    int64_t operands = 0;
    int64_t results = 0;
    for (int i = 0; i < stage->inner_count; i++) {
        if (stage->code.items[i].action == CN_DO_ACCUMULATE)
            results +=
                cn_stage_points(stage, 0, stage->kept) * cn_type_size(stage->code.items[i].type);
        else if (buffer_at(stage, i) != CN_NO_BUFFER)
            operands = cn_size_sum(operands, c->plan->buffers.items[buffer_at(stage, i)].bytes);
    }
    int64_t room = cn_max(PARTS_BYTES, cn_size_sum(operands, operands));
    return cn_min(cn_stage_terms(stage) / LEAST_TERMS, room / cn_max(1, results));
}

static int64_t most_slices(const chain *c, const cn_stage *stage, int axis) {
    if (c->forced)
        return MOST_SLICES;
    if (axis >= stage->kept)
        return most_parts(c, stage);
    if (stage->kind != CN_STAGE_PRODUCT || axis < stage->first_row_axis)
        return MOST_SLICES;
    bool is_far = c->plan->buffers.items[stage->accesses.items[1].buffer].bytes > WANTED_BYTES;
    return cn_product_rows(stage) / (is_far ? LEAST_FAR_ROWS : LEAST_ROWS);
}

static bool join_along(chain *c, int index, int axis) {
    const cn_stage *stage = &c->routine->stages.items[index];
    int end = sliced_end(stage, axis);
    if (clashes(c, AFTER, stage, 0, end))
        return false;
    bounds limits = {common_divisor(c->limits.common, stage->extents[axis]),
                     cn_min(c->limits.most, most_slices(c, stage, axis)), c->limits.bytes};
    for (int i = 0; i < end; i++) {
        int buffer = buffer_at(stage, i);
        if (buffer == CN_NO_BUFFER)
            continue;
        usage use = c->uses[WITHIN][buffer];
        bool sliced = leads(c, stage, i, axis);
        if (clashes(c, WITHIN, stage, i, i + 1) ? !sliced || use.whole
                                                : stores(stage, i) && !sliced)
            return false;
        if (sliced && !use.read && !use.written)
            limits.bytes = cn_size_sum(limits.bytes, c->plan->buffers.items[buffer].bytes);
    }
    if (count_slices(c, limits) == 0)
        return false;
    c->limits = limits;
    c->zones[index] = WITHIN;
    c->axes[index] = axis;
    note_uses(c, WITHIN, stage, 0, end, axis);
    note_uses(c, AFTER, stage, end, stage->code.count, 0);
    return true;
}

static bool join(chain *c, int index, bool along_terms) {
    const cn_stage *stage = &c->routine->stages.items[index];
    if (stage->kind == CN_STAGE_CLBLAST || stage->period > 1 || stage->rank == CN_MAX_AXES)
        return false;
    for (int axis = 0; axis < cn_min(stage->rank, stage->kept + along_terms); axis++) {
        bool is_columns = stage->kind == CN_STAGE_PRODUCT && axis == stage->kept - 1;
        if (!is_columns && join_along(c, index, axis))
            return true;
    }
    return false;
}

static void place(chain *c, int index, zone where) {
    const cn_stage *stage = &c->routine->stages.items[index];
    c->zones[index] = where;
    note_uses(c, where, stage, 0, stage->code.count, 0);
}

static bool depends_on(const chain *c, int index, zone other) {
    const cn_stage *stage = &c->routine->stages.items[index];
    return clashes(c, other, stage, 0, stage->code.count);
}

// Takes in what follows from the stage `seed`, and then what only feeds the chain.
static void grow(chain *c, int first, int seed) {
    const cn_stage *stages = c->routine->stages.items;
    int end = (int)cn_min(c->routine->stages.count, seed + REACH);
    first = (int)cn_max(first, seed - REACH);
    for (int i = 0; i < first; i++)
        c->zones[i] = BEFORE;
    for (int i = seed + 1; i < end; i++) {
        bool follows = depends_on(c, i, WITHIN);
        if (!(follows && join(c, i, true)) && (follows || depends_on(c, i, AFTER)))
            place(c, i, AFTER);
    }
    // What is after the chain stays after anything that joins it from now on.
    memset(c->uses[AFTER], 0, (size_t)c->plan->buffers.count * sizeof(usage));
    for (int i = end - 1; i >= first; i--) {
        if (c->zones[i] != FREE)
            continue;
        bool feeds = depends_on(c, i, WITHIN);
        bool early = depends_on(c, i, BEFORE);
        if (early || !feeds || !join(c, i, false))
            place(c, i, early || feeds || stages[i].level <= stages[seed].level ? BEFORE : FREE);
    }
}

// From here on, the uses after the chain are all that are outside it.
static void note_outside_uses(chain *c) {
    const cn_stage *stages = c->routine->stages.items;
    for (int i = 0; i < c->routine->stages.count; i++) {
        int from = c->zones[i] == WITHIN ? sliced_end(&stages[i], c->axes[i]) : 0;
        note_uses(c, AFTER, &stages[i], from, stages[i].code.count, 0);
    }
}

static int64_t passed_bytes(const chain *c) {
    int64_t bytes = 0;
    for (int i = 0; i < c->plan->buffers.count; i++)
        if (c->uses[WITHIN][i].read && c->uses[WITHIN][i].written &&
            c->plan->buffers.items[i].pool == CN_POOL_SCRATCH)
            bytes = cn_size_sum(bytes, c->plan->buffers.items[i].bytes);
    return bytes;
}

// Scratch that nothing outside the chain touches holds one slice for each group.
static void keep_by_group(chain *c, cn_stage *stage, int known_buffers) {
    CN_EACH (access, stage->accesses) {
        if (access->buffer == CN_NO_BUFFER || access->buffer >= known_buffers)
            continue;
        cn_buffer *buffer = &c->plan->buffers.items[access->buffer];
        usage outside = c->uses[AFTER][access->buffer];
        access->by_group = buffer->pool == CN_POOL_SCRATCH && !outside.read && !outside.written;
        if (access->by_group)
            cn_resize_array(c->plan, buffer,
                            cn_divide_up(access->strides[0] * stage->slice_groups, buffer->pitch));
    }
}

// Puts the stages in the order of their zones, and numbers their levels anew.
static clnet_status rearrange(chain *c, int number, cn_arena *arena, int *end) {
    cn_routine_plan old = *c->routine;
    old.stages.items =
        cn_arena_copy(arena, old.stages.items, (size_t)old.stages.count, sizeof(cn_stage));
    if (!old.stages.items)
        return CLNET_ERROR_MEMORY;
    c->routine->stages.count = 0;
    int known_buffers = c->plan->buffers.count;
    int64_t slices = count_slices(c, c->limits);
    int level = -1;
    for (zone next = BEFORE; next < ZONES; next++) {
        for (int i = 0, last_level = -1; i < old.stages.count; i++) {
            cn_stage *stage = &old.stages.items[i];
            if ((c->zones[i] == FREE ? AFTER : c->zones[i]) != next)
                continue;
            level += stage->level != last_level;
            last_level = stage->level;
            cn_stage moved = *stage;
            if (next == WITHIN) {
                if (c->axes[i] < moved.kept) {
                    cn_split_axis(&moved, c->axes[i], slices);
                } else {
                    CN_TRY(cn_split_reduction(c->plan, &moved, slices, stage));
                    stage->level = last_level;
                    c->zones[i] = AFTER;
                }
                moved.chain = number;
                moved.slice_groups = cn_min(c->groups, slices);
                keep_by_group(c, &moved, known_buffers);
                *end = c->routine->stages.count + 1;
            }
            moved.level = level;
            CN_TRY(CN_PUSH(&c->plan->arena, c->routine->stages, moved));
        }
    }
    return CLNET_OK;
}

static bool may_start_chain(const cn_plan *plan, const cn_stage *stage, bool forced) {
    for (int i = 0; i < stage->code.count; i++)
        if (stores(stage, i) &&
            (forced || plan->buffers.items[buffer_at(stage, i)].bytes >= LEAST_FIRST_BYTES))
            return true;
    return false;
}

// Sets `end` to the end of the chain, if one starts here.
static clnet_status try_chain(chain c, int seed, int number, cn_arena *arena, int *end) {
    c.zones = CN_NEW(arena, zone, c.routine->stages.count);
    c.axes = CN_NEW(arena, int, c.routine->stages.count);
    bool allocated = c.zones && c.axes;
    for (zone each = FREE; each < ZONES; each++)
        allocated &= (c.uses[each] = CN_NEW(arena, usage, c.plan->buffers.count)) != NULL;
    if (!allocated)
        return CLNET_ERROR_MEMORY;
    if (!join(&c, seed, false))
        return CLNET_OK;
    grow(&c, *end, seed);
    if (passed_bytes(&c) < (c.forced ? 1 : LEAST_PASSED_BYTES))
        return CLNET_OK;
    note_outside_uses(&c);
    return rearrange(&c, number, arena, end);
}

clnet_status cn_slice_chains(cn_plan *plan, cn_routine_plan *routine) {
    chain empty = {.plan = plan,
                   .routine = routine,
                   .groups = cn_divide_up(plan->target.compute_units, plan->graph->replicas),
                   .forced = plan->schedule == CLNET_SCHEDULE_SLICED,
                   .limits = {.most = MOST_SLICES}};
    if (plan->target.shape != CN_CPU_SHAPE ||
        (plan->schedule != CLNET_SCHEDULE_AUTO && !empty.forced))
        return CLNET_OK;
    for (int seed = 0, end = 0, chains = 0; seed < routine->stages.count; seed++) {
        if (!may_start_chain(plan, &routine->stages.items[seed], empty.forced))
            continue;
        int last_end = end;
        cn_arena arena = {0};
        clnet_status status = try_chain(empty, seed, chains + 1, &arena, &end);
        cn_arena_free(&arena);
        CN_TRY(status);
        if (end != last_end) {
            chains++;
            seed = end - 1;
        }
    }
    return CLNET_OK;
}
