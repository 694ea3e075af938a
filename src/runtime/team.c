// A team's run: who takes part, their threads, and what came of it.
#include "base/arena.h"
#include "base/sized.h"
#include "runtime/device.h"
#include "runtime/target.h"
#include "runtime/team_parts.h"
#include "runtime/threads.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    cn_team team;
    cn_arena arena;
    int rank;
    int rank_count;
    int count;                 // of workers, on all ranks
    cn_worker_record *records; // for each of them
} outing;

// ---- Who takes part

static clnet_status sum_over_ranks(const outing *self, float *values, int count) {
    return self->team.ranks ? cn_ranks_sum(self->team.ranks, values, count) : CLNET_OK;
}

static clnet_status count_workers(outing *self) {
    cn_team *team = &self->team;
    float *counts = CN_NEW(&self->arena, float, self->rank_count);
    team->firsts = CN_NEW(&self->arena, int, self->rank_count + 1);
    if (!counts || !team->firsts)
        return CLNET_ERROR_MEMORY;
    counts[self->rank] = (float)team->seat_count;
    CN_TRY(sum_over_ranks(self, counts, self->rank_count));
    for (int rank = 0; rank < self->rank_count; rank++)
        team->firsts[rank + 1] = team->firsts[rank] + (int)counts[rank];
    team->first = team->firsts[self->rank];
    self->count = team->firsts[self->rank_count];
    return CLNET_OK;
}

static clnet_status weigh_workers(outing *self, clnet_device *device, double *speeds) {
    float *rates = CN_NEW(&self->arena, float, self->count);
    if (!rates)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < self->team.seat_count; i++) {
        cn_target target;
        // A rate that was measured on one device does not compare with another's default.
        CN_TRY(cn_describe_untuned_target(cn_device_member(device, i), &target));
        rates[self->team.first + i] = (float)(target.unit_rate * target.compute_units);
    }
    CN_TRY(sum_over_ranks(self, rates, self->count));
    double total = 0;
    for (int i = 0; i < self->count; i++)
        total += rates[i];
    for (int i = 0; i < self->count; i++)
        speeds[i] = rates[i] / total;
    return CLNET_OK;
}

static clnet_status seat_workers(outing *self, clnet_device *device) {
    cn_team *team = &self->team;
    CN_TRY(count_workers(self));
    double *speeds = CN_NEW(&self->arena, double, self->count);
    team->seats = CN_NEW(&self->arena, cn_seat, team->seat_count);
    self->records = CN_NEW(&self->arena, cn_worker_record, self->count);
    if (!speeds || !team->seats || !self->records)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < team->seat_count; i++)
        team->seats[i].worker =
            (cn_worker){.team = team,
                        .device = cn_device_member(device, i),
                        .index = team->first + i,
                        .count = self->count,
                        .speeds = speeds,
                        .is_caller = i == 0,
                        .spans_machines =
                            team->ranks && team->ranks->collective.machine_ranks < self->rank_count,
                        .report = {.size = sizeof(clnet_report)}};
    return weigh_workers(self, device, speeds);
}

// ---- The threads

static void *take_part(void *context) {
    cn_seat *seat = context;
    cn_team *team = seat->worker.team;
    clnet_status status = team->work(&seat->worker, team->context);
    cn_first_error_keep(&seat->result, status);
    if (cn_is_failure(status))
        cn_team_abandon(team, seat, status);
    else
        (void)cn_worker_end(&seat->worker); // the team keeps its failure
    return NULL;
}

// Whether the failure is that of one device, rather than of the job or of all devices alike.
static bool is_one_devices(const cn_team *team) {
    if (!team->failed || team->failure.status != CLNET_ERROR_DEVICE)
        return false;
    for (int i = 0; i < team->seat_count; i++)
        if (team->seats[i].was_abandoned ||
            strcmp(team->seats[i].result.message, team->failure.message) != 0)
            return true;
    return false;
}

static clnet_status outcome_of(const cn_team *team) {
    if (is_one_devices(team)) {
        clnet_device_info info = {.size = sizeof info};
        CN_TRY(clnet_device_describe(team->failed->worker.device, &info));
        return cn_error_at(cn_first_error_raise(&team->failure), "device %d", info.index);
    }
    CN_TRY(cn_first_error_raise(&team->failure));
    for (int i = 0; i < team->seat_count; i++)
        CN_TRY(cn_first_error_raise(&team->seats[i].result));
    return CLNET_OK;
}

static clnet_status run_seats(cn_team *team) {
    int started = 1;
    clnet_status status = CLNET_OK;
    while (status == CLNET_OK && started < team->seat_count) {
        cn_seat *seat = &team->seats[started];
        status = cn_start_thread(&seat->thread, take_part, seat, "drive a device");
        started += status == CLNET_OK;
    }
    cn_team_abandon(team, NULL, status);
    if (status == CLNET_OK)
        take_part(&team->seats[0]);
    for (int i = 1; i < started; i++)
        pthread_join(team->seats[i].thread, NULL);
    return outcome_of(team);
}

// ---- What came of it

static void record_seats(outing *self) {
    for (int i = 0; i < self->team.seat_count; i++) {
        const cn_seat *seat = &self->team.seats[i];
        const cn_worker *worker = &seat->worker;
        clnet_device_info info = {.size = sizeof info};
        (void)clnet_device_describe(worker->device, &info);
        cn_worker_record *record = &self->records[worker->index];
        *record = (cn_worker_record){.rank = self->rank,
                                     .platform = info.platform,
                                     .index = info.index,
                                     .type = info.type,
                                     .work_share = worker->work_share,
                                     .busy_seconds = worker->busy_seconds,
                                     .bytes_exchanged = seat->bytes_exchanged,
                                     .report = worker->report};
        (void)snprintf(record->name, sizeof record->name, "%s", info.name);
        if (worker->advice)
            (void)snprintf(record->advice, sizeof record->advice, "%s", worker->advice);
    }
}

static clnet_status gather_records(outing *self) {
    const int *firsts = self->team.firsts;
    for (int rank = 0; rank < self->rank_count; rank++)
        CN_TRY(cn_ranks_broadcast(self->team.ranks, rank, &self->records[firsts[rank]],
                                  (firsts[rank + 1] - firsts[rank]) *
                                      (int64_t)sizeof(cn_worker_record)));
    return CLNET_OK;
}

static clnet_status run(outing *self, clnet_device *device) {
    cn_ranks *ranks = self->team.ranks;
    clnet_status status = seat_workers(self, device);
    if (status == CLNET_OK) {
        status = run_seats(&self->team);
        record_seats(self);
    }
    if (!ranks)
        return status;
    status = cn_ranks_agree(ranks, status);
    if (!cn_is_failure(status))
        CN_TRY(gather_records(self));
    return status;
}

static clnet_status sum_up(const outing *self, clnet_report *report, clnet_usage *usage) {
    int count = self->records ? self->count : 0;
    clnet_report total = cn_records_total(self->records, count);
    if (report)
        CN_TRY(cn_sized_write(report, &total, sizeof total, "clnet_report"));
    return cn_usage_fill(usage, self->records, count);
}

clnet_status cn_team_run(clnet_device *device, cn_work work, void *context, clnet_report *report,
                         clnet_usage *usage) {
    if (!device)
        return CN_FAIL(CLNET_ERROR_INPUT, "the device is NULL");
    cn_ranks *ranks = cn_device_ranks(device);
    outing self = {.team = {.work = work,
                            .context = context,
                            .ranks = ranks,
                            .seat_count = clnet_device_member_count(device),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER},
                   .rank = ranks ? ranks->collective.rank : 0,
                   .rank_count = ranks ? ranks->collective.ranks : 1};
    clnet_status status = run(&self, device);
    clnet_status summed = sum_up(&self, report, usage);
    pthread_cond_destroy(&self.team.changed);
    pthread_mutex_destroy(&self.team.lock);
    cn_arena_free(&self.arena);
    return summed == CLNET_OK ? status : summed;
}

clnet_status cn_team_finish(clnet_device *device, clnet_status status) {
    cn_ranks *ranks = device ? cn_device_ranks(device) : NULL;
    return ranks ? cn_ranks_finish(ranks, status) : status;
}

bool cn_team_is_alone(const clnet_device *device) {
    return !device || (clnet_device_member_count(device) == 1 && !cn_device_ranks(device));
}

clnet_status cn_team_refuse(const clnet_device *device, const char *what) {
    int count = clnet_device_member_count(device);
    if (count <= 1)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "%s runs on one device, and %d were named; name one. Training, sweeps and the "
                   "replicas of a simulation can use several",
                   what, count);
}
