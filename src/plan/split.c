// Splits a long reduction that has too few outputs to fill the device. Parts of its terms are
// reduced side by side, and a stage in a new level combines them and runs the outer code.
#include "plan/passes.h"

#include <string.h>

static void insert_first(int64_t *values, int count, int64_t first) {
    memmove(values + 1, values, (size_t)count * sizeof *values);
    values[0] = first;
}

static clnet_status add(cn_plan *plan, cn_stage *stage, cn_instruction instruction,
                        const cn_access *access) {
    instruction.access = access ? stage->accesses.count : -1;
    if (access)
        CN_TRY(CN_PUSH(&plan->arena, stage->accesses, *access));
    return CN_PUSH(&plan->arena, stage->code, instruction);
}

// The inner code, with a new first axis that counts the parts.
static clnet_status copy_inner(cn_plan *plan, const cn_stage *whole, cn_stage *parts) {
    for (int i = 0; i < whole->inner_count; i++) {
        const cn_instruction *instruction = &whole->code.items[i];
        const cn_access *old = cn_access_of(whole, instruction);
        cn_access access = old ? *old : (cn_access){0};
        insert_first(access.strides, whole->rank,
                     access.strides[whole->kept] * parts->extents[parts->kept]);
        CN_TRY(add(plan, parts, *instruction, old ? &access : NULL));
    }
    return CLNET_OK;
}

// Passes one accumulator from `parts` to `finish` through an array [part][outputs...].
static clnet_status pass_on(cn_plan *plan, int accumulator, cn_stage *parts, cn_stage *finish) {
    cn_instruction sum = parts->code.items[accumulator];
    int last = parts->kept - 1;
    cn_buffer array = {.pool = CN_POOL_SCRATCH,
                       .value = sum.value,
                       .type = sum.type,
                       .rows = cn_stage_points(parts, 0, last),
                       .row = parts->extents[last]};
    cn_access written = {.whole = true};
    CN_TRY(cn_add_array(plan, array, &written.buffer));
    written.strides[last] = 1;
    for (int axis = last - 1; axis >= 0; axis--)
        written.strides[axis] = axis == last - 1
                                    ? plan->buffers.items[written.buffer].pitch
                                    : written.strides[axis + 1] * parts->extents[axis + 1];
    cn_instruction store = {CN_DO_STORE, sum.type, .operand_count = 1, .operands = {accumulator}};
    CN_TRY(add(plan, parts, store, &written));

    cn_access read = {.buffer = written.buffer};
    memcpy(read.strides, written.strides + 1, (size_t)last * sizeof *read.strides);
    read.strides[last] = written.strides[0];
    sum.operands[0] = finish->code.count;
    CN_TRY(add(plan, finish, (cn_instruction){.action = CN_DO_LOAD, .type = sum.type}, &read));
    return add(plan, finish, sum, NULL);
}

void cn_split_axis(cn_stage *stage, int axis, int64_t count) {
    stage->extents[axis] /= count;
    CN_EACH (access, stage->accesses)
        insert_first(access->strides, stage->rank, access->strides[axis] * stage->extents[axis]);
    insert_first(stage->extents, stage->rank, count);
    stage->rank++;
    stage->kept++;
    stage->first_row_axis += stage->kind == CN_STAGE_PRODUCT;
}

clnet_status cn_split_reduction(cn_plan *plan, cn_stage *stage, int64_t count, cn_stage *finish) {
    const cn_stage whole = *stage;
    int *moved_to = CN_NEW(&plan->arena, int, whole.code.count);
    if (!moved_to)
        return CLNET_ERROR_MEMORY;
    *finish = (cn_stage){.kind = CN_STAGE_REDUCE,
                         .label = whole.label,
                         .names = whole.names,
                         .period = whole.period};
    memcpy(finish->extents, whole.extents, sizeof whole.extents);
    *stage = *finish;
    stage->kind = whole.kind;
    stage->first_row_axis = whole.kind == CN_STAGE_PRODUCT ? whole.first_row_axis + 1 : 0;
    stage->level = whole.level;
    stage->operations = whole.operations;
    stage->rank = whole.rank + 1;
    stage->kept = whole.kept + 1;
    stage->inner_count = whole.inner_count;
    stage->split_terms = whole.extents[whole.kept];
    stage->extents[whole.kept] = cn_divide_up(stage->split_terms, count);
    count = cn_divide_up(stage->split_terms, stage->extents[whole.kept]);
    if (count * stage->extents[whole.kept] == stage->split_terms)
        stage->split_terms = 0;
    insert_first(stage->extents, whole.rank, count);
    finish->kept = whole.kept;
    finish->rank = whole.kept + 1;
    finish->extents[whole.kept] = count;

    CN_TRY(copy_inner(plan, &whole, stage));
    for (int i = 0; i < whole.inner_count; i++) {
        if (whole.code.items[i].action == CN_DO_ACCUMULATE) {
            CN_TRY(pass_on(plan, i, stage, finish));
            moved_to[i] = finish->code.count - 1;
            finish->operations++;
        }
    }
    finish->inner_count = finish->code.count;
    for (int i = whole.inner_count; i < whole.code.count; i++) {
        cn_instruction instruction = whole.code.items[i];
        for (int j = 0; j < instruction.operand_count; j++)
            instruction.operands[j] = moved_to[instruction.operands[j]];
        moved_to[i] = finish->code.count;
        CN_TRY(add(plan, finish, instruction, cn_access_of(&whole, &instruction)));
    }
    return CLNET_OK;
}
