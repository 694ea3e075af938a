// One sentence on what limits a run, and what would help.
#include "runtime/profile.h"

#include "base/printable.h"

#include <math.h>
#include <stdio.h>

enum { NAMES_BYTES = 48 };

// A run whose launches have work for less than this share of the compute units is too narrow.
static const double least_fill = 0.6;

typedef struct {
    const cn_profile_row *longest;
    double busy_units;   // a mean over the kernels' time
    double mean_seconds; // of one launch
} kernel_facts;

static kernel_facts study_kernels(const clnet_profile *profile) {
    kernel_facts facts = {0};
    double seconds = 0;
    double calls = 0;
    CN_EACH (row, profile->rows) {
        if (!facts.longest || row->launch.seconds > facts.longest->launch.seconds)
            facts.longest = row;
        facts.busy_units += row->busy_units * row->launch.seconds;
        seconds += row->launch.seconds;
        calls += (double)row->launch.calls;
    }
    facts.busy_units = seconds > 0 ? facts.busy_units / seconds : 0;
    facts.mean_seconds = seconds / fmax(calls, 1);
    return facts;
}

static clnet_limit find_limit(const clnet_profile *profile, const kernel_facts *kernels) {
    const clnet_profile_totals *totals = &profile->totals;
    double transfers = totals->upload_seconds + totals->download_seconds;
    if (!(totals->seconds > 0))
        return CLNET_LIMIT_NONE;
    if (!kernels->longest || totals->kernel_seconds < totals->seconds / 2)
        return transfers > fmax(totals->gap_seconds, totals->host_seconds) ? CLNET_LIMIT_TRANSFERS
               : totals->host_seconds > totals->gap_seconds                ? CLNET_LIMIT_HOST
                                                                           : CLNET_LIMIT_LAUNCHES;
    // Much of such a short kernel's own time is the cost of starting it.
    if (kernels->mean_seconds < profile->target.launch_seconds)
        return CLNET_LIMIT_LAUNCHES;
    return kernels->busy_units < least_fill * profile->target.compute_units ? CLNET_LIMIT_OCCUPANCY
                                                                            : CLNET_LIMIT_KERNELS;
}

static const char *how_to_widen(cn_job_kind job) {
    return job == CN_SIMULATING ? "add replicas"
           : job == CN_SWEEPING ? "sweep more networks at once"
           : job == CN_ANY_JOB  ? "add replicas or use larger arrays"
                                : "use a larger batch";
}

static cn_phrase advice_for(const clnet_profile *profile, clnet_limit limit) {
    static const char *const to_move_less[] = {
        [CN_ANY_JOB] = "keep arrays on the device, or probe less often",
        [CN_SIMULATING] = "probe fewer values, or give the probes longer periods",
        [CN_TRAINING] = "use data that fits the device, or save checkpoints less often",
        [CN_INFERRING] = "use smaller inputs and outputs, or do more of the work in the model",
        [CN_SWEEPING] = "train for more epochs, or sweep larger networks"};
    static const char *const to_wait_less[] = {
        [CN_ANY_JOB] = "run more steps in each call, and keep callbacks short",
        [CN_SIMULATING] = "probe fewer values, or save them to a faster disk",
        [CN_TRAINING] = "use longer epochs and data that fits the device, or save less often",
        [CN_INFERRING] = "put a larger batch in each call",
        [CN_SWEEPING] = "sweep more networks at once"};
    if (limit == CLNET_LIMIT_TRANSFERS || limit == CLNET_LIMIT_HOST) {
        const char *advice =
            (limit == CLNET_LIMIT_HOST ? to_wait_less : to_move_less)[profile->job];
        // Every shared step moves the gradients and waits for their sum, whatever its batch.
        if (profile->shared && profile->job == CN_TRAINING)
            advice = how_to_widen(profile->job);
        return cn_phrase_of("%s%s", advice, profile->shared ? ", or use fewer devices" : "");
    }
    if (profile->unbatched)
        return cn_phrase_of("let the scheduler batch the operations");
    if (limit == CLNET_LIMIT_KERNELS)
        return cn_phrase_of("make that part smaller, or use %s",
                            profile->on_cpu ? "a GPU or more cores" : "a faster device");
    return cn_phrase_of("%s%s", how_to_widen(profile->job),
                        profile->on_cpu ? "" : " or use the CPU");
}

static cn_phrase cause_of(const clnet_profile *profile, const kernel_facts *kernels) {
    const clnet_profile_totals *totals = &profile->totals;
    double percent = 100 / totals->seconds;
    switch (totals->limit) {
    case CLNET_LIMIT_TRANSFERS:
        return cn_phrase_of("Copies to and from the device take %.0f%% of the time",
                            percent * (totals->upload_seconds + totals->download_seconds));
    case CLNET_LIMIT_HOST:
        return cn_phrase_of("The device waits for the host%s for %.0f%% of the time",
                            profile->shared ? " or the other devices" : "",
                            percent * totals->host_seconds);
    case CLNET_LIMIT_LAUNCHES:
        return cn_phrase_of("The cost of launching limits this run, with %.1f us of work in the "
                            "mean launch and %.0f%% of the time spent between them",
                            1e6 * kernels->mean_seconds, percent * totals->gap_seconds);
    case CLNET_LIMIT_OCCUPANCY:
        return cn_phrase_of("This model fills %.0f of %d compute units", kernels->busy_units,
                            profile->target.compute_units);
    default: break;
    }
    const clnet_profile_launch *longest = &kernels->longest->launch;
    return cn_phrase_of(
        "The kernels' own work limits this run, and %s%s%s takes the most, %.0f%% of the time",
        cn_profile_row_phrase(profile, kernels->longest).text, longest->name_count ? " " : "",
        longest->name_count
            ? cn_phrase_of("(%s)",
                           cn_names_phrase(longest->name_count, longest->names, NAMES_BYTES).text)
                  .text
            : "",
        percent * longest->seconds);
}

void cn_profile_judge(clnet_profile *profile) {
    kernel_facts kernels = study_kernels(profile);
    clnet_limit limit = profile->totals.limit = find_limit(profile, &kernels);
    if (limit == CLNET_LIMIT_NONE)
        (void)snprintf(profile->verdict, sizeof profile->verdict, "No step has run.");
    else
        (void)snprintf(profile->verdict, sizeof profile->verdict, "%s; %s.",
                       cause_of(profile, &kernels).text, advice_for(profile, limit).text);
}
