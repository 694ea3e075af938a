// Simplifies a stage's loop nest, now that the strides of its accesses are known.
#include "plan/passes.h"

#include <string.h>

// Moves the entry at `from` to the later place `to`.
static void move_later(int64_t *by_axis, int from, int to) {
    int64_t moved = by_axis[from];
    memmove(&by_axis[from], &by_axis[from + 1], (size_t)(to - from) * sizeof moved);
    by_axis[to] = moved;
}

static void move_axis(cn_stage *stage, int from, int to) {
    move_later(stage->extents, from, to);
    CN_EACH (access, stage->accesses)
        move_later(access->strides, from, to);
}

// Rows are the kept axes along which the right operand stays the same.
static void gather_rows(cn_stage *stage) {
    stage->first_row_axis = stage->kept - 1;
    for (int axis = stage->kept - 2; axis >= 0; axis--)
        if (stage->accesses.items[1].strides[axis] == 0)
            move_axis(stage, axis, --stage->first_row_axis);
}

static bool merges_with_next(const cn_stage *stage, int axis) {
    bool merges = axis + 1 != stage->kept;
    if (stage->kind == CN_STAGE_PRODUCT)
        merges &= axis + 1 != stage->first_row_axis && axis + 2 != stage->kept;
    CN_EACH (access, stage->accesses)
        merges &= access->strides[axis] == access->strides[axis + 1] * stage->extents[axis + 1];
    return merges;
}

void cn_arrange_axes(cn_stage *stage) {
    if (stage->kind == CN_STAGE_CLBLAST)
        return;
    if (stage->kind == CN_STAGE_PRODUCT)
        gather_rows(stage);
    for (int axis = stage->rank - 2; axis >= 0; axis--) {
        if (!merges_with_next(stage, axis))
            continue;
        stage->extents[axis + 1] *= stage->extents[axis];
        move_axis(stage, axis, --stage->rank);
        stage->extents[stage->rank] = 0;
        CN_EACH (access, stage->accesses)
            access->strides[stage->rank] = 0;
        stage->kept -= axis < stage->kept;
        stage->first_row_axis -= axis < stage->first_row_axis;
    }
}
