// Builders beyond the public ones. Like those, they keep the first error in the graph.
#ifndef CN_GRAPH_BUILD_H
#define CN_GRAPH_BUILD_H

#include "graph/graph.h"

// ---- Checks of arguments, which fail the graph

bool cn_check_shape(clnet_graph *graph, int rank, const int64_t *dims, cn_shape *shape);
bool cn_check_type(clnet_graph *graph, clnet_type type);

// Turns a negative axis into its positive form.
bool cn_check_axis(clnet_graph *graph, const cn_shape *shape, int *axis);

// ---- Sources

// A constant whose data is not copied, and must last until the session is created.
clnet_value cn_borrowed_constant(clnet_graph *graph, clnet_type type, cn_shape shape,
                                 const void *data, bool per_replica);

// A hidden f32 state that is summed over a team. Add all of them in a row, by rising bucket. Within
// one bucket, those that a routine writes must be in a row too.
clnet_value cn_bucket_state(clnet_graph *graph, const char *name, cn_shape shape, int bucket);

// The values from `since` on were built for `count` rows. Makes their random draws those of the
// rows from `first` on, in a graph that has them all.
void cn_shift_draws(clnet_graph *graph, clnet_value since, int64_t first, int64_t count);

// A scalar of a fixed type.
clnet_value cn_literal(clnet_graph *graph, clnet_type type, double value);
clnet_value cn_filled(clnet_graph *graph, clnet_type type, cn_shape shape, double value);
clnet_value cn_seed(clnet_graph *graph);

// Whether every element of x is one number known while building, and which.
bool cn_literal_value(const clnet_graph *graph, clnet_value x, double *value);

// ---- Views

clnet_value cn_view(clnet_graph *graph, clnet_value x, cn_shape shape, const cn_view_map *map);
clnet_value cn_reshape(clnet_graph *graph, clnet_value x, cn_shape shape);
clnet_value cn_broadcast(clnet_graph *graph, clnet_value x, cn_shape shape);

// The map of a view that shows its source as it is.
cn_view_map cn_whole_view(void);

// Inserts an axis of size 1, which becomes `axis` of the result.
clnet_value cn_unsqueeze(clnet_graph *graph, clnet_value x, int axis);

// Whether x is a view whose matrices' rows are columns of its source.
bool cn_is_transposed(const clnet_graph *graph, clnet_value x);

// Transposes each matrix of a stack.
clnet_value cn_swap_last_axes(clnet_graph *graph, clnet_value x);

// Adds elements that are all `fill` at both ends of an axis. A negative count crops.
clnet_value cn_pad(clnet_graph *graph, clnet_value x, int axis, int64_t before, int64_t after,
                   double fill);

// ---- Arithmetic

// Broadcasts, promotes types as the operation's cn_typing says, and folds literals.
clnet_value cn_apply(clnet_graph *graph, cn_scalar_op op, const clnet_value *operands);

static inline clnet_value cn_unary(clnet_graph *graph, cn_scalar_op op, clnet_value a) {
    return cn_apply(graph, op, (clnet_value[3]){a});
}

static inline clnet_value cn_binary(clnet_graph *graph, cn_scalar_op op, clnet_value a,
                                    clnet_value b) {
    return cn_apply(graph, op, (clnet_value[3]){a, b});
}

static inline clnet_value cn_select(clnet_graph *graph, clnet_value condition, clnet_value a,
                                    clnet_value b) {
    return cn_apply(graph, CN_SELECT, (clnet_value[3]){condition, a, b});
}

// Reduces the axes whose bits are set, and keeps them with size 1.
clnet_value cn_reduce(clnet_graph *graph, clnet_reduction kind, clnet_value x, unsigned axes);

// What a reduction applies to its result so far and each term.
cn_scalar_op cn_reduction_op(clnet_reduction kind);

// What a reduction of nothing gives. Infinite for max and min, whatever the type.
double cn_reduction_identity(clnet_reduction kind);

// The type of a product of the elements of a and b.
clnet_type cn_product_type(clnet_graph *graph, clnet_value a, clnet_value b);

// A CN_GATHER node, as graph.h describes it.
clnet_value cn_gather_elements(clnet_graph *graph, clnet_value x, clnet_value indices, int axis);

// A CN_WINDOW node, whose shapes are known to fit. `second` is unused by a max pool.
clnet_value cn_window_node(clnet_graph *graph, cn_window_kind kind, const cn_window *over,
                           clnet_value first, clnet_value second, cn_shape shape);

// Where in its channel, counted row-major as i32, each result of a max pool first occurs.
clnet_value cn_pool_positions(clnet_graph *graph, clnet_value x, const clnet_window *window);

// ---- Effects

// Adds an update of any kind to the current routine.
void cn_add_update(clnet_graph *graph, cn_update update);

#endif
