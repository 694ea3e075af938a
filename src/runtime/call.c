// One step as a function call: one upload, the launches, one download, and a single wait.
#include "runtime/session.h"

#include "base/clock.h"

#include <sched.h>
#include <string.h>

static const double longest_watch_seconds = 500e-6;

// Lays the inputs out as the state pool has them. Their buffers are the plan's first.
static clnet_status send_inputs(clnet_session *session, const void *const *inputs) {
    const cn_plan *plan = session->plan;
    unsigned char *staged = session->drained + cn_plan_pool_bytes(plan, CN_POOL_RING);
    for (int i = 0; i < plan->input_count; i++) {
        const cn_buffer *buffer = &plan->buffers.items[i];
        int64_t size = cn_type_size(buffer->type);
        int64_t run = buffer->row == buffer->pitch ? buffer->rows : 1;
        for (int64_t row = 0; row < buffer->rows; row += run)
            memcpy(staged + buffer->offset + row * buffer->pitch * size,
                   (const unsigned char *)inputs[i] + row * buffer->row * size,
                   (size_t)(run * buffer->row * size));
    }
    if (plan->input_bytes == 0)
        return CLNET_OK;
    session->report.bytes_to_device += plan->input_bytes;
    return cn_cl_check(
        clEnqueueWriteBuffer(session->queue, session->pools[CN_POOL_STATE], CL_FALSE, 0,
                             (size_t)plan->input_bytes, staged, 0, NULL,
                             cn_time_transfer(session->timing, CN_UPLOAD, plan->input_bytes)),
        "uploading the inputs");
}

static int64_t sample_bytes(const cn_buffer *buffer) {
    return buffer->rows * buffer->row * cn_type_size(buffer->type);
}

// Being put to sleep and woken takes as long as a small model's whole call.
static clnet_status watch(clnet_session *session, cl_event done) {
    CN_TRY(cn_cl_check(clFlush(session->queue), "starting the queue"));
    double until = cn_clock_seconds() + longest_watch_seconds;
    cl_int state = CL_QUEUED;
    do {
        (void)sched_yield();
        CN_TRY(cn_cl_check(
            clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL),
            "running the kernels"));
    } while (state > CL_COMPLETE && cn_clock_seconds() < until);
    return state == CL_COMPLETE ? CLNET_OK
                                : cn_cl_check(clWaitForEvents(1, &done), "running the kernels");
}

static clnet_status download(clnet_session *session, int64_t bytes) {
    // Only a resident plan leaves the host a core to watch with.
    bool watches = session->plan->routines[CN_STEP_ROUTINE].resident && !session->timing;
    cl_event done = NULL;
    session->report.bytes_from_device += bytes;
    CN_TRY(cn_cl_check(clEnqueueReadBuffer(
                           session->queue, session->rings[0], !watches, 0, (size_t)bytes,
                           session->drained, 0, NULL,
                           watches ? &done : cn_time_transfer(session->timing, CN_DOWNLOAD, bytes)),
                       "running the kernels"));
    if (!watches)
        return CLNET_OK;
    clnet_status status = watch(session, done);
    cl_int released = clReleaseEvent(done);
    return status == CLNET_OK ? cn_cl_check(released, "releasing an event") : status;
}

static clnet_status fetch_outputs(clnet_session *session, void *const *outputs) {
    const cn_plan *plan = session->plan;
    const cn_buffer *buffers =
        plan->buffers.items + plan->routines[CN_STEP_ROUTINE].first_ring_buffer;
    int count = plan->graph->routines.items[CN_STEP_ROUTINE].probes.count;
    int64_t end =
        count > 0 ? buffers[count - 1].offset + sample_bytes(&buffers[count - 1]) : CN_RING_HEADER;
    CN_TRY(download(session, end));
    CN_TRY(cn_check_failure_word(session, NULL));
    for (int i = 0; i < count; i++)
        if (buffers[i].rows > 0)
            memcpy(outputs[i], session->drained + buffers[i].offset,
                   (size_t)sample_bytes(&buffers[i]));
    return CLNET_OK;
}

static clnet_status call(clnet_session *session, const void *const *inputs, void *const *outputs) {
    cn_batch batch = {.routine = CN_STEP_ROUTINE,
                      .first_step = session->progress[CN_STEP_ROUTINE].steps++,
                      .steps = 1};
    session->report.steps++;
    CN_TRY(send_inputs(session, inputs));
    CN_TRY(cn_enqueue_steps(session, &batch));
    return fetch_outputs(session, outputs);
}

clnet_status cn_session_call(clnet_session *session, const void *const *inputs,
                             void *const *outputs) {
    CN_TRY(cn_check_runnable(session, CN_STEP_ROUTINE, 1));
    double began = cn_clock_seconds();
    clnet_status status = call(session, inputs, outputs);
    if (status != CLNET_OK)
        cn_settle(session, status);
    session->report.run_seconds += cn_clock_seconds() - began;
    return status;
}
