// A running team's parts, for the files that implement it.
#ifndef CN_RUNTIME_TEAM_PARTS_H
#define CN_RUNTIME_TEAM_PARTS_H

#include "runtime/ranks.h"
#include "runtime/team.h"

#include <pthread.h>

typedef struct {
    enum { CN_SUM, CN_BROADCAST, CN_SEND, CN_END } kind;
    int root;
    int64_t bytes;
    void *data;
    int target; // of a send
} cn_request;

// A worker of this process.
typedef struct {
    cn_worker worker;
    pthread_t thread;
    cn_request request; // the exchange that it is in
    int64_t bytes_exchanged;
    bool was_abandoned;    // an exchange gave it another's failure
    cn_first_error result; // of its work
} cn_seat;

typedef struct cn_team {
    cn_work work;
    void *context;
    cn_ranks *ranks; // NULL for one process
    int *firsts;     // each rank's first worker, and then the number of workers
    int first;       // this rank's
    cn_seat *seats;
    int seat_count;

    pthread_mutex_t lock; // for the rest
    pthread_cond_t changed;
    int arrived;
    uint64_t meetings;
    cn_first_error failure;
    const cn_seat *failed; // whose it is; NULL if it is no single worker's
} cn_team;

// ---- exchange.c

// Keeps a failure and this thread's message, if it is the first, and wakes those who wait.
void cn_team_abandon(cn_team *team, const cn_seat *seat, clnet_status status);

// The last exchange of a worker that has not failed, so that none waits for it in vain.
clnet_status cn_worker_end(cn_worker *worker);

// ---- usage.c

// What one worker did. It has no pointers, since it is sent to the other ranks.
typedef struct {
    int rank;
    int platform;
    int index;
    clnet_device_type type;
    char name[256];
    char advice[512];
    double work_share;
    double busy_seconds;
    int64_t bytes_exchanged;
    clnet_report report;
} cn_worker_record;

clnet_report cn_records_total(const cn_worker_record *records, int count);

// `usage` may be NULL.
clnet_status cn_usage_fill(clnet_usage *usage, const cn_worker_record *records, int count);

#endif
