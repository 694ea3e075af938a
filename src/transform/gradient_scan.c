// The gradient of a scan is another scan, which takes the same turns backwards. It has a carry for
// the gradient of each carry, and reads what the rules need of the first body from stacks.
#include "graph/scan.h"
#include "transform/arithmetic.h"
#include "transform/gradient.h"

// What is left to do for a value's gradient once the reverse scan has ended.
typedef struct {
    enum { TAKE_LAST, STACK_ROWS, MULTIPLY_STACKS } kind;
    clnet_value value;
    clnet_value parts[2]; // of the reverse body
} pending;

typedef struct {
    clnet_graph *graph;
    cn_arena arena;
    cn_flow *flows;
    clnet_value loop;
    clnet_value turn;
    cn_scan back;
    // By forward value, as values of the reverse body:
    clnet_value *recalled; // of one in the body, what it was in the matching turn
    clnet_value *shares;   // the sum of its shares of gradient in that turn
    CN_LIST(pending) pendings;
} reversal;

bool cn_scan_spread_leads(const clnet_graph *graph, cn_flow *flows, clnet_value loop) {
    const cn_node *node = cn_node_at(graph, loop);
    bool spread = false;
    for (int i = 0; i < cn_scan_carry_count(node); i++) {
        cn_update carry = cn_scan_carry_at(node, i);
        if (flows[carry.next].leads && !flows[carry.state].leads)
            spread = flows[carry.state].leads = true;
    }
    return spread;
}

static clnet_value backwards(clnet_graph *graph, clnet_value sequence) {
    int64_t turns = cn_shape_of(graph, sequence).dims[0];
    return clnet_slice(graph, sequence, 0, turns - 1, turns, -1);
}

static clnet_value row_backwards(reversal *r, clnet_value sequence) {
    return cn_scan_row(&r->back, backwards(r->graph, sequence));
}

static void add_to(clnet_graph *graph, clnet_value *sum, clnet_value share) {
    *sum = *sum == CLNET_NO_VALUE ? share : cn_add(graph, *sum, share);
}

static clnet_value or_zeros(clnet_graph *graph, clnet_value gradient, clnet_value value) {
    const cn_node *node = cn_node_at(graph, value);
    return gradient != CLNET_NO_VALUE ? gradient : cn_filled(graph, node->type, node->shape, 0);
}

static void defer(reversal *r, pending work) {
    cn_graph_keep(r->graph, CN_PUSH(&r->arena, r->pendings, work));
}

// ---- The forward values

// The same operation in the reverse body, for the rules to look at.
static clnet_value twin_of(reversal *r, clnet_value value) {
    cn_node node = *cn_node_at(r->graph, value);
    clnet_value *inputs = CN_NEW(&r->arena, clnet_value, node.input_count);
    if (!cn_graph_keep(r->graph, inputs ? CLNET_OK : CLNET_ERROR_MEMORY))
        return CLNET_NO_VALUE;
    for (int i = 0; i < node.input_count; i++) {
        clnet_value input = node.inputs[i];
        inputs[i] = cn_node_at(r->graph, input)->turn ? r->recalled[input] : input;
    }
    node.inputs = inputs;
    return cn_graph_add(r->graph, &node);
}

// Every value gets a stack, but those that no rule reads are never filled.
static void recall_body(reversal *r) {
    for (clnet_value value = r->turn; value < r->loop; value++) {
        const cn_node *node = cn_node_at(r->graph, value);
        if (node->turn != r->turn)
            continue;
        clnet_label(r->graph, node->name);
        if (node->op == CN_VIEW || node->op == CN_RESHAPE)
            r->recalled[value] = twin_of(r, value);
        else if (node->op == CN_ROW)
            r->recalled[value] = row_backwards(r, node->inputs[1]);
        else
            r->recalled[value] = row_backwards(r, cn_scan_stack(r->graph, r->loop, value));
    }
}

// ---- The reverse body

// Gives each stacked value its row of the stack's gradient, and each carry that of its last value.
static void seed_from_results(reversal *r, clnet_value output, clnet_value *of_last) {
    for (clnet_value value = r->loop + 1; value <= output; value++) {
        const cn_node *node = cn_node_at(r->graph, value);
        clnet_value gradient = r->flows[value].gradient;
        if (!cn_op_is_scan_result(node->op) || node->inputs[0] != r->loop ||
            gradient == CLNET_NO_VALUE)
            continue;
        if (node->op == CN_LAST)
            of_last[node->inputs[1]] = gradient;
        else
            add_to(r->graph, &r->shares[node->inputs[1]], row_backwards(r, gradient));
    }
}

// A matrix from outside gets a product in each turn, and their sum is one product of stacks.
static bool defer_product(reversal *r, clnet_value value, int input) {
    const cn_node *node = cn_node_at(r->graph, value);
    if (node->op != CN_MATMUL || node->shape.rank != 2 ||
        cn_node_at(r->graph, node->inputs[input])->turn)
        return false;
    pending work = {MULTIPLY_STACKS, node->inputs[input], {0}};
    work.parts[1 - input] = r->recalled[node->inputs[1 - input]];
    work.parts[input] = r->shares[value];
    for (int i = 0; input == 0 && i < 2; i++)
        work.parts[i] = cn_swap_last_axes(r->graph, work.parts[i]);
    defer(r, work);
    return true;
}

static void share_out(reversal *r, clnet_value value) {
    const cn_node *node = cn_node_at(r->graph, value);
    cn_gradient_label(r->graph, node);
    if (node->op == CN_ROW) {
        defer(r, (pending){STACK_ROWS, node->inputs[1], {r->shares[value]}});
        return;
    }
    clnet_value twin = twin_of(r, value);
    cn_parts_passed passed = {0};
    for (int i = 0; i < node->input_count && cn_graph_ok(r->graph); i++)
        if (cn_gradient_passes(r->graph, r->flows, node, i) && !defer_product(r, value, i))
            add_to(r->graph, &r->shares[node->inputs[i]],
                   cn_gradient_rule(r->graph, twin, i, r->shares[value], &passed));
}

// `carried` starts as the gradients of last values, by forward carry, and becomes their carries.
static void reverse_body(reversal *r, clnet_value *carried) {
    clnet_graph *g = r->graph;
    const cn_node *loop = cn_node_at(g, r->loop);
    for (int i = 0; i < cn_scan_carry_count(loop); i++) {
        cn_update carry = cn_scan_carry_at(loop, i);
        if (!r->flows[carry.state].leads)
            continue;
        carried[carry.state] =
            cn_scan_carry(&r->back, or_zeros(g, carried[carry.state], carry.state));
        if (r->flows[carry.next].leads)
            add_to(g, &r->shares[carry.next], carried[carry.state]);
    }
    for (clnet_value value = r->loop - 1; value > r->turn && cn_graph_ok(g); value--) {
        const cn_node *node = cn_node_at(g, value);
        if (node->turn != r->turn || !r->flows[value].leads)
            continue;
        if (node->op == CN_CARRY) {
            cn_scan_set_next(&r->back, carried[value], or_zeros(g, r->shares[value], value));
            defer(r, (pending){TAKE_LAST, node->inputs[1], {carried[value]}});
        } else if (r->shares[value] != CLNET_NO_VALUE) {
            share_out(r, value);
        }
    }
}

static void sum_outside_shares(reversal *r) {
    for (clnet_value value = 1; value < r->loop; value++) {
        if (r->shares[value] == CLNET_NO_VALUE || cn_node_at(r->graph, value)->turn)
            continue;
        clnet_value sum = cn_scan_carry(&r->back, or_zeros(r->graph, CLNET_NO_VALUE, value));
        cn_scan_set_next(&r->back, sum, cn_add(r->graph, sum, r->shares[value]));
        defer(r, (pending){TAKE_LAST, value, {sum}});
    }
}

// ---- After the reverse scan

// The rows of a matrix, from all turns.
static clnet_value all_rows(clnet_graph *graph, clnet_value loop, clnet_value matrix) {
    clnet_value stack = cn_scan_stack(graph, loop, matrix);
    cn_shape shape = cn_shape_of(graph, stack);
    return cn_reshape(graph, stack,
                      CN_SHAPE(cn_size_product(shape.dims[0], shape.dims[1]), shape.dims[2]));
}

static clnet_value finish(clnet_graph *graph, clnet_value loop, const pending *work) {
    if (work->kind == TAKE_LAST)
        return cn_scan_last(graph, loop, work->parts[0]);
    if (work->kind == STACK_ROWS)
        return backwards(graph, cn_scan_stack(graph, loop, work->parts[0]));
    clnet_value left = cn_swap_last_axes(graph, all_rows(graph, loop, work->parts[0]));
    return clnet_matmul(graph, left, all_rows(graph, loop, work->parts[1]));
}

static void reverse(reversal *r, clnet_value output, clnet_value *carried) {
    clnet_graph *g = r->graph;
    const cn_node *loop = cn_node_at(g, r->loop);
    cn_gradient_label(g, loop);
    r->back = cn_scan_begin(g, cn_scan_turns(g, loop));
    seed_from_results(r, output, carried);
    recall_body(r);
    cn_gradient_label(g, loop);
    reverse_body(r, carried);
    sum_outside_shares(r);
    clnet_value back = cn_scan_end(&r->back);
    cn_gradient_label(g, loop);
    CN_EACH (work, r->pendings)
        if (r->flows[work->value].leads)
            add_to(g, &r->flows[work->value].gradient, finish(g, back, work));
}

void cn_scan_share_out(clnet_graph *graph, cn_flow *flows, clnet_value loop, clnet_value output) {
    reversal r = {
        .graph = graph, .flows = flows, .loop = loop, .turn = cn_node_at(graph, loop)->inputs[0]};
    r.recalled = CN_NEW(&r.arena, clnet_value, loop);
    r.shares = CN_NEW(&r.arena, clnet_value, loop);
    clnet_value *carried = CN_NEW(&r.arena, clnet_value, loop);
    if (r.recalled && r.shares && carried)
        reverse(&r, output, carried);
    else
        cn_graph_keep(graph, CLNET_ERROR_MEMORY);
    cn_arena_free(&r.arena);
}
