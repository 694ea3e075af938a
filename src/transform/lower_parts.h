// What the files of the lowering pass share.
#ifndef CN_TRANSFORM_LOWER_PARTS_H
#define CN_TRANSFORM_LOWER_PARTS_H

#include "transform/lower.h"
#include "transform/rewrite.h"

// ---- layout.c

// Fills `orders`, by value, with the transpose that each is best computed and stored as.
void cn_choose_orders(const clnet_graph *graph, cn_order *orders);

// [examples, ..., channels], and for weights [..., inputs, outputs].
cn_order cn_window_order(int rank, bool of_weights);

cn_shape cn_shape_in_order(const cn_shape *shape, const cn_order *order);

// Transposes x, after giving it `rank` axes; and undoes that.
clnet_value cn_into_order(clnet_graph *graph, clnet_value x, int rank, const cn_order *order);
clnet_value cn_out_of_order(clnet_graph *graph, clnet_value x, const cn_order *order);

// ---- lower_copies.c

clnet_value cn_copy(clnet_graph *graph, clnet_value x);

// The planner works out iotas, literals and some other scalars in place, with no memory.
bool cn_in_memory(const clnet_graph *graph, clnet_value x);

// A reshape, as a view if it only splits the axes of one, and else of a copy of it.
clnet_value cn_lower_reshape(clnet_graph *graph, clnet_value x, cn_shape shape);

// ---- lower_products.c

// Sums a * b over `axes`, as cn_reduce does. They have the same shape, and b the fewer elements.
clnet_value cn_sum_products(clnet_graph *graph, const cn_product_rules *rules, clnet_value a,
                            clnet_value b, unsigned axes);

clnet_value cn_lower_matmul(clnet_graph *graph, const cn_product_rules *rules, clnet_value a,
                            clnet_value b);

// ---- lower_windows.c

// A window, and the arrays that it relates, with their channels last.
typedef struct {
    cn_window over;
    cn_shape x;
    cn_shape y;
    int64_t points; // if not 0, x and y have an axis of these after the first, and w in front
} cn_window_sizes;

// Pads or crops an axis to the `count` elements from `first`.
static inline clnet_value cn_range_of(clnet_graph *graph, clnet_value x, int axis, int64_t first,
                                      int64_t count, double fill) {
    return cn_pad(graph, x, axis, -first, first + count - cn_shape_of(graph, x).dims[axis], fill);
}

// Term by term. The result has the right elements in the right order, but not yet its shape.
clnet_value cn_lower_directly(clnet_graph *graph, const cn_product_rules *rules,
                              cn_window_kind kind, const cn_window_sizes *sizes, clnet_value first,
                              clnet_value last);

clnet_value cn_lower_window(clnet_graph *graph, const cn_product_rules *rules, const cn_node *old,
                            clnet_value first, clnet_value last);

// ---- lower_winograd.c

bool cn_suits_winograd(const cn_product_rules *rules, const cn_window_sizes *sizes);

clnet_value cn_lower_winograd(clnet_graph *graph, const cn_product_rules *rules,
                              cn_window_kind kind, const cn_window_sizes *sizes, clnet_value first,
                              clnet_value last, cn_shape result);

#endif
