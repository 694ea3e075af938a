// Optimizers as graphs, with PyTorch's formulas and defaults.
#ifndef CN_TRANSFORM_OPTIMIZER_H
#define CN_TRANSFORM_OPTIMIZER_H

#include "graph/build.h"

#include <clnet/train.h>

typedef struct {
    clnet_optimizer kind;
    double learning_rate;
    double momentum;
    clnet_value steps; // how many came before this one, in all routines together
} cn_optimizer;

double cn_optimizer_default_rate(clnet_optimizer kind);

// Sets the next value of the state `parameter` in the current routine. Its running averages are
// states named after it, which the first call makes and other routines share.
void cn_optimizer_update(clnet_graph *graph, const cn_optimizer *optimizer, clnet_value parameter,
                         clnet_value gradient);

#endif
