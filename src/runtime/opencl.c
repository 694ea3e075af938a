#include "runtime/opencl.h"

#include "base/numbers.h"

#include <CL/cl_ext.h>

#define NAMED(code) code, #code

static const char too_large[] = "; the device is out of memory, so try a smaller model or batch, "
                                "fewer replicas, or another device";

static const struct {
    cl_int code;
    const char *name;
    const char *advice;
} known_codes[] = {
    {NAMED(CL_DEVICE_NOT_FOUND), ""},
    {NAMED(CL_DEVICE_NOT_AVAILABLE), "; another process may hold the device"},
    {NAMED(CL_COMPILER_NOT_AVAILABLE), "; the driver's compiler is not installed"},
    {NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE), too_large},
    {NAMED(CL_OUT_OF_RESOURCES), "; the device is out of memory, or an earlier kernel failed"},
    {NAMED(CL_OUT_OF_HOST_MEMORY), "; the driver is out of host memory"},
    {NAMED(CL_PROFILING_INFO_NOT_AVAILABLE), ""},
    {NAMED(CL_MEM_COPY_OVERLAP), ""},
    {NAMED(CL_BUILD_PROGRAM_FAILURE), ""},
    {NAMED(CL_MAP_FAILURE), ""},
    {NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET), ""},
    {NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST), "; an earlier command failed"},
    {NAMED(CL_INVALID_VALUE), ""},
    {NAMED(CL_INVALID_DEVICE_TYPE), ""},
    {NAMED(CL_INVALID_PLATFORM), ""},
    {NAMED(CL_INVALID_DEVICE), "; in exclusive mode, another process may hold the device"},
    {NAMED(CL_INVALID_CONTEXT), ""},
    {NAMED(CL_INVALID_QUEUE_PROPERTIES), ""},
    {NAMED(CL_INVALID_COMMAND_QUEUE), "; a kernel failed, or a display's watchdog stopped it"},
    {NAMED(CL_INVALID_HOST_PTR), ""},
    {NAMED(CL_INVALID_MEM_OBJECT), ""},
    {NAMED(CL_INVALID_BINARY), ""},
    {NAMED(CL_INVALID_BUILD_OPTIONS), ""},
    {NAMED(CL_INVALID_PROGRAM), ""},
    {NAMED(CL_INVALID_PROGRAM_EXECUTABLE), ""},
    {NAMED(CL_INVALID_KERNEL_NAME), ""},
    {NAMED(CL_INVALID_KERNEL_DEFINITION), ""},
    {NAMED(CL_INVALID_KERNEL), ""},
    {NAMED(CL_INVALID_ARG_INDEX), ""},
    {NAMED(CL_INVALID_ARG_VALUE), ""},
    {NAMED(CL_INVALID_ARG_SIZE), ""},
    {NAMED(CL_INVALID_KERNEL_ARGS), ""},
    {NAMED(CL_INVALID_WORK_DIMENSION), ""},
    {NAMED(CL_INVALID_WORK_GROUP_SIZE), ""},
    {NAMED(CL_INVALID_WORK_ITEM_SIZE), ""},
    {NAMED(CL_INVALID_GLOBAL_OFFSET), ""},
    {NAMED(CL_INVALID_EVENT_WAIT_LIST), ""},
    {NAMED(CL_INVALID_EVENT), ""},
    {NAMED(CL_INVALID_OPERATION), ""},
    {NAMED(CL_INVALID_BUFFER_SIZE), too_large},
    {NAMED(CL_INVALID_GLOBAL_WORK_SIZE), ""},
    {NAMED(CL_INVALID_PROPERTY), ""},
    {NAMED(CL_PLATFORM_NOT_FOUND_KHR), "; no OpenCL driver is installed"},
};

clnet_status cn_cl_check(cl_int code, const char *doing) {
    if (code == CL_SUCCESS)
        return CLNET_OK;
    for (int i = 0; i < CN_COUNT(known_codes); i++)
        if (known_codes[i].code == code)
            return CN_FAIL(CLNET_ERROR_DEVICE, "OpenCL failed while %s: %s (%d)%s", doing,
                           known_codes[i].name, code, known_codes[i].advice);
    return CN_FAIL(CLNET_ERROR_DEVICE,
                   "OpenCL failed while %s: code %d, which is the driver's own; look in the "
                   "system's log (dmesg) for the cause",
                   doing, code);
}

clnet_status cn_cl_wait(cl_event event, const char *doing) {
    cl_int code = clWaitForEvents(1, &event);
    cl_int cause = CL_COMPLETE;
    if (code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST &&
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof cause, &cause, NULL) ==
            CL_SUCCESS &&
        cause < 0)
        code = cause;
    return cn_cl_check(code, doing);
}
