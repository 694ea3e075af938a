// Finds the stages whose code is the same but for its numbers, so that the size of a program
// follows its distinct bodies and not its operations.
#include "plan/passes.h"

// Past these, writing every stage out with its own constants costs more compiling than it gains.
enum { MOST_WRITTEN_STAGES = 64, MOST_WRITTEN_INSTRUCTIONS = 2048, MOST_WRITTEN_BARRIERS = 32 };

// A GPU finds its indices by dividing, which is slow unless the extents are constants. So stages of
// this many points share a body only if their extents are the same, but for strands, which have too
// many sizes.
enum { LARGE_GPU_STAGE = 1 << 20 };

int64_t cn_stage_number(const cn_plan *plan, const cn_stage *stage, int number) {
    int first_access = cn_access_numbers(stage, 0);
    int first_instruction = cn_instruction_numbers(stage, 0);
    if (number < CN_NUMBER_EXTENTS)
        return (int64_t[]){stage->period, stage->span, stage->partials, stage->shift,
                           stage->split_terms}[number];
    if (number < first_access)
        return stage->extents[number - CN_NUMBER_EXTENTS];
    if (number >= first_instruction) {
        number -= first_instruction;
        return stage->code.items[number / CN_INSTRUCTION_NUMBERS]
            .numbers[number % CN_INSTRUCTION_NUMBERS];
    }
    const cn_access *access = &stage->accesses.items[(number - first_access) / (1 + stage->rank)];
    int axis = (number - first_access) % (1 + stage->rank) - 1;
    if (axis >= 0)
        return access->strides[axis];
    if (access->buffer == CN_NO_BUFFER)
        return access->offset;
    const cn_buffer *buffer = &plan->buffers.items[access->buffer];
    return buffer->offset / cn_type_size(buffer->type) + access->offset;
}

static clnet_status push_all(cn_arena *arena, cn_ints *key, const int *words, int count) {
    for (int i = 0; i < count; i++)
        CN_TRY(CN_PUSH(arena, *key, words[i]));
    return CLNET_OK;
}

// Everything about a stage that its source spells out.
static clnet_status describe(const cn_plan *plan, const cn_stage *stage, cn_arena *arena,
                             cn_ints *key) {
    const cn_tiling *t = &stage->tiling;
    int head[] = {(int)stage->kind,   stage->rank,          stage->kept,
                  stage->inner_count, stage->period > 1,    t->inner_axis,
                  t->outer_axis,      t->inner_width,       t->outer_width,
                  t->tile_rows,       t->tile_columns,      t->team,
                  t->unrolled,        t->by_rows,           stage->split_terms > 0,
                  t->wraps,           stage->first_row_axis};
    key->count = 0;
    CN_TRY(push_all(arena, key, head, CN_COUNT(head)));
    if (plan->target.shape == CN_GPU_SHAPE && !plan->graph->in_strands &&
        cn_stage_points(stage, 0, stage->rank) >= LARGE_GPU_STAGE)
        for (int axis = 1; axis < stage->rank; axis++)
            CN_TRY(CN_PUSH(arena, *key, (int)cn_min(stage->extents[axis], INT32_MAX)));
    CN_EACH (in, stage->code) {
        int words[] = {(int)in->action, (int)in->type,   in->detail, in->operands[0],
                       in->operands[1], in->operands[2], -1,         -1,
                       in->last_only};
        if (in->access >= 0) {
            const cn_access *access = &stage->accesses.items[in->access];
            words[6] = 2 * (int)access->lanes + access->by_group;
            if (access->buffer != CN_NO_BUFFER)
                words[7] = (int)plan->buffers.items[access->buffer].pool;
        }
        CN_TRY(push_all(arena, key, words, CN_COUNT(words)));
    }
    return CLNET_OK;
}

static bool is_too_long_to_write_out(const cn_plan *plan, const cn_routine_plan *routine) {
    int64_t instructions = 0;
    CN_EACH (stage, routine->stages)
        instructions += stage->code.count;
    int barriers = 0;
    CN_EACH (launch, routine->launches)
        for (int first = launch->first_stage; first < launch->end_stage; barriers += 2)
            first = cn_level_end(routine, first, launch->end_stage);
    return routine->stages.count > MOST_WRITTEN_STAGES ||
           instructions > MOST_WRITTEN_INSTRUCTIONS ||
           (plan->target.shape == CN_GPU_SHAPE && barriers > MOST_WRITTEN_BARRIERS);
}

static clnet_status add_body(cn_plan *plan, cn_routine_plan *routine, int stage) {
    int numbers = cn_stage_number_count(&routine->stages.items[stage]);
    cn_body body = {.stage = stage, .columns = CN_NEW(&plan->arena, int, numbers)};
    if (!body.columns)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < numbers; i++)
        body.columns[i] = -1;
    routine->stages.items[stage].body = routine->bodies.count;
    return CN_PUSH(&plan->arena, routine->bodies, body);
}

// Numbers on which all of a body's stages agree stay constants in its source.
static void join_body(const cn_plan *plan, cn_routine_plan *routine, cn_stage *stage, int index) {
    cn_body *body = &routine->bodies.items[index];
    const cn_stage *first = &routine->stages.items[body->stage];
    stage->body = index;
    for (int i = 0; i < cn_stage_number_count(stage); i++)
        if (body->columns[i] < 0 &&
            cn_stage_number(plan, stage, i) != cn_stage_number(plan, first, i))
            body->columns[i] = body->column_count++;
}

static void merge_product_launches(cn_routine_plan *routine) {
    const cn_stage *stages = routine->stages.items;
    int count = 0;
    CN_EACH (launch, routine->launches) {
        cn_launch *last = count > 0 ? &routine->launches.items[count - 1] : NULL;
        const cn_stage *stage = &stages[launch->first_stage];
        if (last && last->kind == CN_LAUNCH_PRODUCT && launch->kind == CN_LAUNCH_PRODUCT &&
            stages[last->first_stage].level == stage->level &&
            stages[last->first_stage].body == stage->body) {
            last->end_stage = launch->end_stage;
            routine->stages.items[launch->first_stage].first_group = last->groups;
            last->groups += launch->groups;
        } else {
            routine->launches.items[count++] = *launch;
        }
    }
    routine->launches.count = count;
}

clnet_status cn_share_bodies(cn_plan *plan, int index, cn_arena *arena) {
    cn_routine_plan *routine = &plan->routines[index];
    routine->tabled = (cn_runs_briefly(plan, index) && routine->stages.count > 1) ||
                      plan->schedule == CLNET_SCHEDULE_NO_BATCH ||
                      is_too_long_to_write_out(plan, routine);
    return cn_find_bodies(plan, routine, arena);
}

clnet_status cn_find_bodies(cn_plan *plan, cn_routine_plan *routine, cn_arena *arena) {
    cn_index known = {0};
    cn_ints key = {0};
    for (int i = 0; i < routine->stages.count; i++) {
        cn_stage *stage = &routine->stages.items[i];
        stage->body = -1;
        if (stage->kind == CN_STAGE_CLBLAST)
            continue;
        if (routine->tabled || cn_is_gpu_product(plan, stage)) {
            CN_TRY(describe(plan, stage, arena, &key));
            size_t bytes = (size_t)key.count * sizeof *key.items;
            int body = cn_index_find(&known, key.items, bytes);
            if (body >= 0) {
                join_body(plan, routine, stage, body);
                continue;
            }
            CN_TRY(cn_index_add(&known, arena, key.items, bytes, routine->bodies.count));
        }
        CN_TRY(add_body(plan, routine, i));
    }
    merge_product_launches(routine);
    return CLNET_OK;
}
