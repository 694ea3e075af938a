// A spiking network: populations, inputs, nodes, the connections between them, and probes.
// docs/networks.md gives the meaning and default of every field; a file's keys have the same names.
//
// The builders copy what they are given, and may come in any order. The network keeps its first
// error, which every call that uses the network returns. One thread uses a network at a time.
//
// The end of a connection or the target of a probe is text, such as "pre", "pre[0:2]",
// "pre.neurons", "learned.pes" or "learned.weights". A function is an expression, such as
// "[x[0] * x[1], 1]"; see docs/equations.md.
#ifndef CLNET_NETWORK_H
#define CLNET_NETWORK_H

#include <clnet/graph.h>

typedef struct clnet_network clnet_network;

// NULL when out of memory. Every other function takes that as a failed network.
CLNET_API clnet_network *clnet_network_create(void);
CLNET_API void clnet_network_destroy(clnet_network *network);

// Checks the whole network, and returns its first error. Until then, names may refer to parts that
// are yet to be added.
CLNET_API clnet_status clnet_network_check(clnet_network *network);

// ---- Files

// Reads and checks a network file. Each override is "NAME=VALUE", for one of its parameters.
CLNET_API clnet_status clnet_network_load(const char *path, int override_count,
                                          const char *const *overrides, clnet_network **network);

// The same for a file's text. Files that it names are found from the working directory.
CLNET_API clnet_status clnet_network_parse(const char *json, int override_count,
                                           const char *const *overrides, clnet_network **network);

// ---- Numbers: the values of a transform, or of a population's gains, encoders and so on

// An id within one network. 0 stands for the default, and is what a failed builder returns.
typedef int32_t clnet_numbers;

// One number. As a transform, it scales each element.
CLNET_API clnet_numbers clnet_numbers_scalar(clnet_network *network, double value);

// As many copies of one number as are needed. As a transform, it is a full matrix.
CLNET_API clnet_numbers clnet_numbers_fill(clnet_network *network, double value);

// A row-major vector or matrix. As a transform, a vector is a diagonal and a matrix is [to, from].
CLNET_API clnet_numbers clnet_numbers_array(clnet_network *network, int rank, const int64_t *shape,
                                            const double *data);

// Draws, of which each replica gets its own.
CLNET_API clnet_numbers clnet_numbers_uniform(clnet_network *network, double low, double high);
CLNET_API clnet_numbers clnet_numbers_normal(clnet_network *network, double mean, double deviation);

// Draws from an array: its elements if it is a vector, and its rows if it is a matrix.
CLNET_API clnet_numbers clnet_numbers_choice(clnet_network *network, clnet_numbers array);

// ---- Settings

typedef struct clnet_parameter {
    const char *name;
    double value;
} clnet_parameter;

typedef enum clnet_synapse_type {
    CLNET_SYNAPSE_DEFAULT = 0, // none on a probe, and otherwise a lowpass of 5 ms
    CLNET_SYNAPSE_NONE = 1,
    CLNET_SYNAPSE_LOWPASS = 2,
    CLNET_SYNAPSE_ALPHA = 3,
} clnet_synapse_type;

typedef struct clnet_synapse {
    clnet_synapse_type type;
    double tau; // seconds
} clnet_synapse;

// The time step in seconds. The default is 0.001.
CLNET_API void clnet_network_set_dt(clnet_network *network, double dt);

// A number that every function and equation of the network may use by name.
CLNET_API void clnet_network_set_parameter(clnet_network *network, const char *name, double value);

// ---- Neurons and learning rules as equations. Each text holds statements unless it says
// otherwise.

typedef struct clnet_neuron_type {
    size_t size;
    const char *name;
    int parameter_count;
    const clnet_parameter *parameters; // with their defaults
    const char *constants;             // worked out once for each neuron
    const char *state;                 // each name that it assigns is state, and starts so
    const char *step;                  // reads the current J, and sets `output`
    const char *rate;      // an expression for the steady rate at J; without it, that is measured
    const char *threshold; // an expression for the J of a neuron's intercept; else it is searched
    bool spiking;          // whether `output` is spikes, each of height 1 / dt
} clnet_neuron_type;

typedef enum clnet_rule_target {
    CLNET_MODIFIES_WEIGHTS = 0,  // a connection's weights or decoders
    CLNET_MODIFIES_ENCODERS = 1, // the encoders of the population that it goes to
} clnet_rule_target;

typedef enum clnet_rule_input {
    CLNET_RULE_INPUT_ERROR = 0,  // `error`, in the space of what the connection goes to
    CLNET_RULE_INPUT_SIGNAL = 1, // `signal`, one number
} clnet_rule_input;

typedef struct clnet_rule_type {
    size_t size;
    const char *name;
    int parameter_count;
    const clnet_parameter *parameters; // with their defaults
    const char *constants;             // worked out once for each weight
    const char *state;                 // for each weight
    const char *pre_state;             // for each element that the connection comes from
    const char *post_state;            // for each element that it goes to
    const char *step;                  // reads `pre`, `post` and its input, and changes `w`
    clnet_rule_target modifies;
    clnet_rule_input input;
} clnet_rule_type;

CLNET_API void clnet_network_add_neuron_type(clnet_network *network, const clnet_neuron_type *type);
CLNET_API void clnet_network_add_rule_type(clnet_network *network, const clnet_rule_type *type);

// ---- Parts

typedef enum clnet_noise_type {
    CLNET_NOISE_NONE = 0,
    CLNET_NOISE_WHITE = 1,        // fresh normal draws, divided by sqrt(dt)
    CLNET_NOISE_BAND_LIMITED = 2, // a smooth signal that repeats
} clnet_noise_type;

// A source of values: exactly one of `function`, `noise` and `data`.
typedef struct clnet_network_input {
    size_t size;
    const char *name;
    int64_t dimensions;   // default: as many as the function or data gives, and 1 for noise
    const char *function; // of `t`, and of `i`, the index of the dimension
    clnet_noise_type noise;
    double mean;        // of the noise
    double deviation;   // of the noise; default 1
    double cutoff;      // the highest frequency of band-limited noise, in Hz
    clnet_numbers data; // an array, [samples] or [samples, dimensions]
    double period;      // seconds for each row of data (default dt), or until the noise repeats
    bool hold;          // whether the last row of data stays, in place of starting again
} clnet_network_input;

// Sums what is connected to it, and passes on that or a function of it, with no delay.
typedef struct clnet_node {
    size_t size;
    const char *name;
    int64_t dimensions;   // of its input; default 1
    const char *function; // of `x` and `t`
} clnet_node;

typedef struct clnet_population {
    size_t size;
    const char *name;
    int64_t neurons;
    int64_t dimensions; // default 1
    double radius;      // default 1
    const char *neuron; // the name of a neuron type; default "lif"
    int parameter_count;
    const clnet_parameter *parameters; // of the neuron type
    clnet_numbers encoders;            // [neurons, dimensions]
    clnet_numbers intercepts;
    clnet_numbers max_rates;
    clnet_numbers gains; // with `biases`, in place of intercepts and maximum rates
    clnet_numbers biases;
    clnet_numbers eval_points; // [points, dimensions], in units of the radius
    int64_t eval_point_count;
    clnet_numbers regularization; // a scalar; default 0.1
    const char *initial_state;    // statements that change how the neuron type's state starts
} clnet_population;

typedef struct clnet_connection {
    size_t size;
    const char *name; // needed only to refer to the connection
    const char *from;
    const char *to;
    const char *function; // of `x`
    clnet_numbers transform;
    clnet_synapse synapse;
    bool full_weights; // between populations: one weight for each pair of neurons
} clnet_connection;

// Puts a rule on a connection. Its input and state go by the name "CONNECTION.RULE".
typedef struct clnet_learning {
    size_t size;
    const char *connection; // default: the one added last
    const char *rule;       // "pes", "bcm", "oja", "voja", "mpes", or a rule type of the network's
    int parameter_count;
    const clnet_parameter *parameters; // of the rule type
    clnet_synapse pre_synapse;
    clnet_synapse post_synapse;
} clnet_learning;

typedef struct clnet_network_probe {
    size_t size;
    const char *name; // default: the target
    const char *target;
    const char *function; // of `x`
    clnet_synapse synapse;
    double period; // seconds between samples; default dt
} clnet_network_probe;

CLNET_API void clnet_network_add_input(clnet_network *network, const clnet_network_input *input);
CLNET_API void clnet_network_add_node(clnet_network *network, const clnet_node *node);
CLNET_API void clnet_network_add_population(clnet_network *network,
                                            const clnet_population *population);
CLNET_API void clnet_network_add_connection(clnet_network *network,
                                            const clnet_connection *connection);
CLNET_API void clnet_network_add_learning(clnet_network *network, const clnet_learning *learning);
CLNET_API void clnet_network_add_probe(clnet_network *network, const clnet_network_probe *probe);

// ---- Inspection

// Both are 0 for NULL.
CLNET_API double clnet_network_dt(const clnet_network *network);
CLNET_API int clnet_network_probe_count(const clnet_network *network);

// The caller sets `size`.
typedef struct clnet_probe_info {
    size_t size;
    const char *name; // lasts as long as the network
    int rank;         // of one sample: 1, or 2 for weights and encoders
    int64_t shape[CLNET_MAX_RANK];
    int64_t elements; // in one sample
    int64_t period;   // in steps; sample k is taken at the time (k + 1) * period * dt
    bool spikes;      // whether it records unfiltered spikes
} clnet_probe_info;

// Checks the network first. `index` is also the `probe` of its clnet_samples, whose type is always
// CLNET_F32.
CLNET_API clnet_status clnet_network_describe_probe(clnet_network *network, int index,
                                                    clnet_probe_info *info);

// ---- Building

// Called now and then while decoders are solved. Returning false gives CLNET_INTERRUPTED.
typedef bool (*clnet_build_callback)(void *context);

typedef struct clnet_build_options {
    size_t size;
    uint64_t seed;    // give the session the same one
    int64_t replicas; // default 1; replica r is built as seed + r would be
    bool shapes_only; // draws and solves nothing, and leaves zeros: for plans, not for runs
    clnet_build_callback on_progress;
    void *context;
} clnet_build_options;

// Makes the graph of one time step, with the network's probes. The caller destroys it, and may
// destroy the network first.
CLNET_API clnet_status clnet_network_build(const clnet_network *network,
                                           const clnet_build_options *options, clnet_graph **graph);

#endif
