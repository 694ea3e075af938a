// Buffers that the host can touch, on devices that share its memory. This is the
// one use of OpenCL 2.0, and only where the device reports it.
#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 200
#include "runtime/shared_memory.h"

// A device of another version refuses the question, which is an answer too.
static clnet_status ask(const clnet_device *device, cl_device_info name, size_t bytes,
                        void *answer) {
    cl_int code = clGetDeviceInfo(cn_device_id(device), name, bytes, answer, NULL);
    return code == CL_INVALID_VALUE ? CLNET_OK
                                    : cn_cl_check(code, "asking about the device's memory");
}

clnet_status cn_find_sharing(const clnet_device *device, cn_sharing *sharing) {
    cl_device_svm_capabilities kinds = 0;
    cl_bool unified = CL_FALSE;
    CN_TRY(ask(device, CL_DEVICE_SVM_CAPABILITIES, sizeof kinds, &kinds));
    CN_TRY(ask(device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified));
    *sharing = !unified || !(kinds & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) ? CN_SHARES_NOTHING
               : kinds & CL_DEVICE_SVM_ATOMICS                        ? CN_SHARES_DURING_LAUNCHES
                                                                      : CN_SHARES_BETWEEN_LAUNCHES;
    return CLNET_OK;
}

cl_mem cn_shared_buffer(const clnet_device *device, size_t bytes, bool during_launches,
                        unsigned char **host, cl_int *code) {
    cl_context context = cn_device_context(device);
    *host = clSVMAlloc(context,
                       CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER |
                           (during_launches ? CL_MEM_SVM_ATOMICS : 0),
                       bytes, 0);
    *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return *host ? clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes, *host,
                                  code)
                 : NULL;
}

void cn_free_shared(const clnet_device *device, unsigned char *host) {
    if (host)
        clSVMFree(cn_device_context(device), host);
}
