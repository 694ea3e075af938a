// Builders of the values that have no inputs.
#include "graph/build.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_RANDOM_STREAMS = 1 << 24 };

static clnet_value add_stored(clnet_graph *graph, cn_node node, int rank, const int64_t *shape) {
    if (!cn_check_type(graph, node.type) || !cn_check_shape(graph, rank, shape, &node.shape))
        return CLNET_NO_VALUE;
    if (node.op != CN_CONSTANT && (!node.name || !*node.name))
        return cn_graph_fail(graph, "an input or state needs a name");
    if (node.name && cn_graph_find(graph, node.name))
        return cn_graph_fail(graph, "there is already an input or state named \"%s\"", node.name);
    if (node.stored.data) {
        int64_t elements = cn_size_product(cn_shape_elements(&node.shape),
                                           node.stored.per_replica ? graph->replicas : 1);
        node.stored.data = cn_arena_copy(&graph->arena, node.stored.data, (size_t)elements,
                                         (size_t)cn_type_size(node.type));
        cn_graph_keep(graph, node.stored.data ? CLNET_OK : CLNET_ERROR_MEMORY);
    }
    return cn_graph_add(graph, &node);
}

clnet_value clnet_input(clnet_graph *graph, const char *name, clnet_type type, int rank,
                        const int64_t *shape) {
    return add_stored(graph, (cn_node){.op = CN_INPUT, .type = type, .name = name}, rank, shape);
}

clnet_value clnet_constant(clnet_graph *graph, clnet_type type, int rank, const int64_t *shape,
                           const void *data) {
    cn_node node = {.op = CN_CONSTANT, .type = type, .stored = {.data = data}};
    return add_stored(graph, node, rank, shape);
}

clnet_value clnet_replica_constant(clnet_graph *graph, clnet_type type, int rank,
                                   const int64_t *shape, const void *data) {
    cn_node node = {.op = CN_CONSTANT, .type = type, .stored = {.data = data, .per_replica = true}};
    return add_stored(graph, node, rank, shape);
}

clnet_value cn_borrowed_constant(clnet_graph *graph, clnet_type type, cn_shape shape,
                                 const void *data, bool per_replica) {
    cn_node node = {.op = CN_CONSTANT,
                    .type = type,
                    .shape = shape,
                    .stored = {.data = data, .per_replica = per_replica}};
    return cn_graph_add(graph, &node);
}

clnet_value clnet_state(clnet_graph *graph, const char *name, clnet_type type, int rank,
                        const int64_t *shape, const void *initial) {
    cn_node node = {.op = CN_STATE, .type = type, .name = name, .stored = {.data = initial}};
    return add_stored(graph, node, rank, shape);
}

clnet_value cn_bucket_state(clnet_graph *graph, const char *name, cn_shape shape, int bucket) {
    cn_node node = {.op = CN_STATE,
                    .type = CLNET_F32,
                    .shape = shape,
                    .name = name,
                    .stored = {.hidden = true, .bucket = bucket}};
    return cn_graph_add(graph, &node);
}

clnet_value clnet_scalar(clnet_graph *graph, double value) {
    return cn_graph_add(graph,
                        &(cn_node){.op = CN_LITERAL, .type = CLNET_F32, .literal = {value, true}});
}

static double whole_within(double value, double lowest, double highest) {
    // Adding zero turns -0 into 0.
    return isnan(value) ? 0 : fmin(fmax(trunc(value), lowest), highest) + 0.0;
}

static double rounded_to(clnet_type type, double value) {
    switch (type) {
    case CLNET_F32: return (float)value;
    case CLNET_I32: return whole_within(value, INT32_MIN, INT32_MAX);
    case CLNET_I64: return whole_within(value, -0x1p63, 0x1p63); // 2^63 stands for INT64_MAX
    case CLNET_U8: return whole_within(value, 0, UINT8_MAX);
    case CLNET_BOOL: return value != 0;
    default: return value;
    }
}

clnet_value cn_literal(clnet_graph *graph, clnet_type type, double value) {
    cn_node node = {.op = CN_LITERAL, .type = type, .literal = {rounded_to(type, value), false}};
    return cn_graph_add(graph, &node);
}

clnet_value cn_filled(clnet_graph *graph, clnet_type type, cn_shape shape, double value) {
    return cn_broadcast(graph, cn_literal(graph, type, value), shape);
}

bool cn_literal_value(const clnet_graph *graph, clnet_value x, double *value) {
    if (!cn_graph_ok(graph) || x == CLNET_NO_VALUE)
        return false;
    const cn_node *node = cn_node_at(graph, x);
    if (node->op == CN_VIEW)
        node = cn_node_at(graph, node->inputs[0]);
    if (node->op == CN_LITERAL)
        *value = node->literal.value;
    return node->op == CN_LITERAL;
}

clnet_value clnet_step(clnet_graph *graph) {
    return cn_graph_add(graph, &(cn_node){.op = CN_STEP, .type = CLNET_I64});
}

clnet_value cn_seed(clnet_graph *graph) {
    return cn_graph_add(graph, &(cn_node){.op = CN_SEED, .type = CLNET_I64});
}

clnet_value clnet_iota(clnet_graph *graph, int64_t count) {
    if (count < 0 || count > INT32_MAX)
        return cn_graph_fail(graph, "iota counts to at most 2^31 - 1, not %" PRId64, count);
    return cn_graph_add(graph,
                        &(cn_node){.op = CN_IOTA, .type = CLNET_I32, .shape = CN_SHAPE(count)});
}

static clnet_value add_random(clnet_graph *graph, clnet_distribution distribution, int rank,
                              const int64_t *shape, bool once) {
    cn_node node = {.op = CN_RANDOM, .type = CLNET_F32, .random = {distribution, 0, once, 0}};
    if (!cn_check_shape(graph, rank, shape, &node.shape))
        return CLNET_NO_VALUE;
    if (distribution != CLNET_UNIFORM && distribution != CLNET_NORMAL)
        return cn_graph_fail(graph, "%d is not a clnet_distribution", (int)distribution);
    if (graph->random_streams == MOST_RANDOM_STREAMS)
        return cn_graph_fail(graph, "a graph has at most %d random values", MOST_RANDOM_STREAMS);
    node.random.stream = graph->random_streams++;
    return cn_graph_add(graph, &node);
}

clnet_value clnet_random(clnet_graph *graph, clnet_distribution distribution, int rank,
                         const int64_t *shape) {
    return add_random(graph, distribution, rank, shape, false);
}

clnet_value clnet_random_once(clnet_graph *graph, clnet_distribution distribution, int rank,
                              const int64_t *shape) {
    return add_random(graph, distribution, rank, shape, true);
}

void cn_shift_draws(clnet_graph *graph, clnet_value since, int64_t first, int64_t count) {
    for (clnet_value value = since; value < graph->nodes.count; value++) {
        cn_node *node = graph->nodes.items[value];
        if (node->op == CN_RANDOM)
            node->random.first = cn_size_product(cn_shape_elements(&node->shape) / count, first);
    }
}
