// Preloaded into a program, this makes its device a CPU of fixed size that compiles and runs no
// kernels. A job then takes a moment, and reports the same launches, bytes and memory on every
// machine. Its results are zeros.
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define GIBIBYTE (UINT64_C(1) << 30)

enum { UNITS = 2, VECTOR_WIDTH = 8, LARGEST_GROUP = 1024, LOCAL_BYTES = 512 * 1024 };

static bool is_in_clnet(const void *address) {
    Dl_info file;
    return dladdr(address, &file) && strstr(basename(file.dli_fname), "clnet");
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// clnet sizes its launches and spaces its checks by the clock, so it gets one that no busy machine
// moves: each reading is 100 ns after the last.
int clock_gettime(clockid_t clock, struct timespec *now) {
    static atomic_long readings;
    const long in_a_second = 10000000;
    if (clock != CLOCK_MONOTONIC || !is_in_clnet(__builtin_return_address(0)))
        return REAL(clock_gettime)(clock, now);
    long reading = ++readings;
    *now = (struct timespec){reading / in_a_second, 100 * (reading % in_a_second)};
    return 0;
}

cl_int clGetDeviceInfo(cl_device_id id, cl_device_info name, size_t room, void *value,
                       size_t *used) {
    cl_int code = REAL(clGetDeviceInfo)(id, name, room, value, used);
    if (code != CL_SUCCESS || !value)
        return code;
    switch (name) {
    case CL_DEVICE_MAX_COMPUTE_UNITS: *(cl_uint *)value = UNITS; break;
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: *(cl_uint *)value = VECTOR_WIDTH; break;
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: *(size_t *)value = LARGEST_GROUP; break;
    case CL_DEVICE_LOCAL_MEM_SIZE: *(cl_ulong *)value = LOCAL_BYTES; break;
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE: *(cl_ulong *)value = GIBIBYTE / 32; break;
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: *(cl_ulong *)value = 2 * GIBIBYTE; break;
    case CL_DEVICE_GLOBAL_MEM_SIZE: *(cl_ulong *)value = 8 * GIBIBYTE; break;
    case CL_DEVICE_HOST_UNIFIED_MEMORY: *(cl_bool *)value = CL_FALSE; break;
    default: break;
    }
    return code;
}

// The host reads what kernels would have written, and must not find a stray NaN there.
cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                      cl_int *code) {
    if (host)
        return REAL(clCreateBuffer)(context, flags, bytes, host, code);
    void *zeros = calloc(bytes, 1);
    cl_mem buffer = REAL(clCreateBuffer)(context, flags | CL_MEM_COPY_HOST_PTR, bytes, zeros, code);
    free(zeros);
    return buffer;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *ids,
                      const char *options, void(CL_CALLBACK *notify)(cl_program, void *),
                      void *user) {
    return CL_SUCCESS;
}

// Its program stands for a kernel.
cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *code) {
    *code = clRetainProgram(program);
    return (cl_kernel)program;
}

cl_int clReleaseKernel(cl_kernel kernel) {
    return clReleaseProgram((cl_program)kernel);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id id, cl_kernel_work_group_info name,
                                size_t room, void *value, size_t *used) {
    if (name != CL_KERNEL_WORK_GROUP_SIZE)
        return CL_INVALID_VALUE;
    *(size_t *)value = LARGEST_GROUP;
    return CL_SUCCESS;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
    return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *grid, const size_t *group,
                              cl_uint wait_count, const cl_event *waits, cl_event *event) {
    bool is_ordered = wait_count > 0 || event;
    return is_ordered ? clEnqueueMarkerWithWaitList(queue, wait_count, waits, event) : CL_SUCCESS;
}
// NOLINTEND(misc-unused-parameters)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
