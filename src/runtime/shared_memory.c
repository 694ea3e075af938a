// Buffers that the host can touch, on devices that share its memory. This is the
// one use of OpenCL 2.0, and only where the device reports it.
#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 200
#include "runtime/shared_memory.h"

bool cn_shares_memory(const clnet_device *device, bool during_launches) {
    // An older device refuses the question, which is an answer too.
    cl_device_svm_capabilities kinds = 0;
    cl_bool unified = CL_FALSE;
    cl_device_id id = cn_device_id(device);
    return clGetDeviceInfo(id, CL_DEVICE_SVM_CAPABILITIES, sizeof kinds, &kinds, NULL) ==
               CL_SUCCESS &&
           clGetDeviceInfo(id, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified, NULL) ==
               CL_SUCCESS &&
           unified && (kinds & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) &&
           (!during_launches || (kinds & CL_DEVICE_SVM_ATOMICS));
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
