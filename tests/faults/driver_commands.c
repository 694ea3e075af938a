// Stands in for the OpenCL calls that queue commands, and that wait for them.
#include "faults/driver.h"

#include <clblast_c.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
__typeof__(clEnqueueMarkerWithWaitList) __real_clEnqueueMarkerWithWaitList;

// The last arguments of every command.
#define ORDER cl_uint wait_count, const cl_event *waits, cl_event *event
#define PASS_ORDER wait_count, waits, event

#define RECTANGLE                                                                                  \
    const size_t *origin, const size_t *other_origin, const size_t *region, size_t row,            \
        size_t slice, size_t other_row, size_t other_slice
#define PASS_RECTANGLE origin, other_origin, region, row, slice, other_row, other_slice

// What a wait gives: the late fault's code, once a command has been dropped.
static cl_int late_code(void) {
    fault now = fault_now();
    return now.kind == FAULT_LATE && fault_has_struck() ? now.code : CL_SUCCESS;
}

static cl_int note_event(cl_int code, cl_event *event, const char *call) {
    if (code == CL_SUCCESS && event)
        (void)ledger_add(*event, call);
    return code;
}

// A marker takes the place of a command that does not block.
static cl_int drop(cl_command_queue queue, cl_bool blocks, cl_event *event) {
    return blocks ? late_code() : REAL(clEnqueueMarkerWithWaitList)(queue, 0, NULL, event);
}

// The body of a stand-in, which has `queue` and `event`.
#define COMMAND(name, blocks, ...)                                                                 \
    MAY_FAIL(name);                                                                                \
    return note_event(fault_strikes(FAULT_LATE, #name) ? drop(queue, blocks, event)                \
                                                       : REAL(name)(__VA_ARGS__),                  \
                      event, #name)

WRAP(clEnqueueNDRangeKernel, cl_int, cl_command_queue queue, cl_kernel kernel, cl_uint rank,
     const size_t *offset, const size_t *grid, const size_t *group, ORDER) {
    fault now = fault_now();
    if (now.kind == FAULT_GROUP && group[0] > (size_t)now.number)
        return CL_INVALID_WORK_GROUP_SIZE;
    COMMAND(clEnqueueNDRangeKernel, false, queue, kernel, rank, offset, grid, group, PASS_ORDER);
}

WRAP(clEnqueueMarkerWithWaitList, cl_int, cl_command_queue queue, ORDER) {
    COMMAND(clEnqueueMarkerWithWaitList, false, queue, PASS_ORDER);
}

WRAP(clEnqueueFillBuffer, cl_int, cl_command_queue queue, cl_mem buffer, const void *pattern,
     size_t pattern_bytes, size_t offset, size_t bytes, ORDER) {
    COMMAND(clEnqueueFillBuffer, false, queue, buffer, pattern, pattern_bytes, offset, bytes,
            PASS_ORDER);
}

WRAP(clEnqueueReadBuffer, cl_int, cl_command_queue queue, cl_mem buffer, cl_bool blocks,
     size_t offset, size_t bytes, void *data, ORDER) {
    COMMAND(clEnqueueReadBuffer, blocks, queue, buffer, blocks, offset, bytes, data, PASS_ORDER);
}

WRAP(clEnqueueWriteBuffer, cl_int, cl_command_queue queue, cl_mem buffer, cl_bool blocks,
     size_t offset, size_t bytes, const void *data, ORDER) {
    COMMAND(clEnqueueWriteBuffer, blocks, queue, buffer, blocks, offset, bytes, data, PASS_ORDER);
}

WRAP(clEnqueueCopyBuffer, cl_int, cl_command_queue queue, cl_mem from, cl_mem to,
     size_t from_offset, size_t to_offset, size_t bytes, ORDER) {
    COMMAND(clEnqueueCopyBuffer, false, queue, from, to, from_offset, to_offset, bytes, PASS_ORDER);
}

WRAP(clEnqueueReadBufferRect, cl_int, cl_command_queue queue, cl_mem buffer, cl_bool blocks,
     RECTANGLE, void *data, ORDER) {
    COMMAND(clEnqueueReadBufferRect, blocks, queue, buffer, blocks, PASS_RECTANGLE, data,
            PASS_ORDER);
}

WRAP(clEnqueueWriteBufferRect, cl_int, cl_command_queue queue, cl_mem buffer, cl_bool blocks,
     RECTANGLE, const void *data, ORDER) {
    COMMAND(clEnqueueWriteBufferRect, blocks, queue, buffer, blocks, PASS_RECTANGLE, data,
            PASS_ORDER);
}

WRAP(clEnqueueCopyBufferRect, cl_int, cl_command_queue queue, cl_mem from, cl_mem to, RECTANGLE,
     ORDER) {
    COMMAND(clEnqueueCopyBufferRect, false, queue, from, to, PASS_RECTANGLE, PASS_ORDER);
}

WRAP(clEnqueueMapBuffer, void *, cl_command_queue queue, cl_mem buffer, cl_bool blocks,
     cl_map_flags flags, size_t offset, size_t bytes, ORDER, cl_int *code) {
    MAY_REFUSE(clEnqueueMapBuffer, code);
    if (fault_strikes(FAULT_LATE, "clEnqueueMapBuffer")) {
        *code = late_code();
        return NULL;
    }
    void *mapped =
        REAL(clEnqueueMapBuffer)(queue, buffer, blocks, flags, offset, bytes, PASS_ORDER, code);
    (void)note_event(*code, event, "clEnqueueMapBuffer");
    return ledger_add(mapped, "clEnqueueMapBuffer");
}

// Like a release, this happens even if it is to fail.
WRAP(clEnqueueUnmapMemObject, cl_int, cl_command_queue queue, cl_mem buffer, void *mapped, ORDER) {
    ledger_release(mapped, "clEnqueueUnmapMemObject");
    cl_int code = note_event(REAL(clEnqueueUnmapMemObject)(queue, buffer, mapped, PASS_ORDER),
                             event, "clEnqueueUnmapMemObject");
    MAY_FAIL(clEnqueueUnmapMemObject);
    return code;
}

// ---- CLBlast, which passes OpenCL's codes on

WRAP(CLBlastSGemmTempBufferSize, CLBlastStatusCode, CLBlastLayout layout, CLBlastTranspose a_turn,
     CLBlastTranspose b_turn, size_t m, size_t n, size_t k, size_t a_offset, size_t a_pitch,
     size_t b_offset, size_t b_pitch, size_t c_offset, size_t c_pitch, cl_command_queue *queue,
     size_t *bytes) {
    MAY_FAIL(CLBlastSGemmTempBufferSize);
    return REAL(CLBlastSGemmTempBufferSize)(layout, a_turn, b_turn, m, n, k, a_offset, a_pitch,
                                            b_offset, b_pitch, c_offset, c_pitch, queue, bytes);
}

WRAP(CLBlastSgemmWithTempBuffer, CLBlastStatusCode, CLBlastLayout layout, CLBlastTranspose a_turn,
     CLBlastTranspose b_turn, size_t m, size_t n, size_t k, float alpha, cl_mem a, size_t a_offset,
     size_t a_pitch, cl_mem b, size_t b_offset, size_t b_pitch, float beta, cl_mem c,
     size_t c_offset, size_t c_pitch, cl_command_queue *queues, cl_event *event, cl_mem scratch) {
    cl_command_queue queue = *queues;
    COMMAND(CLBlastSgemmWithTempBuffer, false, layout, a_turn, b_turn, m, n, k, alpha, a, a_offset,
            a_pitch, b, b_offset, b_pitch, beta, c, c_offset, c_pitch, queues, event, scratch);
}

WRAP(CLBlastClearCache, CLBlastStatusCode, void) {
    return fault_reuses_programs() ? CLBlastSuccess : REAL(CLBlastClearCache)();
}

// ---- Waits

WRAP(clFlush, cl_int, cl_command_queue queue) {
    MAY_FAIL(clFlush);
    return REAL(clFlush)(queue);
}

// A device that has failed is idle, so this waits even if it is to fail.
WRAP(clFinish, cl_int, cl_command_queue queue) {
    cl_int code = REAL(clFinish)(queue);
    MAY_FAIL(clFinish);
    return code == CL_SUCCESS ? late_code() : code;
}

// NVIDIA gives the cause here. For a lack of memory this does as the standard says, and leaves the
// cause in the event's status.
WRAP(clWaitForEvents, cl_int, cl_uint count, const cl_event *events) {
    MAY_FAIL(clWaitForEvents);
    cl_int code = REAL(clWaitForEvents)(count, events);
    if (late_code() == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    return code == CL_SUCCESS ? late_code() : code;
}

// It waits first, so that the number of calls does not depend on timing.
WRAP(clGetEventInfo, cl_int, cl_event event, cl_event_info name, size_t room, void *value,
     size_t *bytes) {
    MAY_FAIL(clGetEventInfo);
    (void)REAL(clWaitForEvents)(1, &event);
    cl_int code = REAL(clGetEventInfo)(event, name, room, value, bytes);
    if (name != CL_EVENT_COMMAND_EXECUTION_STATUS || late_code() == CL_SUCCESS)
        return code;
    if (late_code() > 0) // a status can only hold a negative code
        return late_code();
    *(cl_int *)value = late_code();
    return code;
}

WRAP(clGetEventProfilingInfo, cl_int, cl_event event, cl_profiling_info name, size_t room,
     void *value, size_t *bytes) {
    MAY_FAIL(clGetEventProfilingInfo);
    return REAL(clGetEventProfilingInfo)(event, name, room, value, bytes);
}

WRAP(clReleaseEvent, cl_int, cl_event event) {
    return RELEASE(clReleaseEvent, event);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
