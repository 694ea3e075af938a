// The states of replicas that a team shares, for checkpoints. Worker 0 asks for one array at a
// time, so it needs no more memory than one device would, and no other needs the file.
#include "jobs/simulate_share.h"

#include "runtime/saving.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t name_bytes;    // 0 dismisses the workers
    int64_t replica_bytes; // of the array
    int64_t steps;         // that worker 0 has done
    int64_t writes;
} request;

// `data` is worker 0's whole array, and another worker's own part.
static clnet_status move_parts(cn_replicas *share, const request *asked, const char *name,
                               char *data) {
    cn_worker *worker = share->worker;
    size_t own_bytes = (size_t)(share->count * asked->replica_bytes);
    if (share->session && !asked->writes)
        CN_TRY(clnet_session_read(share->session, name, data, own_bytes));
    for (int i = 1; i < worker->count; i++) {
        int64_t first = 0;
        int64_t count = 0;
        cn_worker_share_of(worker, i, share->replicas, &first, &count);
        char *part = worker->index == i ? data : NULL;
        if (worker->index == 0)
            part = data + first * asked->replica_bytes;
        if (count > 0)
            CN_TRY(cn_worker_send(worker, asked->writes ? 0 : i, asked->writes ? i : 0, part,
                                  count * asked->replica_bytes));
    }
    if (share->session && asked->writes)
        CN_TRY(clnet_session_write(share->session, name, data, own_bytes));
    return CLNET_OK;
}

static clnet_status ask(void *context, const char *name, void *data, size_t bytes, bool writes) {
    cn_replicas *share = context;
    request asked = {(int64_t)strlen(name) + 1, (int64_t)bytes / share->replicas, share->steps,
                     writes};
    CN_TRY(cn_worker_broadcast(share->worker, 0, &asked, sizeof asked));
    char *sent = strdup(name);
    clnet_status status =
        sent ? cn_worker_broadcast(share->worker, 0, sent, asked.name_bytes) : CN_OUT_OF_MEMORY();
    free(sent);
    CN_TRY(status);
    return move_parts(share, &asked, name, data);
}

clnet_status cn_replicas_save(cn_replicas *share, cn_checkpoint_writer *writer) {
    return cn_session_save_spread(share->session, &(cn_spread){share->replicas, ask, share},
                                  writer);
}

clnet_status cn_replicas_restore(cn_replicas *share, const cn_checkpoint *checkpoint) {
    CN_TRY(cn_session_restore_spread(share->session, &(cn_spread){share->replicas, ask, share},
                                     checkpoint));
    share->steps = clnet_session_steps(share->session);
    return CLNET_OK;
}

clnet_status cn_replicas_dismiss(cn_replicas *share) {
    request last = {.steps = share->steps};
    return cn_worker_broadcast(share->worker, 0, &last, sizeof last);
}

static clnet_status answer(cn_replicas *share, const request *asked) {
    char *name = calloc((size_t)asked->name_bytes, 1);
    char *data = calloc((size_t)cn_max(share->count, 1), (size_t)asked->replica_bytes + 1);
    clnet_status status = name && data
                              ? cn_worker_broadcast(share->worker, 0, name, asked->name_bytes)
                              : CN_OUT_OF_MEMORY();
    if (status == CLNET_OK)
        status = move_parts(share, asked, name, data);
    free(name);
    free(data);
    return status;
}

clnet_status cn_replicas_serve(cn_replicas *share) {
    request asked = {0};
    do {
        CN_TRY(cn_worker_broadcast(share->worker, 0, &asked, sizeof asked));
        if (asked.name_bytes > 0)
            CN_TRY(answer(share, &asked));
    } while (asked.name_bytes > 0);
    if (share->session && asked.steps != share->steps)
        cn_session_restore_steps(share->session, asked.steps);
    share->steps = asked.steps;
    return CLNET_OK;
}
