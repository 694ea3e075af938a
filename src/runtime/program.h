// Compiling OpenCL C, through the program cache on disk.
#ifndef CN_RUNTIME_PROGRAM_H
#define CN_RUNTIME_PROGRAM_H

#include "runtime/device.h"

#include <pthread.h>

// Threads that compile the same source take turns, so that all but the first find it in a cache.
// Returns the mutex to unlock.
pthread_mutex_t *cn_program_lock(const char *source);

// Builds from the cache where it can, and says so in `cached`. A damaged entry is only a warning.
clnet_status cn_program_build(clnet_device *device, const char *source, const char *options,
                              cl_program *program, bool *cached);

// Stores a program that was not cached. Call it once each kernel has been launched, since some
// drivers finish compiling only then. Any failure is only a warning.
void cn_program_store(clnet_device *device, const char *source, const char *options,
                      cl_program program);

#endif
