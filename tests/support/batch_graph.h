// Seeded graphs over a batch of images, with gradients. Most of their operations keep the examples
// apart, so they can be sliced, and a few mix them.
#ifndef TESTS_SUPPORT_BATCH_GRAPH_H
#define TESTS_SUPPORT_BATCH_GRAPH_H

#include <clnet/clnet.h>

void add_batch_graph(clnet_graph *graph, uint64_t seed, int operations);

#endif
