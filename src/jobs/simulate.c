// The simulate job: build a network, run it, and keep its probes.
#include "base/sized.h"
#include "base/warning.h"
#include "front/network.h"
#include "io/file.h"
#include "jobs/spool.h"
#include "runtime/routines.h"

#include <clnet/simulate.h>
#include <math.h>
#include <sys/stat.h>

typedef struct {
    clnet_device *device;
    const clnet_network *network;
    clnet_simulate_options options;
    int64_t steps;
    clnet_session *session;
    cn_spool *spool;
    bool warned; // of a value that is not finite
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

static clnet_status check_out(const clnet_network *network, const char *path) {
    CN_TRY(cn_output_check(path));
    struct stat out;
    struct stat in;
    if (stat(path, &out) != 0)
        return CLNET_OK;
    CN_EACH (file, network->array_files)
        if (stat(*file, &in) == 0 && in.st_dev == out.st_dev && in.st_ino == out.st_ino)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "%s: the network reads arrays from it, which the probes would replace; "
                           "name another file",
                           path);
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
    clnet_session_options running = {
        .size = sizeof running, .seed = self->options.seed, .schedule = self->options.schedule};
    clnet_graph *graph = NULL;
    CN_TRY(clnet_network_build(self->network, &building, &graph));
    clnet_status status = shapes_only
                              ? cn_session_check_fit(self->device, graph, &running)
                              : clnet_session_create(self->device, graph, &running, &self->session);
    if (self->network->source)
        status = cn_error_at(status, "%s", self->network->source);
    if (status == CLNET_OK && shapes_only && self->options.out)
        status = cn_spool_create(self->options.out, graph, self->steps, &self->spool);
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
    return self->options.on_samples ? self->options.on_samples(self->options.context, samples)
                                    : CLNET_OK;
}

static bool on_progress(void *context, int64_t done, int64_t total) {
    job *self = context;
    return self->options.on_progress(self->options.context, done, total);
}

static clnet_status run(job *self) {
    bool wants_samples = self->spool || self->options.on_samples;
    clnet_run_options options = {.size = sizeof options,
                                 .on_samples = wants_samples ? on_samples : NULL,
                                 .on_progress = self->options.on_progress ? on_progress : NULL,
                                 .context = self};
    clnet_status status = clnet_session_run(self->session, self->steps, &options);
    if (status == CLNET_ERROR_RUN && self->network->source)
        return cn_error_at(status, "%s", self->network->source);
    CN_TRY(clnet_session_report(self->session, &self->report));
    if (self->spool && (status == CLNET_OK || status == CLNET_INTERRUPTED))
        CN_TRY(cn_spool_pack(self->spool, self->report.steps, self->network->dt,
                             self->options.replicas > 0));
    return status;
}

static clnet_status simulate(job *self, double seconds, const clnet_simulate_options *options) {
    CN_TRY(cn_sized_read(&self->options, sizeof self->options, options, "clnet_simulate_options"));
    CN_TRY(cn_network_status(self->network));
    if (!self->device)
        return CN_FAIL(CLNET_ERROR_INPUT, "the device is NULL");
    CN_TRY(count_steps(self, seconds));
    if (self->options.out)
        CN_TRY(check_out(self->network, self->options.out));
    CN_TRY(prepare(self, true));
    CN_TRY(prepare(self, false));
    return run(self);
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
    if (report)
        CN_TRY(cn_sized_write(report, &self.report, sizeof self.report, "clnet_report"));
    return status;
}
