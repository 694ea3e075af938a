#ifndef TESTS_SUPPORT_RANDOM_GRAPH_H
#define TESTS_SUPPORT_RANDOM_GRAPH_H

#include <clnet/graph.h>

// Adds about `operations` random operations of every kind, with states that feed back and probes.
// None has a threshold, and values stay near [-1, 1], so rounding errors do not grow.
void add_random_graph(clnet_graph *graph, uint64_t seed, int operations);

#endif
