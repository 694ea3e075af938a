#include "module.h"

#include <mpi.h>
#include <stdlib.h>
#include <time.h>

// MPI counts in ints.
enum { MOST_AT_ONCE = 1 << 28 };

// The library starts each exchange with a short sum, so only those can wait long for a late rank.
enum { LONGEST_SHORT_SUM = 64 };

static const double seconds_awake = 200e-6;
static const double longest_nap = 2e-3;

static bool failed;

static bool succeeds(int code) {
    failed = failed || code != MPI_SUCCESS;
    return !failed;
}

// MPI's own wait spins, and would take a core from ranks that are still at work. Naps are a small
// part of the time waited so far, so they add little to it.
static bool nap_until_done(MPI_Request request) {
    double began = MPI_Wtime();
    int done = 0;
    while (succeeds(MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE)) && !done) {
        double waited = MPI_Wtime() - began;
        double nap = waited / 16 < longest_nap ? waited / 16 : longest_nap;
        if (waited > seconds_awake)
            (void)nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * nap)}, NULL);
    }
    return !failed;
}

static bool short_sum(float *values, int count) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (succeeds(MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                                &request)))
        (void)nap_until_done(request);
    return succeeds(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static int part_of(int64_t left) {
    return left < MOST_AT_ONCE ? (int)left : MOST_AT_ONCE;
}

static bool sum(void *unused, float *values, int64_t count) {
    (void)unused;
    if (!failed && count <= LONGEST_SHORT_SUM)
        return short_sum(values, (int)count);
    for (int64_t done = 0; !failed && done < count; done += MOST_AT_ONCE)
        (void)succeeds(MPI_Allreduce(MPI_IN_PLACE, values + done, part_of(count - done), MPI_FLOAT,
                                     MPI_SUM, MPI_COMM_WORLD));
    return !failed;
}

static bool broadcast(void *unused, int root, void *data, int64_t bytes) {
    (void)unused;
    for (int64_t done = 0; !failed && done < bytes; done += MOST_AT_ONCE)
        (void)succeeds(
            MPI_Bcast((char *)data + done, part_of(bytes - done), MPI_BYTE, root, MPI_COMM_WORLD));
    return !failed;
}

static bool count_ranks(clnet_collective *collective) {
    MPI_Comm machine = MPI_COMM_NULL;
    return succeeds(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)) &&
           succeeds(MPI_Comm_rank(MPI_COMM_WORLD, &collective->rank)) &&
           succeeds(MPI_Comm_size(MPI_COMM_WORLD, &collective->ranks)) &&
           succeeds(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, collective->rank,
                                        MPI_INFO_NULL, &machine)) &&
           succeeds(MPI_Comm_rank(machine, &collective->machine_rank)) &&
           succeeds(MPI_Comm_size(machine, &collective->machine_ranks)) &&
           succeeds(MPI_Comm_free(&machine));
}

static const char *start(clnet_collective *collective) {
    // A long sum shares its core with the backward pass, and Open MPI would not make way for that.
    (void)setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
    int provided = MPI_THREAD_SINGLE;
    if (!succeeds(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided)))
        return "MPI_Init_thread failed";
    *collective =
        (clnet_collective){.size = sizeof *collective, .sum = sum, .broadcast = broadcast};
    if (!count_ranks(collective))
        return "MPI cannot count its ranks";
    return provided < MPI_THREAD_SERIALIZED ? "this MPI lacks MPI_THREAD_SERIALIZED" : NULL;
}

static bool is_sound(void) {
    return !failed;
}

static void stop(int exit_status) {
    int started = 0;
    if (MPI_Initialized(&started) != MPI_SUCCESS || !started)
        return;
    (void)(failed ? MPI_Abort(MPI_COMM_WORLD, exit_status) : MPI_Finalize());
}

__attribute__((visibility("default"))) const mpi_module clnet_mpi_1 = {start, is_sound, stop};
