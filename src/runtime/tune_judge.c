// What follows from measured times.
#include "runtime/tune.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double least_speedup = 1.05;

static int smallest_first(const void *first, const void *second) {
    double a = *(const double *)first;
    double b = *(const double *)second;
    return (a > b) - (a < b);
}

static double ranked(const double values[CN_ROUNDS], int place) {
    double sorted[CN_ROUNDS];
    memcpy(sorted, values, sizeof sorted);
    qsort(sorted, CN_ROUNDS, sizeof *sorted, smallest_first);
    return sorted[place];
}

double cn_median_seconds(const cn_times *times) {
    return ranked(times->seconds, CN_ROUNDS / 2);
}

bool cn_is_unsteady(const cn_times *times) {
    return ranked(times->seconds, CN_ROUNDS - 2) > 1.5 * ranked(times->seconds, 1);
}

// ---- A rival against the default

// Noise alone wins eight of nine rounds one time in fifty, and then seldom by the margin.
static bool is_clear(const double log_gains[CN_ROUNDS], int cases) {
    return ranked(log_gains, CN_ROUNDS / 2) >= cases * log(least_speedup) &&
           ranked(log_gains, 1) > 0;
}

void cn_record_add(cn_record *record, const cn_times *usual, const cn_times *rival) {
    double log_losses[CN_ROUNDS];
    for (int round = 0; round < CN_ROUNDS; round++) {
        log_losses[round] = log(rival->seconds[round] / usual->seconds[round]);
        record->log_gains[round] -= log_losses[round];
    }
    if (is_clear(log_losses, 1))
        record->worst_log_loss = fmax(record->worst_log_loss, ranked(log_losses, CN_ROUNDS / 2));
    record->cases++;
}

double cn_record_speedup(const cn_record *record) {
    return record->cases > 0 ? exp(ranked(record->log_gains, CN_ROUNDS / 2) / record->cases) : 1;
}

bool cn_record_wins(const cn_record *record) {
    return is_clear(record->log_gains, record->cases) &&
           log(cn_record_speedup(record)) > record->worst_log_loss;
}

// ---- The cost model

double cn_predicted_seconds(cn_step_terms terms, const cn_target *target) {
    return terms.work / target->unit_rate + terms.barriers * target->barrier_seconds +
           terms.launches * target->launch_seconds;
}

static double lead_of_wide(const cn_rung *rung) {
    return log(rung->resident_seconds / rung->wide_seconds);
}

double cn_wide_from(const cn_rung *rungs, int count) {
    int first = count;
    while (first > 0 && lead_of_wide(&rungs[first - 1]) > 0)
        first--;
    if (first == count || first == 0)
        return first == 0 ? rungs[0].size : 0;
    const cn_rung *before = &rungs[first - 1];
    double way = lead_of_wide(before) / (lead_of_wide(before) - lead_of_wide(&rungs[first]));
    return round(before->size * pow(rungs[first].size / before->size, way));
}

// Three digits are more than any time here is good for.
static double as_constant(double value, cn_tunable which) {
    double unit = value > 0 ? pow(10, floor(log10(value)) - 2) : 1;
    return fmin(fmax(round(value / unit) * unit, cn_tunables[which].least),
                cn_tunables[which].most);
}

void cn_fit_costs(const cn_rung *rungs, int count, cn_target *target) {
    const cn_rung *tiny = &rungs[0];
    const cn_rung *pivot = &rungs[count - 1];
    for (int i = count - 2; i > 0; i--)
        if (fabs(lead_of_wide(&rungs[i])) < fabs(lead_of_wide(pivot)))
            pivot = &rungs[i];

    // The two resident times give the two costs of a resident step.
    double barrier = 0;
    double determinant = tiny->resident.barriers * pivot->resident.work -
                         pivot->resident.barriers * tiny->resident.work;
    if (target->shape == CN_GPU_SHAPE && determinant > 0)
        barrier = (tiny->resident_seconds * pivot->resident.work -
                   pivot->resident_seconds * tiny->resident.work) /
                  determinant;
    barrier = fmax(0, fmin(barrier, 0.9 * pivot->resident_seconds / pivot->resident.barriers));
    double rate =
        pivot->resident.work / (pivot->resident_seconds - barrier * pivot->resident.barriers);

    // Spread work may also gain from more caches, but no launch costs less than an empty one.
    double launch = fmax((pivot->wide_seconds - pivot->wide.work / rate) / pivot->wide.launches,
                         (tiny->wide_seconds - tiny->wide.work / rate) / tiny->wide.launches);
    target->barrier_seconds = as_constant(barrier, CN_BARRIER_SECONDS);
    target->unit_rate = as_constant(rate, CN_UNIT_RATE);
    target->launch_seconds = as_constant(launch, CN_LAUNCH_SECONDS);
}
