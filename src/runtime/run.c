// The run loop: while the device works on one batch of steps, the host drains the one before.
#include "runtime/session.h"

#include "base/clock.h"
#include "base/sized.h"

#include <inttypes.h>
#include <string.h>

// A gap in the ring this small costs less to read than another transfer.
enum { LARGEST_READ_GAP = 4096 };

// Runs this short are not cut up just to overlap their transfers.
enum { LEAST_OVERLAPPED_STEPS = 4096 };

// Batches that take longer than this are cut, so that a stop is never long in coming.
static const double longest_batch_seconds = 0.2;

int64_t cn_next_batch_steps(int64_t limit, int64_t planned, int64_t steps, double waited) {
    if (waited > longest_batch_seconds)
        return cn_min(limit,
                      cn_max(1, (int64_t)((double)steps * longest_batch_seconds / 2 / waited)));
    // The device may only have been busy with something else for a moment.
    return steps == limit && waited < longest_batch_seconds / 4 ? cn_min(2 * limit, planned)
                                                                : limit;
}

static clnet_samples samples_of(const clnet_session *session, const cn_batch *batch, int index) {
    const cn_plan *plan = session->plan;
    const cn_probe *probe = &plan->graph->routines.items[batch->routine].probes.items[index];
    const cn_buffer *buffer =
        &plan->buffers.items[plan->routines[batch->routine].first_ring_buffer + index];
    int64_t first = batch->first_step / probe->period;
    return (clnet_samples){.size = sizeof(clnet_samples),
                           .name = probe->name,
                           .probe = index,
                           .type = buffer->type,
                           .first = first,
                           .count = (batch->first_step + batch->steps) / probe->period - first,
                           .replicas = plan->graph->replicas,
                           .elements = buffer->rows * buffer->row,
                           .data = session->drained + buffer->offset};
}

static clnet_status read_ring(clnet_session *session, cl_command_queue queue, int ring,
                              int64_t start, int64_t end) {
    if (start == end)
        return CLNET_OK;
    session->report.bytes_from_device += end - start;
    return cn_cl_check(
        clEnqueueReadBuffer(queue, session->rings[ring], CL_TRUE, (size_t)start,
                            (size_t)(end - start), session->drained + start, 0, NULL,
                            cn_time_transfer(session->timing, CN_DOWNLOAD, end - start)),
        queue == session->queue ? "running the kernels" : "downloading samples");
}

clnet_status cn_check_failure_word(const clnet_session *session, const unsigned char *ring,
                                   const cn_batch *batch) {
    int32_t value = 0;
    memcpy(&value, ring, sizeof value);
    if (value == 0)
        return CLNET_OK;
    const clnet_graph *graph = session->plan->graph;
    if (value < 0 || value >= graph->nodes.count || cn_node_at(graph, value)->op != CN_GATHER)
        return CN_FAIL(CLNET_ERROR_DEVICE, "the device returned damaged data");
    const cn_node *gather = cn_node_at(graph, value);
    cn_phrase when = {""};
    if (batch)
        when = cn_phrase_of(", within steps %" PRId64 " to %" PRId64, batch->first_step + 1,
                            batch->first_step + batch->steps);
    return CN_FAIL(CLNET_ERROR_RUN, "%s%san index is not from 0 to %" PRId64 "%s", gather->name,
                   *gather->name ? ": " : "",
                   cn_node_at(graph, gather->inputs[0])->shape.dims[gather->axis] - 1, when.text);
}

clnet_status cn_await_failure_word(clnet_session *session, const cn_batch *batch) {
    CN_TRY(read_ring(session, session->queue, batch ? batch->ring : 0, 0, sizeof(int32_t)));
    return cn_check_failure_word(session, session->drained, batch);
}

static clnet_status drain(clnet_session *session, const cn_batch *batch,
                          const clnet_run_options *options) {
    const clnet_graph *graph = session->plan->graph;
    int probes = options->on_samples ? graph->routines.items[batch->routine].probes.count : 0;
    bool can_fail = session->plan->routines[batch->routine].can_fail;
    int64_t start = 0;
    int64_t end = can_fail ? sizeof(int32_t) : 0;
    for (int i = 0; i < probes; i++) {
        clnet_samples samples = samples_of(session, batch, i);
        int64_t offset = (const unsigned char *)samples.data - session->drained;
        if (samples.count == 0)
            continue;
        if (start == end || offset - end > LARGEST_READ_GAP) {
            CN_TRY(read_ring(session, session->drain_queue, batch->ring, start, end));
            start = offset;
        }
        end = offset +
              samples.count * samples.replicas * samples.elements * cn_type_size(samples.type);
    }
    CN_TRY(read_ring(session, session->drain_queue, batch->ring, start, end));
    if (can_fail)
        CN_TRY(cn_check_failure_word(session, session->drained, batch));
    for (int i = 0; i < probes; i++) {
        clnet_samples samples = samples_of(session, batch, i);
        if (samples.count > 0)
            CN_TRY(options->on_samples(options->context, &samples));
    }
    return CLNET_OK;
}

// Only time spent waiting counts towards the size of batches, since callbacks may be slow too.
static clnet_status wait_for(clnet_session *session, const cn_batch *batch) {
    double began = cn_clock_seconds();
    CN_TRY(cn_cl_wait(batch->done, "running the kernels"));
    session->progress[batch->routine].batch_steps =
        cn_next_batch_steps(session->progress[batch->routine].batch_steps,
                            session->plan->routines[batch->routine].batch_steps, batch->steps,
                            cn_clock_seconds() - began);
    return CLNET_OK;
}

static clnet_status release_event(cn_batch *batch) {
    cl_int code = batch->done ? clReleaseEvent(batch->done) : CL_SUCCESS;
    batch->done = NULL;
    return cn_cl_check(code, "releasing an event");
}

static clnet_status run_batches(clnet_session *session, int routine, int64_t steps,
                                const clnet_run_options *options, cn_batch batches[2]) {
    cn_progress *progress = &session->progress[routine];
    // Draining the last batch overlaps with nothing, so it should be a small part of the run.
    int64_t overlapping = cn_max(LEAST_OVERLAPPED_STEPS, cn_divide_up(steps, 4));
    int64_t queued = 0;
    int64_t done = 0;
    bool stopping = options->on_progress && !options->on_progress(options->context, 0, steps);
    for (int ring = 0; done < queued || (queued < steps && !stopping); ring = !ring) {
        if (queued < steps && !stopping) {
            batches[ring] = (cn_batch){
                .routine = routine,
                .first_step = progress->steps,
                .steps = cn_min(cn_min(progress->batch_steps, overlapping), steps - queued),
                .ring = ring};
            CN_TRY(cn_enqueue_batch(session, &batches[ring]));
            queued += batches[ring].steps;
            progress->steps += batches[ring].steps;
            session->report.steps += batches[ring].steps;
            if (options->on_start && queued == batches[ring].steps)
                options->on_start(options->context);
        }
        cn_batch *earlier = &batches[!ring];
        if (!earlier->done)
            continue;
        CN_TRY(wait_for(session, earlier));
        CN_TRY(drain(session, earlier, options));
        CN_TRY(release_event(earlier));
        done += earlier->steps;
        if (options->on_progress && !stopping)
            stopping = !options->on_progress(options->context, done, steps);
    }
    if (done < steps)
        return CN_FAIL(CLNET_INTERRUPTED, "stopped after %" PRId64 " of %" PRId64 " steps", done,
                       steps);
    return CLNET_OK;
}

void cn_settle(clnet_session *session, clnet_status failure) {
    cl_uint zero = 0;
    cn_dismiss_listener(session);
    bool sound = failure != CLNET_ERROR_DEVICE;
    for (int ring = 0; ring < 2; ring++)
        sound &= clEnqueueFillBuffer(session->queue, session->rings[ring], &zero, sizeof zero, 0,
                                     sizeof zero, 0, NULL, NULL) == CL_SUCCESS;
    session->broken |= clFinish(session->queue) != CL_SUCCESS || !sound;
}

clnet_status cn_find_routine(const clnet_session *session, int number, int *routine) {
    if (!session)
        return CN_FAIL(CLNET_ERROR_INPUT, "the session is NULL");
    int count = session->routine_count - CN_STEP_ROUTINE;
    if (number < 0 || number >= count)
        return CN_FAIL(CLNET_ERROR_INPUT, "no routine %d: the graph's are 0 to %d", number,
                       count - 1);
    *routine = CN_STEP_ROUTINE + number;
    return CLNET_OK;
}

clnet_status cn_check_sound(const clnet_session *session) {
    if (session->broken)
        return CN_FAIL(
            CLNET_ERROR_DEVICE,
            "the device failed earlier in this session, so its state is lost; make a new session");
    return CLNET_OK;
}

clnet_status cn_check_runnable(const clnet_session *session, int routine, int64_t steps) {
    if (!session)
        return CN_FAIL(CLNET_ERROR_INPUT, "the session is NULL");
    CN_TRY(cn_check_sound(session));
    if (steps < 0 || steps >= CN_TOO_LARGE - session->progress[routine].steps)
        return CN_FAIL(CLNET_ERROR_INPUT, "cannot run %" PRId64 " steps", steps);
    return CLNET_OK;
}

clnet_status cn_session_run_routine(clnet_session *session, int routine, int64_t steps,
                                    const clnet_run_options *options) {
    CN_TRY(cn_check_runnable(session, routine, steps));
    clnet_run_options full;
    CN_TRY(cn_sized_read(&full, sizeof full, options, "clnet_run_options"));
    double began = cn_clock_seconds();
    cn_batch batches[2] = {{0}};
    clnet_status status = run_batches(session, routine, steps, &full, batches);
    if (status != CLNET_OK)
        cn_settle(session, status);
    for (int ring = 0; ring < 2; ring++)
        session->broken |= batches[ring].done && clReleaseEvent(batches[ring].done) != CL_SUCCESS;
    session->report.run_seconds += cn_clock_seconds() - began;
    return status;
}

clnet_status clnet_session_run(clnet_session *session, int64_t steps,
                               const clnet_run_options *options) {
    return cn_session_run_routine(session, CN_STEP_ROUTINE, steps, options);
}

clnet_status clnet_session_run_routine(clnet_session *session, int routine, int64_t steps,
                                       const clnet_run_options *options) {
    CN_TRY(cn_find_routine(session, routine, &routine));
    return cn_session_run_routine(session, routine, steps, options);
}
