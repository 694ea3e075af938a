// Stands in for the OpenCL calls that ask about devices, and that make and release objects.
#include "faults/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 16, MOST_PROGRAMS = 256 };

typedef struct {
    cl_device_id device;
    cl_context context;
    bool is_open;
} known_context;

typedef struct {
    cl_context context;
    char *source;
    cl_program program;
    bool is_built;
} known_program;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool reusing;
static known_context contexts[MOST_DEVICES];
static known_program programs[MOST_PROGRAMS];

void fault_reuse_programs(void) {
    reusing = true;
}

bool fault_reuses_programs(void) {
    return reusing;
}

// The number of a fault that sets a limit, or no limit.
static uint64_t limit_of(fault_kind kind) {
    fault now = fault_now();
    return now.kind == kind ? (uint64_t)now.number : UINT64_MAX;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names

// ---- Devices

WRAP(clGetPlatformIDs, cl_int, cl_uint room, cl_platform_id *ids, cl_uint *count) {
    MAY_FAIL(clGetPlatformIDs);
    return REAL(clGetPlatformIDs)(room, ids, count);
}

WRAP(clGetPlatformInfo, cl_int, cl_platform_id id, cl_platform_info name, size_t room, void *value,
     size_t *bytes) {
    MAY_FAIL(clGetPlatformInfo);
    return REAL(clGetPlatformInfo)(id, name, room, value, bytes);
}

WRAP(clGetDeviceIDs, cl_int, cl_platform_id platform, cl_device_type type, cl_uint room,
     cl_device_id *ids, cl_uint *count) {
    MAY_FAIL(clGetDeviceIDs);
    return REAL(clGetDeviceIDs)(platform, type, room, ids, count);
}

WRAP(clGetDeviceInfo, cl_int, cl_device_id id, cl_device_info name, size_t room, void *value,
     size_t *bytes) {
    MAY_FAIL(clGetDeviceInfo);
    cl_int code = REAL(clGetDeviceInfo)(id, name, room, value, bytes);
    if (code != CL_SUCCESS || !value)
        return code;
    if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE && *(cl_ulong *)value > limit_of(FAULT_BUFFER))
        *(cl_ulong *)value = limit_of(FAULT_BUFFER);
    if (name == CL_DEVICE_MAX_WORK_GROUP_SIZE && *(size_t *)value > limit_of(FAULT_GROUP))
        *(size_t *)value = limit_of(FAULT_GROUP);
    return code;
}

// As on a GPU in exclusive mode, a device never has two contexts at once.
WRAP(clCreateContext, cl_context, const cl_context_properties *properties, cl_uint count,
     const cl_device_id *devices,
     void(CL_CALLBACK *notify)(const char *, const void *, size_t, void *), void *user,
     cl_int *code) {
    MAY_REFUSE(clCreateContext, code);
    pthread_mutex_lock(&lock);
    known_context *known = contexts;
    while (known->device && known->device != *devices)
        known++;
    cl_context context = NULL;
    if (known->is_open || fault_now().kind == FAULT_BUSY) {
        *code = CL_INVALID_DEVICE;
    } else {
        if (!known->context)
            known->context = REAL(clCreateContext)(properties, count, devices, notify, user, code);
        context = known->context;
        *known = (known_context){*devices, context, context != NULL};
    }
    pthread_mutex_unlock(&lock);
    return ledger_add(context, "clCreateContext");
}

WRAP(clReleaseContext, cl_int, cl_context context) {
    pthread_mutex_lock(&lock);
    for (known_context *known = contexts; known->device; known++)
        if (known->context == context)
            *known = (known_context){known->device, reusing ? context : NULL, false};
    pthread_mutex_unlock(&lock);
    if (reusing)
        (void)clRetainContext(context);
    return RELEASE(clReleaseContext, context);
}

WRAP(clCreateCommandQueue, cl_command_queue, cl_context context, cl_device_id device,
     cl_command_queue_properties properties, cl_int *code) {
    MAY_REFUSE(clCreateCommandQueue, code);
    return ledger_add(REAL(clCreateCommandQueue)(context, device, properties, code),
                      "clCreateCommandQueue");
}

WRAP(clReleaseCommandQueue, cl_int, cl_command_queue queue) {
    return RELEASE(clReleaseCommandQueue, queue);
}

// ---- Memory

WRAP(clCreateBuffer, cl_mem, cl_context context, cl_mem_flags flags, size_t bytes, void *host,
     cl_int *code) {
    MAY_REFUSE(clCreateBuffer, code);
    *code = CL_INVALID_BUFFER_SIZE;
    if (bytes > limit_of(FAULT_BUFFER))
        return NULL;
    return ledger_add(REAL(clCreateBuffer)(context, flags, bytes, host, code), "clCreateBuffer");
}

WRAP(clReleaseMemObject, cl_int, cl_mem buffer) {
    return RELEASE(clReleaseMemObject, buffer);
}

// It has no code to give, so it fails as a lack of memory.
WRAP(clSVMAlloc, void *, cl_context context, cl_svm_mem_flags flags, size_t bytes,
     cl_uint alignment) {
    if (verdict_on("clSVMAlloc") != CL_SUCCESS || bytes > limit_of(FAULT_BUFFER))
        return NULL;
    return ledger_add(REAL(clSVMAlloc)(context, flags, bytes, alignment), "clSVMAlloc");
}

WRAP(clSVMFree, void, cl_context context, void *memory) {
    ledger_release(memory, "clSVMFree");
    REAL(clSVMFree)(context, memory);
}

// ---- Programs

__typeof__(clCreateProgramWithSource) __real_clCreateProgramWithSource;
__typeof__(clRetainProgram) __real_clRetainProgram;
__typeof__(strndup) __real_strndup;

static cl_program reuse_program(cl_context context, const char *source, size_t length,
                                cl_int *code) {
    pthread_mutex_lock(&lock);
    known_program *known = programs;
    while (known->program && (known->context != context || strlen(known->source) != length ||
                              memcmp(known->source, source, length) != 0))
        known++;
    if (known == &programs[MOST_PROGRAMS - 1])
        abort();
    if (!known->program)
        *known = (known_program){
            context, REAL(strndup)(source, length),
            REAL(clCreateProgramWithSource)(context, 1, &source, &length, code), false};
    cl_program program = known->program;
    pthread_mutex_unlock(&lock);
    *code = REAL(clRetainProgram)(program);
    return program;
}

// NULL for one that is not reused.
static known_program *find_program(cl_program program) {
    pthread_mutex_lock(&lock);
    known_program *known = programs;
    while (known->program && known->program != program)
        known++;
    known = known->program ? known : NULL;
    pthread_mutex_unlock(&lock);
    return known;
}

// clnet gives one source, which ends in a zero.
WRAP(clCreateProgramWithSource, cl_program, cl_context context, cl_uint count, const char **sources,
     const size_t *lengths, cl_int *code) {
    MAY_REFUSE(clCreateProgramWithSource, code);
    if (count != 1 || lengths)
        abort();
    cl_program program = NULL;
    if (fault_now().kind == FAULT_WRONG)
        program = REAL(clCreateProgramWithSource)(
            context, 2, (const char *[]){fault_now().macros, *sources}, NULL, code);
    else if (reusing)
        program = reuse_program(context, *sources, strlen(*sources), code);
    else
        program = REAL(clCreateProgramWithSource)(context, 1, sources, NULL, code);
    return ledger_add(program, "clCreateProgramWithSource");
}

WRAP(clCreateProgramWithBinary, cl_program, cl_context context, cl_uint count,
     const cl_device_id *devices, const size_t *lengths, const unsigned char **binaries,
     cl_int *codes, cl_int *code) {
    MAY_REFUSE(clCreateProgramWithBinary, code);
    return ledger_add(reusing ? reuse_program(context, (const char *)*binaries, *lengths, code)
                              : REAL(clCreateProgramWithBinary)(context, count, devices, lengths,
                                                                binaries, codes, code),
                      "clCreateProgramWithBinary");
}

WRAP(clBuildProgram, cl_int, cl_program program, cl_uint count, const cl_device_id *devices,
     const char *options, void(CL_CALLBACK *notify)(cl_program, void *), void *user) {
    MAY_FAIL(clBuildProgram);
    if (fault_now().kind == FAULT_NO_LOG)
        return CL_BUILD_PROGRAM_FAILURE;
    known_program *known = find_program(program);
    if (!known)
        return REAL(clBuildProgram)(program, count, devices, options, notify, user);
    pthread_mutex_lock(&lock);
    cl_int code = known->is_built
                      ? CL_SUCCESS
                      : REAL(clBuildProgram)(program, count, devices, options, notify, user);
    known->is_built = code == CL_SUCCESS;
    pthread_mutex_unlock(&lock);
    return code;
}

WRAP(clGetProgramBuildInfo, cl_int, cl_program program, cl_device_id device,
     cl_program_build_info name, size_t room, void *value, size_t *bytes) {
    MAY_FAIL(clGetProgramBuildInfo);
    if (fault_now().kind != FAULT_NO_LOG || name != CL_PROGRAM_BUILD_LOG)
        return REAL(clGetProgramBuildInfo)(program, device, name, room, value, bytes);
    if (bytes)
        *bytes = limit_of(FAULT_NO_LOG);
    if (value)
        memset(value, 0, room);
    return CL_SUCCESS;
}

WRAP(clGetProgramInfo, cl_int, cl_program program, cl_program_info name, size_t room, void *value,
     size_t *bytes) {
    MAY_FAIL(clGetProgramInfo);
    const known_program *known = find_program(program);
    if (known && name == CL_PROGRAM_BINARY_SIZES)
        *(size_t *)value = strlen(known->source);
    else if (known && name == CL_PROGRAM_BINARIES)
        memcpy(*(void **)value, known->source, strlen(known->source));
    else
        return REAL(clGetProgramInfo)(program, name, room, value, bytes);
    return CL_SUCCESS;
}

WRAP(clRetainProgram, cl_int, cl_program program) {
    MAY_FAIL(clRetainProgram);
    return REAL(clRetainProgram)(ledger_add(program, "clRetainProgram"));
}

WRAP(clReleaseProgram, cl_int, cl_program program) {
    return RELEASE(clReleaseProgram, program);
}

WRAP(clCreateKernel, cl_kernel, cl_program program, const char *name, cl_int *code) {
    MAY_REFUSE(clCreateKernel, code);
    return ledger_add(REAL(clCreateKernel)(program, name, code), "clCreateKernel");
}

WRAP(clGetKernelWorkGroupInfo, cl_int, cl_kernel kernel, cl_device_id device,
     cl_kernel_work_group_info name, size_t room, void *value, size_t *bytes) {
    MAY_FAIL(clGetKernelWorkGroupInfo);
    cl_int code = REAL(clGetKernelWorkGroupInfo)(kernel, device, name, room, value, bytes);
    if (name == CL_KERNEL_WORK_GROUP_SIZE && *(size_t *)value > limit_of(FAULT_GROUP))
        *(size_t *)value = limit_of(FAULT_GROUP);
    return code;
}

WRAP(clSetKernelArg, cl_int, cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
    MAY_FAIL(clSetKernelArg);
    return REAL(clSetKernelArg)(kernel, index, bytes, value);
}

WRAP(clReleaseKernel, cl_int, cl_kernel kernel) {
    return RELEASE(clReleaseKernel, kernel);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
