// One step as a function call: the upload, the launches, the download, and a single wait.
#include "runtime/session.h"

#include "base/clock.h"

#include <string.h>

// A gap in the ring this small costs less to read than another queued command.
enum { LARGEST_CALL_GAP = 32 << 10 };

// Each replica has `input_bytes` here, laid out as the start of its part of the state pool.
static unsigned char *staged_inputs(const clnet_session *session) {
    return session->drained + cn_plan_pool_bytes(session->plan, CN_POOL_RING);
}

// Copies an input to its place in a pool, whose replicas are that many bytes `apart`.
static void place(const cn_plan *plan, const cn_buffer *buffer, const unsigned char *data,
                  unsigned char *pool, int64_t apart) {
    int64_t size = cn_type_size(buffer->type);
    int64_t run = buffer->row == buffer->pitch ? buffer->rows : 1;
    unsigned char *staged = pool + buffer->offset;
    for (int64_t replica = 0; replica < plan->graph->replicas; replica++) {
        for (int64_t row = 0; row < buffer->rows; row += run)
            memcpy(staged + row * buffer->pitch * size, data + row * buffer->row * size,
                   (size_t)(run * buffer->row * size));
        staged += apart;
        data += cn_dense_bytes(buffer);
    }
}

static clnet_status upload(clnet_session *session, int64_t start, int64_t end) {
    if (start == end)
        return CLNET_OK;
    const cn_plan *plan = session->plan;
    int64_t bytes = (end - start) * plan->graph->replicas;
    cl_mem pool = session->pools[CN_POOL_STATE];
    size_t origin[3] = {(size_t)start};
    size_t region[3] = {(size_t)(end - start), (size_t)plan->graph->replicas, 1};
    const unsigned char *staged = staged_inputs(session);
    session->report.bytes_to_device += bytes;
    cl_event *event = cn_time_transfer(session->timing, CN_UPLOAD, bytes);
    cl_int code =
        plan->graph->replicas == 1
            ? clEnqueueWriteBuffer(session->queue, pool, CL_FALSE, origin[0], region[0],
                                   staged + start, 0, NULL, event)
            : clEnqueueWriteBufferRect(session->queue, pool, CL_FALSE, origin, origin, region,
                                       (size_t)plan->state_bytes, 0, (size_t)plan->input_bytes, 0,
                                       staged, 0, NULL, event);
    return cn_cl_check(code, "uploading the inputs");
}

// The inputs' buffers are the plan's first.
static clnet_status send_inputs(clnet_session *session, const void *const *inputs) {
    int64_t start = 0;
    int64_t end = 0;
    for (int i = 0; inputs && i < session->plan->input_count; i++) {
        const cn_buffer *buffer = &session->plan->buffers.items[i];
        if (!inputs[i])
            continue;
        place(session->plan, buffer, inputs[i], staged_inputs(session), session->plan->input_bytes);
        if (buffer->offset != end) {
            CN_TRY(upload(session, start, end));
            start = buffer->offset;
        }
        end = buffer->offset + buffer->bytes;
    }
    return upload(session, start, end);
}

// Only a resident plan for one replica leaves the host a core to watch with.
static bool is_watched(const clnet_session *session, int routine) {
    return session->plan->routines[routine].resident && session->plan->graph->replicas == 1 &&
           !session->timing;
}

// `done` may be NULL, and must be where there is a profile.
static clnet_status read_ring(clnet_session *session, int64_t start, int64_t end, bool blocks,
                              cl_event *done) {
    session->report.bytes_from_device += end - start;
    return cn_cl_check(
        clEnqueueReadBuffer(session->queue, session->rings[0], blocks, (size_t)start,
                            (size_t)(end - start), session->drained + start, 0, NULL,
                            done ? done
                                 : cn_time_transfer(session->timing, CN_DOWNLOAD, end - start)),
        "running the kernels");
}

static clnet_status read_and_wait(clnet_session *session, int routine, int64_t start, int64_t end) {
    if (!is_watched(session, routine))
        return read_ring(session, start, end, true, NULL);
    cl_event done = NULL;
    CN_TRY(read_ring(session, start, end, false, &done));
    return cn_watch(session, done);
}

// Where an output lies in the ring. It has no bytes if it is not wanted, or not due in this step.
typedef struct {
    int64_t offset;
    int64_t bytes;
} ring_span;

static ring_span span_of(const cn_plan *plan, const cn_batch *batch, void *const *outputs,
                         int index) {
    const cn_probe *probe = &plan->graph->routines.items[batch->routine].probes.items[index];
    const cn_buffer *buffer =
        &plan->buffers.items[plan->routines[batch->routine].first_ring_buffer + index];
    bool fetched = outputs[index] && (batch->first_step + 1) % probe->period == 0;
    return (ring_span){buffer->offset,
                       fetched ? cn_dense_bytes(buffer) * plan->graph->replicas : 0};
}

static int count_outputs(const cn_plan *plan, const cn_batch *batch, void *const *outputs) {
    return outputs ? plan->graph->routines.items[batch->routine].probes.count : 0;
}

// Returns the bytes that it copied.
static int64_t hand_over(const cn_plan *plan, const cn_batch *batch, const unsigned char *ring,
                         void *const *outputs) {
    int64_t bytes = 0;
    for (int i = 0; i < count_outputs(plan, batch, outputs); i++) {
        ring_span span = span_of(plan, batch, outputs, i);
        if (span.bytes > 0)
            memcpy(outputs[i], ring + span.offset, (size_t)span.bytes);
        bytes += span.bytes;
    }
    return bytes;
}

static clnet_status fetch_outputs(clnet_session *session, const cn_batch *batch,
                                  void *const *outputs) {
    const cn_plan *plan = session->plan;
    int64_t start = 0;
    int64_t end = CN_RING_HEADER;
    for (int i = 0; i < count_outputs(plan, batch, outputs); i++) {
        ring_span span = span_of(plan, batch, outputs, i);
        if (span.bytes == 0)
            continue;
        if (span.offset - end > LARGEST_CALL_GAP) {
            CN_TRY(read_ring(session, start, end, false, NULL));
            start = span.offset;
        }
        end = span.offset + span.bytes;
    }
    CN_TRY(read_and_wait(session, batch->routine, start, end));
    CN_TRY(cn_check_failure_word(session, session->drained, NULL));
    hand_over(plan, batch, session->drained, outputs);
    return CLNET_OK;
}

// Each queued command costs more than a small model's work, so here there is a launch at most.
static clnet_status call_in_shared_memory(clnet_session *session, cn_batch batch,
                                          const void *const *inputs, void *const *outputs) {
    const cn_plan *plan = session->plan;
    for (int i = 0; inputs && i < plan->input_count; i++) {
        if (inputs[i]) {
            place(plan, &plan->buffers.items[i], inputs[i], session->shared_state,
                  plan->state_bytes);
            session->report.bytes_to_device += cn_dense_bytes(&plan->buffers.items[i]);
        }
    }
    CN_TRY(cn_call_listener(session, batch.routine, batch.first_step));
    CN_TRY(cn_check_failure_word(session, session->shared_ring, NULL));
    session->report.bytes_from_device += hand_over(plan, &batch, session->shared_ring, outputs);
    return CLNET_OK;
}

static clnet_status call(clnet_session *session, int routine, const void *const *inputs,
                         void *const *outputs) {
    cn_batch batch = {
        .routine = routine, .first_step = session->progress[routine].steps++, .steps = 1};
    session->report.steps++;
    if (session->shared_state && is_watched(session, routine))
        return call_in_shared_memory(session, batch, inputs, outputs);
    CN_TRY(send_inputs(session, inputs));
    CN_TRY(cn_enqueue_steps(session, &batch));
    return fetch_outputs(session, &batch, outputs);
}

clnet_status clnet_session_call(clnet_session *session, int routine, const void *const *inputs,
                                void *const *outputs) {
    CN_TRY(cn_find_routine(session, routine, &routine));
    CN_TRY(cn_check_runnable(session, routine, 1));
    double began = cn_clock_seconds();
    clnet_status status = call(session, routine, inputs, outputs);
    if (status != CLNET_OK)
        cn_settle(session, status);
    session->report.run_seconds += cn_clock_seconds() - began;
    return status;
}
