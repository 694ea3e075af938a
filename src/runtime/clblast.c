// Hands a product stage to CLBlast.
#include "runtime/session.h"

#include <clblast_c.h>
#include <pthread.h>

// CLBlast compiles a routine at its first use, which two threads must not do at once.
static pthread_mutex_t clblast_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    cl_mem pool;
    size_t offset; // in elements
    size_t pitch;
    CLBlastTranspose transpose;
} matrix;

static matrix matrix_of(const clnet_session *session, const cn_routine_plan *routine,
                        const cn_access *access, int row_axis, int column_axis, int64_t replica) {
    const cn_buffer *buffer = &session->plan->buffers.items[access->buffer];
    int64_t replica_bytes = buffer->pool == CN_POOL_STATE     ? session->plan->state_bytes
                            : buffer->pool == CN_POOL_SCRATCH ? routine->scratch_bytes
                                                              : 0;
    int64_t start = (buffer->offset + replica * replica_bytes) / (int64_t)sizeof(float);
    bool by_rows = access->strides[column_axis] == 1;
    return (matrix){session->pools[buffer->pool], (size_t)(start + access->offset),
                    (size_t)access->strides[by_rows ? row_axis : column_axis],
                    by_rows ? CLBlastTransposeNo : CLBlastTransposeYes};
}

static clnet_status check(CLBlastStatusCode code, const char *doing) {
    // CLBlast's own codes lie below OpenCL's.
    if (code <= CLBlastInsufficientMemoryY)
        return CN_FAIL(CLNET_ERROR_DEVICE,
                       "CLBlast failed with code %d while %s; CLNET_GEMM=own avoids it", code,
                       doing);
    return cn_cl_check(code, doing);
}

// Our own scratch buffer saves CLBlast an allocation in every call.
static clnet_status reserve_scratch(clnet_session *session, size_t bytes) {
    if (bytes <= session->clblast_scratch_bytes)
        return CLNET_OK;
    cl_mem smaller = session->clblast_scratch;
    session->report.device_bytes -= (int64_t)session->clblast_scratch_bytes;
    session->clblast_scratch = NULL;
    session->clblast_scratch_bytes = 0;
    if (smaller)
        CN_TRY(cn_cl_check(clReleaseMemObject(smaller), "releasing CLBlast's scratch"));
    CN_TRY(cn_create_buffer(session, (int64_t)bytes, &session->clblast_scratch));
    session->clblast_scratch_bytes = bytes;
    return CLNET_OK;
}

static clnet_status multiply(clnet_session *session, const cn_routine_plan *routine,
                             const cn_stage *stage, int64_t replica) {
    enum { M, N, K };
    const cn_access *accesses = stage->accesses.items;
    matrix a = matrix_of(session, routine, &accesses[0], M, K, replica);
    matrix b = matrix_of(session, routine, &accesses[1], K, N, replica);
    matrix c = matrix_of(session, routine, &accesses[2], M, N, replica);
    size_t m = (size_t)stage->extents[M];
    size_t n = (size_t)stage->extents[N];
    size_t k = (size_t)stage->extents[K];
    size_t bytes = 0;
    CN_TRY(check(CLBlastSGemmTempBufferSize(CLBlastLayoutRowMajor, a.transpose, b.transpose, m, n,
                                            k, a.offset, a.pitch, b.offset, b.pitch, c.offset,
                                            c.pitch, &session->queue, &bytes),
                 "sizing a product"));
    CN_TRY(reserve_scratch(session, bytes));
    session->report.launches++;
    return check(CLBlastSgemmWithTempBuffer(
                     CLBlastLayoutRowMajor, a.transpose, b.transpose, m, n, k, 1, a.pool, a.offset,
                     a.pitch, b.pool, b.offset, b.pitch, 0, c.pool, c.offset, c.pitch,
                     &session->queue, cn_time_kernel(session->timing), session->clblast_scratch),
                 "multiplying matrices");
}

clnet_status cn_enqueue_clblast(clnet_session *session, const cn_routine_plan *routine,
                                const cn_stage *stage) {
    cn_device_note_clblast_use(session->device);
    if (pthread_mutex_lock(&clblast_lock) != 0)
        return CN_FAIL(CLNET_ERROR_INTERNAL, "cannot lock CLBlast");
    clnet_status status = CLNET_OK;
    for (int64_t replica = 0; status == CLNET_OK && replica < session->plan->graph->replicas;
         replica++)
        status = multiply(session, routine, stage, replica);
    (void)pthread_mutex_unlock(&clblast_lock);
    return status;
}
