// Probes' samples on disk, so that memory does not grow with simulated time.
#ifndef CN_JOBS_SPOOL_H
#define CN_JOBS_SPOOL_H

#include "graph/graph.h"
#include "io/checkpoint.h"

#include <clnet/session.h>

typedef struct cn_spool cn_spool;

// For up to `steps` steps of a graph whose probes are f32. `path` is the .npz or checkpoint to
// come, and must outlive the spool. The graph need not.
clnet_status cn_spool_create(const char *path, const clnet_graph *graph, int64_t steps,
                             cn_spool **spool);
void cn_spool_destroy(cn_spool *spool);

clnet_status cn_spool_add(cn_spool *spool, const clnet_samples *samples);

// Writes the samples of the first `steps` steps, with their times.
clnet_status cn_spool_pack(cn_spool *spool, int64_t steps, double dt, bool replica_axis);

// Adds every sample so far to a checkpoint.
clnet_status cn_spool_save(cn_spool *spool, cn_checkpoint_writer *writer);

// Hands the samples of a checkpoint's `steps` steps to the callback, as the run did. It adds none.
clnet_status cn_spool_replay(cn_spool *spool, const cn_checkpoint *checkpoint, int64_t steps,
                             clnet_samples_callback on_samples, void *context);

#endif
