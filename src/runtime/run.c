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

static clnet_samples samples_of(const clnet_session *session, const cn_batch *batch, int index) {
    const cn_plan *plan = session->plan;
    const cn_probe *probe = &plan->graph->routines.items[batch->routine].probes.items[index];
    const cn_buffer *buffer =
        &plan->buffers.items[plan->routines[batch->routine].first_ring_buffer + index];
    int64_t first = batch->first_step / probe->period;
    return (clnet_samples){.name = probe->name,
                           .probe = index,
                           .type = buffer->type,
                           .first = first,
                           .count = (batch->first_step + batch->steps) / probe->period - first,
                           .replicas = plan->graph->replicas,
                           .elements = buffer->rows * buffer->row,
                           .data = session->drained + buffer->offset};
}

static clnet_status read_ring(clnet_session *session, const cn_batch *batch, int64_t start,
                              int64_t end) {
    if (start == end)
        return CLNET_OK;
    session->report.bytes_from_device += end - start;
    return cn_cl_check(clEnqueueReadBuffer(session->drain_queue, session->rings[batch->ring],
                                           CL_TRUE, (size_t)start, (size_t)(end - start),
                                           session->drained + start, 0, NULL, NULL),
                       "downloading samples");
}

static clnet_status check_failure_word(clnet_session *session) {
    int32_t value = 0;
    memcpy(&value, session->drained, sizeof value);
    if (value == 0)
        return CLNET_OK;
    const clnet_graph *graph = session->plan->graph;
    if (value < 0 || value >= graph->nodes.count || cn_node_at(graph, value)->op != CN_GATHER)
        return CN_FAIL(CLNET_ERROR_DEVICE, "the device returned damaged data");
    const cn_node *gather = cn_node_at(graph, value);
    return CN_FAIL(CLNET_ERROR_RUN, "%s%sa gather's index is outside [0, %" PRId64 ")",
                   gather->name, *gather->name ? ": " : "",
                   cn_node_at(graph, gather->inputs[0])->shape.dims[gather->axis]);
}

static clnet_status drain(clnet_session *session, const cn_batch *batch,
                          const clnet_run_options *options) {
    CN_TRY(cn_cl_check(clWaitForEvents(1, &batch->done), "running the kernels"));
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
            CN_TRY(read_ring(session, batch, start, end));
            start = offset;
        }
        end = offset +
              samples.count * samples.replicas * samples.elements * cn_type_size(samples.type);
    }
    CN_TRY(read_ring(session, batch, start, end));
    if (can_fail)
        CN_TRY(check_failure_word(session));
    for (int i = 0; i < probes; i++) {
        clnet_samples samples = samples_of(session, batch, i);
        if (samples.count > 0)
            CN_TRY(options->on_samples(options->context, &samples));
    }
    return CLNET_OK;
}

static clnet_status release_event(cn_batch *batch) {
    cl_int code = batch->done ? clReleaseEvent(batch->done) : CL_SUCCESS;
    batch->done = NULL;
    return cn_cl_check(code, "releasing an event");
}

static clnet_status run_batches(clnet_session *session, int routine, int64_t steps,
                                const clnet_run_options *options, cn_batch batches[2]) {
    int64_t *most_steps = &session->plan->routines[routine].batch_steps;
    // Draining the last batch overlaps with nothing, so it should be a small part of the run.
    int64_t overlapping = cn_max(LEAST_OVERLAPPED_STEPS, cn_divide_up(steps, 4));
    int64_t queued = 0;
    int64_t done = 0;
    bool stopping = options->on_progress && !options->on_progress(options->context, 0, steps);
    double last_done = cn_clock_seconds();
    for (int ring = 0; done < queued || (queued < steps && !stopping); ring = !ring) {
        if (queued < steps && !stopping) {
            batches[ring] =
                (cn_batch){routine, session->steps_run[routine],
                           cn_min(cn_min(*most_steps, overlapping), steps - queued), ring, NULL};
            CN_TRY(cn_enqueue_batch(session, &batches[ring]));
            queued += batches[ring].steps;
            session->steps_run[routine] += batches[ring].steps;
            session->report.steps += batches[ring].steps;
        }
        cn_batch *earlier = &batches[!ring];
        if (!earlier->done)
            continue;
        CN_TRY(drain(session, earlier, options));
        CN_TRY(release_event(earlier));
        done += earlier->steps;
        double seconds = cn_clock_seconds() - last_done;
        last_done += seconds;
        int64_t timely =
            (int64_t)((double)earlier->steps * longest_batch_seconds / 2 / (seconds + 1e-9));
        // To no less than a quarter at a time, in case the host was only busy for a moment.
        if (seconds > longest_batch_seconds)
            *most_steps = cn_min(*most_steps, cn_max(cn_max(1, timely), earlier->steps / 4));
        if (options->on_progress && !stopping)
            stopping = !options->on_progress(options->context, done, steps);
    }
    if (done < steps)
        return CN_FAIL(CLNET_INTERRUPTED, "stopped after %" PRId64 " of %" PRId64 " steps", done,
                       steps);
    return CLNET_OK;
}

// Leaves the device idle and the failure words clear. False if it could not.
static bool settle(clnet_session *session, cn_batch batches[2]) {
    cl_uint zero = 0;
    bool sound = true;
    for (int ring = 0; ring < 2; ring++) {
        sound &= clEnqueueFillBuffer(session->queue, session->rings[ring], &zero, sizeof zero, 0,
                                     sizeof zero, 0, NULL, NULL) == CL_SUCCESS;
        sound &= !batches[ring].done || clReleaseEvent(batches[ring].done) == CL_SUCCESS;
    }
    return clFinish(session->queue) == CL_SUCCESS && sound;
}

clnet_status cn_session_run_routine(clnet_session *session, int routine, int64_t steps,
                                    const clnet_run_options *options) {
    if (!session)
        return CN_FAIL(CLNET_ERROR_INPUT, "the session is NULL");
    if (session->broken)
        return CN_FAIL(CLNET_ERROR_DEVICE, "the device failed in an earlier run of this session");
    if (steps < 0 || steps >= CN_TOO_LARGE - session->steps_run[routine])
        return CN_FAIL(CLNET_ERROR_INPUT, "cannot run %" PRId64 " steps", steps);
    clnet_run_options full;
    CN_TRY(cn_sized_read(&full, sizeof full, options, "clnet_run_options"));
    double began = cn_clock_seconds();
    cn_batch batches[2] = {{0}};
    clnet_status status = run_batches(session, routine, steps, &full, batches);
    if (status != CLNET_OK)
        session->broken = !settle(session, batches) || status == CLNET_ERROR_DEVICE;
    session->report.run_seconds += cn_clock_seconds() - began;
    return status;
}

clnet_status clnet_session_run(clnet_session *session, int64_t steps,
                               const clnet_run_options *options) {
    return cn_session_run_routine(session, CN_STEP_ROUTINE, steps, options);
}
