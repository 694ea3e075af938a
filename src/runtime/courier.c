#include "runtime/courier.h"

#include "base/clock.h"
#include "runtime/session.h"
#include "runtime/threads.h"

#include <stdlib.h>
#include <string.h>

// For each bucket: two copies on the device, a download and an upload.
enum { COMMANDS_FOR_BUCKET = 4 };
enum { COMMANDS_IN_PLACE = 2 }; // a map and its end

// One queue may not touch a buffer that another's kernels write, so a bucket waits in one of its
// own.
typedef struct {
    cl_mem buffer;
    cl_event filled;
    cl_event moved[2]; // down and up again, for the profile
} parcel;

struct cn_courier {
    clnet_session *session;
    cn_worker *worker;
    bool in_place;   // it then has no parcels and no thread
    parcel *parcels; // by a bucket's place in its routine
    int parcel_count;
    cl_mem pinned; // room for any one bucket and the votes
    unsigned char *host;
    pthread_t thread;
    bool has_thread;
    const cn_routine_plan *routine; // of the step under way
    int filled;                     // parcels, in that step

    pthread_mutex_t lock; // for the rest
    pthread_cond_t changed;
    int handed; // to the thread, in the step under way
    int done;
    cn_first_error failure;
    bool closing;
};

// ---- One bucket

static clnet_status copy(const cn_courier *self, int index, bool back) {
    const clnet_session *session = self->session;
    const cn_bucket *bucket = &self->routine->buckets.items[index];
    parcel *own = &self->parcels[index];
    cl_mem buffers[2] = {session->pools[CN_POOL_STATE], own->buffer};
    size_t offsets[2] = {(size_t)bucket->offset, 0};
    return cn_cl_check(clEnqueueCopyBuffer(session->queue, buffers[back], buffers[!back],
                                           offsets[back], offsets[!back], (size_t)bucket->bytes, 0,
                                           NULL, back ? NULL : &own->filled),
                       "copying an array for the other devices");
}

// The votes, if any, travel in the floats that follow the values.
static clnet_status sum_values(const cn_courier *self, float *values, size_t bytes, bool *votes) {
    int64_t count = (int64_t)(bytes / sizeof *values);
    int vote_count = votes ? CN_VOTES : 0;
    for (int i = 0; i < vote_count; i++)
        values[count + i] = votes[i];
    CN_TRY(cn_worker_sum(self->worker, values, count + vote_count));
    for (int i = 0; i < vote_count; i++)
        votes[i] = values[count + i] > 0;
    return CLNET_OK;
}

// Replaces a parcel by its sum. `votes` may be NULL.
static clnet_status sum_parcel(const cn_courier *self, int index, bool *votes) {
    cl_command_queue queue = self->session->drain_queue;
    parcel *own = &self->parcels[index];
    size_t bytes = (size_t)self->routine->buckets.items[index].bytes;
    bool timed = self->session->timing;
    CN_TRY(cn_cl_check(clEnqueueReadBuffer(queue, own->buffer, CL_TRUE, 0, bytes, self->host, 1,
                                           &own->filled, timed ? &own->moved[0] : NULL),
                       "downloading an array for the other devices"));
    CN_TRY(sum_values(self, (float *)self->host, bytes, votes));
    // The next download follows in the same queue, so it cannot overtake this.
    CN_TRY(cn_cl_check(clEnqueueWriteBuffer(queue, own->buffer, CL_FALSE, 0, bytes, self->host, 0,
                                            NULL, timed ? &own->moved[1] : NULL),
                       "uploading a sum"));
    return cn_cl_check(clFlush(queue), "uploading a sum");
}

// Counts a parcel's transfers, and lets go of their events.
static clnet_status close_parcel(cn_courier *self, int index, bool was_summed) {
    clnet_session *session = self->session;
    parcel *own = &self->parcels[index];
    int64_t bytes = self->routine->buckets.items[index].bytes;
    cl_int code = clReleaseEvent(own->filled);
    for (int up = 0; up < 2; up++)
        if (own->moved[up]) // the profile releases it
            *cn_time_transfer(session->timing, up ? CN_UPLOAD : CN_DOWNLOAD, bytes) =
                own->moved[up];
    *own = (parcel){.buffer = own->buffer};
    if (!was_summed)
        return CLNET_OK; // and the message stays that of the failure
    session->report.bytes_from_device += bytes;
    session->report.bytes_to_device += bytes;
    return cn_cl_check(code, "releasing an event");
}

// ---- The thread

static void *sum_parcels(void *context) {
    cn_courier *self = context;
    pthread_mutex_lock(&self->lock);
    while (!self->closing) {
        int index = self->done;
        if (index == self->handed || self->failure.status != CLNET_OK) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        clnet_status status = sum_parcel(self, index, NULL);
        pthread_mutex_lock(&self->lock);
        self->done += cn_first_error_keep(&self->failure, status);
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

// Waits until the thread is idle, and gives the number of parcels that it has summed.
static clnet_status take_over(cn_courier *self, int *done) {
    pthread_mutex_lock(&self->lock);
    while (self->done < self->handed && self->failure.status == CLNET_OK)
        pthread_cond_wait(&self->changed, &self->lock);
    *done = self->done;
    self->done = self->handed = 0;
    clnet_status status = cn_first_error_raise(&self->failure);
    pthread_mutex_unlock(&self->lock);
    return status;
}

// The last bucket has the votes, so it stays with the worker, as does any that the last launch
// fills.
clnet_status cn_courier_after_launch(cn_courier *courier, int launch) {
    const cn_routine_plan *routine = courier->routine;
    if (launch + 1 == routine->launches.count)
        return CLNET_OK;
    int next_level = routine->stages.items[routine->launches.items[launch + 1].first_stage].level;
    while (courier->filled < routine->buckets.count - 1 &&
           routine->buckets.items[courier->filled].level < next_level) {
        CN_TRY(copy(courier, courier->filled, false));
        courier->filled++;
        CN_TRY(cn_cl_check(clFlush(courier->session->queue), "starting the queue"));
        pthread_mutex_lock(&courier->lock);
        courier->handed++;
        pthread_cond_broadcast(&courier->changed);
        pthread_mutex_unlock(&courier->lock);
    }
    return CLNET_OK;
}

// ---- One step

static int64_t bytes_summed(const cn_routine_plan *routine) {
    int64_t bytes = 0;
    CN_EACH (bucket, routine->buckets)
        bytes += bucket->bytes;
    return bytes;
}

// Returns when the device has done its part.
static clnet_status run_own_part(cn_courier *self, const cn_batch *batch) {
    clnet_session *session = self->session;
    CN_TRY(cn_enqueue_steps(session, batch));
    cn_timing_end_batch(session->timing);
    for (; self->filled < self->routine->buckets.count; self->filled++)
        CN_TRY(copy(self, self->filled, false));
    return cn_await_failure_word(session, batch);
}

static clnet_status sum_in_parcels(cn_courier *self, const cn_batch *batch, bool *votes,
                                   double *waited_seconds) {
    cn_first_error failure = {0};
    cn_first_error_keep(&failure, run_own_part(self, batch));
    double idle_from = cn_clock_seconds();
    int done = 0;
    cn_first_error_keep(&failure, take_over(self, &done));
    CN_TRY(cn_first_error_raise(&failure));
    for (; done < self->filled; done++)
        CN_TRY(sum_parcel(self, done, done + 1 == self->filled ? votes : NULL));
    CN_TRY(cn_cl_check(clFinish(self->session->drain_queue), "uploading a sum"));
    *waited_seconds += cn_clock_seconds() - idle_from;
    return CLNET_OK;
}

// The buckets lie side by side, so one sum takes them all.
static clnet_status sum_in_place(cn_courier *self, const cn_batch *batch, bool *votes,
                                 double *waited_seconds) {
    clnet_session *session = self->session;
    CN_TRY(cn_enqueue_steps(session, batch));
    cn_timing_end_batch(session->timing);
    CN_TRY(cn_await_failure_word(session, batch));
    double idle_from = cn_clock_seconds();
    int64_t bytes = bytes_summed(self->routine);
    float borrowed[CN_VOTES]; // from the next state, or from the pool's slack
    cl_mem pool = session->pools[CN_POOL_STATE];
    cl_int code = CL_SUCCESS;
    unsigned char *host = clEnqueueMapBuffer(
        session->queue, pool, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
        (size_t)self->routine->buckets.items[0].offset, (size_t)bytes + sizeof borrowed, 0, NULL,
        cn_time_transfer(session->timing, CN_DOWNLOAD, bytes), &code);
    CN_TRY(cn_cl_check(code, "mapping an array for the other devices"));
    memcpy(borrowed, host + bytes, sizeof borrowed);
    clnet_status status = sum_values(self, (float *)host, (size_t)bytes, votes);
    memcpy(host + bytes, borrowed, sizeof borrowed);
    code = clEnqueueUnmapMemObject(session->queue, pool, host, 0, NULL,
                                   cn_time_transfer(session->timing, CN_UPLOAD, bytes));
    CN_TRY(status);
    session->report.bytes_from_device += bytes;
    session->report.bytes_to_device += bytes;
    *waited_seconds += cn_clock_seconds() - idle_from;
    return cn_cl_check(code, "handing back a sum");
}

static clnet_status queue_sequel(cn_courier *self, const cn_batch *batch) {
    clnet_session *session = self->session;
    for (int i = 0; i < self->filled; i++)
        CN_TRY(copy(self, i, true));
    cn_batch sequel = {.routine = session->plan->graph->routines.items[batch->routine].sequel,
                       .first_step = batch->first_step,
                       .steps = 1};
    CN_TRY(cn_enqueue_steps(session, &sequel));
    cn_timing_end_batch(session->timing);
    session->progress[batch->routine].steps++;
    session->report.steps++;
    return cn_cl_check(clFlush(session->queue), "starting the queue");
}

clnet_status cn_courier_step(cn_courier *courier, int routine, bool votes[CN_VOTES],
                             double *waited_seconds) {
    clnet_session *session = courier->session;
    CN_TRY(cn_check_runnable(session, routine, 1));
    double began = cn_clock_seconds();
    courier->routine = &session->plan->routines[routine];
    courier->filled = 0;
    cn_batch batch = {.routine = routine,
                      .first_step = session->progress[routine].steps,
                      .steps = 1,
                      .courier = courier->in_place ? NULL : courier};
    clnet_status status =
        (courier->in_place ? sum_in_place : sum_in_parcels)(courier, &batch, votes, waited_seconds);
    for (int i = 0; i < courier->filled; i++) {
        clnet_status closed = close_parcel(courier, i, status == CLNET_OK);
        status = status == CLNET_OK ? closed : status;
    }
    if (status == CLNET_OK)
        status = queue_sequel(courier, &batch);
    if (status != CLNET_OK)
        cn_settle(session, status);
    session->report.run_seconds += cn_clock_seconds() - began;
    return status;
}

cn_courier_cost cn_courier_cost_of(const cn_courier *courier, int routine) {
    const cn_plan *plan = courier->session->plan;
    const cn_routine *effects = &plan->graph->routines.items[routine];
    const cn_routine_plan *own = &plan->routines[routine];
    double launch = plan->target.launch_seconds;
    double seconds = own->step_seconds + (own->resident ? launch : 0);
    double work = seconds - own->launches.count * launch;
    CN_EACH (prelude, effects->preludes) {
        const cn_routine_plan *before = &plan->routines[prelude->routine];
        double launches = before->resident ? 0 : before->launches.count;
        seconds += before->step_seconds * (double)prelude->turns;
        work += (before->step_seconds - launches * launch) * (double)prelude->turns;
    }
    int commands = courier->in_place ? COMMANDS_IN_PLACE : COMMANDS_FOR_BUCKET * own->buckets.count;
    seconds += plan->routines[effects->sequel].step_seconds + commands * launch;
    return (cn_courier_cost){bytes_summed(own), work / seconds};
}

// ---- A courier's life

// The most bytes that any routine has in that place.
static int64_t largest_bucket(const cn_plan *plan, int index) {
    int64_t bytes = 0;
    for (int i = 0; i < plan->graph->routines.count; i++)
        if (index < plan->routines[i].buckets.count)
            bytes = cn_max(bytes, plan->routines[i].buckets.items[index].bytes);
    return bytes;
}

clnet_status cn_courier_create(clnet_session *session, cn_worker *worker, cn_courier **courier) {
    cn_courier *made = *courier = malloc(sizeof *made);
    if (!made)
        return CN_OUT_OF_MEMORY();
    *made = (cn_courier){.session = session,
                         .worker = worker,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};
    // Among the CPUs of one machine, summing takes the cores that compute, so nothing can overlap.
    bool overlaps = session->plan->target.shape != CN_CPU_SHAPE || worker->spans_machines;
    CN_TRY(cn_worker_any(worker, &overlaps));
    made->in_place = !overlaps;
    if (made->in_place)
        return CLNET_OK;
    int count = 1;
    for (int i = 0; i < session->plan->graph->routines.count; i++)
        count = (int)cn_max(count, session->plan->routines[i].buckets.count);
    made->parcels = calloc((size_t)count, sizeof *made->parcels);
    if (!made->parcels)
        return CN_OUT_OF_MEMORY();
    made->parcel_count = count;
    int64_t largest = 0;
    for (int i = 0; i < count; i++) {
        int64_t bytes = largest_bucket(session->plan, i);
        CN_TRY(cn_create_buffer(session, bytes, &made->parcels[i].buffer));
        largest = cn_max(largest, bytes);
    }
    CN_TRY(cn_pin_host_memory(session, session->drain_queue,
                              (size_t)largest + CN_VOTES * sizeof(float), &made->pinned,
                              &made->host));
    if (count > 1)
        CN_TRY(cn_start_thread(&made->thread, sum_parcels, made, "exchange arrays"));
    made->has_thread = count > 1;
    return CLNET_OK;
}

// Nothing can be done about a release that fails, so these results are not used.
void cn_courier_destroy(cn_courier *courier) {
    if (!courier)
        return;
    pthread_mutex_lock(&courier->lock);
    courier->closing = true;
    pthread_cond_broadcast(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
    if (courier->has_thread)
        pthread_join(courier->thread, NULL);
    cl_command_queue queue = courier->session->drain_queue;
    if (courier->host)
        (void)clEnqueueUnmapMemObject(queue, courier->pinned, courier->host, 0, NULL, NULL);
    (void)clFinish(queue);
    if (courier->pinned)
        (void)clReleaseMemObject(courier->pinned);
    for (int i = 0; i < courier->parcel_count; i++)
        if (courier->parcels[i].buffer)
            (void)clReleaseMemObject(courier->parcels[i].buffer);
    pthread_cond_destroy(&courier->changed);
    pthread_mutex_destroy(&courier->lock);
    free(courier->parcels);
    free(courier);
}
