// Moves arrays between the host, where rows touch, and the pools, where they may be padded.
#include "runtime/session.h"

#include "base/clock.h"
#include "runtime/shared_memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { STAGING_BYTES = 1 << 20 };

// Gathers small writes to rising offsets into few transfers. Padding between them gets zeros.
typedef struct {
    clnet_session *session;
    cl_mem pool;
    int64_t offset; // of what is staged
    int64_t staged;
    int64_t end; // of the last array: what starts there may join the same transfer
    unsigned char *staging;
    bool state_only; // the shared pool is there already
} uploader;

static clnet_status write_buffer(clnet_session *session, cl_bool waits, cl_mem buffer,
                                 int64_t offset, int64_t bytes, const void *data) {
    session->report.bytes_to_device += bytes;
    return cn_cl_check(clEnqueueWriteBuffer(session->queue, buffer, waits, (size_t)offset,
                                            (size_t)bytes, data, 0, NULL,
                                            cn_time_transfer(session->timing, CN_UPLOAD, bytes)),
                       "uploading an array");
}

clnet_status cn_write_now(clnet_session *session, cl_mem buffer, int64_t offset, int64_t bytes,
                          const void *data) {
    return write_buffer(session, CL_TRUE, buffer, offset, bytes, data);
}

clnet_status cn_write_soon(clnet_session *session, cl_mem buffer, int64_t offset, int64_t bytes,
                           const void *data) {
    return write_buffer(session, CL_FALSE, buffer, offset, bytes, data);
}

static clnet_status flush(uploader *up) {
    int64_t bytes = up->staged;
    up->staged = 0;
    return bytes > 0 ? cn_write_now(up->session, up->pool, up->offset, bytes, up->staging)
                     : CLNET_OK;
}

static clnet_status put(uploader *up, int64_t offset, int64_t bytes, const unsigned char *data) {
    if (offset + bytes - up->offset > STAGING_BYTES)
        CN_TRY(flush(up));
    if (bytes > STAGING_BYTES)
        return cn_write_now(up->session, up->pool, offset, bytes, data);
    if (up->staged == 0)
        up->offset = offset;
    memset(up->staging + up->staged, 0, (size_t)(offset - up->offset - up->staged));
    memcpy(up->staging + (offset - up->offset), data, (size_t)bytes);
    up->staged = offset + bytes - up->offset;
    return CLNET_OK;
}

static clnet_status put_rows(uploader *up, const cn_buffer *buffer, int64_t replica,
                             const unsigned char *data) {
    cl_mem pool = up->session->pools[buffer->pool];
    int64_t start = buffer->offset + replica * up->session->plan->state_bytes;
    if (pool != up->pool || start != up->end)
        CN_TRY(flush(up));
    up->pool = pool;
    up->end = start + buffer->bytes;
    if (buffer->row == buffer->pitch)
        return put(up, start, cn_dense_bytes(buffer), data);
    int64_t size = cn_type_size(buffer->type);
    for (int64_t row = 0; row < buffer->rows; row++)
        CN_TRY(put(up, start + row * buffer->pitch * size, buffer->row * size,
                   data + row * buffer->row * size));
    return CLNET_OK;
}

static clnet_status put_array(uploader *up, const cn_buffer *buffer, int64_t replica,
                              const unsigned char *data) {
    const cn_node *node = cn_node_at(up->session->plan->graph, buffer->value);
    if (!cn_order_moves(&node->stored.order))
        return put_rows(up, buffer, replica, data);
    unsigned char *ordered = malloc((size_t)cn_dense_bytes(buffer));
    if (!ordered)
        return CN_OUT_OF_MEMORY();
    cn_stored_reorder(node, false, data, ordered);
    clnet_status status = put_rows(up, buffer, replica, ordered);
    free(ordered);
    return status;
}

// Uploads one array, or with `only` NULL all that the graph was given.
static clnet_status put_arrays(uploader *up, const cn_buffer *only, const void *data,
                               bool per_replica) {
    const cn_plan *plan = up->session->plan;
    // The shared pool goes first, as if it were the replica before the first.
    for (int64_t replica = up->state_only ? 0 : -1; replica < plan->graph->replicas; replica++) {
        const cn_buffer *end = only ? only + 1 : plan->buffers.items + plan->buffers.count;
        for (const cn_buffer *buffer = only ? only : plan->buffers.items; buffer != end; buffer++) {
            if (buffer->pool != (replica < 0 ? CN_POOL_SHARED : CN_POOL_STATE))
                continue;
            const cn_node *node = cn_node_at(plan->graph, buffer->value);
            const unsigned char *source = only ? data : node->stored.data;
            bool own = only ? per_replica : node->stored.per_replica;
            if (source && buffer->rows > 0)
                CN_TRY(put_array(up, buffer, cn_max(replica, 0),
                                 source + (own ? replica * cn_dense_bytes(buffer) : 0)));
        }
    }
    return flush(up);
}

static clnet_status upload(uploader up, const cn_buffer *only, const void *data, bool per_replica) {
    up.staging = malloc(STAGING_BYTES);
    if (!up.staging)
        return CN_OUT_OF_MEMORY();
    clnet_status status = put_arrays(&up, only, data, per_replica);
    free(up.staging);
    return status;
}

static cl_int clear(clnet_session *session, cl_mem buffer, int64_t bytes) {
    cl_uint zero = 0;
    return clEnqueueFillBuffer(session->queue, buffer, &zero, sizeof zero, 0, (size_t)bytes, 0,
                               NULL, NULL);
}

// With `host`, the buffer is in memory that the host shares.
static clnet_status create_buffer(clnet_session *session, int64_t bytes, unsigned char **host,
                                  cl_mem *buffer) {
    cn_phrase doing = cn_phrase_of("allocating %s", cn_bytes_phrase((double)bytes).text);
    cl_int code = CL_SUCCESS;
    bytes = cn_round_up(bytes, sizeof(cl_uint));
    *buffer = host ? cn_shared_buffer(session->device, (size_t)bytes,
                                      session->plan->target.can_listen, host, &code)
                   : clCreateBuffer(cn_device_context(session->device), CL_MEM_READ_WRITE,
                                    (size_t)bytes, NULL, &code);
    CN_TRY(cn_cl_check(code, doing.text));
    session->report.device_bytes += bytes;
    // Some drivers allocate only at first use, so this is also where a lack of memory shows.
    CN_TRY(cn_cl_check(clear(session, *buffer, bytes), doing.text));
    return cn_cl_check(clFinish(session->queue), doing.text);
}

clnet_status cn_create_buffer(clnet_session *session, int64_t bytes, cl_mem *buffer) {
    return create_buffer(session, bytes, NULL, buffer);
}

clnet_status cn_pin_host_memory(clnet_session *session, cl_command_queue queue, size_t bytes,
                                cl_mem *pinned, unsigned char **mapped) {
    cl_int code = CL_SUCCESS;
    *pinned = clCreateBuffer(cn_device_context(session->device),
                             CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &code);
    CN_TRY(cn_cl_check(code, "allocating pinned memory"));
    *mapped = clEnqueueMapBuffer(queue, *pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                 NULL, NULL, &code);
    return cn_cl_check(code, "mapping pinned memory");
}

clnet_status cn_upload_model(clnet_session *session) {
    cn_sharing sharing = CN_SHARES_NOTHING;
    if (session->plan->input_count > 0)
        CN_TRY(cn_find_sharing(session->device, &sharing));
    bool shares = sharing != CN_SHARES_NOTHING;
    for (cn_pool pool = 0; pool < CN_POOL_RING; pool++)
        CN_TRY(create_buffer(session, cn_plan_pool_bytes(session->plan, pool),
                             shares && pool == CN_POOL_STATE ? &session->shared_state : NULL,
                             &session->pools[pool]));
    int64_t ring_bytes = cn_plan_pool_bytes(session->plan, CN_POOL_RING);
    for (int ring = 0; ring < 2; ring++)
        CN_TRY(create_buffer(session, ring_bytes,
                             shares && ring == 0 ? &session->shared_ring : NULL,
                             &session->rings[ring]));
    int64_t input_bytes = session->plan->input_bytes * session->plan->graph->replicas;
    CN_TRY(cn_pin_host_memory(session, session->drain_queue, (size_t)(ring_bytes + input_bytes),
                              &session->pinned, &session->drained));
    int64_t table_bytes = session->program.table.count * (int64_t)sizeof(int64_t);
    CN_TRY(cn_create_buffer(session, table_bytes, &session->table));
    CN_TRY(cn_write_now(session, session->table, 0, table_bytes, session->program.table.items));
    return upload((uploader){.session = session}, NULL, NULL, false);
}

clnet_status cn_keep_first_state(clnet_session *session) {
    cn_plan *plan = session->plan;
    CN_EACH (buffer, plan->buffers) {
        cn_node *node =
            buffer->pool == CN_POOL_STATE ? plan->graph->nodes.items[buffer->value] : NULL;
        if (!node || !node->stored.data)
            continue;
        int64_t copies = node->stored.per_replica ? plan->graph->replicas : 1;
        node->stored.data = cn_arena_copy(&plan->arena, node->stored.data, (size_t)copies,
                                          (size_t)cn_dense_bytes(buffer));
        if (!node->stored.data)
            return CLNET_ERROR_MEMORY;
    }
    session->resettable = true;
    return CLNET_OK;
}

clnet_status cn_upload_first_state(clnet_session *session) {
    CN_TRY(cn_cl_check(clear(session, session->pools[CN_POOL_STATE],
                             cn_plan_pool_bytes(session->plan, CN_POOL_STATE)),
                       "clearing the state"));
    return upload((uploader){.session = session, .state_only = true}, NULL, NULL, false);
}

static clnet_status find_array(const clnet_session *session, const char *name, const void *data,
                               size_t bytes, const cn_buffer **buffer) {
    if (!session || !name || (!data && bytes > 0))
        return CN_FAIL(CLNET_ERROR_INPUT, "the session, the array's name or its data is NULL");
    CN_TRY(cn_check_sound(session));
    cn_dismiss_listener(session);
    const clnet_graph *graph = session->plan->graph;
    clnet_value value = cn_graph_find(graph, name);
    if (value != CLNET_NO_VALUE) {
        *buffer = &session->plan->buffers.items[session->plan->buffer_of[value]];
        return CLNET_OK;
    }
    cn_suggestion suggestion = {.given = name};
    for (value = 1; value < graph->nodes.count; value++)
        if (cn_graph_find(graph, cn_node_at(graph, value)->name) == value)
            cn_suggestion_consider(&suggestion, cn_node_at(graph, value)->name);
    return CN_FAIL(CLNET_ERROR_INPUT, "no input or state \"%s\"%s", name,
                   cn_suggestion_phrase(&suggestion).text);
}

static clnet_status check_size(const clnet_session *session, const cn_buffer *buffer,
                               size_t bytes) {
    const cn_node *node = cn_node_at(session->plan->graph, buffer->value);
    cn_shape shape = cn_stored_shape(node);
    int64_t replicas = session->plan->graph->replicas;
    if (bytes == (size_t)(cn_dense_bytes(buffer) * replicas))
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "\"%s\" is %s%s, which is %" PRId64 " bytes for %" PRId64 " replica%s, not %zu",
                   node->name, cn_type_name(node->type), cn_shape_phrase(&shape).text,
                   cn_dense_bytes(buffer) * replicas, replicas, replicas == 1 ? "" : "s", bytes);
}

clnet_status clnet_session_write(clnet_session *session, const char *name, const void *data,
                                 size_t bytes) {
    const cn_buffer *buffer = NULL;
    CN_TRY(find_array(session, name, data, bytes, &buffer));
    bool per_replica = bytes != (size_t)cn_dense_bytes(buffer);
    if (per_replica)
        CN_TRY(check_size(session, buffer, bytes));
    double began = cn_clock_seconds();
    clnet_status status = upload((uploader){.session = session}, buffer, data, per_replica);
    session->broken |= status == CLNET_ERROR_DEVICE;
    session->report.run_seconds += cn_clock_seconds() - began;
    return status;
}

static clnet_status download_rows(clnet_session *session, const cn_buffer *buffer, int64_t replica,
                                  void *data) {
    cl_mem pool = session->pools[CN_POOL_STATE];
    size_t size = (size_t)cn_type_size(buffer->type);
    size_t origin[3] = {(size_t)(buffer->offset + replica * session->plan->state_bytes)};
    size_t region[3] = {(size_t)buffer->row * size, (size_t)buffer->rows, 1};
    session->report.bytes_from_device += cn_dense_bytes(buffer);
    cl_event *event = cn_time_transfer(session->timing, CN_DOWNLOAD, cn_dense_bytes(buffer));
    cl_int code =
        buffer->row == buffer->pitch
            ? clEnqueueReadBuffer(session->queue, pool, CL_TRUE, origin[0], region[0] * region[1],
                                  data, 0, NULL, event)
            : clEnqueueReadBufferRect(session->queue, pool, CL_TRUE, origin, (size_t[3]){0}, region,
                                      (size_t)buffer->pitch * size, 0, 0, 0, data, 0, NULL, event);
    session->broken |= code != CL_SUCCESS; // it may be a kernel's failure that comes late
    return cn_cl_check(code, "downloading an array");
}

static clnet_status download(clnet_session *session, const cn_buffer *buffer, int64_t replica,
                             void *data) {
    const cn_node *node = cn_node_at(session->plan->graph, buffer->value);
    if (!cn_order_moves(&node->stored.order))
        return download_rows(session, buffer, replica, data);
    void *ordered = malloc((size_t)cn_dense_bytes(buffer));
    clnet_status status =
        ordered ? download_rows(session, buffer, replica, ordered) : CN_OUT_OF_MEMORY();
    if (status == CLNET_OK)
        cn_stored_reorder(node, true, ordered, data);
    free(ordered);
    return status;
}

clnet_status clnet_session_read(clnet_session *session, const char *name, void *data,
                                size_t bytes) {
    const cn_buffer *buffer = NULL;
    CN_TRY(find_array(session, name, data, bytes, &buffer));
    CN_TRY(check_size(session, buffer, bytes));
    double began = cn_clock_seconds();
    for (int64_t replica = 0; bytes > 0 && replica < session->plan->graph->replicas; replica++)
        CN_TRY(download(session, buffer, replica,
                        (unsigned char *)data + replica * cn_dense_bytes(buffer)));
    session->report.run_seconds += cn_clock_seconds() - began;
    return CLNET_OK;
}

static clnet_status read_span(clnet_session *session, int64_t start, int64_t bytes, void *data) {
    const cn_plan *plan = session->plan;
    int64_t total = bytes * plan->graph->replicas;
    double began = cn_clock_seconds();
    cl_int code = clEnqueueReadBufferRect(
        session->queue, session->pools[CN_POOL_STATE], CL_TRUE, (size_t[3]){(size_t)start},
        (size_t[3]){0}, (size_t[3]){(size_t)bytes, (size_t)plan->graph->replicas, 1},
        (size_t)plan->state_bytes, 0, 0, 0, data, 0, NULL,
        cn_time_transfer(session->timing, CN_DOWNLOAD, total));
    session->report.bytes_from_device += total;
    session->report.run_seconds += cn_clock_seconds() - began;
    return cn_cl_check(code, "downloading an array");
}

static clnet_status read_scalars(clnet_session *session, int count, const char *const *names,
                                 unsigned char *values, cn_arena *arena) {
    enum { SIZE = sizeof(float) };
    int64_t replicas = session->plan->graph->replicas;
    int64_t *offsets = CN_NEW(arena, int64_t, count);
    if (!offsets)
        return CLNET_ERROR_MEMORY;
    int64_t start = session->plan->state_bytes;
    int64_t end = 0;
    for (int i = 0; i < count; i++) {
        const cn_buffer *buffer = NULL;
        CN_TRY(find_array(session, names[i], values, SIZE, &buffer));
        CN_TRY(check_size(session, buffer, (size_t)(SIZE * replicas)));
        offsets[i] = buffer->offset;
        start = cn_min(start, buffer->offset);
        end = cn_max(end, buffer->offset + SIZE);
    }
    unsigned char *span = CN_NEW(arena, unsigned char, (end - start) * replicas);
    CN_TRY(span ? read_span(session, start, end - start, span) : CLNET_ERROR_MEMORY);
    for (int64_t replica = 0; replica < replicas; replica++)
        for (int i = 0; i < count; i++)
            memcpy(values + (replica * count + i) * SIZE,
                   span + replica * (end - start) + (offsets[i] - start), SIZE);
    return CLNET_OK;
}

clnet_status cn_session_read_scalars(clnet_session *session, int count, const char *const *names,
                                     void *values) {
    cn_arena arena = {0};
    clnet_status status = read_scalars(session, count, names, values, &arena);
    cn_arena_free(&arena);
    return status;
}
