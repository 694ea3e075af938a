// Finds when each bucket of summed states is whole, so that it can leave while the step goes on.
#include "plan/passes.h"

// The last level that writes each state, by buffer.
static void find_last_writes(const cn_plan *plan, const cn_routine_plan *routine, int *levels) {
    CN_EACH (stage, routine->stages)
        CN_EACH (instruction, stage->code)
            if (instruction->action == CN_DO_STORE) {
                int buffer = stage->accesses.items[instruction->access].buffer;
                if (plan->buffers.items[buffer].pool == CN_POOL_STATE)
                    levels[buffer] = stage->level;
            }
}

static clnet_status list_buckets(cn_plan *plan, cn_routine_plan *routine, int *levels) {
    const cn_routine *effects = &plan->graph->routines.items[routine - plan->routines];
    find_last_writes(plan, routine, levels);
    int number = 0;
    int level = 0;
    int64_t end = 0; // buckets touch each other too, so that one sum can take them all
    for (clnet_value value = 1; value < plan->graph->nodes.count; value++) {
        const cn_node *node = cn_node_at(plan->graph, value);
        if (node->op != CN_STATE || !node->stored.bucket ||
            cn_index_find(&effects->updated, &value, sizeof value) < 0)
            continue;
        const cn_buffer *buffer = &plan->buffers.items[plan->buffer_of[value]];
        bool adjoins = number == 0 || buffer->offset == end;
        if (node->stored.bucket > number)
            CN_TRY(CN_PUSH(&plan->arena, routine->buckets, (cn_bucket){.offset = buffer->offset}));
        cn_bucket *last = &routine->buckets.items[routine->buckets.count - 1];
        if (node->stored.bucket < number || !adjoins)
            return CN_FAIL(CLNET_ERROR_INTERNAL, "\"%s\" lies apart from its bucket", node->name);
        number = node->stored.bucket;
        end = buffer->offset + buffer->bytes;
        last->bytes += buffer->bytes;
        last->level = level = (int)cn_max(level, levels[plan->buffer_of[value]]);
    }
    return CLNET_OK;
}

clnet_status cn_find_buckets(cn_plan *plan, cn_routine_plan *routine) {
    if (!plan->graph->routines.items[routine - plan->routines].sequel)
        return CLNET_OK;
    cn_arena arena = {0};
    int *levels = CN_NEW(&arena, int, plan->buffers.count);
    clnet_status status = levels ? list_buckets(plan, routine, levels) : CLNET_ERROR_MEMORY;
    cn_arena_free(&arena);
    return status;
}

// The last bucket waits for the end of the routine anyway.
bool cn_follows_bucket(const cn_plan *plan, const cn_routine_plan *routine, int stage) {
    bool follows = false;
    for (int i = 0; i < routine->buckets.count - 1; i++)
        follows |= routine->buckets.items[i].level == routine->stages.items[stage].level - 1;
    return follows && plan->schedule != CLNET_SCHEDULE_RESIDENT;
}
