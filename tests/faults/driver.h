// What the stand-ins for OpenCL share.
#ifndef TESTS_FAULTS_DRIVER_H
#define TESTS_FAULTS_DRIVER_H

#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "faults/layer.h"

#include <CL/cl.h>

// Counts a call, and gives the code that it must fail with, or CL_SUCCESS.
static inline cl_int verdict_on(const char *call) {
    return fault_strikes(FAULT_CALL, call) || fault_strikes(FAULT_LOST, call) ? fault_now().code
                                                                              : CL_SUCCESS;
}

// Returns from a stand-in if its call must fail.
#define MAY_FAIL(name)                                                                             \
    do {                                                                                           \
        cl_int verdict = verdict_on(#name);                                                        \
        if (verdict != CL_SUCCESS)                                                                 \
            return verdict;                                                                        \
    } while (0)

// The same, for a call that returns an object. clnet must always ask for the code.
#define MAY_REFUSE(name, code)                                                                     \
    do {                                                                                           \
        *(code) = verdict_on(#name);                                                               \
        if (*(code) != CL_SUCCESS)                                                                 \
            return NULL;                                                                           \
    } while (0)

// A release that is to fail still happens, since its caller can do no more.
#define RELEASE(name, object)                                                                      \
    (ledger_release(object, #name), (void)REAL(name)(object), verdict_on(#name))

#endif
