// The simulate job: build a network, run it, and keep its probes.
#include "base/clock.h"
#include "base/sized.h"
#include "base/warning.h"
#include "front/network.h"
#include "io/file.h"
#include "jobs/simulate_settings.h"
#include "jobs/simulate_share.h"
#include "jobs/spool.h"
#include "runtime/profile.h"
#include "runtime/ranks.h"
#include "runtime/routines.h"

#include <clnet/file.h>
#include <clnet/simulate.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

// What the workers of a process have in common.
typedef struct {
    const clnet_network *network;
    clnet_simulate_options options;
    int64_t steps;
    atomic_bool stops_building;
    cn_phrase advice;
} simulation;

// One worker's. Only worker 0 has files and samples.
typedef struct {
    simulation *common;
    cn_worker *worker;
    const clnet_network *network;
    clnet_simulate_options options;
    int64_t steps;
    cn_replicas share;
    cn_spool *spool;
    cn_settings settings;
    cn_checkpoint *restored; // until it has been read
    cn_checkpoint_timer timer;
    int64_t steps_before;  // the stretch that is running
    bool stopping;         // at the caller's wish
    bool declines_samples; // the caller's on_samples asked to stop
    bool warned;           // of a value that is not finite
} job;

static clnet_status count_steps(simulation *self, double seconds) {
    double dt = self->network->dt;
    double steps = round(seconds / dt);
    if (!(steps >= 1 && steps < 0x1p52))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the time to simulate must be from 1 to 2^52 steps of %g s, not %g s", dt,
                       seconds);
    self->steps = (int64_t)steps;
    return CLNET_OK;
}

static clnet_status check_out(const clnet_network *network, const char *path, const char *what) {
    CN_TRY(cn_output_check(path));
    if (cn_paths_have(&network->array_files, path))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the network reads arrays from it, which %s would replace; "
                       "name another file",
                       path, what);
    return CLNET_OK;
}

static bool on_build_progress(void *context) {
    job *self = context;
    if (self->options.on_progress &&
        !self->options.on_progress(self->options.context, 0, self->steps))
        self->common->stops_building = true;
    return !self->common->stops_building && !cn_worker_is_abandoned(self->worker);
}

// Replica r is built as seed + r would be, so a run of replicas needs only its own seed.
static clnet_status build(job *self, int64_t first, int64_t replicas, bool shapes_only,
                          clnet_graph **graph) {
    clnet_build_options building = {.size = sizeof building,
                                    .seed = self->options.seed + (uint64_t)first,
                                    .replicas = replicas,
                                    .shapes_only = shapes_only,
                                    .on_progress = shapes_only ? NULL : on_build_progress,
                                    .context = self};
    return clnet_network_build(self->network, &building, graph);
}

static clnet_status in_network(const job *self, clnet_status status) {
    return self->network->source ? cn_error_at(status, "%s", self->network->source) : status;
}

static clnet_session_options session_options(const job *self) {
    return (clnet_session_options){.size = sizeof(clnet_session_options),
                                   .seed = self->options.seed + (uint64_t)self->share.first,
                                   .schedule = self->options.schedule,
                                   .profile = self->options.profile};
}

static clnet_status check_fit(job *self, const clnet_graph *whole) {
    const cn_replicas *share = &self->share;
    clnet_graph *part = NULL;
    if (share->count < share->replicas)
        CN_TRY(build(self, share->first, share->count, true, &part));
    clnet_session_options running = session_options(self);
    clnet_status status = cn_session_check_fit(self->worker->device, part ? part : whole, &running);
    clnet_graph_destroy(part);
    return in_network(self, status);
}

// All that needs only the network's shapes, which also checks it.
static clnet_status take_share(job *self) {
    const char *kept_in = self->options.out ? self->options.out : self->options.checkpoint;
    clnet_graph *whole = NULL;
    CN_TRY(build(self, 0, self->options.replicas, true, &whole));
    clnet_status status =
        cn_replicas_start(&self->share, self->worker, whole, kept_in || self->options.on_samples);
    if (status == CLNET_OK && self->share.count > 0)
        status = check_fit(self, whole);
    if (status == CLNET_OK && kept_in && self->worker->index == 0)
        status = cn_spool_create(kept_in, whole, self->steps, &self->spool);
    clnet_graph_destroy(whole);
    return status;
}

static clnet_status open_session(job *self) {
    cn_replicas *share = &self->share;
    if (share->count == 0)
        return CLNET_OK;
    clnet_graph *graph = NULL;
    CN_TRY(build(self, share->first, share->count, false, &graph));
    clnet_session_options running = session_options(self);
    clnet_status status =
        clnet_session_create(self->worker->device, graph, &running, &share->session);
    clnet_graph_destroy(graph);
    return in_network(self, status);
}

// Lets no worker go on where another has failed or stopped.
static clnet_status agree(job *self, clnet_status status) {
    if (cn_is_failure(status))
        return status;
    bool stopped = status == CLNET_INTERRUPTED;
    CN_TRY(cn_worker_any(self->worker, &stopped));
    if (stopped && status == CLNET_OK)
        return CN_FAIL(CLNET_INTERRUPTED, "stopped while the network was being built");
    return status;
}

// What diverges usually stays so, and the last sample of each delivery is enough to tell.
static void warn_of_divergence(job *self, const clnet_samples *samples) {
    int64_t width = samples->replicas * samples->elements;
    const float *last = (const float *)samples->data + (samples->count - 1) * width;
    for (int64_t i = 0; !self->warned && samples->count > 0 && i < width; i++) {
        self->warned = !isfinite(last[i]);
        if (self->warned)
            cn_warn("the probe \"%s\" holds a value that is not finite; check the network's "
                    "functions, learning rates and feedback",
                    samples->name);
    }
}

static clnet_status on_samples(void *context, const clnet_samples *samples) {
    job *self = context;
    warn_of_divergence(self, samples);
    if (self->spool)
        CN_TRY(cn_spool_add(self->spool, samples));
    if (!self->options.on_samples || self->declines_samples)
        return CLNET_OK;
    clnet_status status = self->options.on_samples(self->options.context, samples);
    // A checkpoint needs the samples of the steps that are already queued.
    self->declines_samples = status == CLNET_INTERRUPTED && self->options.checkpoint;
    self->stopping |= self->declines_samples;
    return self->declines_samples ? CLNET_OK : status;
}

static bool on_progress(void *context, int64_t done, int64_t total) {
    (void)total;
    job *self = context;
    if (self->options.on_progress && !self->stopping)
        self->stopping = !self->options.on_progress(self->options.context,
                                                    self->steps_before + done, self->steps);
    bool saves = self->options.checkpoint && self->worker->index == 0 && done > 0 &&
                 cn_checkpoint_is_due(&self->timer);
    return !self->stopping && !saves;
}

static clnet_status add_contents(void *context, cn_checkpoint_writer *writer) {
    job *self = context;
    CN_TRY(cn_replicas_save(&self->share, writer));
    return cn_spool_save(self->spool, writer);
}

static clnet_status save(job *self) {
    if (self->worker->index > 0)
        return cn_replicas_serve(&self->share);
    double began = cn_clock_seconds();
    CN_TRY(cn_checkpoint_write(self->options.checkpoint, &self->settings, add_contents, self));
    cn_checkpoint_schedule(&self->timer, self->options.checkpoint_seconds,
                           cn_clock_seconds() - began);
    return cn_replicas_dismiss(&self->share);
}

static clnet_status read_checkpoint(job *self) {
    CN_TRY(cn_replicas_restore(&self->share, self->restored));
    int64_t steps = self->share.steps;
    if (steps > self->steps)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the checkpoint is at %.10g s, past the %.10g s to simulate; that time "
                       "counts from the start of the first run",
                       self->options.checkpoint, (double)steps * self->network->dt,
                       (double)self->steps * self->network->dt);
    CN_TRY(cn_spool_replay(self->spool, self->restored, steps, on_samples, self));
    // While it is open, it would keep its room on the disk after it is replaced.
    cn_checkpoint_close(self->restored);
    self->restored = NULL;
    return CLNET_OK;
}

static clnet_status restore(job *self) {
    if (self->worker->index > 0)
        return cn_replicas_serve(&self->share);
    if (self->restored)
        CN_TRY(read_checkpoint(self));
    return cn_replicas_dismiss(&self->share);
}

// Until the end, a stop, or the time to save.
static clnet_status run_stretch(job *self) {
    bool wants_samples = self->spool || self->options.on_samples;
    clnet_run_options options = {.size = sizeof options,
                                 .on_samples = wants_samples ? on_samples : NULL,
                                 .on_progress = on_progress,
                                 .context = self};
    self->steps_before = self->share.steps;
    clnet_status status = cn_replicas_run(&self->share, self->steps - self->steps_before, &options);
    if (!cn_is_failure(status))
        CN_TRY(cn_worker_any(self->worker, &self->stopping));
    return status;
}

static clnet_status run(job *self) {
    cn_checkpoint_schedule(&self->timer, self->options.checkpoint_seconds, 0);
    clnet_status status = CLNET_OK;
    cn_first_error saving = {0};
    do {
        status = run_stretch(self);
        if (status == CLNET_ERROR_RUN && !cn_worker_is_abandoned(self->worker))
            return in_network(self, status);
        if (cn_is_failure(status))
            return status;
    } while (self->options.checkpoint && cn_first_error_keep(&saving, save(self)) &&
             status == CLNET_INTERRUPTED && !self->stopping);
    // The probes may be bound for another disk than the checkpoint.
    int64_t done = self->share.steps;
    if (self->options.out)
        cn_first_error_keep(&saving, cn_spool_pack(self->spool, done, self->network->dt,
                                                   self->options.replicas > 0));
    CN_TRY(cn_first_error_raise(&saving));
    if (self->options.checkpoint && (status == CLNET_INTERRUPTED || self->declines_samples))
        return CN_FAIL(CLNET_INTERRUPTED, "stopped after %" PRId64 " of %" PRId64 " steps", done,
                       self->steps);
    return status;
}

static clnet_status open_checkpoint(job *self) {
    const clnet_simulate_options *options = &self->options;
    if (!(options->checkpoint_seconds >= 0))
        return CN_FAIL(CLNET_ERROR_INPUT, "the time between checkpoints cannot be %g s",
                       options->checkpoint_seconds);
    if (options->checkpoint) {
        if (options->out && clnet_file_is_same(options->out, options->checkpoint))
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: the probes and the checkpoint need a file each",
                           options->out);
        cn_simulation_settings(self->network, options, &self->settings);
    }
    return cn_checkpoint_prepare(options->checkpoint, options->resume, &self->settings,
                                 &self->restored);
}

static clnet_status check_files(job *self) {
    if (self->options.out)
        CN_TRY(check_out(self->network, self->options.out, "the probes"));
    if (self->options.checkpoint)
        CN_TRY(check_out(self->network, self->options.checkpoint, "the checkpoint"));
    return CLNET_OK;
}

// Ranks with other networks of the same shapes would otherwise join their samples in silence.
static clnet_status compare_ranks(job *self) {
    if (self->worker->count == 1)
        return CLNET_OK;
    cn_settings settings = {0};
    cn_simulation_settings(self->network, &self->options, &settings);
    uint64_t own = cn_digest(0, &self->steps, sizeof self->steps);
    CN_EACH (setting, settings.list)
        own = cn_digest(own, setting->value, strlen(setting->value));
    bool failed = settings.failed;
    cn_settings_free(&settings);
    if (failed)
        return CN_OUT_OF_MEMORY();
    uint64_t first = own;
    CN_TRY(cn_worker_broadcast(self->worker, 0, &first, sizeof first));
    if (first != own)
        return CN_FAIL(CLNET_ERROR_INPUT, "the network, seed, replicas or time are not those of "
                                          "rank 0; give all ranks the same files and options");
    return CLNET_OK;
}

static clnet_status simulate(job *self) {
    bool has_files = self->worker->index == 0;
    if (has_files)
        CN_TRY(check_files(self));
    CN_TRY(take_share(self)); // which checks the network, before it is compared
    CN_TRY(compare_ranks(self));
    CN_TRY(agree(self, has_files ? open_checkpoint(self) : CLNET_OK));
    CN_TRY(agree(self, open_session(self)));
    CN_TRY(restore(self));
    return cn_replicas_account(&self->share, run(self), &self->common->advice);
}

static clnet_status work(cn_worker *worker, void *context) {
    simulation *common = context;
    job self = {common, worker, common->network, common->options, .steps = common->steps};
    if (!worker->is_caller) {
        self.options.on_progress = NULL;
        self.options.profile = NULL;
    }
    if (worker->index > 0) {
        self.options.on_samples = NULL;
        self.options.out = NULL;
    }
    clnet_status status = simulate(&self);
    clnet_session_destroy(self.share.session);
    cn_replicas_free(&self.share);
    cn_spool_destroy(self.spool);
    cn_checkpoint_close(self.restored);
    cn_settings_free(&self.settings);
    return status;
}

static clnet_status check_and_run(clnet_device *device, const clnet_network *network,
                                  double seconds, const clnet_simulate_options *options,
                                  clnet_report *report) {
    // Written first too, so that a report without its size is refused before the work.
    if (report)
        CN_TRY(cn_sized_write(report, &(clnet_report){0}, sizeof *report, "clnet_report"));
    simulation self = {.network = network};
    CN_TRY(cn_sized_read(&self.options, sizeof self.options, options, "clnet_simulate_options"));
    CN_TRY(cn_network_status(network));
    if (!device)
        return CN_FAIL(CLNET_ERROR_INPUT, "the device is NULL");
    CN_TRY(count_steps(&self, seconds));
    cn_profile_set_job(self.options.profile, CN_SIMULATING, !cn_team_is_alone(device));
    return cn_team_run(device, work, &self, report, self.options.usage);
}

clnet_status clnet_simulate(clnet_device *device, const clnet_network *network, double seconds,
                            const clnet_simulate_options *options, clnet_report *report) {
    return cn_team_finish(device, check_and_run(device, network, seconds, options, report));
}
