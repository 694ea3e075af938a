// Linked into the programs that test_oclgrind.py runs, this shows Oclgrind what the pools would
// hide: scratch is not cleared, and each launch is fenced in. It prints "reached WHAT" for each way
// of running a stage. CLNET_TEST_KERNEL_GROUP limits the work-items that a kernel allows.
#include "gpu/fences.h"
#include "plan/passes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The race check walks every byte of every buffer after each launch, so rings are kept short.
enum { MOST_BATCH_STEPS = 2 };

// The last that this thread made, and the one that the jobs here then run.
static _Thread_local clnet_session *session;
static _Thread_local launch_arguments arguments;

static void report_stage(const cn_stage *stage) {
    const cn_tiling *tiling = &stage->tiling;
    if (stage->kind == CN_STAGE_PRODUCT)
        printf("reached product of %d by %d\n", tiling->tile_rows, tiling->tile_columns);
    if (stage->kind == CN_STAGE_REDUCE)
        printf("reached %d-phase reduction along %s\n", stage->phases,
               tiling->inner_axis < stage->kept ? "outputs" : "terms");
    if (stage->split_terms)
        printf("reached split reduction\n");
    if (stage->span > 1)
        printf("reached map of several pieces\n");
}

static void report_launch(const cn_routine_plan *routine, const cn_launch *launch) {
    const char *kind = launch->kind == CN_LAUNCH_SERIAL ? "serial" : "wide";
    if (routine->resident)
        kind = routine->local_scratch ? "resident, local scratch" : "resident, global scratch";
    if (launch->kind != CN_LAUNCH_PRODUCT)
        printf("reached %s, %s\n", kind, routine->tabled ? "tabled" : "written out");
    else if (launch->end_stage - launch->first_stage > 1)
        printf("reached products in one launch\n");
    printf("reached groups of %d\n", session->plan->target.group_size);
    for (int i = launch->first_stage; i < launch->end_stage; i++)
        report_stage(&routine->stages.items[i]);
}

// Any group may take any strand.
static void allow_strands(fences *around) {
    const cn_routine_plan *strands = session->plan->strands;
    if (arguments.end > session->plan->strand_groups)
        printf("reached several strands in a group\n");
    CN_EACH (stage, strands->stages)
        fences_allow(around, strands, stage);
}

static void allow_launch(fences *around, cl_kernel kernel) {
    for (int index = 0; index < session->plan->graph->routines.count; index++) {
        const cn_routine_plan *routine = &session->plan->routines[index];
        CN_EACH (launch, routine->launches) {
            cn_call call = session->program.calls[index][launch - routine->launches.items];
            if (call.kernel < 0 || session->kernels[call.kernel] != kernel ||
                call.first != arguments.first || call.end != arguments.end)
                continue;
            report_launch(routine, launch);
            for (int i = launch->first_stage; i < launch->end_stage; i++)
                fences_allow(around, routine, &routine->stages.items[i]);
        }
    }
}

// Oclgrind 21.10 takes a buffer to be initialised only as far as the host's last write was long.
static clnet_status rewrite(cl_mem buffer, cn_pool pool, cn_arena *arena) {
    size_t bytes = (size_t)cn_plan_pool_bytes(session->plan, pool);
    unsigned char *copy = CN_NEW(arena, unsigned char, (int64_t)bytes);
    if (!copy)
        return CLNET_ERROR_MEMORY;
    cl_command_queue queue = session->queue;
    CN_TRY(cn_cl_check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, copy, 0, NULL, NULL),
                       "reading"));
    return cn_cl_check(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, copy, 0, NULL, NULL),
                       "writing");
}

static clnet_status prepare_launch(fences *around, cl_kernel kernel) {
    CN_TRY(fences_start(around, session, arguments));
    for (cn_pool pool = 0; pool < CN_POOL_COUNT; pool++)
        if (pool != CN_POOL_SCRATCH)
            CN_TRY(rewrite(around->pools[pool], pool, &around->arena));
    if (arguments.steps > 0 && session->plan->strands)
        allow_strands(around);
    if (arguments.steps > 0)
        allow_launch(around, kernel);
    return fences_raise(around);
}

static size_t kernel_group(void) {
    const char *limit = getenv("CLNET_TEST_KERNEL_GROUP");
    return limit ? strtoul(limit, NULL, 10) : SIZE_MAX;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
__typeof__(cn_place_ring) __real_cn_place_ring;
__typeof__(cn_upload_model) __real_cn_upload_model;
__typeof__(clEnqueueFillBuffer) __real_clEnqueueFillBuffer;
__typeof__(clEnqueueNDRangeKernel) __real_clEnqueueNDRangeKernel;
__typeof__(clGetKernelWorkGroupInfo) __real_clGetKernelWorkGroupInfo;
__typeof__(clSetKernelArg) __real_clSetKernelArg;

void __wrap_cn_place_ring(cn_plan *plan, int index) {
    plan->routines[index].batch_steps = cn_min(plan->routines[index].batch_steps, MOST_BATCH_STEPS);
    __real_cn_place_ring(plan, index);
}

clnet_status __wrap_cn_upload_model(clnet_session *made) {
    session = made;
    return __real_cn_upload_model(made);
}

cl_int __wrap_clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                                  size_t pattern_bytes, size_t offset, size_t bytes, cl_uint waits,
                                  const cl_event *events, cl_event *event) {
    if (buffer == session->pools[CN_POOL_SCRATCH])
        return CL_SUCCESS;
    return __real_clEnqueueFillBuffer(queue, buffer, pattern, pattern_bytes, offset, bytes, waits,
                                      events, event);
}

cl_int __wrap_clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id id,
                                       cl_kernel_work_group_info name, size_t bytes, void *value,
                                       size_t *used) {
    cl_int code = __real_clGetKernelWorkGroupInfo(kernel, id, name, bytes, value, used);
    if (code == CL_SUCCESS && name == CL_KERNEL_WORK_GROUP_SIZE &&
        *(size_t *)value > kernel_group())
        *(size_t *)value = kernel_group();
    return code;
}

cl_int __wrap_clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
    void *places[CN_ARGUMENT_END + 1] = {
        [CN_POOL_RING] = &arguments.ring,       [CN_ARGUMENT_FIRST_STEP] = &arguments.first_step,
        [CN_ARGUMENT_STEPS] = &arguments.steps, [CN_ARGUMENT_RING_STEP] = &arguments.ring_step,
        [CN_ARGUMENT_FIRST] = &arguments.first, [CN_ARGUMENT_END] = &arguments.end};
    if (index <= CN_ARGUMENT_END && places[index])
        memcpy(places[index], value, bytes);
    return __real_clSetKernelArg(kernel, index, bytes, value);
}

cl_int __wrap_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                     const size_t *offset, const size_t *grid, const size_t *group,
                                     cl_uint waits, const cl_event *events, cl_event *event) {
    if (group[0] > kernel_group())
        return CL_INVALID_WORK_GROUP_SIZE;
    fences around;
    cl_int code = CL_OUT_OF_RESOURCES;
    if (prepare_launch(&around, kernel) == CLNET_OK)
        code = __real_clEnqueueNDRangeKernel(queue, kernel, rank, offset, grid, group, waits,
                                             events, event);
    return fences_remove(&around) == CLNET_OK ? code : CL_OUT_OF_RESOURCES;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
