// The simulate job: build a network, run it, and keep its probes.
#include "base/clock.h"
#include "base/sized.h"
#include "base/warning.h"
#include "front/network.h"
#include "io/file.h"
#include "jobs/simulate_settings.h"
#include "jobs/spool.h"
#include "runtime/profile.h"
#include "runtime/routines.h"
#include "runtime/saving.h"

#include <clnet/simulate.h>
#include <clnet/utility.h>
#include <inttypes.h>
#include <math.h>

typedef struct {
    clnet_device *device;
    const clnet_network *network;
    clnet_simulate_options options;
    int64_t steps;
    clnet_session *session;
    cn_spool *spool;
    cn_settings settings;
    cn_checkpoint *restored; // until it has been read
    cn_checkpoint_timer timer;
    int64_t steps_before;  // the stretch that is running
    bool stopping;         // at the caller's wish
    bool declines_samples; // the caller's on_samples asked to stop
    bool warned;           // of a value that is not finite
    clnet_report report;
} job;

static clnet_status count_steps(job *self, double seconds) {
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
    return !self->options.on_progress ||
           self->options.on_progress(self->options.context, 0, self->steps);
}

// With `shapes_only`, only checks that the network fits the device.
static clnet_status prepare(job *self, bool shapes_only) {
    clnet_build_options building = {.size = sizeof building,
                                    .seed = self->options.seed,
                                    .replicas = self->options.replicas,
                                    .shapes_only = shapes_only,
                                    .on_progress = on_build_progress,
                                    .context = self};
    clnet_session_options running = {.size = sizeof running,
                                     .seed = self->options.seed,
                                     .schedule = self->options.schedule,
                                     .profile = self->options.profile};
    clnet_graph *graph = NULL;
    CN_TRY(clnet_network_build(self->network, &building, &graph));
    clnet_status status = shapes_only
                              ? cn_session_check_fit(self->device, graph, &running)
                              : clnet_session_create(self->device, graph, &running, &self->session);
    if (self->network->source)
        status = cn_error_at(status, "%s", self->network->source);
    const char *kept_in = self->options.out ? self->options.out : self->options.checkpoint;
    if (status == CLNET_OK && shapes_only && kept_in)
        status = cn_spool_create(kept_in, graph, self->steps, &self->spool);
    clnet_graph_destroy(graph);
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
    bool saves = self->options.checkpoint && done > 0 && cn_checkpoint_is_due(&self->timer);
    return !self->stopping && !saves;
}

static clnet_status add_contents(void *context, cn_checkpoint_writer *writer) {
    job *self = context;
    CN_TRY(cn_session_save(self->session, NULL, writer));
    return cn_spool_save(self->spool, writer);
}

static clnet_status save(job *self) {
    double began = cn_clock_seconds();
    CN_TRY(cn_checkpoint_write(self->options.checkpoint, &self->settings, add_contents, self));
    cn_checkpoint_schedule(&self->timer, self->options.checkpoint_seconds,
                           cn_clock_seconds() - began);
    return CLNET_OK;
}

static clnet_status restore(job *self) {
    CN_TRY(cn_session_restore(self->session, NULL, self->restored));
    int64_t steps = clnet_session_steps(self->session);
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

// Until the end, a stop, or the time to save.
static clnet_status run_stretch(job *self) {
    bool wants_samples = self->spool || self->options.on_samples;
    clnet_run_options options = {.size = sizeof options,
                                 .on_samples = wants_samples ? on_samples : NULL,
                                 .on_progress = on_progress,
                                 .context = self};
    self->steps_before = clnet_session_steps(self->session);
    clnet_status status =
        clnet_session_run(self->session, self->steps - self->steps_before, &options);
    if (status == CLNET_ERROR_RUN && self->network->source)
        return cn_error_at(status, "%s", self->network->source);
    return status;
}

static clnet_status run(job *self) {
    cn_checkpoint_schedule(&self->timer, self->options.checkpoint_seconds, 0);
    clnet_status status = CLNET_OK;
    cn_first_error saving = {0};
    do {
        status = run_stretch(self);
        if (status != CLNET_OK && status != CLNET_INTERRUPTED)
            return status;
    } while (self->options.checkpoint && cn_first_error_keep(&saving, save(self)) &&
             status == CLNET_INTERRUPTED && !self->stopping);
    // The probes may be bound for another disk than the checkpoint.
    int64_t done = clnet_session_steps(self->session);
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
        if (options->out && clnet_same_file(options->out, options->checkpoint))
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: the probes and the checkpoint need a file each",
                           options->out);
        cn_simulation_settings(self->network, options, &self->settings);
    }
    return cn_checkpoint_prepare(options->checkpoint, options->resume, &self->settings,
                                 &self->restored);
}

static clnet_status simulate(job *self, double seconds, const clnet_simulate_options *options) {
    CN_TRY(cn_sized_read(&self->options, sizeof self->options, options, "clnet_simulate_options"));
    CN_TRY(cn_network_status(self->network));
    if (!self->device)
        return CN_FAIL(CLNET_ERROR_INPUT, "the device is NULL");
    CN_TRY(count_steps(self, seconds));
    cn_profile_set_job(self->options.profile, CN_SIMULATING);
    if (self->options.out)
        CN_TRY(check_out(self->network, self->options.out, "the probes"));
    if (self->options.checkpoint)
        CN_TRY(check_out(self->network, self->options.checkpoint, "the checkpoint"));
    CN_TRY(prepare(self, true)); // which also checks the network, before it is compared
    CN_TRY(open_checkpoint(self));
    CN_TRY(prepare(self, false));
    if (self->restored)
        CN_TRY(restore(self));
    clnet_status status = run(self);
    CN_TRY(clnet_session_report(self->session, &self->report));
    return status;
}

clnet_status clnet_simulate(clnet_device *device, const clnet_network *network, double seconds,
                            const clnet_simulate_options *options, clnet_report *report) {
    job self = {.device = device, .network = network, .report = {.size = sizeof self.report}};
    // Written first too, so that a report without its size is refused before the work.
    if (report)
        CN_TRY(cn_sized_write(report, &self.report, sizeof self.report, "clnet_report"));
    clnet_status status = simulate(&self, seconds, options);
    clnet_session_destroy(self.session);
    cn_spool_destroy(self.spool);
    cn_checkpoint_close(self.restored);
    cn_settings_free(&self.settings);
    if (report)
        CN_TRY(cn_sized_write(report, &self.report, sizeof self.report, "clnet_report"));
    return status;
}
