// A neuron type with its parameters: its step on the device, and its rate curve on the host.
#ifndef CN_FRONT_NETWORK_NEURONS_H
#define CN_FRONT_NETWORK_NEURONS_H

#include "front/evaluator.h"
#include "front/network_equations.h"

typedef struct {
    const clnet_neuron_type *type;
    cn_settings settings;
    const char *initial_state;
    bool in_batches;     // the first axis of its current counts examples, which share its constants
    clnet_value restart; // with those, as cn_state_text has it
    const float *const *drawn; // or NULL; values for its constants, from cn_neuron_draw_constants
} cn_neuron;

clnet_status cn_neuron_find(const clnet_network *network, const clnet_population *population,
                            cn_neuron *neuron);

// Builds one step of neurons that get the current J, with their state named after `owner`. The
// scope starts empty. `output` is scaled by the amplitude.
clnet_status cn_neuron_build_step(const cn_neuron *neuron, cn_scope *scope, const char *owner,
                                  clnet_value current, clnet_value time, clnet_value *output);

// Defines the type's parameters and constants in an empty scope, for currents of that shape.
clnet_status cn_neuron_define_names(const cn_neuron *neuron, cn_scope *scope, cn_shape shape);

// Draws the constants of `count` neurons in batches, from the streams that start at `stream` and
// from no seed. Weights are trained for those very neurons, so every later run must get them too.
clnet_status cn_neuron_draw_constants(cn_neuron *neuron, int64_t count, int stream,
                                      cn_arena *arena);

// In such a scope, the output of a type that has no state, at the time 0 and before the amplitude.
clnet_value cn_neuron_build_output(const cn_neuron *neuron, cn_scope *scope, clnet_value current);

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
