// A neuron type's rate curve, which is worked out on the host while a model is built.
#ifndef CN_FRONT_NETWORK_RATES_H
#define CN_FRONT_NETWORK_RATES_H

#include "front/network_neurons.h"

// The steady firing rate as a function of the current. Starts as {0}.
typedef struct {
    clnet_graph *graph;
    cn_evaluator evaluator;
    clnet_value current;
    clnet_value rate;
    double *measured; // rates on a grid of currents, for a type that has no formula
    double amplitude;
    double threshold; // NaN until it is given or found
} cn_rate_curve;

// With `quick`, checks the equations but measures nothing, and the curve cannot be used.
clnet_status cn_rate_curve_open(cn_rate_curve *curve, const cn_neuron *neuron, bool quick);
void cn_rate_curve_close(cn_rate_curve *curve);

// Replaces each current with its rate, before the amplitude.
clnet_status cn_rate_curve_apply(cn_rate_curve *curve, int64_t count, double *values);

// Replaces each rate with the current that gives it, and sets the curve's threshold.
clnet_status cn_rate_curve_invert(cn_rate_curve *curve, int64_t count, double *values);

// A curve that was measured, smoothed so that it has a slope, as a table for the call below.
clnet_status cn_rate_curve_table(const cn_rate_curve *curve, cn_arena *arena, const float **table);

// Interpolates the rates of the currents in such a table.
clnet_value cn_rate_table_apply(clnet_graph *graph, const float *table, clnet_value current);

#endif
