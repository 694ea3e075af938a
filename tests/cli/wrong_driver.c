// Linked into a copy of clnet-run, this stands for a driver with a faulty fma and sqrt, or with the
// fault that CLNET_TEST_FAULT spells as macros.
#include "runtime/opencl.h"

#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(clCreateProgramWithSource) __real_clCreateProgramWithSource;

cl_program __wrap_clCreateProgramWithSource(cl_context context, cl_uint count, const char **sources,
                                            const size_t *lengths, cl_int *code) {
    const char *fault = getenv("CLNET_TEST_FAULT");
    const char *parts[] = {fault ? fault
                                 : "#undef fma\n#define fma(a, b, c) (c)\n"
                                   "#undef sqrt\n#define sqrt(x) (-(x))\n",
                           sources[0]};
    return __real_clCreateProgramWithSource(context, count == 1 ? 2 : 0, parts, lengths, code);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
