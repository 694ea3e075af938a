// Convolutions and pools, as loops that read like their definition in graph.h.
#ifndef TESTS_SUPPORT_INTERPRETER_WINDOWS_H
#define TESTS_SUPPORT_INTERPRETER_WINDOWS_H

#include "graph/graph.h"
#include "support/interpreter_elements.h"

// `values` is [value][replica][element], and `result` [replica][element].
void interpret_window(const clnet_graph *graph, const cn_node *node, element *const *values,
                      element *result);

#endif
