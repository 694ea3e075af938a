// Losses of a batch of outputs, [examples, outputs].
//
// Targets have the same shape. Or they are [examples, 1] beside several outputs, and then hold
// class numbers, each of which stands for a row with a single 1.
#ifndef CN_FRONT_LOSSES_H
#define CN_FRONT_LOSSES_H

#include "graph/build.h"

#include <clnet/model.h>

// What cn_model_apply gave, with the closing softmax that it leaves out, if there is one.
clnet_value cn_restore_softmax(clnet_graph *graph, const clnet_model *model, clnet_value outputs);

// What a loss compares with the targets, given what cn_model_apply gives. That leaves out a model's
// closing softmax, which only cross-entropy has built in.
clnet_value cn_outputs_for_loss(clnet_graph *graph, const clnet_model *model, clnet_loss loss,
                                clnet_value outputs);

// Each example's loss, [examples, 1].
clnet_value cn_example_losses(clnet_graph *graph, clnet_loss loss, clnet_value outputs,
                              clnet_value targets);

// The gradient of their mean with respect to the outputs. Every later stage of a training step
// waits for it, so it is written out in fewer stages than differentiating the loss would give.
clnet_value cn_mean_loss_gradient(clnet_graph *graph, clnet_loss loss, clnet_value outputs,
                                  clnet_value targets);

// Whether each example's first largest output is where its first largest target is.
clnet_value cn_examples_correct(clnet_graph *graph, clnet_value outputs, clnet_value targets);

// For each row, the place of its first largest element, as i32 [examples, 1].
clnet_value cn_first_largest(clnet_graph *g, clnet_value rows);

#endif
