// Convolutions and pools of every form, with their gradients, for host and device tests.
#ifndef TESTS_SUPPORT_WINDOW_CASES_H
#define TESTS_SUPPORT_WINDOW_CASES_H

#include "graph/build.h"

typedef enum { CONVOLUTION, TRANSPOSED, MAX_POOL, MEAN_POOL } window_form;

typedef struct {
    window_form form;
    cn_shape x;
    int64_t outputs; // channels, of a convolution
    clnet_window window;
} window_case;

// Chosen to reach each way that a window is lowered and tiled.
extern const window_case window_cases[];
extern const int window_case_count;

window_case random_window_case(uint64_t *seed);

// A convolution that Winograd's method can take.
window_case random_winograd_case(uint64_t *seed);

// x and the weights, which a pool has none of.
typedef struct {
    clnet_value operands[2];
    int operand_count;
    clnet_value result;
} window_values;

window_values add_window_case(clnet_graph *graph, const window_case *which, uint64_t *seed);

// Probes the result, and the gradients of a weighted sum of it.
void probe_window_case(clnet_graph *graph, const window_case *which, uint64_t *seed);

#endif
