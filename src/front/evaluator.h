// Works out equations on the host while a network is built: the rates of neurons and the targets
// of decoders. It knows no state, steps or products, so no model can run on it.
#ifndef CN_FRONT_EVALUATOR_H
#define CN_FRONT_EVALUATOR_H

#include "graph/graph.h"

typedef struct {
    const clnet_graph *graph;
    double **values;  // by value id, for the inputs and whatever the probes need
    int64_t elements; // in all of those
    int64_t runs;
    bool draws_everything; // even what is drawn once
} cn_evaluator;

// The graph's probes mark the values that are wanted. It holds the evaluator's memory, and must
// gain no more nodes. Inputs start as zeros.
clnet_status cn_evaluator_prepare(cn_evaluator *evaluator, clnet_graph *graph);

// Computes the values in double precision. Draws made once take their mean by default, so that a
// population stands for its typical neuron. Other draws come from one fixed seed.
clnet_status cn_evaluator_run(cn_evaluator *evaluator);

// An evaluator computes what is probed, so this probes the value, and returns it.
clnet_value cn_evaluator_want(clnet_graph *graph, clnet_value value);

#endif
