// Arrays that lie in another order than their users see.
#include "graph/graph.h"

#include <string.h>

static int users_axis(const cn_node *node, int axis) {
    return cn_order_moves(&node->stored.order) ? node->stored.order.axes[axis] : axis;
}

cn_shape cn_stored_shape(const cn_node *node) {
    cn_shape shape = node->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[users_axis(node, axis)] = node->shape.dims[axis];
    return shape;
}

void cn_stored_reorder(const cn_node *node, bool to_users, const void *from, void *to) {
    cn_shape users = cn_stored_shape(node);
    int64_t size = cn_type_size(node->type);
    int64_t strides[CN_MAX_RANK] = {0};
    int64_t bytes = size;
    for (int axis = users.rank - 1; axis >= 0; axis--) {
        strides[axis] = bytes;
        bytes *= users.dims[axis];
    }
    int64_t index[CN_MAX_RANK] = {0};
    for (int64_t own = 0, theirs = 0; own < bytes; own += size) {
        memcpy((char *)to + (to_users ? theirs : own),
               (const char *)from + (to_users ? own : theirs), (size_t)size);
        for (int axis = users.rank - 1; axis >= 0; axis--) {
            int64_t stride = strides[users_axis(node, axis)];
            theirs += stride;
            if (++index[axis] < node->shape.dims[axis])
                break;
            theirs -= index[axis] * stride;
            index[axis] = 0;
        }
    }
}
