// One graph for many networks. Each shape has its own states and routines, and each replica its own
// seed and learning rate, so a member is one replica of one shape's routines.
//
// The examples are cut into blocks of one batch: first the training part's, then those for
// validation and testing. Step s of a routine works on block s % blocks, in epoch s / blocks. A
// part's last block is filled up with examples of weight 0, which change no sum.
#ifndef CN_JOBS_SWEEP_GRAPH_H
#define CN_JOBS_SWEEP_GRAPH_H

#include "jobs/sweep.h"

// States that differ among the replicas.
#define CN_SWEEP_SEED "seed"          // i64
#define CN_SWEEP_RATE "learning rate" // f32

typedef enum {
    CN_SWEEP_TRAIN,
    CN_SWEEP_SCORE,
    CN_SWEEP_KEEP, // this and the next only with patience
    CN_SWEEP_RESTORE,
    CN_SWEEP_ROUTINES
} cn_sweep_routine;

// The f32 sums over the part that was last scored.
enum { CN_SWEEP_LOSS, CN_SWEEP_CORRECT, CN_SWEEP_SCORES };

typedef struct {
    clnet_model *model;
    int routines[CN_SWEEP_ROUTINES];
    const char **states;     // by parameter
    const char *predictions; // i32 [test blocks, batch]: step s leaves its classes in row s % those
} cn_sweep_shape;

typedef struct {
    const cn_sweep_data *data;
    bool in_strands;
    bool keeps_best;
    int64_t batch;
    int64_t replicas;
    CN_LIST(cn_sweep_shape) shapes;

    // cn_sweep_build sets these. The graph owns the names.
    clnet_graph *graph;
    int shuffle_routine;                // its step e orders the training examples for epoch e
    int64_t blocks[CN_SWEEP_PARTS + 1]; // where each part's start
    const char **scores;                // [shape][CN_SWEEP_SCORES]
} cn_sweep_graph;

// Destroy the graph whether or not this succeeds.
clnet_status cn_sweep_build(cn_sweep_graph *sweep);

#endif
