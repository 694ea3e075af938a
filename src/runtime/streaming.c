#include "runtime/streaming.h"

#include "base/clock.h"
#include "runtime/session.h"
#include "runtime/target.h"
#include "runtime/threads.h"

#include <stdlib.h>
#include <string.h>

enum { SLOTS = 2, ARRAY_ALIGNMENT = 128 };

// One queue may not write a buffer that another's kernels use, so a chunk lands in `staged` first.
typedef struct {
    cl_mem pinned;
    unsigned char *host;
    cl_mem staged;
    cl_event uploaded;
} slot;

struct cn_stream {
    clnet_session *session;
    cn_stream_source source;
    const cn_buffer *inputs[CN_STREAM_INPUTS];
    size_t offsets[CN_STREAM_INPUTS]; // within a slot
    size_t slot_bytes;
    slot slots[SLOTS];
    cl_command_queue queue;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; // for the rest
    pthread_cond_t changed;
    int64_t next_filled; // the chunks from next_taken up to here are in the slots
    int64_t next_taken;
    cl_int failure;
    bool closing;
};

clnet_status cn_device_data_room(const clnet_device *device, int64_t *bytes) {
    cn_target target;
    CN_TRY(cn_describe_target(device, &target));
    // The data shares one buffer with the model's constants.
    *bytes = cn_min(target.largest_buffer - target.largest_buffer / 8, target.memory_bytes / 2);
    return CLNET_OK;
}

// ---- The thread

static cl_int send_chunk(cn_stream *stream, int64_t chunk) {
    slot *free_slot = &stream->slots[chunk % SLOTS];
    void *arrays[CN_STREAM_INPUTS];
    for (int i = 0; i < CN_STREAM_INPUTS; i++)
        arrays[i] = free_slot->host + stream->offsets[i];
    stream->source.fill(stream->source.context, chunk, arrays);
    cl_int code =
        clEnqueueWriteBuffer(stream->queue, free_slot->staged, CL_FALSE, 0, stream->slot_bytes,
                             free_slot->host, 0, NULL, &free_slot->uploaded);
    return code == CL_SUCCESS ? clFlush(stream->queue) : code;
}

static void *send_chunks(void *context) {
    cn_stream *stream = context;
    pthread_mutex_lock(&stream->lock);
    while (!stream->closing && stream->failure == CL_SUCCESS &&
           stream->next_filled < stream->source.end_chunk) {
        int64_t chunk = stream->next_filled;
        if (chunk - stream->next_taken == SLOTS) {
            pthread_cond_wait(&stream->changed, &stream->lock);
            continue;
        }
        pthread_mutex_unlock(&stream->lock);
        cl_int code = send_chunk(stream, chunk);
        pthread_mutex_lock(&stream->lock);
        stream->failure = code;
        stream->next_filled += code == CL_SUCCESS;
        pthread_cond_broadcast(&stream->changed);
    }
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

// ---- A stream's life

static clnet_status create_slot(cn_stream *stream, slot *made) {
    CN_TRY(cn_create_buffer(stream->session, (int64_t)stream->slot_bytes, &made->staged));
    CN_TRY(cn_pin_host_memory(stream->session, stream->queue, stream->slot_bytes, &made->pinned,
                              &made->host));
    memset(made->host, 0, stream->slot_bytes);
    return CLNET_OK;
}

clnet_status cn_stream_create(clnet_session *session, const cn_stream_source *source,
                              cn_stream **stream) {
    cn_stream *made = *stream = malloc(sizeof *made);
    if (!made)
        return CN_OUT_OF_MEMORY();
    *made = (cn_stream){.session = session,
                        .source = *source,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .next_filled = source->first_chunk,
                        .next_taken = source->first_chunk};
    const cn_plan *plan = session->plan;
    for (int i = 0; i < CN_STREAM_INPUTS; i++) {
        const cn_buffer *input = made->inputs[i] =
            &plan->buffers.items[plan->buffer_of[cn_graph_find(plan->graph, source->inputs[i])]];
        made->offsets[i] = made->slot_bytes;
        made->slot_bytes += (size_t)cn_round_up(
            input->rows * input->row * cn_type_size(input->type), ARRAY_ALIGNMENT);
    }
    cl_int code = CL_SUCCESS;
    made->queue =
        clCreateCommandQueue(cn_device_context(session->device), cn_device_id(session->device),
                             session->timing ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    CN_TRY(cn_cl_check(code, "creating a command queue"));
    for (int i = 0; i < SLOTS; i++)
        CN_TRY(create_slot(made, &made->slots[i]));
    CN_TRY(cn_start_thread(&made->thread, send_chunks, made, "stream the data"));
    made->has_thread = true;
    return CLNET_OK;
}

// Nothing can be done about a release that fails, so these results are not used.
static void release_slot(const cn_stream *stream, const slot *old) {
    if (old->host)
        (void)clEnqueueUnmapMemObject(stream->queue, old->pinned, old->host, 0, NULL, NULL);
    (void)clFinish(stream->queue);
    if (old->uploaded)
        (void)clReleaseEvent(old->uploaded);
    if (old->pinned)
        (void)clReleaseMemObject(old->pinned);
    if (old->staged)
        (void)clReleaseMemObject(old->staged);
}

void cn_stream_destroy(cn_stream *stream) {
    if (!stream)
        return;
    pthread_mutex_lock(&stream->lock);
    stream->closing = true;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    if (stream->has_thread)
        pthread_join(stream->thread, NULL);
    for (int i = 0; stream->queue && i < SLOTS; i++)
        release_slot(stream, &stream->slots[i]);
    if (stream->queue)
        (void)clReleaseCommandQueue(stream->queue);
    pthread_cond_destroy(&stream->changed);
    pthread_mutex_destroy(&stream->lock);
    free(stream);
}

// ---- Taking chunks

static clnet_status wait_for_upload(cn_stream *stream, slot *next) {
    pthread_mutex_lock(&stream->lock);
    while (stream->next_filled == stream->next_taken && stream->failure == CL_SUCCESS)
        pthread_cond_wait(&stream->changed, &stream->lock);
    cl_int code = stream->failure;
    pthread_mutex_unlock(&stream->lock);
    CN_TRY(cn_cl_check(code, "uploading streamed data"));
    CN_TRY(cn_cl_wait(next->uploaded, "uploading streamed data"));
    stream->session->report.bytes_to_device += (int64_t)stream->slot_bytes;
    cl_event *timed =
        cn_time_transfer(stream->session->timing, CN_UPLOAD, (int64_t)stream->slot_bytes);
    if (timed) // the profile releases it
        *timed = next->uploaded;
    else
        code = clReleaseEvent(next->uploaded);
    next->uploaded = NULL;
    return cn_cl_check(code, "releasing an event");
}

static cl_int copy_to_input(const cn_stream *stream, const slot *next, int index) {
    const clnet_session *session = stream->session;
    const cn_buffer *input = stream->inputs[index];
    size_t size = (size_t)cn_type_size(input->type);
    size_t from[3] = {stream->offsets[index]};
    size_t to[3] = {(size_t)input->offset};
    size_t region[3] = {(size_t)input->row * size, (size_t)input->rows, 1};
    cl_mem pool = session->pools[input->pool];
    if (input->row == input->pitch)
        return clEnqueueCopyBuffer(session->queue, next->staged, pool, from[0], to[0],
                                   region[0] * region[1], 0, NULL, NULL);
    return clEnqueueCopyBufferRect(session->queue, next->staged, pool, from, to, region, 0, 0,
                                   (size_t)input->pitch * size, 0, 0, NULL, NULL);
}

clnet_status cn_stream_advance(cn_stream *stream, double *waited_seconds) {
    if (stream->next_taken == stream->source.end_chunk)
        return CN_FAIL(CLNET_ERROR_INTERNAL, "a stream was read past its end");
    double began = cn_clock_seconds();
    slot *next = &stream->slots[stream->next_taken % SLOTS];
    CN_TRY(wait_for_upload(stream, next));
    for (int i = 0; i < CN_STREAM_INPUTS; i++)
        CN_TRY(cn_cl_check(copy_to_input(stream, next, i), "copying streamed data"));
    CN_TRY(cn_cl_check(clFinish(stream->session->queue), "copying streamed data"));
    pthread_mutex_lock(&stream->lock);
    stream->next_taken++;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    double seconds = cn_clock_seconds() - began;
    stream->session->report.run_seconds += seconds;
    *waited_seconds += seconds;
    return CLNET_OK;
}
