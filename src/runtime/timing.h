// Times a session's commands for its profile. Each function below gives the `event` argument of one
// clEnqueue call, which is NULL where there is no profile.
#ifndef CN_RUNTIME_TIMING_H
#define CN_RUNTIME_TIMING_H

#include "runtime/opencl.h"
#include "runtime/profile.h"
#include "runtime/strands.h"

typedef struct cn_timing cn_timing;

// For a session that is ready to run, and whose queues keep times.
clnet_status cn_timing_create(clnet_profile *profile, const cn_plan *plan, bool on_cpu,
                              const clnet_report *report, cn_timing **timing);

// Adds the commands that are still queued. Call it while the queues exist.
void cn_timing_destroy(cn_timing *timing);

// Says which launch the next kernels belong to, and counts its work.
void cn_timing_begin_launch(cn_timing *timing, int routine, int launch, int64_t first_step,
                            int64_t steps);

// The same for strands. Their launch counts as one of the first routine that has the first's name.
void cn_timing_begin_strands(cn_timing *timing, const cn_strands *strands, int64_t groups);

// Says that the host now turns to other things than launching.
void cn_timing_end_batch(cn_timing *timing);

cl_event *cn_time_kernel(cn_timing *timing);
cl_event *cn_time_transfer(cn_timing *timing, cn_command_kind kind, int64_t bytes);

#endif
