#include "support/thread_ranks.h"

#include "support/check.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct world world;

typedef struct {
    world *all;
    int index;
    void *data;
    int64_t bytes;
    int root; // -1 for a sum
} rank;

struct world {
    int count;
    bool apart; // each rank is on a machine of its own
    const char *devices;
    rank_job job;
    void *context;
    cn_first_error *results;
    pthread_barrier_t barrier;
    rank ranks[MOST_THREAD_RANKS];
};

static bool trade(rank *self, int root, void *data, int64_t bytes) {
    world *all = self->all;
    self->data = data;
    self->bytes = bytes;
    self->root = root;
    float *result = calloc((size_t)bytes + 1, 1);
    pthread_barrier_wait(&all->barrier);
    bool sound = result;
    for (int r = 0; r < all->count; r++)
        sound = sound && all->ranks[r].bytes == bytes && all->ranks[r].root == root;
    if (sound && root >= 0)
        memcpy(result, all->ranks[root].data, (size_t)bytes);
    for (int r = 0; sound && root < 0 && r < all->count; r++)
        for (size_t i = 0; i < (size_t)bytes / sizeof(float); i++)
            result[i] += ((const float *)all->ranks[r].data)[i];
    pthread_barrier_wait(&all->barrier);
    if (sound)
        memcpy(data, result, (size_t)bytes);
    free(result);
    return sound;
}

static bool sum(void *context, float *values, int64_t count) {
    return trade(context, -1, values, count * (int64_t)sizeof *values);
}

static bool broadcast(void *context, int root, void *data, int64_t bytes) {
    return trade(context, root, data, bytes);
}

static void *run_rank(void *context) {
    rank *self = context;
    world *all = self->all;
    clnet_collective collective = {.size = sizeof collective,
                                   .rank = self->index,
                                   .ranks = all->count,
                                   .machine_rank = all->apart ? 0 : self->index,
                                   .machine_ranks = all->apart ? 1 : all->count,
                                   .sum = sum,
                                   .broadcast = broadcast,
                                   .context = self};
    clnet_device *device = NULL;
    clnet_status status = clnet_device_create_for_rank("pocl", all->devices, &collective, &device);
    if (status == CLNET_OK)
        status = all->job(device, self->index, all->context);
    all->results[self->index] = (cn_first_error){0};
    cn_first_error_keep(&all->results[self->index], status);
    clnet_device_destroy(device);
    return NULL;
}

static void run_world(int ranks, bool apart, const char *devices, rank_job job, void *context,
                      cn_first_error *results) {
    assert_in_range(ranks, 1, MOST_THREAD_RANKS);
    world all = {.count = ranks,
                 .apart = apart,
                 .devices = devices,
                 .job = job,
                 .context = context,
                 .results = results};
    assert_int_equal(pthread_barrier_init(&all.barrier, NULL, (unsigned)ranks), 0);
    pthread_t threads[MOST_THREAD_RANKS];
    for (int r = 0; r < ranks; r++) {
        all.ranks[r] = (rank){.all = &all, .index = r};
        assert_int_equal(pthread_create(&threads[r], NULL, run_rank, &all.ranks[r]), 0);
    }
    for (int r = 0; r < ranks; r++)
        assert_int_equal(pthread_join(threads[r], NULL), 0);
    pthread_barrier_destroy(&all.barrier);
}

void run_thread_ranks(int ranks, const char *devices, rank_job job, void *context,
                      cn_first_error *results) {
    run_world(ranks, false, devices, job, context, results);
}

void run_thread_machines(int ranks, const char *devices, rank_job job, void *context,
                         cn_first_error *results) {
    run_world(ranks, true, devices, job, context, results);
}
