// A training run's checkpoints: the session, and the little that the host knows besides.
#include "base/clock.h"
#include "jobs/train_run.h"
#include "runtime/saving.h"

#include <inttypes.h>
#include <string.h>

#define EPOCHS "training/epochs"
#define EPOCH_SECONDS "training/seconds into the epoch"
#define WEIGHT_DIGESTS "training/weight digests"

// Epochs' ends get a checkpoint only while that costs about one part in so many of the time.
static const double runs_for_each_save = 20;

// The columns of EPOCHS.
static const size_t columns[] = {offsetof(clnet_epoch, loss),
                                 offsetof(clnet_epoch, accuracy),
                                 offsetof(clnet_epoch, validation_loss),
                                 offsetof(clnet_epoch, validation_accuracy),
                                 offsetof(clnet_epoch, test_loss),
                                 offsetof(clnet_epoch, test_accuracy),
                                 offsetof(clnet_epoch, learning_rate),
                                 offsetof(clnet_epoch, examples_per_second)};

enum { COLUMNS = CN_COUNT(columns) };

static double *figure_at(const cn_train_saver *saver, int64_t index) {
    return (double *)((char *)&saver->history.items[index / COLUMNS] + columns[index % COLUMNS]);
}

// Ends with NULL.
typedef struct {
    const char *names[CN_PASS_COUNT * CN_STREAM_INPUTS + 1];
} window_names;

static window_names windows_of(const cn_training *training) {
    window_names found = {{NULL}};
    int count = 0;
    for (int which = 0; which < CN_PASS_COUNT; which++)
        for (int i = 0; i < CN_STREAM_INPUTS && training->passes[which].window_steps > 0; i++)
            found.names[count++] = training->passes[which].windows[i];
    return found;
}

// ---- Resuming

static clnet_status refuse_damage(const cn_train_saver *saver, const char *what) {
    return CN_FAIL(CLNET_ERROR_INPUT, "%s: the checkpoint is damaged: %s",
                   cn_checkpoint_path(saver->file), what);
}

static clnet_status check_weights(cn_train_saver *saver) {
    uint64_t saved[CN_WEIGHT_DIGESTS];
    CN_TRY(cn_checkpoint_read(saver->file, WEIGHT_DIGESTS,
                              &(cn_array){CLNET_I64, CN_SHAPE(CN_WEIGHT_DIGESTS), saved}));
    saver->weight_digests[CN_FIRST_WEIGHTS] = saved[CN_FIRST_WEIGHTS];
    for (int i = 0; i < CN_WEIGHT_DIGESTS; i++)
        if (saved[i] == saver->weight_digests[CN_GIVEN_WEIGHTS])
            return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "%s: cannot resume, since the model's first weights have changed; undo that, or "
                   "start afresh without resuming",
                   cn_checkpoint_path(saver->file));
}

static clnet_status read_history(cn_train_run *run) {
    cn_train_saver *saver = &run->saver;
    const cn_array *saved = cn_checkpoint_find(saver->file, EPOCHS);
    int64_t count = saved ? saved->shape.dims[0] : 0;
    int64_t epochs = run->training.options.epochs;
    CN_TRY(cn_checkpoint_expect(saver->file, EPOCHS, CLNET_F64, &CN_SHAPE(count, COLUMNS)));
    if (count > epochs)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: cannot resume, since it holds %" PRId64
                       " epochs and the run is to have only %" PRId64,
                       cn_checkpoint_path(saver->file), count, epochs);
    for (int64_t i = 0; i < count; i++) {
        double row[COLUMNS];
        CN_TRY(
            cn_checkpoint_read_part(saver->file, EPOCHS, i * (int64_t)sizeof row, row, sizeof row));
        CN_TRY(CN_PUSH(
            &saver->arena, saver->history,
            (clnet_epoch){
                .size = sizeof(clnet_epoch), .number = i + 1, .epochs = epochs, .restored = true}));
        for (int column = 0; column < COLUMNS; column++)
            *figure_at(saver, i * COLUMNS + column) = row[column];
    }
    return cn_checkpoint_read(saver->file, EPOCH_SECONDS,
                              &(cn_array){CLNET_F64, CN_SCALAR_SHAPE, &run->epoch_seconds});
}

clnet_status cn_train_checkpoint_prepare(cn_train_run *run) {
    const clnet_train_options *options = &run->training.options;
    cn_train_saver *saver = &run->saver;
    if (!options->checkpoint)
        return CLNET_OK;
    CN_TRY(cn_train_settings(&run->training, &saver->settings));
    saver->weight_digests[CN_FIRST_WEIGHTS] = saver->weight_digests[CN_GIVEN_WEIGHTS] =
        cn_digest_weights(&run->training.model, NULL);
    CN_TRY(cn_checkpoint_prepare(options->checkpoint, options->resume, &saver->settings,
                                 &saver->file));
    if (!saver->file)
        return CLNET_OK;
    CN_TRY(check_weights(saver));
    return read_history(run);
}

static clnet_status check_position(const cn_train_run *run) {
    const cn_train_saver *saver = &run->saver;
    for (int which = 0; which < CN_PASS_COUNT; which++) {
        int64_t steps = run->training.passes[which].steps;
        int64_t within = cn_train_pass_steps(run, which) - saver->history.count * steps;
        if (within < 0 || within > steps)
            return refuse_damage(saver, "its steps do not agree with its epochs");
        if (within > 0 && saver->history.count == run->training.options.epochs)
            return CN_FAIL(
                CLNET_ERROR_INPUT,
                "%s: cannot resume, since it is within epoch %d and the run is to have only %d",
                cn_checkpoint_path(saver->file), saver->history.count + 1, saver->history.count);
    }
    return CLNET_OK;
}

clnet_status cn_train_checkpoint_restore(cn_train_run *run) {
    cn_train_saver *saver = &run->saver;
    cn_checkpoint_schedule(&saver->timer, run->training.options.checkpoint_seconds, 0);
    if (!saver->file)
        return CLNET_OK;
    CN_TRY(cn_session_restore(run->session, windows_of(&run->training).names, saver->file));
    CN_TRY(check_position(run));
    cn_checkpoint_close(saver->file);
    saver->file = NULL;
    return CLNET_OK;
}

// ---- Saving

static clnet_status fill_history(void *context, int64_t offset, void *buffer, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof(double))
        memcpy((char *)buffer + at,
               figure_at(context, (offset + (int64_t)at) / (int64_t)sizeof(double)),
               sizeof(double));
    return CLNET_OK;
}

static clnet_status add_contents(void *context, cn_checkpoint_writer *writer) {
    cn_train_run *run = context;
    cn_train_saver *saver = &run->saver;
    const cn_npz_entry arrays[] = {
        {EPOCHS, CLNET_F64, CN_SHAPE(saver->history.count, COLUMNS), .fill = fill_history,
         .context = saver},
        {EPOCH_SECONDS, CLNET_F64, .data = &run->epoch_seconds},
        {WEIGHT_DIGESTS, CLNET_I64, CN_SHAPE(CN_WEIGHT_DIGESTS), .data = saver->weight_digests}};
    for (int i = 0; i < CN_COUNT(arrays); i++)
        CN_TRY(cn_checkpoint_add(writer, &arrays[i]));
    return cn_session_save(run->session, windows_of(&run->training).names, writer);
}

clnet_status cn_train_checkpoint_save(cn_train_run *run) {
    const clnet_train_options *options = &run->training.options;
    cn_train_saver *saver = &run->saver;
    if (!options->checkpoint)
        return CLNET_OK;
    double began = cn_clock_seconds();
    CN_TRY(cn_train_check_loss(run));
    CN_TRY(cn_train_download(run, false));
    if (run->summary.best_epoch > 0)
        CN_TRY(cn_train_download(run, true));
    saver->weight_digests[CN_LEFT_WEIGHTS] = cn_digest_weights(&run->training.model, &run->weights);
    CN_TRY(cn_checkpoint_write(options->checkpoint, &saver->settings, add_contents, run));
    double ended = cn_clock_seconds();
    cn_checkpoint_schedule(&saver->timer, options->checkpoint_seconds, ended - began);
    saver->affordable_from = ended + runs_for_each_save * (ended - began);
    return CLNET_OK;
}

bool cn_train_checkpoint_is_due(const cn_train_run *run, bool epoch_ended) {
    const clnet_train_options *options = &run->training.options;
    if (!options->checkpoint)
        return false;
    if (epoch_ended && options->checkpoint_seconds == 0)
        return cn_clock_seconds() >= run->saver.affordable_from;
    return cn_checkpoint_is_due(&run->saver.timer);
}
