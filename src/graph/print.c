// The graph as text, for tests and debugging.
#include "graph/graph.h"

#include <inttypes.h>

const char *cn_node_op_name(const cn_node *node) {
    static const char *const names[CN_OP_COUNT] = {
        [CN_INPUT] = "input",   [CN_CONSTANT] = "constant",
        [CN_STATE] = "state",   [CN_LITERAL] = "literal",
        [CN_STEP] = "step",     [CN_SEED] = "seed",
        [CN_IOTA] = "iota",     [CN_RANDOM] = "random",
        [CN_VIEW] = "view",     [CN_RESHAPE] = "reshape",
        [CN_CONCAT] = "concat", [CN_MATMUL] = "matmul",
        [CN_GATHER] = "gather", [CN_TURN] = "turn",
        [CN_CARRY] = "carry",   [CN_ROW] = "row",
        [CN_SCAN] = "scan",     [CN_LAST] = "last",
        [CN_STACK] = "stack",   [CN_PRODUCT] = "sum_of_products",
    };
    static const char *const reductions[] = {"sum", "product", "reduce_max", "reduce_min"};
    static const char *const windows[] = {"conv",     "conv_transposed", "conv_weights",
                                          "max_pool", "max_positions",   "unpool"};
    if (node->op == CN_WINDOW)
        return windows[node->window.kind];
    if (node->op == CN_MAP)
        return cn_scalar_describe(node->scalar)->name;
    return node->op == CN_REDUCE ? reductions[node->reduce.kind] : names[node->op];
}

static void print_node(const clnet_graph *graph, clnet_value value, cn_text *text) {
    const cn_node *node = cn_node_at(graph, value);
    cn_text_add(text, "v%d: %s%s = %s", value, cn_type_name(node->type),
                cn_shape_phrase(&node->shape).text, cn_node_op_name(node));
    for (int i = 0; i < node->input_count; i++)
        cn_text_add(text, " v%d", node->inputs[i]);
    if (node->op == CN_TURN)
        cn_text_add(text, " of %" PRId64, node->turns);
    if (node->op == CN_LITERAL)
        cn_text_add(text, " %g", node->literal.value);
    if (node->op == CN_CONCAT || node->op == CN_GATHER)
        cn_text_add(text, " along %d", node->axis);
    for (int i = 0; node->op == CN_VIEW && i < cn_node_at(graph, node->inputs[0])->shape.rank;
         i++) {
        cn_text_add(text, "[%" PRId64, node->view.start[i]);
        for (int axis = 0; axis < node->shape.rank; axis++)
            if (node->view.steps[axis].axis == i && node->view.steps[axis].stride != 0)
                cn_text_add(text, "%+" PRId64 "*i%d", node->view.steps[axis].stride, axis);
        cn_text_add(text, "]");
    }
    cn_text_add(text, *node->name ? " \"%s\"\n" : "%s\n", node->name);
}

void cn_graph_print(const clnet_graph *graph, cn_text *text) {
    for (clnet_value value = 1; value < graph->nodes.count; value++)
        print_node(graph, value, text);
    CN_EACH (routine, graph->routines) {
        CN_EACH (update, routine->updates)
            cn_text_add(text, "%s: v%d <- v%d\n", routine->name, update->state, update->next);
        CN_EACH (probe, routine->probes)
            cn_text_add(text, "%s: probe \"%s\" v%d every %" PRId64 "\n", routine->name,
                        probe->name, probe->value, probe->period);
    }
}
