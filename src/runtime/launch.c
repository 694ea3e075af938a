// Puts a plan's launches on the queue.
#include "runtime/session.h"

#define SET_ARGUMENT(kernel, index, type, value)                                                   \
    cn_cl_check(clSetKernelArg(kernel, index, sizeof(type), &(type){value}),                       \
                "setting a kernel's argument")

clnet_status cn_check_group_size(clnet_session *session) {
    size_t planned = (size_t)session->plan->target.group_size;
    size_t least = planned;
    for (int i = 0; planned > 1 && i < session->program.kernel_count; i++) {
        size_t allowed = 0;
        CN_TRY(cn_cl_check(
            clGetKernelWorkGroupInfo(session->kernels[i], cn_device_id(session->device),
                                     CL_KERNEL_WORK_GROUP_SIZE, sizeof allowed, &allowed, NULL),
            "asking for a kernel's largest group"));
        least = allowed < least ? allowed : least;
    }
    if (least == planned)
        return CLNET_OK;
    session->group_limit = (int)cn_max(1, (int64_t)least);
    return CN_FAIL(CLNET_ERROR_DEVICE, "a kernel allows only %zu of %zu work-items", least,
                   planned);
}

clnet_status cn_bind_kernels(clnet_session *session) {
    for (int i = 0; i < session->program.kernel_count; i++) {
        cl_kernel kernel = session->kernels[i];
        for (cl_uint pool = 0; pool < CN_POOL_RING; pool++)
            CN_TRY(SET_ARGUMENT(kernel, pool, cl_mem, session->pools[pool]));
        CN_TRY(SET_ARGUMENT(kernel, CN_ARGUMENT_TABLE, cl_mem, session->table));
        CN_TRY(SET_ARGUMENT(kernel, CN_ARGUMENT_SEED, cl_ulong, session->seed));
    }
    return CLNET_OK;
}

clnet_status cn_enqueue_call(clnet_session *session, const cn_batch *batch, cn_call call,
                             int64_t first_step, int64_t steps, const int64_t groups[2]) {
    cl_kernel kernel = session->kernels[call.kernel];
    cn_dismiss_listener(session);
    CN_TRY(SET_ARGUMENT(kernel, CN_POOL_RING, cl_mem, session->rings[batch->ring]));
    CN_TRY(SET_ARGUMENT(kernel, CN_ARGUMENT_FIRST_STEP, cl_long, first_step));
    CN_TRY(SET_ARGUMENT(kernel, CN_ARGUMENT_STEPS, cl_int, (cl_int)steps));
    CN_TRY(SET_ARGUMENT(kernel, CN_ARGUMENT_RING_STEP, cl_long, batch->first_step));
    CN_TRY(SET_ARGUMENT(kernel, CN_ARGUMENT_FIRST, cl_int, call.first));
    CN_TRY(SET_ARGUMENT(kernel, CN_ARGUMENT_END, cl_int, call.end));
    size_t group[2] = {(size_t)session->plan->target.group_size, 1};
    size_t grid[2] = {group[0] * (size_t)groups[0], (size_t)groups[1]};
    session->report.launches++;
    return cn_cl_check(
        clEnqueueNDRangeKernel(session->queue, kernel, 2, NULL, grid, group, 0, NULL,
                               batch->launched ? batch->launched : cn_time_kernel(session->timing)),
        "launching a kernel");
}

static clnet_status enqueue(clnet_session *session, const cn_batch *batch, int index,
                            int64_t first_step, int64_t steps) {
    const cn_routine_plan *routine = &session->plan->routines[batch->routine];
    const cn_launch *launch = &routine->launches.items[index];
    cn_timing_begin_launch(session->timing, batch->routine, index, first_step, steps);
    if (launch->kind == CN_LAUNCH_CLBLAST)
        return cn_enqueue_clblast(session, routine, &routine->stages.items[launch->first_stage]);
    return cn_enqueue_call(session, batch, session->program.calls[batch->routine][index],
                           first_step, steps,
                           (int64_t[]){launch->groups, session->plan->graph->replicas});
}

clnet_status cn_warm_kernels(clnet_session *session) {
    // Kernels are numbered in the order of their first launch.
    int next = 0;
    for (int routine = 0; routine < session->plan->graph->routines.count; routine++) {
        for (int i = 0; i < session->plan->routines[routine].launches.count; i++) {
            if (session->program.calls[routine][i].kernel != next)
                continue;
            next++;
            CN_TRY(enqueue(session, &(cn_batch){.routine = routine}, i, 0, 0));
        }
    }
    return cn_cl_check(clFinish(session->queue), "loading the kernels");
}

clnet_status cn_enqueue_steps(clnet_session *session, const cn_batch *batch) {
    const cn_routine_plan *routine = &session->plan->routines[batch->routine];
    int64_t at_once = routine->resident ? routine->batch_steps : 1;
    for (int64_t done = 0; done < batch->steps; done += at_once) {
        int64_t step = batch->first_step + done;
        CN_EACH (prelude, session->plan->graph->routines.items[batch->routine].preludes) {
            cn_batch turns = {.routine = prelude->routine,
                              .first_step = step * prelude->turns,
                              .steps = prelude->turns,
                              .ring = batch->ring};
            CN_TRY(cn_enqueue_steps(session, &turns));
        }
        for (int i = 0; i < routine->launches.count; i++) {
            CN_TRY(enqueue(session, batch, i, step, cn_min(at_once, batch->steps - done)));
            if (batch->courier)
                CN_TRY(cn_courier_after_launch(batch->courier, i));
        }
    }
    return CLNET_OK;
}

clnet_status cn_enqueue_batch(clnet_session *session, cn_batch *batch) {
    CN_TRY(cn_enqueue_steps(session, batch));
    cn_timing_end_batch(session->timing);
    CN_TRY(cn_cl_check(clEnqueueMarkerWithWaitList(session->queue, 0, NULL, &batch->done),
                       "queueing a marker"));
    return cn_cl_check(clFlush(session->queue), "starting the queue");
}
