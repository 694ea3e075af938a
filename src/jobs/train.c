// The training job: its start, its epochs and its end. Every device of a team runs all of it.
#include "base/sized.h"
#include "io/file.h"
#include "jobs/train_run.h"
#include "runtime/profile.h"
#include "runtime/routines.h"

#include <clnet/file.h>
#include <inttypes.h>
#include <math.h>

// One call's work, which the devices of this process share.
typedef struct {
    cn_training checked; // it has no graph
    int device_count;    // in this process
    clnet_model *model;
    cn_phrase advice;
} train_job;

// ---- Epochs

static clnet_status run_pass(cn_train_run *run, int which, double *loss, double *accuracy) {
    const cn_train_pass *pass = &run->training.passes[which];
    *loss = *accuracy = NAN;
    if (pass->steps == 0)
        return CLNET_OK;
    for (bool paused = true; paused;) {
        CN_TRY(cn_train_pass_advance(run, which, &paused));
        if (paused)
            CN_TRY(cn_train_checkpoint_is_due(run, false) ? cn_train_checkpoint_save(run)
                                                          : cn_train_check_loss(run));
    }
    CN_TRY(cn_train_pass_read(run, which, loss, accuracy));
    if (isfinite(*loss))
        return CLNET_OK;
    CN_TRY(cn_train_check_loss(run));
    return CN_FAIL(CLNET_ERROR_RUN,
                   "epoch %" PRId64 ", after step %" PRId64
                   ": the %s loss is not finite" CN_TRAIN_DIVERGED,
                   run->epochs_done + 1, cn_train_pass_steps(run, CN_TRAINING_PASS), pass->name);
}

// Counts an epoch, for early stopping too, so a resumed run needs only to count its epochs again.
static void count_epoch(cn_train_run *run, const clnet_epoch *epoch) {
    int64_t patience = run->training.options.patience;
    clnet_train_summary *summary = &run->summary;
    run->epochs_done = epoch->number;
    if (patience == 0)
        return;
    if (summary->best_epoch == 0 || epoch->validation_loss < run->best_loss) {
        summary->best_epoch = epoch->number;
        run->best_loss = epoch->validation_loss;
    }
    summary->stopped_early =
        epoch->number - summary->best_epoch >= patience && epoch->number < epoch->epochs;
}

static void announce(cn_train_run *run, const clnet_epoch *epoch) {
    const clnet_train_options *options = &run->training.options;
    if (options->on_epoch && !options->on_epoch(options->context, epoch))
        run->stopping = true;
}

static bool is_over(const cn_train_run *run) {
    return run->epochs_done == run->training.options.epochs || run->summary.stopped_early;
}

static clnet_status measure_epoch(cn_train_run *run, clnet_epoch *epoch) {
    const cn_training *training = &run->training;
    CN_TRY(run_pass(run, CN_TRAINING_PASS, &epoch->loss, &epoch->accuracy));
    CN_TRY(run_pass(run, CN_VALIDATION_PASS, &epoch->validation_loss, &epoch->validation_accuracy));
    CN_TRY(run_pass(run, CN_TEST_PASS, &epoch->test_loss, &epoch->test_accuracy));
    epoch->examples_per_second =
        (double)training->passes[CN_TRAINING_PASS].examples.count / run->epoch_seconds;
    run->epoch_seconds = 0;
    float rate = 0;
    if (training->rate_varies)
        CN_TRY(clnet_session_read(run->session, CN_TRAIN_RATE, &rate, sizeof rate));
    epoch->learning_rate = training->rate_varies ? rate : training->options.learning_rate;
    return CLNET_OK;
}

static clnet_status run_epoch(cn_train_run *run) {
    const clnet_train_options *options = &run->training.options;
    clnet_epoch epoch = {
        .size = sizeof epoch, .number = run->epochs_done + 1, .epochs = options->epochs};
    CN_TRY(measure_epoch(run, &epoch));
    CN_TRY(cn_train_share_epoch(run, &epoch));
    count_epoch(run, &epoch);
    if (run->summary.best_epoch == epoch.number)
        CN_TRY(cn_session_run_routine(run->session, run->training.best_routine, 1, NULL));
    if (options->checkpoint)
        CN_TRY(CN_PUSH(&run->saver.arena, run->saver.history, epoch));
    if (!is_over(run) && cn_train_checkpoint_is_due(run, true))
        CN_TRY(cn_train_checkpoint_save(run));
    cn_train_log_add(&run->log, &epoch);
    announce(run, &epoch);
    CN_TRY(cn_worker_any(run->worker, &run->stopping));
    return run->stopping ? CLNET_INTERRUPTED : CLNET_OK;
}

// ---- The start

static clnet_status check_outputs(const cn_training *training) {
    const clnet_train_options *options = &training->options;
    const char *paths[] = {options->out, options->log, options->checkpoint};
    if (options->out)
        CN_TRY(clnet_model_check_save(&training->model, options->out));
    for (int i = 0; i < CN_COUNT(paths); i++) {
        if (paths[i])
            CN_TRY(cn_output_check(paths[i]));
        if (i > 0 && clnet_model_has_file(&training->model, paths[i]))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "%s: the log or the checkpoint would replace the model's weights; name "
                           "another file",
                           paths[i]);
        for (int earlier = 0; earlier < i; earlier++)
            if (clnet_file_is_same(paths[earlier], paths[i]))
                return CN_FAIL(CLNET_ERROR_INPUT,
                               "%s: the trained model, the log and the checkpoint each need a file "
                               "of their own",
                               paths[i]);
    }
    return CLNET_OK;
}

static clnet_status start(cn_train_run *run, const train_job *job) {
    cn_training *training = &run->training;
    clnet_device *device = run->worker->device;
    cn_profile_set_job(training->options.profile, CN_TRAINING, run->worker->count > 1);
    CN_TRY(check_outputs(training));
    const cn_training checked = *training;
    CN_TRY(cn_training_build_to_fit(training, training->options.stream));
    if (run->worker->count > job->device_count)
        CN_TRY(cn_train_compare_ranks(run));
    CN_TRY(cn_train_checkpoint_prepare(run));
    clnet_session_options options = cn_training_session_options(training);
    clnet_status status = clnet_session_create(device, training->graph, &options, &run->session);
    if (cn_streaming_may_help(training, status)) {
        CN_TRY(cn_training_rebuild_to_stream(training, &checked));
        status = clnet_session_create(device, training->graph, &options, &run->session);
    }
    CN_TRY(status);
    if (cn_training_is_shared(training))
        CN_TRY(cn_courier_create(run->session, run->worker, &run->courier));
    run->summary.streamed = training->window_bytes > 0;
    CN_TRY(cn_weights_create(&training->model, &run->weights));
    CN_TRY(cn_train_checkpoint_restore(run));
    CN_TRY(cn_train_share_start(run));
    run->restored_steps = cn_train_pass_steps(run, CN_TRAINING_PASS);
    CN_TRY(cn_train_log_open(&run->log, training->options.log, run->saver.history.count,
                             run->saver.history.items));
    CN_EACH (epoch, run->saver.history) {
        count_epoch(run, epoch);
        announce(run, epoch);
    }
    return CLNET_OK;
}

// ---- The end

// Gives the model its new weights, and the preparation of examples that they were trained with.
static clnet_status update_model(cn_train_run *run, clnet_model *model) {
    cn_preparation kept = model->preparation;
    const cn_preparation *used = &run->training.model.preparation;
    if (used->mean && !kept.mean) {
        size_t count = (size_t)cn_shape_elements(&used->shape);
        kept.shape = used->shape;
        kept.mean = cn_arena_copy(&model->arena, used->mean, count, sizeof(float));
        kept.deviation = cn_arena_copy(&model->arena, used->deviation, count, sizeof(float));
        if (!kept.mean || !kept.deviation)
            return CLNET_ERROR_MEMORY;
    }
    CN_TRY(cn_legend_copy(&model->arena, &run->training.model.legend, &model->legend));
    kept.crop = used->crop;
    model->preparation = kept;
    model->scale = run->training.model.scale;
    model->loss = run->training.model.loss;
    cn_weights_swap(&run->weights, model);
    return CLNET_OK;
}

// Each file is tried whatever became of the others.
static clnet_status finish(cn_train_run *run, clnet_model *model, bool interrupted) {
    const clnet_train_options *options = &run->training.options;
    if (interrupted)
        CN_TRY(cn_train_check_loss(run));
    CN_TRY(cn_train_download(run, true));
    cn_first_error failure = {0};
    cn_first_error_keep(&failure, cn_train_checkpoint_save(run));
    if (failure.status != CLNET_ERROR_IO)
        CN_TRY(cn_first_error_raise(&failure));
    CN_TRY(cn_train_share_weights(run));
    if (run->worker->is_caller)
        CN_TRY(update_model(run, model));
    if (options->out)
        cn_first_error_keep(&failure, clnet_model_save(model, options->out));
    cn_first_error_keep(&failure, cn_train_log_close(&run->log));
    CN_TRY(cn_first_error_raise(&failure));
    if (!interrupted)
        return CLNET_OK;
    return CN_FAIL(CLNET_INTERRUPTED, "training was stopped after %" PRId64 " of %" PRId64 " steps",
                   cn_train_pass_steps(run, CN_TRAINING_PASS),
                   options->epochs * run->training.passes[CN_TRAINING_PASS].steps);
}

static clnet_status train(cn_train_run *run, const train_job *job) {
    CN_TRY(start(run, job));
    clnet_status status = CLNET_OK;
    while (status == CLNET_OK && !is_over(run))
        status = run_epoch(run);
    if (status != CLNET_OK && status != CLNET_INTERRUPTED)
        return status;
    // Weights that were never trained must not replace an earlier run's.
    if (status == CLNET_INTERRUPTED && cn_train_pass_steps(run, CN_TRAINING_PASS) == 0)
        return CN_FAIL(status, "training was stopped before its first step, so nothing was saved");
    return finish(run, job->model, status == CLNET_INTERRUPTED);
}

static clnet_status write_report(const cn_train_run *run, clnet_report *report) {
    clnet_report totals = {.size = sizeof totals};
    if (run->session) {
        CN_TRY(clnet_session_report(run->session, &totals));
        totals.restored_steps = run->restored_steps;
        totals.steps = cn_train_pass_steps(run, CN_TRAINING_PASS) - run->restored_steps;
    }
    clnet_train_summary summary = run->summary;
    summary.data_wait_share = run->seconds > 0 ? summary.data_wait_seconds / run->seconds : 0;
    if (run->training.options.summary)
        CN_TRY(cn_sized_write(run->training.options.summary, &summary, sizeof summary,
                              "clnet_train_summary"));
    return report ? cn_sized_write(report, &totals, sizeof totals, "clnet_report") : CLNET_OK;
}

static void release(cn_train_run *run) {
    if (run->log.stream)
        (void)fclose(run->log.stream); // the run has failed already
    cn_courier_destroy(run->courier);
    for (int which = 0; which < CN_PASS_COUNT; which++)
        cn_stream_destroy(run->feeds[which].stream);
    cn_checkpoint_close(run->saver.file);
    cn_settings_free(&run->saver.settings);
    cn_arena_free(&run->saver.arena);
    cn_weights_free(&run->weights);
    clnet_session_destroy(run->session);
    clnet_graph_destroy(run->training.graph);
}

static clnet_status train_on(cn_worker *worker, void *context) {
    train_job *job = context;
    cn_train_run run = {.training = cn_training_for(worker, &job->checked), .worker = worker};
    clnet_status status = train(&run, job);
    clnet_status reported = write_report(&run, &worker->report);
    cn_train_judge_team(&run, &job->advice);
    release(&run);
    return status == CLNET_OK ? reported : status;
}

static clnet_status check_and_train(clnet_device *device, clnet_model *model,
                                    const clnet_data *data, const clnet_train_options *options,
                                    clnet_report *report) {
    cn_train_run unstarted = {0};
    clnet_train_options *given = &unstarted.training.options;
    CN_TRY(cn_sized_read(given, sizeof *given, options, "clnet_train_options"));
    CN_TRY(write_report(&unstarted, report)); // refuses a bad size now, and not after the work
    train_job job = {.model = model, .device_count = clnet_device_member_count(device)};
    CN_TRY(cn_training_check(&job.checked, model, data, options));
    return cn_team_run(device, train_on, &job, report, given->usage);
}

clnet_status clnet_train(clnet_device *device, clnet_model *model, const clnet_data *data,
                         const clnet_train_options *options, clnet_report *report) {
    return cn_team_finish(device, check_and_train(device, model, data, options, report));
}
