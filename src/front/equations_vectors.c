// Subscripts and vectors. They work on the last axis and keep it, so that an equation written for
// one vector also holds for a stack of them.
#include "front/equations_parser.h"

#include <inttypes.h>
#include <math.h>

// A scalar counts as a vector of one element.
static clnet_value with_last_axis(clnet_graph *graph, clnet_value x, int64_t *size) {
    cn_shape shape = cn_shape_of(graph, x);
    *size = shape.rank > 0 ? shape.dims[shape.rank - 1] : 1;
    return shape.rank > 0 ? x : cn_unsqueeze(graph, x, 0);
}

// A fixed position from 0 to `last`, where negative ones count back from `size`.
static int64_t position_of(clnet_graph *graph, clnet_value given, int64_t size, int64_t last) {
    double number = 0;
    if (!cn_literal_value(graph, given, &number) || number != trunc(number)) {
        cn_graph_fail(graph, "this position must be a fixed whole number");
        return 0;
    }
    double position = number < 0 ? number + (double)size : number;
    if (position < 0 || position > (double)last) {
        cn_graph_fail(graph, "position %.0f is outside a vector of size %" PRId64, number, size);
        return 0;
    }
    return (int64_t)position;
}

static clnet_value computed_index(clnet_graph *graph, clnet_value x, clnet_value index) {
    const cn_node *node = cn_operand(graph, index);
    if (!node)
        return CLNET_NO_VALUE;
    if (cn_type_is_float(node->type))
        index = clnet_cast(graph, cn_unary(graph, CN_FLOOR, index), CLNET_I32);
    int rank = cn_shape_of(graph, x).rank;
    if (rank == 1)
        return clnet_gather(graph, x, index, 0);
    for (int added = node->shape.rank; added < rank; added++)
        index = cn_unsqueeze(graph, index, 0);
    return cn_gather_elements(graph, x, index, -1);
}

clnet_value cn_equation_index(clnet_graph *graph, clnet_value x, clnet_value index) {
    int64_t size = 0;
    double number = 0;
    x = with_last_axis(graph, x, &size);
    if (!cn_literal_value(graph, index, &number) || cn_shape_of(graph, index).rank > 0)
        return computed_index(graph, x, index);
    x = clnet_slice(graph, x, -1, position_of(graph, index, size, size - 1), 1, 1);
    return cn_shape_of(graph, x).rank == 1 ? cn_reshape(graph, x, CN_SCALAR_SHAPE) : x;
}

clnet_value cn_equation_slice(clnet_graph *graph, clnet_value x, clnet_value from, clnet_value to) {
    int64_t size = 0;
    x = with_last_axis(graph, x, &size);
    int64_t start = from == CLNET_NO_VALUE ? 0 : position_of(graph, from, size, size);
    int64_t end = to == CLNET_NO_VALUE ? size : position_of(graph, to, size, size);
    if (end <= start)
        return cn_graph_fail(graph, "the slice from %" PRId64 " to %" PRId64 " is empty", start,
                             end);
    return clnet_slice(graph, x, -1, start, end - start, 1);
}

// The type that select would give the parts, found on scalars so that their shapes play no part.
static clnet_type common_type(clnet_graph *graph, const cn_values *parts) {
    clnet_value yes = cn_literal(graph, CLNET_BOOL, 1);
    clnet_value sample = yes;
    CN_EACH (part, *parts)
        sample =
            cn_select(graph, yes, sample, cn_literal(graph, cn_node_at(graph, *part)->type, 0));
    return cn_graph_ok(graph) ? cn_node_at(graph, sample)->type : CLNET_F32;
}

clnet_value cn_equation_vector(clnet_graph *graph, cn_values *parts) {
    if (parts->count == 0 || !cn_graph_ok(graph))
        return cn_graph_fail(graph, "a vector needs at least one element");
    clnet_type type = common_type(graph, parts);
    cn_shape stack = CN_SHAPE(1);
    CN_EACH (part, *parts) {
        cn_shape shape = cn_shape_of(graph, *part);
        shape.dims[shape.rank > 0 ? shape.rank - 1 : 0] = shape.rank > 0;
        if (!cn_shape_widen(&stack, &shape))
            return cn_graph_fail(graph, "the parts of a vector may differ only in their last axis");
    }
    CN_EACH (part, *parts) {
        clnet_value cast = clnet_cast(graph, *part, type);
        clnet_value row = with_last_axis(graph, cast, &stack.dims[stack.rank - 1]);
        *part = cn_broadcast(graph, row, stack);
    }
    return clnet_concat(graph, parts->count, parts->items, -1);
}
