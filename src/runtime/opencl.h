// The OpenCL headers, and OpenCL's error codes as messages.
#ifndef CN_RUNTIME_OPENCL_H
#define CN_RUNTIME_OPENCL_H

#include "base/error.h"

#include <CL/cl.h>

// CLNET_OK for CL_SUCCESS. Else CLNET_ERROR_DEVICE, with the code's name and what it was `doing`,
// as in "launching a kernel".
clnet_status cn_cl_check(cl_int code, const char *doing);

// Waits for a command. If it failed, the message has the cause.
clnet_status cn_cl_wait(cl_event event, const char *doing);

#endif
