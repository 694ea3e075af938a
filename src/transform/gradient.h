// Reverse-mode differentiation, which adds its nodes to the same graph.
#ifndef CN_TRANSFORM_GRADIENT_H
#define CN_TRANSFORM_GRADIENT_H

#include "graph/build.h"

// As clnet_gradients, for a loss whose own gradient with respect to `output` is `seed`.
void cn_backpropagate(clnet_graph *graph, clnet_value output, clnet_value seed, int count,
                      const clnet_value *values, clnet_value *gradients);

// ---- The walk

// What it knows of one value.
typedef struct {
    bool leads;           // to a target, along a path that carries gradient
    clnet_value gradient; // the sum of the shares so far
} cn_flow;

// Whether gradient passes from a node through that one of its inputs to a target.
bool cn_gradient_passes(const clnet_graph *graph, const cn_flow *flows, const cn_node *node,
                        int input);

// Names the values added from now on as part of a node's gradient.
void cn_gradient_label(clnet_graph *graph, const cn_node *node);

// Marks the carries whose next values lead to a target. True if any was not yet marked.
bool cn_scan_spread_leads(const clnet_graph *graph, cn_flow *flows, clnet_value loop);

// Adds a reverse scan, which passes the gradients of a scan's results to all that the scan reads.
void cn_scan_share_out(clnet_graph *graph, cn_flow *flows, clnet_value loop, clnet_value output);

// ---- The rules

// Whether any gradient passes from a node to that one of its inputs.
bool cn_gradient_flows(const clnet_graph *graph, const cn_node *node, int input);

// The parts of a concat before the one in hand, so that they are not added up again for each. Start
// it at zero for each value, and ask for that value's inputs in order.
typedef struct {
    int count;
    int64_t size;
} cn_parts_passed;

// Given the gradient of `value`, its share for one input, in that input's type and shape.
clnet_value cn_gradient_rule(clnet_graph *graph, clnet_value value, int input, clnet_value gradient,
                             cn_parts_passed *passed);

// The same for a map, before the sum over the axes that the input was broadcast along.
clnet_value cn_gradient_map_rule(clnet_graph *graph, clnet_value value, int input,
                                 clnet_value gradient);

#endif
