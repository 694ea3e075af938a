// Loops that can be built as scans or unrolled, so that each checks the other.
#ifndef TESTS_SUPPORT_SCAN_CASES_H
#define TESTS_SUPPORT_SCAN_CASES_H

#include "graph/graph.h"

enum { SCAN_FIRST, SCAN_SEQUENCE, SCAN_WEIGHT, SCAN_BIAS, SCAN_OPERANDS };

typedef struct {
    int64_t turns;
    int64_t rows;
    int64_t columns;
} scan_sizes;

typedef struct {
    const char *name;
    clnet_value last;  // [rows, columns]
    clnet_value stack; // [turns, rows, columns]
    clnet_value loss;  // a smooth function of both
    clnet_value gradients[SCAN_OPERANDS];
} scan_case;

int scan_case_count(void);
cn_shape scan_operand_shape(scan_sizes sizes, int operand);
scan_case scan_case_build(clnet_graph *graph, int index, const clnet_value operands[SCAN_OPERANDS],
                          bool unrolled);

#endif
