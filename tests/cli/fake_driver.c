// An OpenCL driver that gets no further than CLNET_TEST_DRIVER says: "no_platform", "no_devices",
// "failing_platform", or else one GPU that fails to open with the code which the variable holds.
#include <CL/cl_icd.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// The loader takes every object to start with its table of functions.
static cl_icd_dispatch functions;
static cl_icd_dispatch *platform = &functions;
static cl_icd_dispatch *device = &functions;

static const char *setting(void) {
    const char *value = getenv("CLNET_TEST_DRIVER");
    return value ? value : "no_devices";
}

static bool is(const char *wanted) {
    return strcmp(setting(), wanted) == 0;
}

static cl_int give(const void *data, size_t bytes, size_t room, void *value, size_t *used) {
    if (value && room < bytes)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, data, bytes);
    if (used)
        *used = bytes;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id id, cl_platform_info name, size_t room, void *value,
                            size_t *used) {
    (void)id;
    const char *text = name == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd" : "Fake";
    return give(text, strlen(text) + 1, room, value, used);
}

static cl_int device_info(cl_device_id id, cl_device_info name, size_t room, void *value,
                          size_t *used) {
    (void)id;
    switch (name) {
    case CL_DEVICE_TYPE: return give(&(cl_ulong){CL_DEVICE_TYPE_GPU}, 8, room, value, used);
    case CL_DEVICE_GLOBAL_MEM_SIZE: return give(&(cl_ulong){1 << 30}, 8, room, value, used);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return give(&(cl_uint){1}, 4, room, value, used);
    default: return give("Fake GPU", sizeof "Fake GPU", room, value, used);
    }
}

static cl_int list_devices(cl_platform_id id, cl_device_type type, cl_uint room,
                           cl_device_id *devices, cl_uint *count) {
    (void)id;
    if (is("failing_platform"))
        return CL_OUT_OF_RESOURCES;
    bool has_one = !is("no_devices") && (type & CL_DEVICE_TYPE_GPU);
    if (count)
        *count = has_one;
    if (has_one && room > 0)
        devices[0] = (cl_device_id)&device;
    return has_one ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *context, cl_int *code) {
    (void)properties, (void)count, (void)devices, (void)notify, (void)context;
    *code = (cl_int)strtol(setting(), NULL, 10);
    return NULL;
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (is("no_platform"))
        return CL_PLATFORM_NOT_FOUND_KHR;
    functions = (cl_icd_dispatch){.clGetPlatformInfo = platform_info,
                                  .clGetDeviceIDs = list_devices,
                                  .clGetDeviceInfo = device_info,
                                  .clCreateContext = create_context};
    if (count)
        *count = 1;
    if (room > 0)
        platforms[0] = (cl_platform_id)&platform;
    return CL_SUCCESS;
}

__attribute__((visibility("default"))) void *clGetExtensionFunctionAddress(const char *func_name) {
    if (strcmp(func_name, "clIcdGetPlatformIDsKHR") == 0)
        return (void *)list_platforms;
    return strcmp(func_name, "clGetPlatformInfo") == 0 ? (void *)platform_info : NULL;
}
