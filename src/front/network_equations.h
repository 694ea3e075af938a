// What neuron types, learning rules and functions share: their names, parameters and state.
#ifndef CN_FRONT_NETWORK_EQUATIONS_H
#define CN_FRONT_NETWORK_EQUATIONS_H

#include "front/equations.h"
#include "front/network.h"

// ---- Built-in types, which are equations like any other

const clnet_neuron_type *cn_builtin_neuron_types(int *count);
const clnet_rule_type *cn_builtin_rule_types(int *count);

bool cn_builtin_has_lif_rate(const clnet_neuron_type *type);

// Whether a built-in type's parameter of that name may have that value.
clnet_status cn_builtin_check_parameter(const clnet_parameter *parameter);

// ---- Scopes

typedef struct {
    const clnet_parameter *items;
    int count;
} cn_parameters;

// The numbers that one use of a type's equations can name.
typedef struct {
    const clnet_network *network;
    bool built_in; // then the network's parameters are hidden, and cannot clash with its names
    cn_parameters defaults;
    cn_parameters given;
} cn_settings;

// Defines `dt` and the type's parameters. Those in `implied` are taken where the type lacks them.
clnet_status cn_define_settings(cn_scope *scope, const cn_settings *settings,
                                cn_parameters implied);

// Defines those of the network's parameters whose names are still free and not in `reserved`, a
// list that ends with NULL.
void cn_define_network_parameters(cn_scope *scope, const clnet_network *network,
                                  const char *const *reserved);

// Builds the statements of a type's step, if there are any.
clnet_status cn_run_step(cn_scope *scope, const clnet_network *network, const char *text);

// Builds statements once for each element of `shape`. The names that they assign become read-only.
clnet_status cn_declare_constants(cn_scope *scope, const char *text, cn_shape shape);

typedef struct {
    int variable; // in the scope
    clnet_value initial;
    clnet_value before; // its value as a step begins
} cn_state_variable;

typedef CN_LIST(cn_state_variable) cn_state_variables;

typedef struct {
    const char *key; // for errors
    const char *text;
    const char *changes; // more statements, which may only set those names again; or NULL
    cn_shape shape;
    // If set, `shape` starts with the examples of a batch. They share their initial values, and go
    // back to them whenever this boolean is true.
    clnet_value restart;
} cn_state_text;

// The shape that one example of a batch has in it.
static inline cn_shape cn_one_of_batch(cn_shape shape) {
    shape.dims[0] = 1;
    return shape;
}

// Likewise, but the names become states called "OWNER.NAME". With no owner they become f64 inputs,
// for an evaluator.
clnet_status cn_declare_state(cn_scope *scope, cn_state_text given, const char *owner,
                              cn_state_variables *states);

// Gives each state the value that the statements have left in its variable.
void cn_commit_state(const cn_scope *scope, const cn_state_variables *states);

// Builds a function in a scope that holds its arguments. The result is a vector of `type`.
clnet_status cn_build_function(cn_scope *scope, const clnet_network *network, const char *text,
                               clnet_type type, clnet_value *result);

#endif
