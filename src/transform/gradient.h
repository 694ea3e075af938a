// Reverse-mode differentiation, which adds its nodes to the same graph.
#ifndef CN_TRANSFORM_GRADIENT_H
#define CN_TRANSFORM_GRADIENT_H

#include "graph/build.h"

// As clnet_gradients, for a loss whose own gradient with respect to `output` is `seed`.
void cn_backpropagate(clnet_graph *graph, clnet_value output, clnet_value seed, int count,
                      const clnet_value *values, clnet_value *gradients);

// ---- The rules

// Whether any gradient passes from a node to that one of its inputs.
bool cn_gradient_flows(const clnet_graph *graph, const cn_node *node, int input);

// Given the gradient of `value`, its share for one input, in that input's type and shape.
clnet_value cn_gradient_rule(clnet_graph *graph, clnet_value value, int input,
                             clnet_value gradient);

// The same for a map, before the sum over the axes that the input was broadcast along.
clnet_value cn_gradient_map_rule(clnet_graph *graph, clnet_value value, int input,
                                 clnet_value gradient);

#endif
