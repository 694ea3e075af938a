// What the devices of a training run tell each other between steps, and whether they were worth it.
#include "jobs/train_run.h"
#include "runtime/saving.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MOST_SETTINGS = 64,
    // All devices apply the same sums, so unlike ones drift apart only by their own rounding.
    // Sending the states costs as much as a few steps' exchanges.
    STEPS_BETWEEN_ALIGNING = 256,
    STEPS_IN_TEST_STEPS = 3, // the work of a training step, in forward passes
};

// Of a step's time. A team that saves less is not worth its devices.
static const double least_saving = 0.1;

// ---- The start

typedef struct {
    char name[64];
    uint64_t digest; // of the value
} setting_mark;

static clnet_status mark_settings(const cn_training *training, cn_settings *settings,
                                  setting_mark *marks) {
    const cn_preparation *wanted = &training->model.preparation;
    size_t bytes = wanted->mean ? (size_t)cn_shape_elements(&wanted->shape) * sizeof(float) : 0;
    CN_TRY(cn_train_settings(training, settings));
    cn_settings_add(settings, "the number of epochs", "%" PRId64, training->options.epochs);
    cn_settings_add_digest(settings, "the first weights",
                           cn_digest_weights(&training->model, NULL));
    cn_settings_add_digest(settings, "the means and deviations",
                           cn_digest(cn_digest(0, wanted->mean, bytes), wanted->deviation, bytes));
    if (settings->failed)
        return CN_OUT_OF_MEMORY();
    if (settings->list.count > MOST_SETTINGS)
        return CN_FAIL(CLNET_ERROR_INTERNAL, "a run has too many settings to compare");
    CN_EACH (setting, settings->list) {
        (void)snprintf(marks->name, sizeof marks->name, "%s", setting->name);
        (marks++)->digest = cn_digest(0, setting->value, strlen(setting->value));
    }
    return CLNET_OK;
}

// The name of one of `marks` that `others` lack or have otherwise, or NULL.
static const char *first_difference(const setting_mark *marks, const setting_mark *others) {
    for (const setting_mark *mark = marks; mark < marks + MOST_SETTINGS; mark++) {
        bool found = !*mark->name;
        for (const setting_mark *other = others; other < others + MOST_SETTINGS; other++)
            found |= memcmp(mark, other, sizeof *mark) == 0;
        if (!found)
            return mark->name;
    }
    return NULL;
}

clnet_status cn_train_compare_ranks(cn_train_run *run) {
    setting_mark own[MOST_SETTINGS] = {0};
    setting_mark first[MOST_SETTINGS];
    if (run->worker->is_caller) {
        cn_settings settings = {0};
        clnet_status status = mark_settings(&run->training, &settings, own);
        cn_settings_free(&settings);
        CN_TRY(status);
    }
    memcpy(first, own, sizeof own);
    CN_TRY(cn_worker_broadcast(run->worker, 0, first, sizeof first));
    const char *name = run->worker->is_caller ? first_difference(own, first) : NULL;
    if (run->worker->is_caller && !name)
        name = first_difference(first, own);
    if (!name)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "the ranks differ in %.63s; give them all the same model, data and options",
                   name);
}

static clnet_status align_states(cn_train_run *run) {
    CN_TRY(cn_session_follow_first(run->session, run->worker));
    run->aligned_steps = cn_train_pass_steps(run, CN_TRAINING_PASS);
    return CLNET_OK;
}

clnet_status cn_train_share_start(cn_train_run *run) {
    cn_worker *worker = run->worker;
    cn_train_saver *saver = &run->saver;
    bool resumes = cn_train_pass_steps(run, CN_TRAINING_PASS) > 0;
    CN_TRY(cn_worker_any(worker, &resumes));
    if (!resumes || !run->courier)
        return CLNET_OK;
    int epochs = saver->history.count;
    CN_TRY(cn_worker_broadcast(worker, 0, &epochs, sizeof epochs));
    while (saver->history.count < epochs)
        CN_TRY(CN_PUSH(&saver->arena, saver->history, (clnet_epoch){0}));
    if (epochs > 0)
        CN_TRY(cn_worker_broadcast(worker, 0, saver->history.items,
                                   epochs * (int64_t)sizeof(clnet_epoch)));
    return align_states(run);
}

// ---- Later

clnet_status cn_train_share_epoch(cn_train_run *run, clnet_epoch *epoch) {
    CN_TRY(cn_worker_broadcast(run->worker, 0, epoch, sizeof *epoch));
    int64_t steps = cn_train_pass_steps(run, CN_TRAINING_PASS) - run->aligned_steps;
    return run->courier && steps >= STEPS_BETWEEN_ALIGNING ? align_states(run) : CLNET_OK;
}

clnet_status cn_train_share_weights(cn_train_run *run) {
    for (int i = 0; i < run->weights.count; i++) {
        int64_t count = cn_shape_elements(&run->training.model.parameters.items[i].shape);
        CN_TRY(cn_worker_broadcast(run->worker, 0, run->weights.values[i],
                                   count * (int64_t)sizeof(float)));
    }
    return CLNET_OK;
}

// ---- The verdict

static double work_share(const cn_training *training) {
    double own = 0;
    double all = 0;
    for (int which = 0; which < CN_PASS_COUNT; which++) {
        const cn_train_pass *pass = &training->passes[which];
        if (pass->steps == 0)
            continue;
        double cost = which == CN_TRAINING_PASS ? STEPS_IN_TEST_STEPS : 1;
        int64_t full_steps = pass->examples.count / pass->batch;
        own += cost * (double)(full_steps * pass->full_share.count + pass->short_share.count);
        all += cost * (double)pass->examples.count;
    }
    return all > 0 ? own / all : 1;
}

static cn_phrase time_phrase(double seconds) {
    return seconds < 1e-3 ? cn_phrase_of("%.0f us", 1e6 * seconds)
                          : cn_phrase_of("%.1f ms", 1e3 * seconds);
}

// Only a step's arithmetic shrinks with its share. That is weighed against the wait for the sums.
cn_phrase cn_train_advice(int devices, cn_share share, cn_courier_cost cost, double step,
                          double wait) {
    if (share.size < devices || share.count == share.size)
        return cn_phrase_of("a batch of %" PRId64 " is too small to share among %d devices; use a "
                            "larger batch or fewer devices",
                            share.size, devices);
    double work = (step - wait) * cost.work_part;
    double saved = work * ((double)share.size / (double)share.count - 1) - wait;
    if (saved >= least_saving * step)
        return (cn_phrase){""};
    return cn_phrase_of("the model is too small to gain from %d devices at a batch of %" PRId64
                        ": a step of %.20s has about %.20s of arithmetic, and waits %.20s for an "
                        "exchange of %.20s; use one device, or a larger batch",
                        devices, share.size, time_phrase(step).text, time_phrase(work).text,
                        time_phrase(wait).text, cn_bytes_phrase((double)cost.bytes).text);
}

void cn_train_judge_team(const cn_train_run *run, cn_phrase *advice) {
    cn_worker *worker = run->worker;
    worker->work_share = work_share(&run->training);
    worker->busy_seconds = worker->report.run_seconds - run->summary.data_wait_seconds;
    for (int which = 0; which < CN_PASS_COUNT; which++)
        worker->busy_seconds = fmax(0, worker->busy_seconds - run->waited_seconds[which]);
    if (worker->index > 0 || !run->courier || worker->report.steps == 0)
        return;
    const cn_train_pass *pass = &run->training.passes[CN_TRAINING_PASS];
    double steps = (double)worker->report.steps;
    *advice = cn_train_advice(
        worker->count, pass->full_share, cn_courier_cost_of(run->courier, pass->full_routine),
        run->training_seconds / steps, run->waited_seconds[CN_TRAINING_PASS] / steps);
    worker->advice = advice->text;
}
