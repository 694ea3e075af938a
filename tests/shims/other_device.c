// Lets the device tests plan as if for other hardware, while the kernels still run on this device.
// The linker sends the library's clGetDeviceInfo here. CLNET_TEST_DEVICE is "UNITS,WIDTH", where a
// width of 1 stands for a GPU. Such a device does not share the host's memory.
#include "runtime/opencl.h"

#include <stdbool.h>
#include <stdlib.h>

// Until a device is opened each keeps its own type, by which it may be chosen.
static bool is_opened;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
typedef void(CL_CALLBACK *listener)(const char *, const void *, size_t, void *);

cl_context __real_clCreateContext(const cl_context_properties *properties, cl_uint count,
                                  const cl_device_id *ids, listener notify, void *user,
                                  cl_int *code);

cl_context __wrap_clCreateContext(const cl_context_properties *properties, cl_uint count,
                                  const cl_device_id *ids, listener notify, void *user,
                                  cl_int *code) {
    is_opened = true;
    return __real_clCreateContext(properties, count, ids, notify, user, code);
}

cl_int __real_clGetDeviceInfo(cl_device_id id, cl_device_info name, size_t size, void *value,
                              size_t *size_used);

cl_int __wrap_clGetDeviceInfo(cl_device_id id, cl_device_info name, size_t size, void *value,
                              size_t *size_used) {
    cl_int code = __real_clGetDeviceInfo(id, name, size, value, size_used);
    const char *described = getenv("CLNET_TEST_DEVICE");
    if (code != CL_SUCCESS || !value || !described)
        return code;
    char *comma = NULL;
    cl_uint units = (cl_uint)strtoul(described, &comma, 10);
    cl_uint width = *comma ? (cl_uint)strtoul(comma + 1, NULL, 10) : 1;
    if (name == CL_DEVICE_MAX_COMPUTE_UNITS)
        *(cl_uint *)value = units;
    if (name == CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)
        *(cl_uint *)value = width;
    if (name == CL_DEVICE_HOST_UNIFIED_MEMORY)
        *(cl_bool *)value = CL_FALSE;
    if (name == CL_DEVICE_TYPE && is_opened)
        *(cl_device_type *)value = width == 1 ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
    return code;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
