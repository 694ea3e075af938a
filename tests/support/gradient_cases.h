// One table of small functions that covers every gradient rule, for host and device tests.
#ifndef TESTS_SUPPORT_GRADIENT_CASES_H
#define TESTS_SUPPORT_GRADIENT_CASES_H

#include "graph/build.h"

enum { GRADIENT_CASE_ROWS = 3 };

typedef struct {
    const char *name;
    clnet_value loss;
    clnet_value gradients[2];
} gradient_case;

int gradient_case_count(void);

// Builds a case on the operands [GRADIENT_CASE_ROWS, n] and [n], whose values lie in [0.5, 1.5).
gradient_case gradient_case_build(clnet_graph *graph, int index, const clnet_value operands[2]);

#endif
