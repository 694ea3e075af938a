// The passes that prepare a graph for the planner. Each result borrows the arrays of its source.
#ifndef CN_TRANSFORM_LOWER_H
#define CN_TRANSFORM_LOWER_H

#include "graph/graph.h"

// Which sums of products get a tiled kernel. The rest become a multiply and a sum, which fuse with
// whatever else reads the same matrix.
typedef struct {
    int64_t least_side;   // rows and columns
    int64_t least_work;   // multiplications
    int64_t library_from; // multiplications in the least product that CLBlast gets; 0 for none
    // A long sum is cut into parts until it has this many outputs, and no more terms than this.
    int64_t wanted_outputs;
    int64_t cached_terms;
    double winograd_cost; // as in cn_target
} cn_product_rules;

// Joins small products that share their right matrix and do not wait for each other.
clnet_status cn_merge_products(const clnet_graph *graph, clnet_graph **merged);

// Drops what no effect uses, chooses the order of each array's axes in memory, replaces windows and
// matmuls, and adds the copies that let the planner assume the following.
// - A reshape's source is no view.
// - A gather's source and a product's operands are arrays in memory, or views of them.
// - A product is f32. Along its last kept axis the left operand repeats and the right is
//   contiguous, and along some other the right repeats.
// - No next value is a state, or a view or reshape of one.
clnet_status cn_lower(const clnet_graph *graph, cn_product_rules rules, clnet_graph **lowered);

// Moves what is the same in every step into states that the setup routine fills.
clnet_status cn_hoist(const clnet_graph *graph, clnet_graph **hoisted);

#endif
