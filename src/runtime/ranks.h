// Exchanges among the processes of a job, through the caller's callbacks.
//
// Each starts with a small round in which every rank says what it is about to do. A rank that has
// failed joins one more round, whichever the others are in, and so ends the job on all of them.
#ifndef CN_RUNTIME_RANKS_H
#define CN_RUNTIME_RANKS_H

#include "base/error.h"

#include <clnet/team.h>

typedef struct {
    clnet_collective collective;
    cn_first_error failure; // that all ranks know of; no exchange is made until the job is finished
} cn_ranks;

clnet_status cn_ranks_init(cn_ranks *ranks, const clnet_collective *collective);

clnet_status cn_ranks_sum(cn_ranks *ranks, float *values, int64_t count);
clnet_status cn_ranks_broadcast(cn_ranks *ranks, int root, void *data, int64_t bytes);

// Takes this rank's status and message, and gives those of the job: the failure of the lowest rank
// that has one, else CLNET_INTERRUPTED if any rank was.
clnet_status cn_ranks_agree(cn_ranks *ranks, clnet_status status);

// The same at the end of a job, after which the ranks are ready for another.
clnet_status cn_ranks_finish(cn_ranks *ranks, clnet_status status);

static inline bool cn_is_failure(clnet_status status) {
    return status != CLNET_OK && status != CLNET_INTERRUPTED;
}

#endif
