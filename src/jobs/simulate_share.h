// One worker's part of a simulation's replicas. The workers run in lockstep, a stretch of steps at
// a time, and worker 0 joins their samples and states into what one device would have had.
#ifndef CN_JOBS_SIMULATE_SHARE_H
#define CN_JOBS_SIMULATE_SHARE_H

#include "base/text.h"
#include "graph/graph.h"
#include "io/checkpoint.h"
#include "runtime/team.h"

typedef struct {
    const char *name;
    int64_t period;
    int64_t elements;
    int64_t start; // of its samples within a stretch's, in floats for each replica
} cn_shared_probe;

// Starts as {0}.
typedef struct {
    cn_worker *worker;
    int64_t replicas; // of all workers
    int64_t first;    // this worker's
    int64_t count;
    clnet_session *session; // the job sets it; NULL for a worker with no replica
    int64_t steps;          // done so far
    double waited;          // seconds

    cn_arena arena;
    CN_LIST(cn_shared_probe) probes; // none if no samples are wanted
    int64_t stretch;                 // steps
    int64_t longest_stretch;
    float *own;    // a stretch's samples, as [probe][sample][replica][element]
    float *joined; // worker 0's: the same for all replicas
} cn_replicas;

// Every worker calls each of these, in the same order.

// `whole` is the graph for all replicas. Worker 0's `wants_samples` counts.
clnet_status cn_replicas_start(cn_replicas *share, cn_worker *worker, const clnet_graph *whole,
                               bool wants_samples);

// As clnet_session_run. Only worker 0 gets samples, and any worker's on_progress stops all.
clnet_status cn_replicas_run(cn_replicas *share, int64_t steps, const clnet_run_options *options);

// Leaves the worker's report and shares, and unless the run ended in a failure worker 0's advice.
// Returns how the run ended.
clnet_status cn_replicas_account(cn_replicas *share, clnet_status status, cn_phrase *advice);

void cn_replicas_free(cn_replicas *share);

// ---- simulate_states.c. Worker 0 saves or restores, and the others serve it until it dismisses
// them or fails.

clnet_status cn_replicas_save(cn_replicas *share, cn_checkpoint_writer *writer);
clnet_status cn_replicas_restore(cn_replicas *share, const cn_checkpoint *checkpoint);
clnet_status cn_replicas_dismiss(cn_replicas *share);
clnet_status cn_replicas_serve(cn_replicas *share);

#endif
