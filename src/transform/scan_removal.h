// The pass that turns scans into preludes, so that the planner never sees one.
#ifndef CN_TRANSFORM_SCAN_REMOVAL_H
#define CN_TRANSFORM_SCAN_REMOVAL_H

#include "graph/graph.h"

// Gives a graph that means the same and borrows this one's arrays, or NULL if there is no scan.
// Routines keep their indices, and their updates all stay in their own step.
clnet_status cn_remove_scans(const clnet_graph *graph, clnet_graph **result);

#endif
