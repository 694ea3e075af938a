#include "ranks.h"

#include "interrupt.h"
#include "launcher.h"
#include "mpi/module.h"
#include "progress.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ON_THEIR_OWN "CLNET_MPI=off lets each process run on its own"

static const mpi_module *mpi;
static clnet_collective collective = {.ranks = 1};
static bool has_ended; // at a meeting, so there is no other

// The module lies beside the program where it was built, and among the libraries once installed.
static bool find_module(char *path, size_t room) {
    static const char *const folders[] = {".", MPI_MODULE_FOLDER};
    char program[PATH_MAX] = "";
    const char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    for (int i = 0; slash && i < COUNT(folders); i++) {
        int length = snprintf(path, room, "%.*s/%s/" MPI_MODULE_FILE, (int)(slash - program),
                              program, folders[i]);
        if (length > 0 && (size_t)length < room && access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static clnet_status load_module(const launch *launched) {
    char path[PATH_MAX];
    if (!find_module(path, sizeof path))
        return BAD_USAGE("%s says that this is one of several ranks, but this clnet-run has no MPI "
                         "module, so each would do all the work and write the same files; put the "
                         "build's " MPI_MODULE_FILE " beside it, build it where MPI is installed, "
                         "or start one process (" ON_THEIR_OWN ")",
                         launched->variable);
    // MPI's own plug-ins look for its symbols. It is never unloaded, since it leaves threads.
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    mpi = library ? dlsym(library, MPI_MODULE_SYMBOL) : NULL;
    if (!mpi)
        return BAD_USAGE("cannot load MPI: %s; install the MPI that clnet-run was built with, or "
                         "build it again",
                         dlerror());
    return CLNET_OK;
}

clnet_status ranks_start(void) {
    launch launched = launcher_find();
    if (!launched.variable)
        return CLNET_OK;
    TRY(load_module(&launched));
    clnet_collective started = {0};
    const char *problem = mpi->start(&started);
    if (problem)
        return FAIL(CLNET_ERROR_RUN, "%s", problem);
    if (launched.ranks > 1 && started.ranks == 1)
        return BAD_USAGE("%s is %ld, but MPI found no other rank; use the mpirun of the MPI that "
                         "clnet-run was built with, or srun --mpi=pmix (" ON_THEIR_OWN ")",
                         launched.variable, launched.ranks);
    collective = started;
    if (collective.rank > 0) {
        interrupt_hush();
        if (!freopen("/dev/null", "w", stdout))
            return FAIL(CLNET_ERROR_IO, "cannot open /dev/null: %s", strerror(errno));
    }
    return CLNET_OK;
}

// A rank that has lost the others must speak for itself.
bool ranks_is_first(void) {
    return collective.rank == 0 || !mpi->is_sound();
}

clnet_status ranks_conclude(clnet_status status) {
    if (collective.ranks == 1 || has_ended || !mpi->is_sound())
        return status;
    status = clnet_collective_agree(&collective, status, failure_message());
    has_ended = status != CLNET_OK;
    return has_ended ? FAIL(status, "%s", clnet_last_error()) : CLNET_OK;
}

clnet_status ranks_meet(void) {
    return ranks_conclude(CLNET_OK);
}

static bool is_shared(const run_options *options) {
    command_id command = options->command;
    return !options->help && !options->version &&
           (command == TRAIN || command == SWEEP || command == SIMULATE);
}

// A rank that ran another command would miss the others' meetings.
static clnet_status compare_commands(const run_options *options) {
    const int own[] = {(int)options->command, is_shared(options)};
    int first[] = {own[0], own[1]};
    TRY(ranks_meet());
    if (!collective.broadcast(collective.context, 0, first, sizeof first))
        return FAIL(CLNET_ERROR_RUN, "the exchange with the other ranks failed");
    if (memcmp(own, first, sizeof own) != 0)
        return BAD_USAGE("its command is not that of rank 0; give all ranks the same words");
    return CLNET_OK;
}

clnet_status ranks_divide(run_options *options, bool *runs) {
    *runs = true;
    if (collective.ranks == 1)
        return CLNET_OK;
    TRY(compare_commands(options));
    *runs = collective.rank == 0 || is_shared(options);
    if (is_shared(options))
        launcher_share_cores(collective.machine_ranks);
    if (collective.rank > 0) {
        options->plot = options->trace = NULL;
        options->profile = false;
        options->quiet = true;
    }
    return CLNET_OK;
}

clnet_status ranks_open_device(const run_options *options, clnet_device **device) {
    if (collective.ranks > 1 && !is_shared(options))
        progress_note("only the first of %d ranks works: they can share train, sweep and simulate",
                      collective.ranks);
    if (collective.ranks == 1 || !is_shared(options))
        return clnet_device_create(options->platform, options->device, device);
    launcher_note_binding(collective.machine_ranks);
    TRY(ranks_meet());
    return clnet_device_create_for_rank(options->platform, options->device, &collective, device);
}

void ranks_stop(int exit_status) {
    if (mpi)
        mpi->stop(exit_status);
}
