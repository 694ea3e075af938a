// What every routine of train_graph.c does: find its batch, run the model, and add to the metrics.
#ifndef CN_JOBS_TRAIN_BATCHES_H
#define CN_JOBS_TRAIN_BATCHES_H

#include "jobs/train_shares.h"

// What the routines of one pass share.
typedef struct {
    const cn_training *training;
    clnet_graph *graph;
    cn_train_pass *pass;
    const clnet_value *parameters;
    const cn_train_sums *sums; // NULL on one device
    clnet_value x;             // [count, inputs], or a window of them
    clnet_value y;             // [count, targets], likewise
    clnet_value loss_sum;
    clnet_value loss_rounding;
    clnet_value correct_sum;
    // In training only:
    clnet_value steps;
    clnet_value finite_steps;
    clnet_value shuffled_rows; // of this step's batch
    clnet_value rate;          // if it varies
} cn_pass_builder;

typedef struct {
    clnet_value outputs;
    clnet_value targets;
} cn_batch_result;

static inline clnet_value cn_scalar_state(clnet_graph *graph, const char *name, clnet_type type) {
    return clnet_state(graph, name, type, 0, NULL, NULL);
}

// Of a state or an input. NULL for no value, or if the graph has failed.
static inline const char *cn_state_name(const clnet_graph *graph, clnet_value value) {
    return cn_graph_ok(graph) && value ? cn_node_at(graph, value)->name : NULL;
}

// Fills in the pass, and adds its data and its metrics. `b` has what all passes share.
cn_pass_builder cn_pass_begin(cn_training *training, int which, int64_t batch, cn_pass_builder b);

// Where a step's batch starts, in walks of `batches` steps.
clnet_value cn_batch_start(const cn_pass_builder *b, clnet_value step, int64_t batches);

clnet_value cn_rows_from(clnet_graph *graph, clnet_value start, int64_t size);

// Runs the model on a share of the batch at `start`.
cn_batch_result cn_batch_forward(const cn_pass_builder *b, clnet_value start, cn_share share,
                                 cn_model_mode mode);

// On a team: adds the share's loss and its correct answers to the sums.
void cn_batch_give_totals(const cn_pass_builder *b, cn_batch_result result, cn_share share);

// Returns the new sum of losses. A team takes the batch's totals from its sums, and not from
// `result`.
clnet_value cn_batch_add_to_metrics(const cn_pass_builder *b, cn_batch_result result,
                                    clnet_value start);

#endif
