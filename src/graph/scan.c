#include "graph/scan.h"

#include "graph/build.h"

#include <inttypes.h>

static cn_shape row_shape(const cn_shape *sequence) {
    cn_shape row = {0};
    for (int axis = 1; axis < sequence->rank; axis++)
        row.dims[row.rank++] = sequence->dims[axis];
    return row;
}

static clnet_value add_pair(clnet_graph *graph, cn_op op, clnet_value scan, clnet_value x,
                            cn_shape shape) {
    cn_node node = {.op = op,
                    .type = cn_node_at(graph, x)->type,
                    .shape = shape,
                    .input_count = 2,
                    .inputs = (clnet_value[]){scan, x}};
    return cn_graph_add(graph, &node);
}

static void push_input(cn_scan *scan, clnet_value input) {
    if (cn_graph_ok(scan->graph))
        cn_graph_keep(scan->graph, CN_PUSH(&scan->graph->arena, scan->inputs, input));
}

cn_scan cn_scan_begin(clnet_graph *graph, int64_t turns) {
    if (turns < 1 || turns > INT32_MAX)
        cn_graph_fail(graph, "a scan has from 1 to 2^31 - 1 turns, not %" PRId64, turns);
    cn_scan scan = {.graph = graph};
    scan.turn = cn_graph_add(graph, &(cn_node){.op = CN_TURN, .type = CLNET_I64, .turns = turns});
    push_input(&scan, scan.turn);
    return scan;
}

static const cn_node *outside_operand(clnet_graph *graph, clnet_value x, const char *role) {
    const cn_node *node = cn_operand(graph, x);
    if (node && node->turn)
        cn_graph_fail(graph, "%s is a value of a scan's body, and scans cannot be nested", role);
    return cn_operand(graph, x);
}

clnet_value cn_scan_carry(cn_scan *scan, clnet_value first) {
    const cn_node *node = outside_operand(scan->graph, first, "a carry's first value");
    if (!node)
        return CLNET_NO_VALUE;
    clnet_value carry = add_pair(scan->graph, CN_CARRY, scan->turn, first, node->shape);
    push_input(scan, carry);
    push_input(scan, CLNET_NO_VALUE);
    return carry;
}

void cn_scan_set_next(cn_scan *scan, clnet_value carry, clnet_value next) {
    clnet_graph *graph = scan->graph;
    const cn_node *node = cn_operand(graph, carry);
    for (int i = 1; node && i < scan->inputs.count; i += 2) {
        if (scan->inputs.items[i] != carry || scan->inputs.items[i + 1] != CLNET_NO_VALUE)
            continue;
        scan->inputs.items[i + 1] =
            cn_broadcast(graph, clnet_cast(graph, next, node->type), node->shape);
        cn_graph_error_at(graph, "next value of a carry");
        return;
    }
    cn_graph_fail(graph, "value %d is no carry of this scan that still lacks a next value", carry);
}

clnet_value cn_scan_row(cn_scan *scan, clnet_value sequence) {
    clnet_graph *graph = scan->graph;
    const cn_node *node = outside_operand(graph, sequence, "a sequence");
    if (!node)
        return CLNET_NO_VALUE;
    int64_t turns = cn_node_at(graph, scan->turn)->turns;
    if (node->shape.rank == 0 || node->shape.dims[0] != turns)
        return cn_graph_fail(graph,
                             "a scan of %" PRId64 " turns cannot read a sequence of shape %s",
                             turns, cn_shape_phrase(&node->shape).text);
    return add_pair(graph, CN_ROW, scan->turn, sequence, row_shape(&node->shape));
}

clnet_value cn_scan_end(cn_scan *scan) {
    clnet_graph *graph = scan->graph;
    if (!cn_graph_ok(graph))
        return CLNET_NO_VALUE;
    for (int i = 1; i < scan->inputs.count; i += 2)
        if (scan->inputs.items[i + 1] == CLNET_NO_VALUE)
            return cn_graph_fail(graph, "the carry %d has no next value", scan->inputs.items[i]);
    for (clnet_value value = scan->turn; value < graph->nodes.count; value++)
        if (cn_node_at(graph, value)->op == CN_RANDOM && !cn_node_at(graph, value)->random.once)
            return cn_graph_fail(graph, "a scan's body cannot draw random numbers; draw them for "
                                        "all turns before it, and read them as a sequence");
    cn_node node = {.op = CN_SCAN,
                    .type = CLNET_I64,
                    .input_count = scan->inputs.count,
                    .inputs = scan->inputs.items};
    return cn_graph_add(graph, &node);
}

// NULL unless `loop` is a scan, and x is either outside every body or was in its body by its end.
static const cn_node *result_operand(clnet_graph *graph, clnet_value loop, clnet_value x) {
    const cn_node *scan = cn_operand(graph, loop);
    const cn_node *node = cn_operand(graph, x);
    if (scan && scan->op != CN_SCAN)
        cn_graph_fail(graph, "value %d is a %s, not a scan", loop, cn_node_op_name(scan));
    else if (scan && node && node->turn && (node->turn != scan->inputs[0] || x > loop))
        cn_graph_fail(graph, "value %d was not in the body of the scan %d when it ended", x, loop);
    return cn_operand(graph, x);
}

clnet_value cn_scan_last(clnet_graph *graph, clnet_value loop, clnet_value carry) {
    const cn_node *node = result_operand(graph, loop, carry);
    if (node && node->op != CN_CARRY)
        return cn_graph_fail(graph, "only a carry has a last value, and value %d is a %s", carry,
                             cn_node_op_name(node));
    return node ? add_pair(graph, CN_LAST, loop, carry, node->shape) : CLNET_NO_VALUE;
}

clnet_value cn_scan_stack(clnet_graph *graph, clnet_value loop, clnet_value x) {
    const cn_node *node = result_operand(graph, loop, x);
    if (!node)
        return CLNET_NO_VALUE;
    if (node->shape.rank >= CN_MAX_RANK)
        return cn_graph_fail(graph, "this needs more than %d axes", CN_MAX_RANK);
    cn_shape shape = CN_SHAPE(cn_scan_turns(graph, cn_node_at(graph, loop)));
    for (int axis = 0; axis < node->shape.rank; axis++)
        shape.dims[shape.rank++] = node->shape.dims[axis];
    return node->turn ? add_pair(graph, CN_STACK, loop, x, shape) : cn_broadcast(graph, x, shape);
}

clnet_value cn_scan_turn_of(clnet_graph *graph, const cn_node *node) {
    clnet_value turn = node->op == CN_TURN ? graph->nodes.count : CLNET_NO_VALUE;
    for (int i = 0; i < node->input_count; i++) {
        clnet_value other = cn_node_at(graph, node->inputs[i])->turn;
        if (turn && other && other != turn)
            return cn_graph_fail(graph, "values of two scans' bodies cannot be combined, since "
                                        "scans cannot be nested");
        turn = other ? other : turn;
    }
    return node->op == CN_SCAN || cn_op_is_scan_result(node->op) ? CLNET_NO_VALUE : turn;
}

static bool carries_hold(const clnet_graph *graph, const cn_node *loop) {
    for (int i = 0; i < cn_scan_carry_count(loop); i++) {
        const cn_node *carry = cn_node_at(graph, cn_scan_carry_at(loop, i).state);
        const cn_node *next = cn_node_at(graph, cn_scan_carry_at(loop, i).next);
        if (carry->op != CN_CARRY || carry->type != next->type ||
            !cn_shape_equal(&carry->shape, &next->shape))
            return false;
    }
    return true;
}

static bool is_row_of(const cn_node *row, const cn_node *sequence, int64_t turns) {
    cn_shape shape = row_shape(&sequence->shape);
    return sequence->shape.dims[0] == turns && cn_shape_equal(&shape, &row->shape);
}

bool cn_scan_node_holds(const clnet_graph *graph, const cn_node *node) {
    const cn_node *scan = cn_node_at(graph, node->inputs[0]);
    if (scan->op != (cn_op_is_scan_result(node->op) ? CN_SCAN : CN_TURN))
        return false;
    if (node->op == CN_SCAN)
        return node->input_count % 2 == 1 && carries_hold(graph, node);
    const cn_node *x = cn_node_at(graph, node->inputs[node->input_count - 1]);
    clnet_value turn = scan->op == CN_SCAN ? scan->inputs[0] : CLNET_NO_VALUE;
    if (node->input_count != 2 || x->type != node->type || x->turn != turn)
        return false;
    if (node->op == CN_ROW)
        return is_row_of(node, x, scan->turns);
    if (node->op == CN_STACK)
        return node->inputs[1] < node->inputs[0] && is_row_of(x, node, cn_scan_turns(graph, scan));
    return cn_shape_equal(&x->shape, &node->shape) && (node->op == CN_CARRY || x->op == CN_CARRY);
}
