#include "gpu/fences.h"

#include "plan/cost.h"

#include <string.h>

static void allow(fences *around, cn_pool pool, int64_t first, int64_t end) {
    end = cn_min(end, cn_plan_pool_bytes(around->session->plan, pool));
    if (first < end)
        memset(around->allowed[pool] + first, true, (size_t)(end - first));
}

clnet_status fences_start(fences *around, clnet_session *session, launch_arguments arguments) {
    *around = (fences){.session = session, .arguments = arguments};
    for (cn_pool pool = 0; pool < CN_POOL_COUNT; pool++) {
        around->pools[pool] = pool == CN_POOL_RING ? arguments.ring : session->pools[pool];
        around->allowed[pool] =
            CN_NEW(&around->arena, bool, cn_plan_pool_bytes(session->plan, pool));
        if (!around->allowed[pool])
            return CLNET_ERROR_MEMORY;
    }
    allow(around, CN_POOL_RING, 0, sizeof(int32_t)); // the failure word
    if (session->plan->strands)
        allow(around, CN_POOL_RING, CN_RING_HEADER, session->plan->strands->ring_bytes);
    return CLNET_OK;
}

// An array has a copy for each replica, and in a ring for each sample too.
typedef struct {
    int64_t first;
    int64_t end;
    int64_t apart; // bytes
} copies;

static copies copies_of(const fences *around, const cn_routine_plan *routine, const cn_stage *stage,
                        const cn_buffer *buffer) {
    const cn_plan *plan = around->session->plan;
    const launch_arguments *given = &around->arguments;
    int64_t replicas = plan->graph->replicas;
    int64_t scratches = routine == plan->strands ? plan->strand_groups : replicas;
    int64_t drained = given->ring_step / stage->period;
    switch (buffer->pool) {
    case CN_POOL_SHARED: return (copies){0, 1, 0};
    case CN_POOL_STATE: return (copies){0, replicas, plan->state_bytes};
    case CN_POOL_SCRATCH:
        return (copies){0, routine->local_scratch ? 0 : scratches, routine->scratch_bytes};
    default:
        return (copies){(given->first_step / stage->period - drained) * replicas,
                        ((given->first_step + given->steps) / stage->period - drained) * replicas,
                        cn_dense_bytes(buffer)};
    }
}

void fences_allow(fences *around, const cn_routine_plan *routine, const cn_stage *stage) {
    CN_EACH (instruction, stage->code) {
        int index = instruction->access < 0 ? CN_NO_BUFFER
                                            : stage->accesses.items[instruction->access].buffer;
        if (index == CN_NO_BUFFER)
            continue;
        const cn_buffer *buffer = &around->session->plan->buffers.items[index];
        int64_t size = cn_type_size(buffer->type);
        cn_reach reach = cn_reach_of(stage, instruction);
        copies each = copies_of(around, routine, stage, buffer);
        for (int64_t copy = each.first; copy < each.end; copy++) {
            int64_t start = buffer->offset + copy * each.apart;
            allow(around, buffer->pool, start + reach.first * size,
                  start + (reach.last + 1) * size);
        }
    }
}

// Oclgrind 21.10 ignores a mapping's offset, and starts it a byte early. It would take memory that
// is mapped only for writing to be initialised.
static clnet_status raise_fence(fences *around, cl_mem pool, int64_t first, int64_t end) {
    cl_buffer_region region = {(size_t)first + 1, (size_t)(end - first) - 1};
    if (region.size == 0)
        return CLNET_OK;
    cl_int code = CL_SUCCESS;
    cl_mem part = clCreateSubBuffer(pool, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    CN_TRY(cn_cl_check(code, "making a fence"));
    void *mapped =
        clEnqueueMapBuffer(around->session->queue, part, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                           region.size, 0, NULL, NULL, &code);
    CN_TRY(cn_cl_check(code, "raising a fence"));
    return CN_PUSH(&around->arena, around->raised, ((fence){part, mapped}));
}

clnet_status fences_raise(fences *around) {
    for (cn_pool pool = 0; pool < CN_POOL_COUNT; pool++) {
        const bool *allowed = around->allowed[pool];
        int64_t bytes = cn_plan_pool_bytes(around->session->plan, pool);
        for (int64_t first = 0, end = 0; first < bytes; first = end) {
            while (end < bytes && allowed[end] == allowed[first])
                end++;
            if (!allowed[first])
                CN_TRY(raise_fence(around, around->pools[pool], first, end));
        }
    }
    return CLNET_OK;
}

static clnet_status remove_all(const fences *around) {
    cl_command_queue queue = around->session->queue;
    const char *doing = "removing a fence";
    CN_EACH (raised, around->raised) {
        CN_TRY(cn_cl_check(
            clEnqueueUnmapMemObject(queue, raised->part, raised->mapped, 0, NULL, NULL), doing));
        CN_TRY(cn_cl_check(clFinish(queue), doing));
        CN_TRY(cn_cl_check(clReleaseMemObject(raised->part), doing));
    }
    return CLNET_OK;
}

clnet_status fences_remove(fences *around) {
    clnet_status status = remove_all(around);
    cn_arena_free(&around->arena);
    return status;
}
