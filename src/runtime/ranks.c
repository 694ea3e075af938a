#include "runtime/ranks.h"

#include "base/sized.h"

#include <string.h>
#include <xxhash.h>

enum { SIGNATURE_BITS = 24, CARRIED_VALUES = 6 };

typedef enum { SUM, BROADCAST, AGREE, FINISH } purpose;

// A round is a sum, so each field but the last counts ranks.
typedef struct {
    float failed;
    float interrupted;
    float signature[SIGNATURE_BITS]; // of the exchange to come, or of a failure's message
    float carried[CARRIED_VALUES];   // a sum this short needs no exchange of its own
} tally;

clnet_status cn_ranks_init(cn_ranks *ranks, const clnet_collective *collective) {
    *ranks = (cn_ranks){0};
    if (!collective)
        return CN_FAIL(CLNET_ERROR_INPUT, "the clnet_collective is NULL");
    clnet_collective *own = &ranks->collective;
    CN_TRY(cn_sized_read(own, sizeof *own, collective, "clnet_collective"));
    if (own->rank < 0 || own->rank >= own->ranks)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_collective: there is no rank %d among %d",
                       own->rank, own->ranks);
    if (own->machine_ranks == 0 && own->machine_rank == 0)
        own->machine_ranks = 1;
    if (own->machine_rank < 0 || own->machine_rank >= own->machine_ranks ||
        own->machine_ranks > own->ranks)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "clnet_collective: a job of %d ranks has no rank %d of %d on one machine",
                       own->ranks, own->machine_rank, own->machine_ranks);
    if (own->ranks > 1 && (!own->sum || !own->broadcast))
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_collective: `sum` or `broadcast` is NULL");
    return CLNET_OK;
}

static clnet_status keep(cn_ranks *ranks, clnet_status status) {
    cn_first_error_keep(&ranks->failure, status);
    return status;
}

static clnet_status check(cn_ranks *ranks, bool succeeded) {
    if (succeeded)
        return CLNET_OK;
    return keep(ranks, CN_FAIL(CLNET_ERROR_RUN, "rank %d: the exchange with the other ranks failed",
                               ranks->collective.rank));
}

static clnet_status sum(cn_ranks *ranks, float *values, int64_t count) {
    return check(ranks, ranks->collective.sum(ranks->collective.context, values, count));
}

static clnet_status broadcast(cn_ranks *ranks, int root, void *data, int64_t bytes) {
    return check(ranks, ranks->collective.broadcast(ranks->collective.context, root, data, bytes));
}

static void sign(tally *round, const void *data, size_t bytes) {
    uint64_t hash = XXH3_64bits(data, bytes);
    for (int bit = 0; bit < SIGNATURE_BITS; bit++)
        round->signature[bit] = (float)(hash >> bit & 1);
}

static tally tally_for(purpose what, int root, int64_t size) {
    tally round = {0};
    const int64_t words[] = {what, root, size};
    sign(&round, words, sizeof words);
    return round;
}

static bool is_unanimous(const cn_ranks *ranks, const tally *round) {
    for (int bit = 0; bit < SIGNATURE_BITS; bit++)
        if (round->signature[bit] != 0 && round->signature[bit] != (float)ranks->collective.ranks)
            return false;
    return true;
}

// Gives every rank the failure of the lowest rank that has one.
static clnet_status share_failure(cn_ranks *ranks, const cn_first_error *own, bool is_common) {
    for (int root = 0; root < ranks->collective.ranks; root++) {
        cn_first_error sent = *own;
        CN_TRY(broadcast(ranks, root, &sent.status, sizeof sent.status));
        if (!cn_is_failure(sent.status))
            continue;
        CN_TRY(broadcast(ranks, root, sent.message, sizeof sent.message));
        sent.message[sizeof sent.message - 1] = '\0';
        clnet_status status = cn_first_error_raise(&sent);
        return keep(ranks, is_common ? status : cn_error_at(status, "rank %d", root));
    }
    return check(ranks, false);
}

static clnet_status take_round(cn_ranks *ranks, clnet_status status, tally *round) {
    CN_TRY(cn_first_error_raise(&ranks->failure));
    cn_first_error own = {0};
    cn_first_error_keep(&own, status);
    round->failed = cn_is_failure(status);
    round->interrupted = (float)(status == CLNET_INTERRUPTED);
    if (cn_is_failure(status))
        sign(round, own.message, strlen(own.message));
    float values[sizeof *round / sizeof(float)];
    memcpy(values, round, sizeof values);
    CN_TRY(sum(ranks, values, sizeof values / sizeof *values));
    memcpy(round, values, sizeof values);

    bool unanimous = is_unanimous(ranks, round);
    if (round->failed > 0)
        return share_failure(ranks, &own,
                             unanimous && round->failed == (float)ranks->collective.ranks);
    if (round->interrupted > 0) {
        status = status == CLNET_INTERRUPTED ? cn_first_error_raise(&own)
                                             : CN_FAIL(CLNET_INTERRUPTED, "another rank stopped");
        // One that was stopped before its work began has left the job.
        return unanimous ? status : keep(ranks, status);
    }
    if (!unanimous)
        return keep(ranks, CN_FAIL(CLNET_ERROR_INPUT,
                                   "the ranks are not doing the same job; give each the same "
                                   "options and files, and the same version of clnet"));
    return CLNET_OK;
}

clnet_status cn_ranks_sum(cn_ranks *ranks, float *values, int64_t count) {
    tally round = tally_for(SUM, 0, count);
    size_t carried = count <= CARRIED_VALUES ? (size_t)count * sizeof *values : 0;
    if (carried)
        memcpy(round.carried, values, carried);
    CN_TRY(take_round(ranks, CLNET_OK, &round));
    if (carried)
        memcpy(values, round.carried, carried);
    return count <= CARRIED_VALUES ? CLNET_OK : sum(ranks, values, count);
}

clnet_status cn_ranks_broadcast(cn_ranks *ranks, int root, void *data, int64_t bytes) {
    tally round = tally_for(BROADCAST, root, bytes);
    CN_TRY(take_round(ranks, CLNET_OK, &round));
    return bytes > 0 ? broadcast(ranks, root, data, bytes) : CLNET_OK;
}

clnet_status cn_ranks_agree(cn_ranks *ranks, clnet_status status) {
    tally round = tally_for(AGREE, 0, 0);
    return take_round(ranks, status, &round);
}

clnet_status cn_ranks_finish(cn_ranks *ranks, clnet_status status) {
    tally round = tally_for(FINISH, 0, 0);
    status = take_round(ranks, status, &round);
    ranks->failure.status = CLNET_OK;
    return status;
}

clnet_status clnet_collective_agree(const clnet_collective *collective, clnet_status status,
                                    const char *message) {
    cn_ranks ranks;
    CN_TRY(cn_ranks_init(&ranks, collective));
    if (status != CLNET_OK)
        cn_error_set("%s", message ? message : "");
    return ranks.collective.ranks > 1 ? cn_ranks_finish(&ranks, status) : status;
}
