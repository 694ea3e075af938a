// Optimizers as graphs, with PyTorch's formulas and defaults.
#ifndef CN_TRANSFORM_OPTIMIZER_H
#define CN_TRANSFORM_OPTIMIZER_H

#include "graph/build.h"

#include <clnet/train.h>

typedef struct {
    clnet_optimizer kind;
    clnet_value rate;
    double momentum;
    double weight_decay;
    clnet_value steps; // how many came before this one, in all routines together
} cn_optimizer;

double cn_optimizer_default_rate(clnet_optimizer kind);

// The learning rate after `steps` steps, for options that have their defaults filled in.
clnet_value cn_scheduled_rate(clnet_graph *graph, const clnet_train_options *options,
                              int64_t steps_in_epoch, clnet_value steps);

// Scales the gradients alike, so that together they have an L2 norm of at most `limit`.
void cn_clip_gradients(clnet_graph *graph, double limit, int count, clnet_value *gradients);

// Sets the next value of the state `parameter` in the current routine. Its running averages are
// states named after it, which the first call makes and other routines share.
void cn_optimizer_update(clnet_graph *graph, const cn_optimizer *optimizer, clnet_value parameter,
                         clnet_value gradient);

#endif
