// A sweep's parts, for the files that implement it.
#ifndef CN_JOBS_SWEEP_H
#define CN_JOBS_SWEEP_H

#include "front/model.h"
#include "io/dataset.h"
#include "runtime/team.h"

#include <clnet/sweep.h>

enum { CN_SWEEP_PARTS = CLNET_SWEEP_TEST + 1 };

// What it takes to make a model of any of the networks, and to say what it was trained on.
typedef struct {
    int64_t inputs;
    int64_t outputs;
    int classes; // 0 in a fit of numbers
    clnet_loss loss;
    double scale;
    cn_preparation preparation;
    cn_legend legend;
    // Numbers are fitted as (target - mean) / deviation. One deviation serves all columns, so that
    // the loss is still their squared error.
    const double *target_means;
    double target_deviation;
    int64_t starts[CN_SWEEP_PARTS + 1]; // of the parts, in `rows`
    const int64_t *rows;                // in the data
} cn_sweep_task;

// The examples lie in the order of `task.rows`, each as one row. A class is a number.
typedef struct {
    cn_sweep_task task;
    cn_examples examples;
    double blind_loss; // on the validation part, of a network that always gives zeros
} cn_sweep_data;

typedef struct {
    clnet_sweep_member facts;
    int number;     // in the grid
    int worker;     // that trains it
    float *weights; // on the heap: its model's parameters, one after the other
} cn_member;

struct clnet_ranking {
    cn_arena arena;
    cn_sweep_task task;
    cn_member *members;
    int count;
    int32_t *confusion; // [actual][predicted]
};

// One worker's part in a sweep.
typedef struct {
    cn_worker *worker;
    const clnet_sweep_options *options; // with the defaults filled in
    const cn_sweep_data *data;
    clnet_ranking *ranking; // in the order of the grid, until the end
    const cn_member *best;  // of this worker's own, whose confusion the ranking has so far
    double epochs_done;     // by this worker's own, as the callback counts them
    double next_meeting;
    bool stopping;
    bool all_done;
} cn_sweep_run;

static inline int64_t cn_part_count(const cn_sweep_task *task, clnet_sweep_part part) {
    return task->starts[part + 1] - task->starts[part];
}

// ---- sweep_data.c

// Splits and orders the data, in the arena, and measures its scaling.
clnet_status cn_sweep_prepare_data(const clnet_data *source, const clnet_sweep_options *options,
                                   cn_arena *arena, cn_sweep_data *data);

// ---- sweep_grid.c

clnet_status cn_sweep_options_read(const clnet_sweep_options *given, clnet_sweep_options *options);

// Gives the ranking a member for each point of the grid.
clnet_status cn_sweep_list_members(const clnet_sweep_options *options, clnet_ranking *ranking);

// Deals the members out among the workers, and lists this worker's own, costliest first.
clnet_status cn_sweep_deal(cn_sweep_run *run, cn_member ***own, int *count);

// How many of the first are so large that each is faster alone, across the whole device.
clnet_status cn_sweep_count_loners(const cn_sweep_run *run, cn_member *const *members, int count,
                                   int *loners);

// ---- sweep_ranking.c

clnet_status cn_ranking_create(const cn_sweep_task *task, clnet_ranking **ranking);

// The layers of a member, with no weights yet. Destroy the model whether or not this succeeds.
clnet_status cn_sweep_model(const cn_sweep_task *task, const clnet_sweep_member *member,
                            clnet_model **model);

// Negative if `a` ranks before `b`.
int cn_member_compare(const cn_member *a, const cn_member *b);

static inline bool cn_member_has_score(const cn_member *member) {
    return member->facts.best_epoch > 0;
}

// ---- sweep_wave.c

// Trains these members in one session, or in several if they do not fit the device together.
clnet_status cn_sweep_train(cn_sweep_run *run, cn_member *const *members, int count, bool alone);

// ---- sweep.c

// Between launches: now and then shares the progress with the other workers, and hears of a stop.
clnet_status cn_sweep_keep_in_touch(cn_sweep_run *run);

#endif
