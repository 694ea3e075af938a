// Exchanges among a team's workers. Those of one process work on each other's arrays between
// meetings, and the first of them speaks for all to the other ranks.
#include "base/numbers.h"
#include "runtime/team_parts.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Floats that are added at a time, few enough to stay in a core's first cache.
enum { BLOCK = 2048 };

static cn_seat *seat_of(const cn_worker *worker) {
    return &worker->team->seats[worker->index - worker->team->first];
}

void cn_team_abandon(cn_team *team, const cn_seat *seat, clnet_status status) {
    if (status == CLNET_OK)
        return;
    pthread_mutex_lock(&team->lock);
    if (team->failure.status == CLNET_OK)
        team->failed = seat;
    cn_first_error_keep(&team->failure, status);
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
}

static clnet_status failure_of(cn_team *team) {
    pthread_mutex_lock(&team->lock);
    clnet_status status = cn_first_error_raise(&team->failure);
    pthread_mutex_unlock(&team->lock);
    return status;
}

bool cn_worker_is_abandoned(const cn_worker *worker) {
    pthread_mutex_lock(&worker->team->lock);
    bool abandoned = worker->team->failure.status != CLNET_OK;
    pthread_mutex_unlock(&worker->team->lock);
    return abandoned;
}

// Waits for all workers of this process. A failure ends only the first meeting of an exchange:
// after that, the others are using this worker's array. Returns whether they met.
static bool meet(cn_team *team, bool is_first) {
    pthread_mutex_lock(&team->lock);
    uint64_t meeting = team->meetings;
    team->arrived++;
    while (team->meetings == meeting && !(is_first && team->failure.status != CLNET_OK)) {
        if (team->arrived == team->seat_count) {
            team->arrived = 0;
            team->meetings++;
            pthread_cond_broadcast(&team->changed);
        } else {
            pthread_cond_wait(&team->changed, &team->lock);
        }
    }
    bool met = team->meetings != meeting;
    team->arrived -= !met;
    pthread_mutex_unlock(&team->lock);
    return met;
}

static clnet_status check_requests(const cn_team *team) {
    const cn_request *first = &team->seats[0].request;
    for (int i = 1; i < team->seat_count; i++) {
        const cn_request *other = &team->seats[i].request;
        if (other->kind != first->kind || other->root != first->root ||
            other->bytes != first->bytes || other->target != first->target)
            return CN_FAIL(CLNET_ERROR_INTERNAL, "the devices did not make the same exchanges");
    }
    return CLNET_OK;
}

static void add_to(float *restrict totals, const float *restrict values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        totals[i] += values[i];
}

// Adds this seat's slice of every array into the first, in the seats' order, and copies it back to
// the next `copies`.
static void add_slice(const cn_team *team, const cn_seat *seat, int copies) {
    int64_t count = seat->request.bytes / (int64_t)sizeof(float);
    int64_t slice = cn_round_up(cn_divide_up(count, team->seat_count), BLOCK);
    int64_t start = (seat - team->seats) * slice;
    int64_t end = cn_min(count, start + slice);
    for (; start < end; start += BLOCK) {
        int64_t length = cn_min(BLOCK, end - start);
        float *totals = (float *)team->seats[0].request.data + start;
        for (int i = 1; i < team->seat_count; i++)
            add_to(totals, (const float *)team->seats[i].request.data + start, length);
        for (int i = 1; i <= copies; i++)
            memcpy((float *)team->seats[i].request.data + start, totals,
                   (size_t)length * sizeof *totals);
    }
}

static void copy_from(const cn_seat *source, const cn_seat *seat) {
    if (seat->request.data != source->request.data && seat->request.bytes > 0)
        memcpy(seat->request.data, source->request.data, (size_t)seat->request.bytes);
}

static int rank_of(const cn_team *team, int worker) {
    int rank = 0;
    while (team->firsts[rank + 1] <= worker)
        rank++;
    return rank;
}

static clnet_status across_ranks(const cn_team *team, const cn_request *request) {
    if (request->kind == CN_SUM)
        return cn_ranks_sum(team->ranks, request->data, request->bytes / (int64_t)sizeof(float));
    return cn_ranks_broadcast(team->ranks, rank_of(team, request->root), request->data,
                              request->bytes);
}

// NULL for a worker of another rank.
static const cn_seat *seat_at(const cn_team *team, int worker) {
    int index = worker - team->first;
    return index >= 0 && index < team->seat_count ? &team->seats[index] : NULL;
}

// Ranks can only broadcast, so those with no part in a send need room to drop it in.
static clnet_status relay(const cn_team *team, cn_request request) {
    const cn_seat *end = seat_at(team, request.root);
    end = end ? end : seat_at(team, request.target);
    void *spare = end ? NULL : malloc((size_t)request.bytes + 1);
    request.data = end ? end->request.data : spare;
    clnet_status status = end || spare ? across_ranks(team, &request) : CN_OUT_OF_MEMORY();
    free(spare);
    return status;
}

static clnet_status deliver(cn_team *team, const cn_seat *seat) {
    const cn_request *request = &seat->request;
    if (rank_of(team, request->root) == rank_of(team, request->target)) {
        const cn_seat *source = seat_at(team, request->root);
        if (source && seat == seat_at(team, request->target))
            copy_from(source, seat);
        return CLNET_OK;
    }
    if (seat == team->seats)
        cn_team_abandon(team, NULL, relay(team, *request));
    meet(team, false);
    return failure_of(team);
}

static clnet_status trade(cn_team *team, const cn_seat *seat) {
    const cn_request *request = &seat->request;
    const cn_seat *root = request->kind == CN_BROADCAST ? seat_at(team, request->root) : NULL;
    if (root)
        copy_from(root, seat);
    if (request->kind == CN_SUM && team->seat_count > 1)
        add_slice(team, seat, team->ranks ? 0 : team->seat_count - 1);
    if (!team->ranks || request->kind == CN_END)
        return CLNET_OK;
    meet(team, false);
    if (seat == team->seats)
        cn_team_abandon(team, NULL, across_ranks(team, request));
    meet(team, false);
    CN_TRY(failure_of(team));
    if (!root)
        copy_from(team->seats, seat);
    return CLNET_OK;
}

static clnet_status exchange(cn_worker *worker, cn_request request) {
    if (worker->count == 1)
        return CLNET_OK;
    cn_team *team = worker->team;
    cn_seat *seat = seat_of(worker);
    seat->request = request;
    if (!meet(team, true)) {
        seat->was_abandoned = true;
        return failure_of(team);
    }
    clnet_status status = check_requests(team);
    cn_team_abandon(team, NULL, status);
    if (status == CLNET_OK)
        status = request.kind == CN_SEND ? deliver(team, seat) : trade(team, seat);
    meet(team, false);
    seat->bytes_exchanged += request.data ? request.bytes : 0;
    return status;
}

clnet_status cn_worker_sum(cn_worker *worker, float *values, int64_t count) {
    int64_t bytes = count < 0 ? CN_TOO_LARGE : cn_size_product(count, sizeof *values);
    if (bytes == CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INTERNAL, "cannot sum %" PRId64 " values", count);
    return exchange(worker, (cn_request){CN_SUM, 0, bytes, values, 0});
}

static clnet_status pass_on(cn_worker *worker, cn_request request) {
    if (cn_min(request.root, request.target) < 0 ||
        cn_max(request.root, request.target) >= worker->count || request.bytes < 0)
        return CN_FAIL(CLNET_ERROR_INTERNAL, "worker %d of %d cannot send %" PRId64 " bytes",
                       request.root, worker->count, request.bytes);
    return exchange(worker, request);
}

clnet_status cn_worker_broadcast(cn_worker *worker, int root, void *data, int64_t bytes) {
    return pass_on(worker, (cn_request){CN_BROADCAST, root, bytes, data, 0});
}

clnet_status cn_worker_send(cn_worker *worker, int from, int to, void *data, int64_t bytes) {
    return pass_on(worker, (cn_request){CN_SEND, from, bytes, data, to});
}

clnet_status cn_worker_any(cn_worker *worker, bool *flag) {
    float count = *flag;
    CN_TRY(cn_worker_sum(worker, &count, 1));
    *flag = count > 0;
    return CLNET_OK;
}

clnet_status cn_worker_end(cn_worker *worker) {
    return exchange(worker, (cn_request){.kind = CN_END});
}

// Rounding up gives worker 0 something whenever there is anything.
static int64_t start_of_share(const cn_worker *worker, int index, int64_t total) {
    if (index == worker->count)
        return total;
    double before = 0;
    for (int i = 0; i < index; i++)
        before += worker->speeds[i];
    return cn_min(total, (int64_t)ceil((double)total * before * (1 - 1e-12)));
}

void cn_worker_share_of(const cn_worker *worker, int index, int64_t total, int64_t *first,
                        int64_t *count) {
    *first = start_of_share(worker, index, total);
    *count = start_of_share(worker, index + 1, total) - *first;
}

void cn_worker_share(const cn_worker *worker, int64_t total, int64_t *first, int64_t *count) {
    cn_worker_share_of(worker, worker->index, total, first, count);
}
