// For tests that need several devices, which PoCL can make out of one CPU.
#ifndef TESTS_SUPPORT_POCL_H
#define TESTS_SUPPORT_POCL_H

#include <stdbool.h>

enum { EXIT_SKIPPED = 77 }; // as tests/CMakeLists.txt tells ctest

// Makes PoCL the platform, with `devices` such as "basic basic", whichever device was named for the
// tests. Call it before anything else. If PoCL is not there, it says so and returns false.
bool use_pocl(const char *devices);

#endif
