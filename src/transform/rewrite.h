// What passes from one graph to another share.
#ifndef CN_TRANSFORM_REWRITE_H
#define CN_TRANSFORM_REWRITE_H

#include "graph/build.h"

typedef struct {
    cn_arena arena;
    const clnet_graph *from;
    clnet_graph *to;     // borrows the data of `from`'s constants and states
    bool *needed;        // by old value: whether any effect uses it. Inputs and states always stay.
    clnet_value *values; // by old value: its new one
} cn_rewrite;

// Makes an empty graph with the same routines. Call cn_rewrite_end whatever this returns.
clnet_status cn_rewrite_begin(cn_rewrite *rewrite, const clnet_graph *from);

// An old node's inputs as `values` has them, or NULL. Its name becomes the new graph's label.
clnet_value *cn_rewrite_inputs(cn_rewrite *rewrite, const cn_node *old, const clnet_value *values);

// Adds an old node to the new graph, with its inputs looked up in `values`.
clnet_value cn_rewrite_node(cn_rewrite *rewrite, clnet_value old, const clnet_value *values);

// Adds a routine's effects to the new graph, with their values looked up in `values`.
void cn_rewrite_effects(cn_rewrite *rewrite, int routine, const clnet_value *values);

// Verifies the new graph and hands it over, unless `status` is a failure.
clnet_status cn_rewrite_end(cn_rewrite *rewrite, clnet_status status, clnet_graph **result);

#endif
