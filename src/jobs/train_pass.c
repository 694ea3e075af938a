// Runs a pass in as few calls as its checks, checkpoints and streamed data allow.
#include "base/clock.h"
#include "jobs/train_run.h"
#include "runtime/routines.h"
#include "runtime/saving.h"

#include <inttypes.h>

// Looking at the loss empties the device's queue, so it is not done much more often.
static const double seconds_between_checks = 1;

typedef struct {
    cn_train_run *run;
    bool trains;
    int64_t steps_before; // of the optimizer
    bool paused;
} stretch;

int64_t cn_train_pass_steps(const cn_train_run *run, int which) {
    const cn_train_pass *pass = &run->training.passes[which];
    if (pass->steps == 0)
        return 0;
    return cn_session_routine_steps(run->session, pass->full_routine) +
           (pass->short_routine ? cn_session_routine_steps(run->session, pass->short_routine) : 0);
}

static bool go_on(void *context, int64_t steps_done, int64_t steps_total) {
    (void)steps_total;
    stretch *now = context;
    cn_train_run *run = now->run;
    const clnet_train_options *options = &run->training.options;
    int64_t done = now->steps_before + (now->trains ? steps_done : 0);
    int64_t total = options->epochs * run->training.passes[CN_TRAINING_PASS].steps;
    if (options->on_progress && !options->on_progress(options->context, done, total))
        run->stopping = true;
    if (steps_done > 0 && ((now->trains && cn_clock_seconds() >= run->next_check) ||
                           cn_train_checkpoint_is_due(run, false)))
        now->paused = true;
    return !run->stopping && !now->paused;
}

// Runs one routine, at most to the end of its steps in this epoch or of the data in the windows.
static clnet_status run_stretch(cn_train_run *run, int which, int64_t step, bool *paused) {
    const cn_train_pass *pass = &run->training.passes[which];
    int64_t within = step % pass->steps;
    int64_t full_left = pass->examples.count / pass->batch - within;
    int64_t steps = cn_max(full_left, 1);
    if (pass->window_steps > 0) {
        CN_TRY(cn_train_feed_to(run, which, step));
        steps = cn_min(steps, pass->window_steps - within % pass->window_steps);
    }
    stretch now = {run, which == CN_TRAINING_PASS, cn_train_pass_steps(run, CN_TRAINING_PASS),
                   false};
    clnet_run_options options = {.size = sizeof options, .on_progress = go_on, .context = &now};
    clnet_status status = cn_session_run_routine(
        run->session, full_left > 0 ? pass->full_routine : pass->short_routine, steps, &options);
    *paused = now.paused;
    return status == CLNET_INTERRUPTED ? CLNET_OK : status;
}

// On a team, each step's last sum carries the wishes to stop or pause, so that all do so together.
static clnet_status run_shared_steps(cn_train_run *run, int which, int64_t end, bool *paused) {
    enum { STOP, PAUSE };
    const cn_train_pass *pass = &run->training.passes[which];
    stretch now = {run, which == CN_TRAINING_PASS, cn_train_pass_steps(run, CN_TRAINING_PASS),
                   false};
    int64_t first = cn_train_pass_steps(run, which);
    if (!run->stopping)
        go_on(&now, 0, 0);
    CN_TRY(cn_worker_any(run->worker, &run->stopping));
    bool votes[CN_VOTES] = {[STOP] = run->stopping};
    int64_t step = first;
    for (; step < end && !votes[STOP] && !votes[PAUSE]; step++) {
        if (pass->window_steps > 0)
            CN_TRY(cn_train_feed_to(run, which, step));
        votes[STOP] = run->stopping;
        votes[PAUSE] = now.paused;
        int routine = cn_train_is_full(pass, step) ? pass->full_routine : pass->short_routine;
        CN_TRY(cn_courier_step(run->courier, routine, votes, &run->waited_seconds[which]));
        if (!run->stopping)
            go_on(&now, step + 1 - first, 0);
    }
    run->stopping |= votes[STOP];
    *paused = votes[PAUSE];
    return votes[STOP] && step < end ? CLNET_INTERRUPTED : CLNET_OK;
}

static clnet_status run_own_steps(cn_train_run *run, int which, int64_t end, bool *paused) {
    while (!*paused && cn_train_pass_steps(run, which) < end)
        CN_TRY(run->stopping ? CLNET_INTERRUPTED
                             : run_stretch(run, which, cn_train_pass_steps(run, which), paused));
    return CLNET_OK;
}

clnet_status cn_train_pass_advance(cn_train_run *run, int which, bool *paused) {
    int64_t end = (run->epochs_done + 1) * run->training.passes[which].steps;
    double began = cn_clock_seconds();
    run->next_check = began + seconds_between_checks;
    *paused = false;
    clnet_status status =
        (run->courier ? run_shared_steps : run_own_steps)(run, which, end, paused);
    double seconds = cn_clock_seconds() - began;
    run->seconds += seconds;
    run->training_seconds += which == CN_TRAINING_PASS ? seconds : 0;
    run->epoch_seconds += which == CN_TRAINING_PASS ? seconds : 0;
    return status;
}

clnet_status cn_train_pass_read(cn_train_run *run, int which, double *loss, double *accuracy) {
    const cn_train_pass *pass = &run->training.passes[which];
    float loss_sum = 0;
    int32_t correct = 0;
    CN_TRY(clnet_session_read(run->session, pass->loss_sum, &loss_sum, sizeof loss_sum));
    *loss = loss_sum / (double)pass->examples.count;
    if (pass->correct_sum) {
        CN_TRY(clnet_session_read(run->session, pass->correct_sum, &correct, sizeof correct));
        *accuracy = correct / (double)pass->examples.count;
    }
    return CLNET_OK;
}

clnet_status cn_train_check_loss(cn_train_run *run) {
    int64_t finite = 0;
    CN_TRY(clnet_session_read(run->session, CN_TRAIN_FINITE_STEPS, &finite, sizeof finite));
    if (finite == cn_train_pass_steps(run, CN_TRAINING_PASS))
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_RUN,
                   "epoch %" PRId64 ", step %" PRId64 ": the loss is not finite" CN_TRAIN_DIVERGED,
                   run->epochs_done + 1, finite + 1);
}

clnet_status cn_train_download(cn_train_run *run, bool result) {
    const cn_training *training = &run->training;
    for (int i = 0; i < run->weights.count; i++) {
        const cn_parameter *parameter = &training->model.parameters.items[i];
        const char *state =
            result && run->summary.best_epoch > 0 ? training->best[i] : parameter->name;
        int64_t count = cn_shape_elements(&parameter->shape);
        CN_TRY(clnet_session_read(run->session, state, run->weights.values[i],
                                  (size_t)count * sizeof(float)));
        if (cn_first_not_finite(run->weights.values[i], count) >= 0)
            return CN_FAIL(CLNET_ERROR_RUN,
                           "\"%s\" is not finite after step %" PRId64 CN_TRAIN_DIVERGED,
                           parameter->name, cn_train_pass_steps(run, CN_TRAINING_PASS));
    }
    return CLNET_OK;
}
