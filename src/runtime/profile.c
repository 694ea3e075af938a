// Adds commands up, in memory that does not grow with the run.
#include "runtime/profile.h"

#include "base/printable.h"
#include "base/sized.h"

#include <math.h>
#include <stdlib.h>

clnet_status clnet_profile_create(clnet_profile **profile) {
    if (!profile)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_profile_create: `profile` is NULL");
    *profile = calloc(1, sizeof **profile);
    if (!*profile)
        return CN_OUT_OF_MEMORY();
    (*profile)->paused = true;
    (*profile)->kept = CN_NEW(&(*profile)->arena, cn_command, 2 * CN_TRACE_HALF);
    if ((*profile)->kept)
        return CLNET_OK;
    clnet_profile_destroy(*profile);
    *profile = NULL;
    return CLNET_ERROR_MEMORY;
}

void clnet_profile_destroy(clnet_profile *profile) {
    if (profile)
        cn_arena_free(&profile->arena);
    free(profile);
}

void cn_profile_set_job(clnet_profile *profile, cn_job_kind job, bool shared) {
    if (!profile)
        return;
    profile->job = job;
    profile->shared = shared;
}

int cn_profile_add_session(clnet_profile *profile, const cn_plan *plan, bool on_cpu,
                           const clnet_report *report) {
    profile->paused = true; // or compiling would count as waiting for the host
    profile->target = plan->target;
    profile->on_cpu = on_cpu;
    profile->unbatched = plan->schedule == CLNET_SCHEDULE_NO_BATCH;
    profile->totals.setup_seconds += report->run_seconds;
    profile->totals.setup_bytes += report->bytes_to_device;
    return profile->sessions++;
}

static clnet_status add_costs(cn_arena *arena, const cn_plan *plan, const cn_stage *stage,
                              cn_profile_row *row) {
    int64_t period = cn_max(stage->period, 1);
    int at = 0;
    while (at < row->costs.count && row->costs.items[at].period != period)
        at++;
    if (at == row->costs.count)
        CN_TRY(CN_PUSH(arena, row->costs, (cn_periodic_cost){.period = period}));
    cn_cost cost = cn_stage_cost(plan, stage);
    row->costs.items[at].cost.flops += cost.flops * (double)plan->graph->replicas;
    row->costs.items[at].cost.bytes += cost.bytes * (double)plan->graph->replicas;
    return CLNET_OK;
}

static clnet_status copy_names(cn_arena *arena, const cn_names *names,
                               clnet_profile_launch *launch) {
    const char **copies = CN_NEW(arena, const char *, names->count + 1);
    for (int i = 0; copies && i < names->count; i++) {
        copies[i] = cn_arena_string(arena, names->items[i]);
        if (!copies[i])
            return CLNET_ERROR_MEMORY;
    }
    launch->name_count = names->count;
    launch->names = copies;
    return copies ? CLNET_OK : CLNET_ERROR_MEMORY;
}

clnet_status cn_profile_make_row(clnet_profile *profile, int session, const cn_plan *plan,
                                 int routine, int launch, cn_profile_row *row) {
    const cn_routine_plan *steps = &plan->routines[routine];
    const cn_launch *planned = &steps->launches.items[launch];
    int64_t groups =
        planned->kind == CN_LAUNCH_CLBLAST ? 0 : planned->groups * plan->graph->replicas;
    int units = plan->target.compute_units;
    cn_profile_row added = {
        .launch = {.session = session,
                   .routine =
                       cn_arena_string(&profile->arena, plan->graph->routines.items[routine].name),
                   .index = launch,
                   .kind = cn_launch_kind_name(planned->kind),
                   .groups = groups},
        .busy_units = (double)(groups ? cn_min(groups, units) : units)};
    if (!added.launch.routine)
        return CLNET_ERROR_MEMORY;
    for (int i = planned->first_stage; i < planned->end_stage; i++)
        CN_TRY(add_costs(&profile->arena, plan, &steps->stages.items[i], &added));
    cn_arena scratch = {0};
    cn_names names = {0};
    clnet_status status = cn_launch_names(plan, steps, planned, &scratch, &names);
    if (status == CLNET_OK)
        status = copy_names(&profile->arena, &names, &added.launch);
    cn_arena_free(&scratch);
    *row = added;
    return status;
}

void cn_profile_count(cn_profile_row *row, int64_t first_step, int64_t steps) {
    CN_EACH (part, row->costs) {
        int64_t runs = (first_step + steps) / part->period - first_step / part->period;
        row->launch.flops += (double)runs * part->cost.flops;
        row->launch.bytes += (double)runs * part->cost.bytes;
    }
}

static double *seconds_of(clnet_profile_totals *totals, cn_command_kind kind) {
    return kind == CN_KERNEL   ? &totals->kernel_seconds
           : kind == CN_UPLOAD ? &totals->upload_seconds
                               : &totals->download_seconds;
}

// Gives each moment to one part of the totals. Where queues overlap, it goes to the kernel.
static void share_out_time(clnet_profile *profile, cn_command *command) {
    clnet_profile_totals *totals = &profile->totals;
    double now = profile->paused ? command->queued : profile->latest.end;
    command->idle = fmax(command->start - now, 0);
    // A host that does nothing but launch, and still falls behind, is the cost of launching.
    command->host_idle =
        command->in_a_row ? 0 : fmin(fmax(command->queued - now, 0), command->idle);
    totals->host_seconds += command->host_idle;
    totals->gap_seconds += command->idle - command->host_idle;
    *seconds_of(totals, command->kind) += fmax(command->end - fmax(command->start, now), 0);
    if (command->kind == CN_KERNEL && profile->latest.kind != CN_KERNEL) {
        double *hidden = seconds_of(totals, profile->latest.kind);
        double overlap = fmin(fmax(fmin(command->end, now) - command->start, 0), *hidden);
        *hidden -= overlap;
        totals->kernel_seconds += overlap;
    }
    if (profile->paused || command->end > now)
        profile->latest = *command;
    profile->paused = false;
}

static int64_t slot_of(int64_t number) {
    return number < CN_TRACE_HALF ? number : CN_TRACE_HALF + number % CN_TRACE_HALF;
}

void cn_profile_add(clnet_profile *profile, cn_command command) {
    share_out_time(profile, &command);
    clnet_profile_totals *totals = &profile->totals;
    if (command.kind == CN_KERNEL) {
        profile->rows.items[command.row].launch.calls++;
        profile->rows.items[command.row].launch.seconds += command.end - command.start;
    } else if (command.kind == CN_UPLOAD) {
        totals->uploads++;
        totals->bytes_to_device += command.amount;
    } else {
        totals->downloads++;
        totals->bytes_from_device += command.amount;
    }
    profile->kept[slot_of(profile->command_count++)] = command;
}

const cn_command *cn_profile_kept(const clnet_profile *profile, int64_t index) {
    int64_t dropped = cn_max(profile->command_count - INT64_C(2) * CN_TRACE_HALF, 0);
    return &profile->kept[slot_of(index < CN_TRACE_HALF ? index : index + dropped)];
}

cn_phrase cn_profile_row_phrase(const clnet_profile *profile, const cn_profile_row *row) {
    enum { ROUTINE_BYTES = 32 };
    cn_phrase own = cn_phrase_of("%s %d", cn_printable(row->launch.routine, ROUTINE_BYTES).text,
                                 row->launch.index);
    return profile->sessions > 1 ? cn_phrase_of("%s of plan %d", own.text, row->launch.session)
                                 : own;
}

clnet_status clnet_profile_summarize(clnet_profile *profile, clnet_profile_totals *totals) {
    CN_TRY(cn_profile_settle(profile));
    clnet_profile_totals *own = &profile->totals;
    own->seconds = own->kernel_seconds + own->upload_seconds + own->download_seconds +
                   own->gap_seconds + own->host_seconds;
    own->launch_count = profile->rows.count;
    own->verdict = profile->verdict;
    cn_profile_judge(profile);
    return cn_sized_write(totals, own, sizeof *own, "clnet_profile_totals");
}

clnet_status clnet_profile_describe_launch(clnet_profile *profile, int number,
                                           clnet_profile_launch *launch) {
    CN_TRY(cn_profile_settle(profile));
    if (number < 0 || number >= profile->rows.count)
        return CN_FAIL(CLNET_ERROR_INPUT, "the profile has %d launches, and none is number %d",
                       profile->rows.count, number);
    return cn_sized_write(launch, &profile->rows.items[number].launch, sizeof *launch,
                          "clnet_profile_launch");
}
