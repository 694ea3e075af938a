// The parts of clnet_tune: cases to time, a stopwatch, the sums that judge times, and the search.
#ifndef CN_RUNTIME_TUNE_H
#define CN_RUNTIME_TUNE_H

#include "runtime/tune_store.h"

#include <clnet/tune.h>

// ---- tune_case.c

// A state of `rows` by `width`, which each step passes through two dense layers. With one row it is
// like a recurrent network, and with many like a batch.
typedef struct {
    int64_t rows;
    int64_t width;
} cn_case;

#define CN_CASE_STATE "x"

enum { CN_CHECKED_STEPS = 2 };

// Starts as {0}.
typedef struct {
    cn_case size;
    float *weights;
    float *state;    // the first, and then room to read one into
    double *answers; // the state's distinct rows after CN_CHECKED_STEPS
} cn_case_numbers;

clnet_status cn_case_numbers_fill(cn_case size, cn_case_numbers *numbers);
void cn_case_numbers_free(cn_case_numbers *numbers);

// Whether `state` holds the answers.
bool cn_case_is_answered(const cn_case_numbers *numbers);

// `numbers` may be NULL for a graph that is only planned. A failure is kept in the graph.
clnet_graph *cn_case_graph(cn_case size, const cn_case_numbers *numbers);

// ---- tune_race.c

enum { CN_ROUNDS = 9 };

// Of a step, in each round. All are infinite for an entrant that dropped out.
typedef struct {
    double seconds[CN_ROUNDS];
} cn_times;

typedef struct {
    cn_target target;
    clnet_schedule schedule;
    const char *optional; // if set, what a warning calls it as it drops out; else that is a failure
} cn_entrant;

typedef struct cn_stopwatch {
    // Times up to CN_MOST_TILES entrants on a case, by turns, so that noise meets them all alike.
    clnet_status (*race)(struct cn_stopwatch *watch, cn_case size, int count,
                         const cn_entrant *entrants, cn_times *times);
    clnet_device *device;
    clnet_tune_options options;
    int64_t done; // entrants
    int64_t total;
    int64_t timed;
    int64_t unsteady; // of those, how many had times that varied widely
} cn_stopwatch;

// An entrant drops out if the device refuses it or its answers are wrong.
clnet_status cn_race_on_device(cn_stopwatch *watch, cn_case size, int count,
                               const cn_entrant *entrants, cn_times *times);

// ---- tune_judge.c, whose functions are pure

double cn_median_seconds(const cn_times *times);
bool cn_is_unsteady(const cn_times *times);

// How a rival has done against the default, over any number of cases. Starts as {0}.
typedef struct {
    int cases;
    double log_gains[CN_ROUNDS];
    double worst_log_loss; // on one case, of those that it clearly lost
} cn_record;

void cn_record_add(cn_record *record, const cn_times *usual, const cn_times *rival);

// The geometric mean over the cases, in the median round. 1 without cases.
double cn_record_speedup(const cn_record *record);

// By 5% or more, in all rounds but one, and by more than it has lost on any one case.
bool cn_record_wins(const cn_record *record);

// The cost model's time for a step is work / unit_rate, plus these barriers and launches.
typedef struct {
    double work;
    double barriers;
    double launches;
} cn_step_terms;

double cn_predicted_seconds(cn_step_terms terms, const cn_target *target);

// One size in a rising series, under both schedules.
typedef struct {
    double size;
    cn_step_terms resident;
    cn_step_terms wide;
    double resident_seconds;
    double wide_seconds;
} cn_rung;

// The size from which wide is always the faster, or 0 if it is not at the last rung.
double cn_wide_from(const cn_rung *rungs, int count);

// Sets the three costs so that the model agrees with the times where the schedules are closest.
void cn_fit_costs(const cn_rung *rungs, int count, cn_target *target);

// ---- tune_search.c

// Each part of the search changes `measured`, and `chosen` too if that wins.
typedef struct {
    cn_target usual;
    cn_target measured;
    cn_target chosen;
    double speedups[CN_TUNABLE_COUNT];
    // Weights in a layer from which the wide schedule is chosen, or was the faster; 0 for never.
    double usual_wide_from;
    double measured_wide_from;
    double chosen_wide_from;
} cn_findings;

clnet_status cn_search_constants(cn_stopwatch *watch, const cn_target *usual, cn_findings *found);

#endif
