// A training run on a device, for the files that implement it.
#ifndef CN_JOBS_TRAIN_RUN_H
#define CN_JOBS_TRAIN_RUN_H

#include "io/checkpoint.h"
#include "jobs/train_setup.h"
#include "runtime/courier.h"
#include "runtime/streaming.h"

#include <stdio.h>

// Brings a pass its streamed examples. A chunk is one window's worth, counted over all epochs.
typedef struct {
    const cn_train_pass *pass;
    bool shuffles;
    uint64_t seed;
    cn_stream *stream; // NULL until the first is wanted
    int64_t chunk;     // that is in the windows
} cn_train_feed;

typedef struct {
    FILE *stream;
    const char *path;
    cn_first_error error; // a log that fails does not stop the run, and is reported at its end
} cn_train_log;

// A checkpoint suits a model that has any of these weights, so --out may replace the first ones.
enum { CN_FIRST_WEIGHTS, CN_GIVEN_WEIGHTS, CN_LEFT_WEIGHTS, CN_WEIGHT_DIGESTS };

typedef struct {
    cn_settings settings;
    cn_checkpoint *file; // to resume from
    uint64_t weight_digests[CN_WEIGHT_DIGESTS];
    CN_LIST(clnet_epoch) history;
    cn_arena arena;
    cn_checkpoint_timer timer;
    double affordable_from; // the time from which an epoch's end is worth a checkpoint
} cn_train_saver;

// One device's part. How far each pass has come is in the session, as its routines' step counts.
typedef struct {
    cn_training training;
    cn_worker *worker;
    clnet_session *session;
    cn_weights weights; // made first, so that no work is lost for want of memory
    int64_t restored_steps;
    int64_t epochs_done;
    double epoch_seconds; // that the training pass of the epoch under way has taken so far
    double best_loss;
    clnet_train_summary summary;
    double seconds; // in all passes

    cn_courier *courier; // NULL on one device
    double training_seconds;
    double waited_seconds[CN_PASS_COUNT]; // for the other devices
    int64_t aligned_steps;                // when this device last took worker 0's states

    bool stopping;     // a caller has asked for it, of which the others may not know yet
    double next_check; // the time to look at the loss again
    cn_train_feed feeds[CN_PASS_COUNT];
    cn_train_log log;
    cn_train_saver saver;
} cn_train_run;

// ---- train_pass.c

// The steps that a pass has made in all epochs together.
int64_t cn_train_pass_steps(const cn_train_run *run, int which);

// Runs what is left of a pass in the epoch under way. With `paused` set it has only come to a point
// where the loss should be checked or a checkpoint saved, and must be called again.
clnet_status cn_train_pass_advance(cn_train_run *run, int which, bool *paused);

// The means over a pass that has ended. Leaves `accuracy` alone unless the model classifies.
clnet_status cn_train_pass_read(cn_train_run *run, int which, double *loss, double *accuracy);

// Fails, naming the step, if the loss of any so far was not finite.
clnet_status cn_train_check_loss(cn_train_run *run);

// Fills `run->weights`, with the best ones if `result` is set and there are any. Fails unless all
// are finite.
clnet_status cn_train_download(cn_train_run *run, bool result);

#define CN_TRAIN_DIVERGED "; lower the learning rate or scale the inputs"

// ---- train_feed.c

// Makes sure that the windows hold the batch of that step, counted over all epochs.
clnet_status cn_train_feed_to(cn_train_run *run, int which, int64_t step);

// ---- train_team.c. All workers call these together.

// Refuses a process whose model, data or options are not those of the first.
clnet_status cn_train_compare_ranks(cn_train_run *run);

// Gives all workers what worker 0 has restored from the checkpoint.
clnet_status cn_train_share_start(cn_train_run *run);

// Gives all workers worker 0's figures, so that they decide alike, and now and then its states.
clnet_status cn_train_share_epoch(cn_train_run *run, clnet_epoch *epoch);

// Gives all workers worker 0's `run->weights`.
clnet_status cn_train_share_weights(cn_train_run *run);

// These two involve no other worker. The first fills in the worker's shares of work and time, once
// it has its report, and worker 0's advice, which it keeps in `advice`.
void cn_train_judge_team(const cn_train_run *run, cn_phrase *advice);

// Empty unless the team gains too little. `step` is in seconds, as is `wait`, which is a part of
// it.
cn_phrase cn_train_advice(int devices, cn_share share, cn_courier_cost cost, double step,
                          double wait);

// ---- train_log.c

// Replaces the file with a header and these epochs. All three do nothing without a path.
clnet_status cn_train_log_open(cn_train_log *log, const char *path, int count,
                               const clnet_epoch *epochs);
void cn_train_log_add(cn_train_log *log, const clnet_epoch *epoch);

// Returns the first failure.
clnet_status cn_train_log_close(cn_train_log *log);

// ---- train_settings.c

// What must stay the same for a run to go on from a checkpoint.
clnet_status cn_train_settings(const cn_training *training, cn_settings *settings);

// Of `weights`, or with NULL of those that the model came with.
uint64_t cn_digest_weights(const clnet_model *model, const cn_weights *weights);

// ---- train_checkpoint.c. These do nothing in a run that has no checkpoint.

// Before the session is made: refuses a file that is damaged or from another run, and reads its
// epochs into the history.
clnet_status cn_train_checkpoint_prepare(cn_train_run *run);
clnet_status cn_train_checkpoint_restore(cn_train_run *run);

// Fails, and leaves the earlier file, if the loss or the weights are not finite.
clnet_status cn_train_checkpoint_save(cn_train_run *run);
bool cn_train_checkpoint_is_due(const cn_train_run *run, bool epoch_ended);

#endif
