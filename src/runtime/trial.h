// Running a small fixed kernel, outside any session and its report.
#ifndef CN_RUNTIME_TRIAL_H
#define CN_RUNTIME_TRIAL_H

#include "runtime/device.h"

// Starts as {0}. Each kernel takes the buffer and a count of turns.
typedef struct {
    clnet_device *device;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
    size_t group; // work-items
    cl_mem buffer;
} cn_trial;

// The program is not stored in the cache, since fetching its binary costs more than compiling it.
clnet_status cn_trial_open(cn_trial *trial, clnet_device *device, const char *source,
                           const char *more_options);

// These replace the trial's kernel or buffer. The group is a power of two.
clnet_status cn_trial_use_kernel(cn_trial *trial, const char *name, size_t largest_group);
clnet_status cn_trial_use_buffer(cn_trial *trial, size_t bytes);

// These two wait for the transfer.
clnet_status cn_trial_write(cn_trial *trial, const void *data, size_t bytes);
clnet_status cn_trial_read(cn_trial *trial, void *data, size_t bytes);

// Queues the kernel `launches` times, and waits for the last.
clnet_status cn_trial_run(cn_trial *trial, size_t groups, cl_uint turns, int64_t launches);

// Also after a failure.
void cn_trial_close(cn_trial *trial);

#endif
