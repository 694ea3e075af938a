// A training run before it meets a device: its checked settings, and its graph.
#ifndef CN_JOBS_TRAIN_SETUP_H
#define CN_JOBS_TRAIN_SETUP_H

#include "front/model.h"
#include "io/dataset.h"

#include <clnet/train.h>

// States of the graph, both i64 scalars.
#define CN_TRAIN_STEPS "optimizer steps"
#define CN_TRAIN_FINITE_STEPS "steps with a finite loss"

// One walk through a part of the data: full batches, and then perhaps a short one.
typedef struct {
    const cn_examples *examples;
    int64_t batch;
    int full_routine;
    int short_routine;       // only if the batch does not divide the count
    const char *loss_sum;    // the name of an f32 state, which each walk starts afresh
    const char *correct_sum; // likewise, of an i32 state; NULL unless the model classifies
} cn_train_pass;

typedef struct {
    const clnet_model *model;
    const clnet_data *data;
    clnet_train_options options; // with every default filled in
    bool classifies;
    clnet_graph *graph;
    cn_train_pass train;
    cn_train_pass test; // its batch is 0 without a test part
} cn_training;

// Checks the options, and that the model suits the data, whose values may be NULL for a plan.
clnet_status cn_training_check(cn_training *training, const clnet_model *model,
                               const clnet_data *data, const clnet_train_options *options);

// Builds the graph, which borrows the data. Destroy it whether or not this succeeds.
clnet_status cn_training_build(cn_training *training);

// The options with their defaults, but for the scale, which depends on the data.
clnet_status cn_train_options_read(const clnet_model *model, const clnet_train_options *given,
                                   clnet_train_options *options);

#endif
