// Finds the code that only a launch's last step has to run. A state that no step reads is there for
// the host or another routine, and neither can look until the launch is over.
#include "plan/passes.h"

static bool reads_buffer(const cn_instruction *instruction) {
    return instruction->action == CN_DO_LOAD || instruction->action == CN_DO_GATHER;
}

// A state's old value was written in the step before, whichever step reads it.
static void mark_carried(const cn_plan *plan, const cn_routine_plan *routine, bool *wanted) {
    CN_EACH (stage, routine->stages) {
        CN_EACH (instruction, stage->code) {
            if (!reads_buffer(instruction))
                continue;
            const cn_access *access = &stage->accesses.items[instruction->access];
            if (access->buffer != CN_NO_BUFFER && !access->fresh)
                wanted[access->buffer] |= plan->buffers.items[access->buffer].pool == CN_POOL_STATE;
        }
    }
}

// Samples and rows of a state pile up, and a gather may fail the run.
static bool has_lasting_effect(const cn_plan *plan, const cn_instruction *instruction, int buffer,
                               const bool *wanted) {
    if (instruction->action != CN_DO_STORE)
        return instruction->action == CN_DO_GATHER;
    return wanted[buffer] || instruction->detail == CN_STORE_BY_ROW ||
           plan->buffers.items[buffer].pool == CN_POOL_RING;
}

static void mark_stage(const cn_plan *plan, cn_stage *stage, bool *wanted) {
    cn_instruction *code = stage->code.items;
    CN_EACH (instruction, stage->code)
        instruction->last_only = stage->kind == CN_STAGE_MAP || stage->kind == CN_STAGE_REDUCE;
    for (int i = stage->code.count - 1; i >= 0; i--) {
        int buffer = cn_buffer_of(stage, &code[i]);
        code[i].last_only &= !has_lasting_effect(plan, &code[i], buffer, wanted);
        if (code[i].last_only)
            continue;
        for (int j = 0; j < code[i].operand_count; j++)
            code[code[i].operands[j]].last_only = false;
        if (reads_buffer(&code[i]) && buffer != CN_NO_BUFFER)
            wanted[buffer] = true;
    }
}

clnet_status cn_mark_last_step(const cn_plan *plan, cn_routine_plan *routine, cn_arena *arena) {
    if (!routine->resident || plan->graph->in_strands ||
        cn_runs_briefly(plan, (int)(routine - plan->routines)))
        return CLNET_OK;
    bool *wanted = CN_NEW(arena, bool, plan->buffers.count); // in every step
    if (!wanted)
        return CLNET_ERROR_MEMORY;
    mark_carried(plan, routine, wanted);
    for (int i = routine->stages.count - 1; i >= 0; i--)
        mark_stage(plan, &routine->stages.items[i], wanted);
    return CLNET_OK;
}
