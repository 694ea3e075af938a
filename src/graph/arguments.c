// Checks of the arguments that builders take.
#include "graph/build.h"

#include <inttypes.h>

bool cn_check_shape(clnet_graph *graph, int rank, const int64_t *dims, cn_shape *shape) {
    *shape = CN_SCALAR_SHAPE;
    if (rank < 0 || rank > CLNET_MAX_RANK)
        return cn_graph_fail(graph, "a rank must be from 0 to %d, not %d", CLNET_MAX_RANK, rank);
    if (rank > 0 && !dims)
        return cn_graph_fail(graph, "the shape is NULL, but the rank is %d", rank);
    for (; shape->rank < rank; shape->rank++) {
        if (dims[shape->rank] < 0 || dims[shape->rank] >= CN_TOO_LARGE)
            return cn_graph_fail(graph, "axis %d cannot have the size %" PRId64, shape->rank,
                                 dims[shape->rank]);
        shape->dims[shape->rank] = dims[shape->rank];
    }
    return cn_graph_ok(graph);
}

bool cn_check_type(clnet_graph *graph, clnet_type type) {
    if ((unsigned)type >= CN_TYPE_COUNT)
        return cn_graph_fail(graph, "%d is not a clnet_type", (int)type);
    return cn_graph_ok(graph);
}

bool cn_check_axis(clnet_graph *graph, const cn_shape *shape, int *axis) {
    if (*axis < -shape->rank || *axis >= shape->rank)
        return cn_graph_fail(graph, "the shape %s has no axis %d", cn_shape_phrase(shape).text,
                             *axis);
    *axis += *axis < 0 ? shape->rank : 0;
    return cn_graph_ok(graph);
}
