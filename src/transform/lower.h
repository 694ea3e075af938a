// The passes that prepare a graph for the planner. Each result borrows the arrays of its source.
#ifndef CN_TRANSFORM_LOWER_H
#define CN_TRANSFORM_LOWER_H

#include "graph/graph.h"

// Which products stay products, for a tiled kernel. The rest become a multiply and a sum, which
// fuse with whatever else reads the same matrix.
typedef struct {
    int64_t least_side; // rows and columns
    int64_t least_work; // multiplications
} cn_lowering;

// Drops what no effect uses, and adds the copies that let the planner assume the following.
// - A reshape's source is no view.
// - A gather's source and a product's operands are arrays in memory, or views of them.
// - A product is f32. Its right operand's rows are contiguous, and so are its left operand's rows
//   or columns.
// - No next value is a state, or a view or reshape of one.
clnet_status cn_lower(const clnet_graph *graph, cn_lowering lowering, clnet_graph **lowered);

// Moves what is the same in every step into states that the setup routine fills.
clnet_status cn_hoist(const clnet_graph *graph, clnet_graph **hoisted);

#endif
