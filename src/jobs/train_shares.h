// A batch that several devices share, in the graph of a training run.
#ifndef CN_JOBS_TRAIN_SHARES_H
#define CN_JOBS_TRAIN_SHARES_H

#include "jobs/train_setup.h"

// This device's examples, of a batch of that pass.
cn_share cn_train_share(const cn_training *training, int which, int64_t size);

// States that are summed over the team, in the middle of each step.
typedef struct {
    clnet_value *parameters; // gradients, and how far statistics move; none for what is frozen
    clnet_value loss;
    clnet_value correct; // if the model classifies
} cn_train_sums;

clnet_status cn_train_sums_add(const cn_training *training, cn_train_sums *sums);

// Sets what the current routine adds to a sum, which is nothing for a share with no examples.
void cn_train_sums_give(clnet_graph *graph, clnet_value sum, cn_share share, clnet_value part);

// Turns a mean over the share into its part of the mean over the batch.
clnet_value cn_weighted_by_share(clnet_graph *graph, clnet_value mean, cn_share share);

#endif
