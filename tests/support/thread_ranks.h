// Ranks that are threads of this process, on a collective as strict as MPI's: it hangs if a rank
// stays away, and fails if their calls differ.
#ifndef TESTS_SUPPORT_THREAD_RANKS_H
#define TESTS_SUPPORT_THREAD_RANKS_H

#include "base/error.h"

#include <clnet/team.h>

enum { MOST_THREAD_RANKS = 4 };

// It must not use cmocka's assertions, which are for one thread.
typedef clnet_status (*rank_job)(clnet_device *device, int rank, void *context);

// Each rank opens `devices`, runs the job and closes them. `results` gets how each ended.
void run_thread_ranks(int ranks, const char *devices, rank_job job, void *context,
                      cn_first_error *results);

// The same, but each rank says that it is alone on its machine.
void run_thread_machines(int ranks, const char *devices, rank_job job, void *context,
                         cn_first_error *results);

#endif
