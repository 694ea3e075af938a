// A training run before it meets a device: its checked settings, and its graph.
#ifndef CN_JOBS_TRAIN_SETUP_H
#define CN_JOBS_TRAIN_SETUP_H

#include "front/model.h"
#include "io/dataset.h"
#include "runtime/team.h"

#include <clnet/train.h>

// Scalar states of the graph. Checkpoints hold every state and routine by name, so none may change.
#define CN_TRAIN_STEPS "optimizer steps"                 // i64
#define CN_TRAIN_FINITE_STEPS "steps with a finite loss" // i64
#define CN_TRAIN_RATE "learning rate"                    // f32, of the last step; only if it varies

// In the order that an epoch runs them.
enum { CN_TRAINING_PASS, CN_VALIDATION_PASS, CN_TEST_PASS, CN_PASS_COUNT };

// The run of a batch's examples that is this device's. It may be empty.
typedef struct {
    int64_t size; // of the whole batch
    int64_t first;
    int64_t count;
} cn_share;

// One walk through a part of the data: full batches, and then perhaps a short one.
typedef struct {
    cn_examples examples; // none, for a part that the run lacks
    const char *name;
    int64_t batch;
    int64_t steps;
    cn_share full_share;
    cn_share short_share; // of size 0, if the batch divides the count
    int full_routine;
    int short_routine;       // only if the batch does not divide the count
    const char *loss_sum;    // the name of an f32 state, which each walk starts afresh
    const char *correct_sum; // likewise, of an i32 state; NULL unless the model classifies

    // Streamed examples and targets pass through two inputs, which hold this device's shares of
    // so many steps, in the order that they are met.
    int64_t window_steps;
    int64_t window_rows; // for each step
    const char *windows[2];
} cn_train_pass;

// Whether that step, counted over all epochs, has a full batch.
static inline bool cn_train_is_full(const cn_train_pass *pass, int64_t step) {
    return step % pass->steps < pass->examples.count / pass->batch;
}

typedef struct {
    clnet_model model; // shares the caller's memory, and has this run's scale and preparation
    clnet_train_options options; // with the defaults filled in
    bool classifies;
    cn_train_pass passes[CN_PASS_COUNT];
    int64_t window_bytes;    // set it before the graph is built, to stream the data
    const cn_worker *worker; // likewise, to build one device's part of a team's work

    clnet_graph *graph; // which owns the rest
    bool *frozen;       // by parameter
    bool rate_varies;
    const char **best; // by parameter: the state that holds it as it was at its best
    int best_routine;  // which sets those, with patience
} cn_training;

static inline bool cn_training_is_shared(const cn_training *training) {
    return training->worker && training->worker->count > 1;
}

// ---- train_checks.c

// Checks the options, and that the model suits the data, whose values may be NULL for a plan.
clnet_status cn_training_check(cn_training *training, const clnet_model *model,
                               const clnet_data *data, const clnet_train_options *options);

// The options with their defaults, but for the scale, which depends on the data.
clnet_status cn_train_options_read(const clnet_model *model, const clnet_train_options *given,
                                   clnet_train_options *options);

const char *cn_optimizer_name(clnet_optimizer optimizer);
const char *cn_rate_schedule_name(clnet_rate_schedule schedule);

// ---- train_freeze.c

// Fails if a name to freeze matches no parameter, or if nothing is left to train.
clnet_status cn_freeze_check(const clnet_model *model, const clnet_train_options *options);

// Sets frozen[i] for each parameter that the options name.
clnet_status cn_freeze_mark(const clnet_model *model, const clnet_train_options *options,
                            bool *frozen);

// ---- train_standardize.c

// If the model wants a mean and a deviation and has none yet, measures them, into the arena.
clnet_status cn_measure_standardisation(clnet_model *model, const cn_examples *part,
                                        cn_arena *arena);

// ---- train_graph.c

// Builds the graph, which borrows the data. Destroy it whether or not this succeeds.
clnet_status cn_training_build(cn_training *training);

// An epoch's order is CN_SHUFFLE's for the key seed + number * this. The number is from 1, so no
// key is the seed that draws use.
#define CN_EPOCH_KEY_STRIDE (UINT64_C(1) << 32)

// ---- train_device.c

// One worker's copy. Only worker 0's names files, and only a caller's calls back.
cn_training cn_training_for(const cn_worker *worker, const cn_training *checked);

clnet_session_options cn_training_session_options(const cn_training *training);

// Builds the graph, for data that streams if it `streams` or is too large to stay on the device.
clnet_status cn_training_build_to_fit(cn_training *training, bool streams);

// After planning gave `status`: the device may have room for the data or for the model, not both.
bool cn_streaming_may_help(const cn_training *training, clnet_status status);

// `checked` is the training as it was before it had a graph.
clnet_status cn_training_rebuild_to_stream(cn_training *training, const cn_training *checked);

#endif
