// The sweep job: each worker trains its own members, and at the end all learn of the others'.
#include "jobs/sweep.h"

#include "base/clock.h"
#include "base/sized.h"
#include "io/file.h"
#include "runtime/profile.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

// At each meeting all workers wait for the one that is in the longest launch.
static const double seconds_between_meetings = 0.5;

typedef struct {
    clnet_sweep_options options;
    cn_arena arena;
    cn_sweep_data data;
    clnet_ranking *ranking; // the caller's
} sweep_job;

// ---- Meetings

static clnet_status meet(cn_sweep_run *run, bool done) {
    enum { PROGRESS, STOPPING, BUSY, FIGURES };
    const clnet_sweep_options *options = run->options;
    int64_t total = options->epochs * run->ranking->count;
    float figures[FIGURES] = {(float)(run->epochs_done / (double)total),
                              run->stopping ? 1.0F : 0.0F, done ? 0.0F : 1.0F};
    CN_TRY(cn_worker_sum(run->worker, figures, FIGURES));
    run->stopping = figures[STOPPING] > 0;
    run->all_done = figures[BUSY] == 0;
    run->next_meeting = cn_clock_seconds() + seconds_between_meetings;
    int64_t epochs = run->worker->count == 1 ? (int64_t)run->epochs_done
                                             : llround(figures[PROGRESS] * (double)total);
    epochs = run->all_done && !run->stopping ? total : cn_min(epochs, total);
    // A wish to stop reaches the others at the next meeting. After the last it is too late.
    if (run->worker->is_caller && options->on_progress && !run->stopping)
        run->stopping = !options->on_progress(options->context, epochs, total) && !run->all_done;
    return CLNET_OK;
}

clnet_status cn_sweep_keep_in_touch(cn_sweep_run *run) {
    bool is_due = run->worker->count == 1 || cn_clock_seconds() >= run->next_meeting ||
                  cn_worker_is_abandoned(run->worker);
    return is_due ? meet(run, false) : CLNET_OK;
}

// ---- The start

static uint64_t digest_of(const cn_sweep_run *run) {
    const cn_examples *examples = &run->data->examples;
    const clnet_sweep_options *options = run->options;
    const int64_t settings[] = {options->epochs, options->batch, options->patience,
                                run->data->task.loss, run->data->task.inputs};
    uint64_t digest = XXH3_64bits(settings, sizeof settings);
    const cn_array arrays[] = {examples->x, examples->y};
    for (int i = 0; i < CN_COUNT(arrays); i++)
        digest = XXH3_64bits_withSeed(
            arrays[i].data, (size_t)(examples->count * cn_example_bytes(&arrays[i])), digest);
    for (int i = 0; i < run->ranking->count; i++) {
        const clnet_sweep_member *facts = &run->ranking->members[i].facts;
        const double point[] = {(double)facts->depth, (double)facts->width, facts->learning_rate};
        digest = XXH3_64bits_withSeed(point, sizeof point, digest + facts->seed);
    }
    return digest;
}

static clnet_status check_agreement(const cn_sweep_run *run) {
    if (run->worker->count == 1)
        return CLNET_OK;
    uint64_t own = digest_of(run);
    uint64_t first = own;
    CN_TRY(cn_worker_broadcast(run->worker, 0, &first, sizeof first));
    bool differs = own != first;
    CN_TRY(cn_worker_any(run->worker, &differs));
    if (differs)
        return CN_FAIL(CLNET_ERROR_INPUT, "the ranks have different data or options; give every "
                                          "machine the same files and the same command");
    return CLNET_OK;
}

static clnet_status check_output(const cn_sweep_run *run) {
    const char *path = run->options->out;
    if (!path || run->worker->index != 0)
        return CLNET_OK;
    clnet_model *model = NULL;
    clnet_status status =
        cn_sweep_model(&run->ranking->task, &run->ranking->members[0].facts, &model);
    if (status == CLNET_OK)
        status = clnet_model_check_save(model, path);
    clnet_model_destroy(model);
    return status == CLNET_OK ? cn_output_check(path) : status;
}

// ---- The end

static clnet_status share_member(cn_worker *worker, cn_member *member) {
    CN_TRY(cn_worker_broadcast(worker, member->worker, &member->facts, sizeof member->facts));
    if (!cn_member_has_score(member))
        return CLNET_OK;
    if (!member->weights)
        member->weights = calloc((size_t)member->facts.parameters, sizeof(float));
    if (!member->weights)
        return CN_OUT_OF_MEMORY();
    return cn_worker_broadcast(worker, member->worker, member->weights,
                               member->facts.parameters * (int64_t)sizeof(float));
}

static int best_first(const void *a, const void *b) {
    return cn_member_compare(a, b);
}

static clnet_status rank(cn_sweep_run *run) {
    clnet_ranking *ranking = run->ranking;
    const cn_sweep_task *task = &ranking->task;
    int64_t batches = cn_divide_up(cn_part_count(task, CLNET_SWEEP_TRAIN), run->options->batch);
    for (int i = 0; i < ranking->count; i++) {
        CN_TRY(share_member(run->worker, &ranking->members[i]));
        run->worker->report.steps += ranking->members[i].facts.epochs * batches;
    }
    qsort(ranking->members, (size_t)ranking->count, sizeof *ranking->members, best_first);
    return cn_worker_broadcast(run->worker, ranking->members[0].worker, ranking->confusion,
                               (int64_t)task->classes * task->classes * (int64_t)sizeof(int32_t));
}

// All wait at a meeting for the one that compiles longest, and that is no part of the run.
static clnet_status time_run(cn_worker *worker, double seconds) {
    double longest = 0;
    for (int i = 0; i < worker->count; i++) {
        double compiling = worker->report.compile_seconds;
        CN_TRY(cn_worker_broadcast(worker, i, &compiling, sizeof compiling));
        longest = fmax(longest, compiling);
    }
    worker->report.run_seconds = fmax(seconds - longest, worker->busy_seconds);
    return CLNET_OK;
}

static clnet_status save_best(const cn_sweep_run *run) {
    if (!run->options->out || run->worker->index != 0)
        return CLNET_OK;
    clnet_model *model = NULL;
    CN_TRY(clnet_ranking_model(run->ranking, 0, &model));
    clnet_status status = clnet_model_save(model, run->options->out);
    clnet_model_destroy(model);
    return status;
}

static const char *advice_for(const cn_sweep_run *run) {
    const cn_worker *worker = run->worker;
    if (worker->count > run->ranking->count)
        return "there are fewer networks than devices, so some devices had no work; add seeds or "
               "shapes, or use fewer devices";
    if (worker->count > 1 && worker->busy_seconds < seconds_between_meetings)
        return "this sweep is too small to gain from several devices, since each had under half a "
               "second of work; use one";
    return NULL;
}

static clnet_status conclude(cn_sweep_run *run, sweep_job *job) {
    bool has_result = cn_member_has_score(&run->ranking->members[0]);
    int count = run->ranking->count;
    if (!has_result && run->stopping)
        return CN_FAIL(CLNET_INTERRUPTED, "the sweep was stopped before any network had a result");
    if (!has_result)
        return CN_FAIL(CLNET_ERROR_RUN, "%s diverged; lower the learning rate",
                       count == 1 ? "the network" : cn_phrase_of("all %d networks", count).text);
    clnet_status saved = save_best(run);
    run->worker->advice = advice_for(run);
    if (run->worker->is_caller) {
        job->ranking = run->ranking;
        run->ranking = NULL;
    }
    CN_TRY(saved);
    return run->stopping ? CN_FAIL(CLNET_INTERRUPTED, "the sweep was stopped") : CLNET_OK;
}

// ---- The whole

static clnet_status take_part(cn_sweep_run *run, sweep_job *job) {
    CN_TRY(cn_ranking_create(&job->data.task, &run->ranking));
    CN_TRY(cn_sweep_list_members(run->options, run->ranking));
    CN_TRY(check_output(run));
    CN_TRY(check_agreement(run));
    cn_member **own = NULL;
    int count = 0;
    int loners = 0;
    CN_TRY(cn_sweep_deal(run, &own, &count));
    CN_TRY(cn_sweep_count_loners(run, own, count, &loners));
    double began = cn_clock_seconds();
    CN_TRY(meet(run, false));
    // The small ones go first, so that a stop leaves the most results.
    CN_TRY(cn_sweep_train(run, own + loners, count - loners, false));
    CN_TRY(cn_sweep_train(run, own, loners, true));
    while (!run->all_done)
        CN_TRY(meet(run, true));
    CN_TRY(rank(run));
    CN_TRY(time_run(run->worker, cn_clock_seconds() - began));
    return conclude(run, job);
}

static clnet_status work(cn_worker *worker, void *context) {
    sweep_job *job = context;
    cn_sweep_run run = {.worker = worker, .options = &job->options, .data = &job->data};
    if (worker->is_caller)
        cn_profile_set_job(job->options.profile, CN_SWEEPING, worker->count > 1);
    clnet_status status = take_part(&run, job);
    clnet_ranking_destroy(run.ranking);
    return status;
}

static clnet_status prepare(sweep_job *job, const clnet_data *data,
                            const clnet_sweep_options *options, clnet_report *report) {
    if (report) // refuses a bad size now, and not after the work
        CN_TRY(cn_sized_write(report, &(clnet_report){.size = sizeof *report}, sizeof *report,
                              "clnet_report"));
    CN_TRY(cn_sweep_options_read(options, &job->options));
    return cn_sweep_prepare_data(data, &job->options, &job->arena, &job->data);
}

clnet_status clnet_sweep(clnet_device *device, const clnet_data *data,
                         const clnet_sweep_options *options, clnet_ranking **ranking,
                         clnet_report *report) {
    if (ranking)
        *ranking = NULL;
    sweep_job job = {0};
    clnet_status status = prepare(&job, data, options, report);
    if (status == CLNET_OK)
        status = cn_team_run(device, work, &job, report, job.options.usage);
    status = cn_team_finish(device, status);
    if (ranking && (status == CLNET_OK || status == CLNET_INTERRUPTED || status == CLNET_ERROR_IO))
        *ranking = job.ranking;
    else
        clnet_ranking_destroy(job.ranking);
    cn_arena_free(&job.arena);
    return status;
}
