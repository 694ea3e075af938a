// Tuning a population on the host: its encoders, gains, biases and decoders.
//
// The graph is built first, over arrays that are filled here afterwards. So each population is
// solved once for all its connections, and a graph that is only planned needs no solve at all.
#ifndef CN_FRONT_NETWORK_TUNING_H
#define CN_FRONT_NETWORK_TUNING_H

#include "front/network_rates.h"

// Some elements of a vector, in order.
typedef struct {
    int64_t count;
    int64_t start;
    int64_t stride;
    const int32_t *indices; // where they are not evenly spaced
} cn_selection;

static inline int64_t cn_selected(const cn_selection *selection, int64_t i) {
    return selection->indices ? selection->indices[i] : selection->start + i * selection->stride;
}

// A function of the represented value that is read out of the neurons.
typedef struct {
    const char *place; // of the connection or probe that first asked for it
    cn_selection argument;
    const char *function; // NULL for the identity
    int64_t size;
    float *decoders; // [replica][size][neuron]
} cn_decoding;

typedef struct {
    const clnet_population *given;
    cn_neuron neuron;
    int64_t neurons;
    int64_t dimensions;
    int64_t points;
    double radius;
    double regularization;
    cn_numbers encoders, intercepts, max_rates, gains, biases, eval_points;
    float *scaled_encoders; // [replica][dimension][neuron], times gain / radius
    float *gain;            // [replica][neuron]
    float *bias;
    CN_LIST(cn_decoding) decodings;
} cn_tuning;

// Checks the population and fills in its defaults.
clnet_status cn_tuning_read(const clnet_network *network, const clnet_population *population,
                            cn_tuning *tuning);

// Refuses a solve that this machine's memory cannot hold.
clnet_status cn_tuning_check_solve(const cn_tuning *tuning);

// Fills the arrays of every replica.
clnet_status cn_tuning_fill(const cn_tuning *tuning, const clnet_build_options *options);

// ---- The solver

// One replica's least-squares problem.
typedef struct {
    const cn_tuning *tuning;
    const clnet_build_options *options;
    cn_rate_curve *curve;
    const double *points;   // [point][dimension]
    const double *encoders; // [neuron][dimension], scaled
    const double *biases;
    int64_t outputs;
    double *targets;  // [output][point], which the solve may overwrite
    double *decoders; // [output][neuron], zero until then
} cn_solve;

// The doubles that a solve of that size works in.
int64_t cn_solve_workspace(int64_t points, int64_t neurons);
clnet_status cn_solve_decoders(const cn_solve *solve, cn_arena *arena);

// CLNET_INTERRUPTED if the caller wants to stop.
clnet_status cn_build_poll(const clnet_build_options *options);

#endif
