// Events wait in a ring of fixed size until their commands are done. Each new one collects a few
// of the oldest, so the host never stops for long to do so.
#include "runtime/timing.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The ring holds several of the run loop's batches, so that it never makes the device wait.
enum { RING_EVENTS = 4096, COLLECTED_AT_ONCE = 4 };

typedef struct {
    cl_event event; // stays NULL if the call failed
    cn_command command;
    cn_timing *owner;
    bool ends_several; // CLBlast gives the event of only its last kernel
} awaited;

struct cn_pending {
    awaited ring[RING_EVENTS];
    int64_t first;
    int64_t end;
};

typedef struct {
    cn_profile_row row;
    int number; // among the profile's rows, or -1 until the launch has run
} prepared_row;

struct cn_timing {
    cn_arena arena;
    clnet_profile *profile;
    const cn_plan *plan;
    prepared_row **rows; // by routine and launch
    awaited launch;      // that is being queued
    bool in_a_row;       // the last command was a launch of the same batch
    cl_ulong origin;     // on the device's clock, when the first command was queued; else 0
    double host_origin;  // the same moment on the host's
    double kernels_end;  // of the latest
};

// Done now, since for a large plan it would show as a wait on the host in the first step.
static clnet_status prepare_rows(cn_timing *self, int session) {
    const cn_plan *plan = self->plan;
    self->rows = CN_NEW(&self->arena, prepared_row *, plan->graph->routines.count);
    for (int routine = CN_STEP_ROUTINE; self->rows && routine < plan->graph->routines.count;
         routine++) {
        int count = plan->routines[routine].launches.count;
        prepared_row *rows = self->rows[routine] = CN_NEW(&self->arena, prepared_row, count + 1);
        if (!rows)
            return CLNET_ERROR_MEMORY;
        for (int i = 0; i < count; i++) {
            rows[i].number = -1;
            CN_TRY(cn_profile_make_row(self->profile, session, plan, routine, i, &rows[i].row));
        }
    }
    return self->rows ? CLNET_OK : CLNET_ERROR_MEMORY;
}

clnet_status cn_timing_create(clnet_profile *profile, const cn_plan *plan, bool on_cpu,
                              const clnet_report *report, cn_timing **timing) {
    CN_TRY(cn_profile_settle(profile));
    if (!profile->pending)
        profile->pending = CN_NEW(&profile->arena, struct cn_pending, 1);
    cn_timing *self = *timing = profile->pending ? calloc(1, sizeof *self) : NULL;
    if (!self)
        return CN_OUT_OF_MEMORY();
    self->profile = profile;
    self->plan = plan;
    return prepare_rows(self, cn_profile_add_session(profile, plan, on_cpu, report));
}

static clnet_status read_time(const awaited *entry, cl_profiling_info moment, double *seconds) {
    cn_timing *owner = entry->owner;
    cl_ulong time = 0;
    CN_TRY(cn_cl_check(clGetEventProfilingInfo(entry->event, moment, sizeof time, &time, NULL),
                       "reading a command's time for the profile"));
    if (owner->origin == 0) {
        owner->origin = time;
        owner->host_origin = entry->command.queued;
    }
    *seconds = owner->host_origin + 1e-9 * (double)(int64_t)(time - owner->origin);
    return CLNET_OK;
}

static clnet_status add_to_profile(const awaited *entry) {
    cn_command command = entry->command;
    CN_TRY(cn_cl_wait(entry->event, "waiting for a command"));
    CN_TRY(read_time(entry, CL_PROFILING_COMMAND_QUEUED, &command.queued));
    CN_TRY(read_time(entry, CL_PROFILING_COMMAND_START, &command.start));
    CN_TRY(read_time(entry, CL_PROFILING_COMMAND_END, &command.end));
    if (entry->ends_several)
        command.start = fmin(command.start, fmax(command.queued, entry->owner->kernels_end));
    command.end = fmax(command.end, command.start);
    if (command.kind == CN_KERNEL)
        entry->owner->kernels_end = command.end;
    cn_profile_add(entry->owner->profile, command);
    return CLNET_OK;
}

// A failure is kept for whoever reads the profile. The run hears of it from its own calls.
static void collect_oldest(clnet_profile *profile) {
    const awaited *entry = &profile->pending->ring[profile->pending->first++ % RING_EVENTS];
    if (!entry->event)
        return;
    if (profile->error.status == CLNET_OK)
        cn_first_error_keep(&profile->error, add_to_profile(entry));
    cl_int code = clReleaseEvent(entry->event);
    if (profile->error.status == CLNET_OK)
        cn_first_error_keep(&profile->error, cn_cl_check(code, "releasing an event"));
}

static bool is_oldest_over(const struct cn_pending *pending) {
    cl_event event = pending->ring[pending->first % RING_EVENTS].event;
    cl_int state = CL_COMPLETE;
    return !event ||
           clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL) !=
               CL_SUCCESS ||
           state <= CL_COMPLETE;
}

static void collect_all(clnet_profile *profile) {
    while (profile->pending && profile->pending->first < profile->pending->end)
        collect_oldest(profile);
}

clnet_status cn_profile_settle(clnet_profile *profile) {
    if (!profile)
        return CN_FAIL(CLNET_ERROR_INPUT, "the profile is NULL");
    collect_all(profile);
    return cn_first_error_raise(&profile->error);
}

void cn_timing_destroy(cn_timing *timing) {
    if (!timing)
        return;
    // The message may be that of the failure for which the session is destroyed.
    cn_first_error earlier = {0};
    cn_first_error_keep(&earlier, CLNET_ERROR_RUN);
    collect_all(timing->profile);
    (void)cn_first_error_raise(&earlier);
    cn_arena_free(&timing->arena);
    free(timing);
}

static cl_event *await(cn_timing *timing, awaited entry) {
    struct cn_pending *pending = timing->profile->pending;
    for (int i = 0; i < COLLECTED_AT_ONCE && pending->first < pending->end; i++) {
        if (pending->end - pending->first < RING_EVENTS && !is_oldest_over(pending))
            break;
        collect_oldest(timing->profile);
    }
    entry.owner = timing;
    entry.command.queued = timing->origin == 0 ? cn_clock_seconds() : 0;
    awaited *slot = &pending->ring[pending->end++ % RING_EVENTS];
    *slot = entry;
    return &slot->event;
}

void cn_timing_begin_launch(cn_timing *timing, int routine, int launch, int64_t first_step,
                            int64_t steps) {
    if (!timing || timing->profile->error.status != CLNET_OK)
        return;
    clnet_profile *profile = timing->profile;
    bool is_clblast =
        timing->plan->routines[routine].launches.items[launch].kind == CN_LAUNCH_CLBLAST;
    prepared_row *prepared = &timing->rows[routine][launch];
    if (prepared->number < 0) {
        if (!cn_first_error_keep(&profile->error,
                                 CN_PUSH(&profile->arena, profile->rows, prepared->row)))
            return;
        prepared->number = profile->rows.count - 1;
        timing->in_a_row &= !is_clblast; // it compiles at its first call
    }
    int row = prepared->number;
    cn_profile_count(&profile->rows.items[row], first_step, steps);
    timing->launch = (awaited){.command = {.kind = CN_KERNEL, .row = row, .amount = steps},
                               .ends_several = is_clblast};
}

void cn_timing_begin_strands(cn_timing *timing, const cn_strands *strands, int64_t groups) {
    if (!timing)
        return;
    const clnet_graph *graph = timing->plan->graph;
    const char *name = graph->routines.items[strands->items[0].routine].name;
    int named = CN_STEP_ROUTINE;
    while (strcmp(graph->routines.items[named].name, name) != 0)
        named++;
    cn_timing_begin_launch(timing, named, 0, strands->first_step, 0);
    if (timing->profile->error.status != CLNET_OK)
        return;
    timing->launch.command.amount = strands->steps;
    cn_profile_row *row = &timing->profile->rows.items[timing->launch.command.row];
    row->launch.groups = row->launch.flops == 0 ? groups : cn_max(row->launch.groups, groups);
    row->busy_units = (double)cn_min(row->launch.groups, timing->plan->target.compute_units);
    double runs = (double)strands->steps / (double)graph->replicas;
    for (int i = 0; i < strands->count; i++) {
        CN_EACH (part, timing->rows[strands->items[i].routine][0].row.costs) {
            row->launch.flops += runs * part->cost.flops;
            row->launch.bytes += runs * part->cost.bytes;
        }
    }
}

void cn_timing_end_batch(cn_timing *timing) {
    if (timing)
        timing->in_a_row = false;
}

cl_event *cn_time_kernel(cn_timing *timing) {
    if (!timing || timing->profile->error.status != CLNET_OK)
        return NULL;
    timing->launch.command.in_a_row = timing->in_a_row;
    timing->in_a_row = true;
    return await(timing, timing->launch);
}

cl_event *cn_time_transfer(cn_timing *timing, cn_command_kind kind, int64_t bytes) {
    if (!timing)
        return NULL;
    timing->in_a_row = false;
    return await(timing, (awaited){.command = {.kind = kind, .amount = bytes}});
}
