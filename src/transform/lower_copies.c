// Gives views memory of their own, where nothing else will do.
#include "transform/lower_parts.h"

clnet_value cn_copy(clnet_graph *graph, clnet_value x) {
    const cn_node *source = cn_operand(graph, x);
    if (!source)
        return CLNET_NO_VALUE;
    cn_node node = {.op = CN_MAP,
                    .type = source->type,
                    .shape = source->shape,
                    .input_count = 1,
                    .inputs = &x,
                    .scalar = CN_COPY};
    return cn_graph_add(graph, &node);
}

bool cn_in_memory(const clnet_graph *graph, clnet_value x) {
    const cn_node *base = cn_node_at(graph, cn_base_of(graph, x));
    return cn_op_is_stored(base->op) ||
           (base->op != CN_IOTA && cn_shape_elements(&base->shape) > 1);
}

// Whether each axis of `source` is a run of the axes of `shape`. If so, `map` shows it as them.
static bool splits(const cn_shape *source, const cn_shape *shape, cn_view_map *map) {
    int from = source->rank;
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (shape->dims[axis] == 1)
            continue;
        while (from == source->rank || stride == source->dims[from]) {
            from--;
            stride = 1;
        }
        map->steps[axis] = (cn_view_step){from, stride};
        stride *= shape->dims[axis];
        if (stride > source->dims[from])
            return false;
    }
    return true;
}

clnet_value cn_lower_reshape(clnet_graph *graph, clnet_value x, cn_shape shape) {
    const cn_node *source = cn_operand(graph, x);
    double number = 0;
    if (!source || source->op != CN_VIEW || cn_literal_value(graph, x, &number))
        return cn_reshape(graph, x, shape);
    cn_view_map map = {{0}, {{0}}};
    if (splits(&source->shape, &shape, &map))
        return cn_view(graph, x, shape, &map);
    return cn_reshape(graph, cn_mirrors_base(graph, x) ? source->inputs[0] : cn_copy(graph, x),
                      shape);
}
