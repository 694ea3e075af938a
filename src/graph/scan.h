// A scan is a loop within one step. Its body is made with the usual builders:
//
//     cn_scan scan = cn_scan_begin(graph, turns);
//     clnet_value sum = cn_scan_carry(&scan, zeros);
//     cn_scan_set_next(&scan, sum, cn_add(graph, sum, cn_scan_row(&scan, terms)));
//     clnet_value loop = cn_scan_end(&scan);
//     clnet_value total = cn_scan_last(graph, loop, sum);
//
// The body is whatever depends on the scan's turn, and each of its nodes names that turn. All else
// that it reads is outside, and is computed once. The nodes, with their inputs:
//
//     CN_TURN   ()                            an i64 scalar that counts from 0 to turns - 1
//     CN_CARRY  (turn, first)                 `first`, and then its next value of the turn before
//     CN_ROW    (turn, sequence)              sequence[turn]
//     CN_SCAN   (turn, carry, next, ...)      runs the body, and has no value of its own
//     CN_LAST   (scan, carry)                 the carry's next value in the last turn
//     CN_STACK  (scan, value of the body)     that value in every turn, along a new first axis
#ifndef CN_GRAPH_SCAN_H
#define CN_GRAPH_SCAN_H

#include "graph/graph.h"

// A scan whose body is being made.
typedef struct {
    clnet_graph *graph;
    clnet_value turn;
    cn_ints inputs; // of its CN_SCAN node
} cn_scan;

cn_scan cn_scan_begin(clnet_graph *graph, int64_t turns);

// A value that passes from turn to turn, with the type and shape of `first`.
clnet_value cn_scan_carry(cn_scan *scan, clnet_value first);
void cn_scan_set_next(cn_scan *scan, clnet_value carry, clnet_value next);

// This turn's part of `sequence`, whose first axis counts turns.
clnet_value cn_scan_row(cn_scan *scan, clnet_value sequence);

// Returns the loop, of which results may be asked at any later time.
clnet_value cn_scan_end(cn_scan *scan);

clnet_value cn_scan_last(clnet_graph *graph, clnet_value loop, clnet_value carry);
clnet_value cn_scan_stack(clnet_graph *graph, clnet_value loop, clnet_value x);

// ---- For passes

static inline bool cn_op_is_scan_result(cn_op op) {
    return op == CN_LAST || op == CN_STACK;
}

static inline int64_t cn_scan_turns(const clnet_graph *graph, const cn_node *loop) {
    return cn_node_at(graph, loop->inputs[0])->turns;
}

static inline int cn_scan_carry_count(const cn_node *loop) {
    return loop->input_count / 2;
}

static inline cn_update cn_scan_carry_at(const cn_node *loop, int index) {
    return (cn_update){.state = loop->inputs[1 + 2 * index], .next = loop->inputs[2 + 2 * index]};
}

// The `turn` of a node that is about to be added. Fails the graph if it would be in two bodies.
clnet_value cn_scan_turn_of(clnet_graph *graph, const cn_node *node);

// The verifier's test of CN_CARRY and the operations after it.
bool cn_scan_node_holds(const clnet_graph *graph, const cn_node *node);

#endif
