// Turning a spiking network into the graph of one time step. network_lowering.c gives the order.
#ifndef CN_FRONT_NETWORK_LOWERING_H
#define CN_FRONT_NETWORK_LOWERING_H

#include "front/network_tuning.h"

// A synapse. Its output is state, so it is known before its input, which arrives a step late.
typedef struct {
    clnet_synapse synapse; // never the default
    clnet_value inner;     // the first stage of an alpha synapse
    clnet_value output;    // CLNET_NO_VALUE where there is no synapse
    clnet_value next_inner;
    clnet_value next_output;
} cn_filter;

typedef enum { CN_UNIT_INPUT, CN_UNIT_NODE, CN_UNIT_POPULATION } cn_unit_kind;

// An input, a node or a population.
typedef struct {
    cn_unit_kind kind;
    const char *name;
    const char *place;
    int64_t size_in;
    int64_t size_out;     // for a population, its dimensions
    cn_ints incoming;     // connections
    const char *function; // of a node
    clnet_value input;
    clnet_value output; // for a population, that of its neurons
    // The rest is for populations.
    cn_tuning tuning;
    cn_index decoders; // their values, by what they decode
    clnet_value gains;
    clnet_value first_encoders; // [dimension][neuron], times gain / radius
    clnet_value encoders;       // the same, or state if a rule changes them
    clnet_value next_encoders;
    cn_scope scope;
} cn_unit;

typedef enum { CN_END_VALUE, CN_END_NEURONS, CN_END_CONNECTION, CN_END_RULE } cn_end_kind;

// What text such as "pre.neurons[0:10]" refers to.
typedef struct {
    const char *text;
    cn_end_kind kind;
    int index;             // of the unit, connection or rule
    const char *attribute; // what follows that, or NULL
    const char *brackets;  // what is inside them, or NULL
    int64_t whole;         // the size before the selection; set with it by cn_end_select
    cn_selection selection;
} cn_end;

typedef struct {
    const clnet_connection *given;
    const char *place;
    const char *label; // its name, or its ends
    const char *owner; // its name, or its place: what its states are named after
    cn_end from;
    cn_end to;
    cn_ints rules;
    bool learned;      // whether a rule changes its weights
    bool full;         // whether its weights go from a population straight into neurons' currents
    int64_t size_mid;  // after the function, and before the transform
    int64_t pre_size;  // what the weights take
    int64_t post_size; // and give
    bool pre_major;    // whether a matrix is stored as [pre][post], or else as [post][pre]
    clnet_value decoders;  // [size_mid][neuron]; only from a population
    clnet_value transform; // a scalar, a diagonal or a matrix
    bool folded;           // whether `weights` include the decoders
    clnet_value weights;
    clnet_value next_weights;
    bool filter_first; // whether the synapse comes before the weights
    cn_filter filter;
    clnet_value source; // what the weights or the synapse take
    clnet_value output; // what it delivers in the next step, or in this one if it has no synapse
} cn_connection;

typedef struct {
    const clnet_learning *given;
    const clnet_rule_type *type;
    cn_settings settings;
    int connection;
    int64_t input_size;
    cn_ints incoming; // connections
    clnet_value input;
    bool pre_major;
    cn_scope scope;
} cn_rule;

typedef struct {
    const clnet_network *network;
    const clnet_build_options *options;
    clnet_graph *graph;
    cn_arena arena;
    cn_named_number *parameters;
    CN_LIST(cn_unit) units;
    CN_LIST(cn_connection) connections;
    CN_LIST(cn_rule) rules;
    cn_index unit_names;
    cn_index connection_names;
    cn_index arrays; // the names that a file of the probes will have
    clnet_value time;
    clnet_probe_info *probes;
} cn_lowering;

// ---- network_ends.c

// Whether text can name a part or a type, and be told apart in an end.
clnet_status cn_check_name(const char *name);

// Fails if a unit or connection already has the name.
clnet_status cn_claim_name(cn_lowering *lowering, cn_index *names, const char *name, int index);

clnet_status cn_end_find(cn_lowering *lowering, const char *text, cn_end *end);

// Reads the end's brackets, for a vector of that size.
clnet_status cn_end_select(cn_lowering *lowering, cn_end *end, int64_t whole);

// The selected elements along an axis.
clnet_value cn_end_take(cn_lowering *lowering, const cn_end *end, clnet_value x, int axis);

// A whole vector, with x in the selected places and zeros in the others.
clnet_value cn_end_place(cn_lowering *lowering, const cn_end *end, clnet_value x);

// ---- network_signals.c

// Zeroed memory that the graph owns. NULL when only shapes are wanted, or if the graph has failed.
void *cn_lowering_array(cn_lowering *lowering, int64_t count, size_t size);

// A constant over such memory, which may be filled later.
clnet_value cn_lowering_constant(cn_lowering *lowering, cn_shape shape, bool per_replica,
                                 float **data);

// Turns seconds into a whole number of steps.
clnet_status cn_whole_steps(const char *key, double seconds, double dt, int64_t *steps);

// `usual` is what the default stands for.
clnet_status cn_filter_declare(cn_lowering *lowering, cn_filter *filter, clnet_synapse synapse,
                               clnet_synapse_type usual, const char *owner, const char *role,
                               cn_shape shape);

// Returns the output of the next step, or `input` where there is no synapse.
clnet_value cn_filter_feed(cn_lowering *lowering, cn_filter *filter, clnet_value input);

// Keeps what it was fed for the next step. A filter that nothing reads need not be committed.
void cn_filter_commit(cn_lowering *lowering, const cn_filter *filter);

// Declares, feeds and commits a filter, and replaces `value` with its output.
clnet_status cn_filter_apply(cn_lowering *lowering, clnet_synapse synapse, clnet_synapse_type usual,
                             const char *owner, const char *role, clnet_value *value);

// Replaces `value` with a function of it and of the time. NULL is the identity.
clnet_status cn_function_apply(cn_lowering *lowering, const char *function, clnet_value *value);

// How many elements a function gives. One that is `decoded` has no time and no draws.
clnet_status cn_function_size(const clnet_network *network, const char *function, bool decoded,
                              int64_t size_in, int64_t *size_out);

// ---- network_inputs.c

clnet_status cn_input_lower(cn_lowering *lowering, const clnet_network_input *input, cn_unit *unit);

// ---- network_units.c

clnet_status cn_node_declare(cn_lowering *lowering, const clnet_node *node, cn_unit *unit);
clnet_status cn_population_declare(cn_lowering *lowering, const clnet_population *population,
                                   cn_unit *unit);

// The decoders, [size][neuron], of a function of the selected dimensions of a population.
clnet_status cn_population_decoders(cn_lowering *lowering, const cn_end *end, const char *function,
                                    const char *place, clnet_value *decoders);

// Needs the outputs of the units that reach it without a synapse.
clnet_status cn_unit_lower(cn_lowering *lowering, cn_unit *unit);

// ---- network_connections.c

clnet_status cn_connection_find_ends(cn_lowering *lowering, cn_connection *connection);
clnet_status cn_connection_declare(cn_lowering *lowering, cn_connection *connection);

// What it delivers in this step, to the elements that its end selects.
clnet_status cn_connection_deliver(cn_lowering *lowering, cn_connection *connection,
                                   clnet_value *value);

// Feeds its synapse, once every unit has an output.
clnet_status cn_connection_finish(cn_lowering *lowering, cn_connection *connection);

// Its weights as [post][pre], with decoders included.
clnet_value cn_connection_shown_weights(cn_lowering *lowering, const cn_connection *connection);

// ---- network_learning.c

clnet_status cn_rule_find(cn_lowering *lowering, const cn_learning *learning, int index);
clnet_status cn_rule_declare(cn_lowering *lowering, cn_rule *rule);
clnet_status cn_rule_lower(cn_lowering *lowering, cn_rule *rule);

// ---- network_unused.c

// Checks the equations of the network's own types that no population or connection has.
clnet_status cn_unused_types_check(const cn_lowering *lowering);

// ---- network_probes.c

clnet_status cn_probe_lower(cn_lowering *lowering, int index);

#endif
