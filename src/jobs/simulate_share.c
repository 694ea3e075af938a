#include "jobs/simulate_share.h"

#include "base/clock.h"
#include "runtime/ranks.h"
#include "runtime/routines.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// A stretch holds this much of samples, or one of each probe if that is more.
enum { STRETCH_BYTES = 8 << 20, FIRST_STRETCH = 4, MOST_STRETCH = 1 << 24 };

// A stretch ends with a wait, so it should be long, and a stop must wait for it, so not too long.
static const double short_stretch_seconds = 0.05;
static const double long_stretch_seconds = 0.4;

// Another device costs about this much to open and load, with its kernels in a cache.
static const double least_useful_seconds = 0.25;
static const double least_useful_gain = 1.2;

static clnet_status list_probes(cn_replicas *share, const clnet_graph *whole) {
    double step_bytes = 0;
    CN_EACH (probe, whole->routines.items[CN_STEP_ROUTINE].probes) {
        cn_shared_probe added = {cn_arena_string(&share->arena, probe->name), probe->period,
                                 cn_shape_elements(&cn_node_at(whole, probe->value)->shape), 0};
        CN_TRY(added.name ? CN_PUSH(&share->arena, share->probes, added) : CLNET_ERROR_MEMORY);
        step_bytes += (double)added.elements * (double)share->replicas * (double)sizeof(float) /
                      (double)added.period;
    }
    if (step_bytes > 0)
        share->longest_stretch = (int64_t)fmax(1, fmin(MOST_STRETCH, STRETCH_BYTES / step_bytes));
    return CLNET_OK;
}

// Worker 0 takes in each other's samples where its own were.
static clnet_status make_room(cn_replicas *share) {
    const cn_worker *worker = share->worker;
    int64_t floats = 0;
    CN_EACH (probe, share->probes) {
        int64_t samples = cn_divide_up(share->longest_stretch, probe->period);
        floats = cn_size_sum(floats, cn_size_product(samples, probe->elements));
    }
    int64_t most = share->count;
    for (int i = 0; worker->index == 0 && i < worker->count; i++) {
        int64_t first = 0;
        int64_t count = 0;
        cn_worker_share_of(worker, i, share->replicas, &first, &count);
        most = cn_max(most, count);
    }
    int64_t joined = worker->index == 0 ? share->replicas : 0;
    share->own = CN_NEW(&share->arena, float, cn_size_product(floats, most) + 1);
    share->joined = CN_NEW(&share->arena, float, cn_size_product(floats, joined) + 1);
    return share->own && share->joined ? CLNET_OK : CLNET_ERROR_MEMORY;
}

clnet_status cn_replicas_start(cn_replicas *share, cn_worker *worker, const clnet_graph *whole,
                               bool wants_samples) {
    *share = (cn_replicas){
        .worker = worker, .replicas = whole->replicas, .longest_stretch = MOST_STRETCH};
    cn_worker_share(worker, share->replicas, &share->first, &share->count);
    if (worker->count == 1)
        return CLNET_OK;
    wants_samples = wants_samples && worker->index == 0;
    CN_TRY(cn_worker_any(worker, &wants_samples));
    if (wants_samples)
        CN_TRY(list_probes(share, whole));
    share->stretch = cn_min(FIRST_STRETCH, share->longest_stretch);
    return make_room(share);
}

void cn_replicas_free(cn_replicas *share) {
    cn_arena_free(&share->arena);
}

// ---- A stretch

static int64_t samples_in(const cn_replicas *share, const cn_shared_probe *probe, int64_t steps) {
    return (share->steps + steps) / probe->period - share->steps / probe->period;
}

// Returns the floats of one replica.
static int64_t lay_out(cn_replicas *share, int64_t steps) {
    int64_t floats = 0;
    CN_EACH (probe, share->probes) {
        probe->start = floats;
        floats += samples_in(share, probe, steps) * probe->elements;
    }
    return floats;
}

static clnet_status keep_samples(void *context, const clnet_samples *samples) {
    cn_replicas *share = context;
    const cn_shared_probe *probe = &share->probes.items[samples->probe];
    int64_t earlier = samples->first - share->steps / probe->period;
    memcpy(share->own + (probe->start + earlier * probe->elements) * share->count, samples->data,
           (size_t)(samples->count * share->count * probe->elements) * sizeof(float));
    return CLNET_OK;
}

static void join(cn_replicas *share, int64_t steps, int64_t first, int64_t count) {
    CN_EACH (probe, share->probes) {
        const float *from = share->own + probe->start * count;
        float *into = share->joined + probe->start * share->replicas + first * probe->elements;
        for (int64_t i = 0; i < samples_in(share, probe, steps); i++)
            memcpy(into + i * share->replicas * probe->elements, from + i * count * probe->elements,
                   (size_t)(count * probe->elements) * sizeof(float));
    }
}

static clnet_status gather(cn_replicas *share, int64_t steps, int64_t floats) {
    cn_worker *worker = share->worker;
    for (int i = 0; floats > 0 && i < worker->count; i++) {
        int64_t first = 0;
        int64_t count = 0;
        cn_worker_share_of(worker, i, share->replicas, &first, &count);
        if (i > 0 && count > 0)
            CN_TRY(cn_worker_send(worker, i, 0,
                                  worker->index == 0 || worker->index == i ? share->own : NULL,
                                  floats * count * (int64_t)sizeof(float)));
        if (worker->index == 0)
            join(share, steps, first, count);
    }
    return CLNET_OK;
}

static clnet_status hand_over(const cn_replicas *share, int64_t steps,
                              const clnet_run_options *options) {
    for (int i = 0; share->worker->index == 0 && i < share->probes.count; i++) {
        const cn_shared_probe *probe = &share->probes.items[i];
        clnet_samples samples = {.size = sizeof samples,
                                 .name = probe->name,
                                 .probe = i,
                                 .type = CLNET_F32,
                                 .first = share->steps / probe->period,
                                 .count = samples_in(share, probe, steps),
                                 .replicas = share->replicas,
                                 .elements = probe->elements,
                                 .data = share->joined + probe->start * share->replicas};
        if (samples.count > 0)
            CN_TRY(options->on_samples(options->context, &samples));
    }
    return CLNET_OK;
}

// Agrees on whether to stop, and on the next stretch after one that kept this worker that busy.
static clnet_status vote(cn_replicas *share, double busy, bool *stopping) {
    float votes[] = {*stopping, (float)(busy > short_stretch_seconds),
                     (float)(busy > long_stretch_seconds)};
    CN_TRY(cn_worker_sum(share->worker, votes, CN_COUNT(votes)));
    *stopping = votes[0] > 0;
    if (votes[1] == 0)
        share->stretch = cn_min(4 * share->stretch, share->longest_stretch);
    if (votes[2] > 0)
        share->stretch = cn_divide_up(share->stretch, 2);
    return CLNET_OK;
}

static clnet_status run_stretch(cn_replicas *share, int64_t steps, double *busy) {
    int64_t floats = lay_out(share, steps);
    clnet_run_options keeping = {
        .size = sizeof keeping, .on_samples = floats > 0 ? keep_samples : NULL, .context = share};
    double began = cn_clock_seconds();
    if (share->session)
        CN_TRY(clnet_session_run(share->session, steps, &keeping));
    *busy = cn_clock_seconds() - began;
    return gather(share, steps, floats);
}

static clnet_status run_in_lockstep(cn_replicas *share, int64_t steps,
                                    const clnet_run_options *options) {
    int64_t done = 0;
    bool stopping = !options->on_progress(options->context, 0, steps);
    CN_TRY(cn_worker_any(share->worker, &stopping));
    clnet_status delivery = CLNET_OK;
    while (done < steps && !stopping) {
        double began = cn_clock_seconds();
        double busy = 0;
        int64_t stretch = cn_min(share->stretch, steps - done);
        CN_TRY(run_stretch(share, stretch, &busy));
        delivery = hand_over(share, stretch, options);
        if (delivery != CLNET_OK && delivery != CLNET_INTERRUPTED)
            return delivery;
        share->steps += stretch;
        done += stretch;
        stopping = delivery != CLNET_OK || !options->on_progress(options->context, done, steps);
        CN_TRY(vote(share, busy, &stopping));
        share->waited += cn_clock_seconds() - began - busy;
    }
    if (done < steps)
        return CN_FAIL(CLNET_INTERRUPTED, "stopped after %" PRId64 " of %" PRId64 " steps", done,
                       steps);
    return delivery;
}

clnet_status cn_replicas_run(cn_replicas *share, int64_t steps, const clnet_run_options *options) {
    if (share->worker->count > 1)
        return run_in_lockstep(share, steps, options);
    clnet_status status = clnet_session_run(share->session, steps, options);
    share->steps = clnet_session_steps(share->session);
    return status;
}

// ---- The account

static cn_phrase advice_for(const cn_replicas *share, int used, double busy) {
    const cn_worker *worker = share->worker;
    double seconds = worker->report.run_seconds;
    int64_t at_once = cn_session_replicas_at_once(share->session);
    if (used < worker->count)
        return cn_phrase_of("only %d of %d devices had work, since a simulation shares out whole "
                            "replicas and this one has %" PRId64,
                            used, worker->count, share->replicas);
    if (share->replicas <= at_once)
        return cn_phrase_of("the run is too small to gain: the first device alone runs %" PRId64
                            " replicas of this network in the time of one",
                            at_once);
    if (seconds < least_useful_seconds)
        return (cn_phrase){"the run is too small to gain: starting a device can take longer"};
    if (busy < least_useful_gain * seconds)
        return cn_phrase_of("the run is too small to gain: its devices were busy %.0f%% of the "
                            "time; record fewer samples, or use one device",
                            100 * busy / seconds / used);
    return (cn_phrase){""};
}

clnet_status cn_replicas_account(cn_replicas *share, clnet_status status, cn_phrase *advice) {
    cn_worker *worker = share->worker;
    if (share->session) {
        CN_TRY(clnet_session_report(share->session, &worker->report));
        worker->work_share = (double)share->count / (double)share->replicas;
        worker->busy_seconds = worker->report.run_seconds;
        worker->report.run_seconds += share->waited;
    }
    if (cn_is_failure(status))
        return status;
    float totals[] = {(float)(share->count > 0), (float)worker->busy_seconds};
    CN_TRY(cn_worker_sum(worker, totals, CN_COUNT(totals)));
    if (worker->index == 0 && worker->count > 1) {
        *advice = advice_for(share, (int)totals[0], totals[1]);
        worker->advice = advice->text;
    }
    return status;
}
