// The graph as a container: its life, its first error and its table of nodes.
#include "graph/graph.h"

#include "graph/scan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Keeps any count of bytes, padded and replicated, well inside 64 bits.
#define MOST_ELEMENTS (INT64_C(1) << 48)
#define MOST_REPLICAS 65535

clnet_graph *clnet_graph_create(void) {
    clnet_graph *graph = calloc(1, sizeof *graph);
    if (!graph) {
        (void)CN_OUT_OF_MEMORY();
        return NULL;
    }
    graph->replicas = 1;
    graph->label = "";
    cn_graph_keep(graph, CN_PUSH(&graph->arena, graph->nodes, NULL));
    cn_graph_begin_routine(graph, "setup");
    cn_graph_begin_routine(graph, "step");
    return graph;
}

void clnet_graph_destroy(clnet_graph *graph) {
    if (graph)
        cn_arena_free(&graph->arena);
    free(graph);
}

clnet_status clnet_graph_status(const clnet_graph *graph) {
    if (!graph)
        return CN_FAIL(CLNET_ERROR_INPUT, "the graph is NULL");
    return cn_first_error_raise(&graph->error);
}

bool cn_graph_keep(clnet_graph *graph, clnet_status status) {
    if (graph)
        cn_first_error_keep(&graph->error, status);
    return status == CLNET_OK;
}

clnet_value cn_graph_fail(clnet_graph *graph, const char *format, ...) {
    if (!cn_graph_ok(graph))
        return CLNET_NO_VALUE;
    va_list arguments;
    va_start(arguments, format);
    cn_error_set_list(format, arguments);
    va_end(arguments);
    cn_graph_keep(graph, CLNET_ERROR_INPUT);
    return CLNET_NO_VALUE;
}

void cn_graph_error_at(clnet_graph *graph, const char *place_format, ...) {
    if (!graph || graph->error.status == CLNET_OK)
        return;
    va_list arguments;
    va_start(arguments, place_format);
    cn_error_set_list(place_format, arguments);
    va_end(arguments);
    cn_error_set("%s: %s", clnet_last_error(), graph->error.message);
    memcpy(graph->error.message, clnet_last_error(), sizeof graph->error.message);
}

void clnet_graph_set_replicas(clnet_graph *graph, int64_t count) {
    if (!cn_graph_ok(graph))
        return;
    if (count < 1 || count > MOST_REPLICAS)
        cn_graph_fail(graph, "replicas must be from 1 to %d, not %" PRId64, MOST_REPLICAS, count);
    else if (graph->nodes.count > 1)
        cn_graph_fail(graph, "set the number of replicas before adding any value");
    else
        graph->replicas = count;
}

void clnet_label(clnet_graph *graph, const char *label) {
    if (!cn_graph_ok(graph) || strcmp(graph->label, label ? label : "") == 0)
        return;
    const char *copy = cn_arena_string(&graph->arena, label ? label : "");
    if (cn_graph_keep(graph, copy ? CLNET_OK : CLNET_ERROR_MEMORY))
        graph->label = copy;
}

int cn_graph_begin_routine(clnet_graph *graph, const char *name) {
    if (!cn_graph_ok(graph))
        return CN_STEP_ROUTINE;
    cn_routine routine = {.name = cn_arena_string(&graph->arena, name)};
    if (cn_graph_keep(graph, routine.name ? CN_PUSH(&graph->arena, graph->routines, routine)
                                          : CLNET_ERROR_MEMORY))
        graph->routine = graph->routines.count - 1;
    return graph->routine;
}

static bool is_value(const clnet_graph *graph, clnet_value value) {
    return graph && value > CLNET_NO_VALUE && value < graph->nodes.count;
}

const cn_node *cn_operand(clnet_graph *graph, clnet_value value) {
    if (!is_value(graph, value))
        cn_graph_fail(graph, "%d is not a value of this graph", value);
    return cn_graph_ok(graph) ? cn_node_at(graph, value) : NULL;
}

cn_shape cn_shape_of(clnet_graph *graph, clnet_value value) {
    const cn_node *node = cn_operand(graph, value);
    return node ? node->shape : CN_SCALAR_SHAPE;
}

int clnet_value_shape(const clnet_graph *graph, clnet_value x, clnet_type *type,
                      int64_t shape[CLNET_MAX_RANK]) {
    if (!is_value(graph, x))
        return -1;
    const cn_node *node = cn_node_at(graph, x);
    if (type)
        *type = node->type;
    if (shape)
        memcpy(shape, node->shape.dims, (size_t)node->shape.rank * sizeof *shape);
    return node->shape.rank;
}

clnet_value cn_graph_find(const clnet_graph *graph, const char *name) {
    int value = cn_index_find(&graph->names, name, strlen(name));
    return value < 0 ? CLNET_NO_VALUE : value;
}

typedef struct {
    int64_t words[8 + 4 * CN_MAX_RANK];
    size_t count; // 0 for a node that is never shared
} content_key;

static content_key content_of(const clnet_graph *graph, const cn_node *node) {
    content_key key = {{node->op, node->type, node->shape.rank}, 3};
    if (cn_op_is_stored(node->op) || node->op == CN_RANDOM || node->op == CN_TURN ||
        node->op == CN_CARRY || node->input_count > 3)
        return (content_key){0};
    for (int axis = 0; axis < node->shape.rank; axis++)
        key.words[key.count++] = node->shape.dims[axis];
    for (int i = 0; i < node->input_count; i++)
        key.words[key.count++] = node->inputs[i];
    if (node->op == CN_LITERAL) {
        memcpy(&key.words[key.count++], &node->literal.value, sizeof(double));
        key.words[key.count++] = node->literal.adapts;
    } else if (node->op == CN_VIEW) {
        for (int i = 0; i < cn_node_at(graph, node->inputs[0])->shape.rank; i++)
            key.words[key.count++] = node->view.start[i];
        memcpy(&key.words[key.count], node->view.steps,
               (size_t)node->shape.rank * sizeof(cn_view_step));
        key.count += 2 * (size_t)node->shape.rank;
    } else if (node->op == CN_WINDOW) {
        key.words[key.count++] = node->window.kind;
        memcpy(&key.words[key.count], &node->window.over, sizeof(cn_window));
        key.count += sizeof(cn_window) / sizeof(int64_t);
    } else if (node->op == CN_CONCAT || node->op == CN_GATHER) {
        key.words[key.count++] = node->axis;
    } else if (node->op == CN_MAP) {
        key.words[key.count++] = node->scalar;
    } else if (node->op == CN_REDUCE || node->op == CN_PRODUCT) {
        key.words[key.count++] = node->reduce.kind;
        key.words[key.count++] = node->reduce.axes;
    }
    return key;
}

static clnet_status append(clnet_graph *graph, const cn_node *node, const content_key *key) {
    cn_arena *arena = &graph->arena;
    clnet_value value = graph->nodes.count;
    cn_node *copy = cn_arena_copy(arena, node, 1, sizeof *node);
    if (!copy)
        return CLNET_ERROR_MEMORY;
    copy->inputs = cn_arena_copy(arena, node->inputs, (size_t)node->input_count, sizeof value);
    copy->turn = cn_scan_turn_of(graph, node);
    copy->name = node->name ? cn_arena_string(arena, node->name) : graph->label;
    if (!copy->inputs || !copy->name)
        return CLNET_ERROR_MEMORY;
    if (key->count > 0)
        CN_TRY(
            cn_index_add(&graph->shared, arena, key->words, key->count * sizeof(int64_t), value));
    if ((node->op == CN_INPUT || node->op == CN_STATE) && node->name && !node->stored.hidden)
        CN_TRY(cn_index_add(&graph->names, arena, node->name, strlen(node->name), value));
    return CN_PUSH(arena, graph->nodes, copy);
}

clnet_value cn_graph_add(clnet_graph *graph, const cn_node *node) {
    for (int i = 0; i < node->input_count; i++)
        cn_operand(graph, node->inputs[i]);
    if (!cn_graph_ok(graph))
        return CLNET_NO_VALUE;
    if (cn_shape_elements(&node->shape) > MOST_ELEMENTS)
        return cn_graph_fail(graph, "an array of shape %s is too large for any device",
                             cn_shape_phrase(&node->shape).text);
    content_key key = content_of(graph, node);
    int equal = cn_index_find(&graph->shared, key.words, key.count * sizeof(int64_t));
    if (equal > 0)
        return equal;
    return cn_graph_keep(graph, append(graph, node, &key)) ? graph->nodes.count - 1
                                                           : CLNET_NO_VALUE;
}

void cn_routine_mark(const clnet_graph *graph, const cn_routine *routine, bool *needed) {
    CN_EACH (update, routine->updates)
        needed[update->next] = true;
    CN_EACH (probe, routine->probes)
        needed[probe->value] = true;
    for (clnet_value value = graph->nodes.count - 1; value > 0; value--) {
        const cn_node *node = cn_node_at(graph, value);
        for (int i = 0; needed[value] && i < node->input_count; i++)
            needed[node->inputs[i]] = true;
    }
}
