// A neuron type with its parameters, and its step as a graph.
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

// In such a scope, declares the state and runs the step, which leaves `output` there, before the
// amplitude. `owner` is NULL for state that is no part of the graph.
clnet_status cn_neuron_run_step(const cn_neuron *neuron, cn_scope *scope, const char *owner,
                                clnet_value current, clnet_value time, cn_state_variables *states);

// Names the neuron's type as the place of a failure.
clnet_status cn_in_neuron_type(clnet_status status, const cn_neuron *neuron);

#endif
