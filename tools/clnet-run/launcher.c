// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for sched_getaffinity
#define _GNU_SOURCE
#include "launcher.h"

#include "progress.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

launch launcher_find(void) {
    // Slurm's comes last, since mpirun starts its own daemons with srun. A plain command in a batch
    // script has SLURM_NTASKS, but no step.
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE",
                                        "SLURM_STEP_NUM_TASKS"};
    const char *setting = getenv("CLNET_MPI");
    if (setting && strcmp(setting, "off") == 0)
        return (launch){0};
    for (int i = 0; i < COUNT(sizes); i++) {
        const char *size = getenv(sizes[i]);
        long ranks = size ? strtol(size, NULL, 10) : 0;
        if (ranks > 0)
            return (launch){ranks > 1 ? sizes[i] : NULL, ranks};
    }
    return (launch){getenv("PMIX_RANK") ? "PMIX_RANK" : NULL, 0};
}

// That the process may run on; 0 if that is unknown.
static int cores_of(pid_t process) {
    cpu_set_t cores;
    return sched_getaffinity(process, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 0;
}

// PoCL would start a thread for each core of the machine in every rank, however it is bound.
void launcher_share_cores(int machine_ranks) {
    int own = cores_of(0);
    int all = cores_of(getppid());
    int fair = ((all > own ? all : own) + machine_ranks - 1) / machine_ranks;
    char count[16];
    (void)snprintf(count, sizeof count, "%d", own < fair ? own : fair);
    if (own > 0)
        (void)setenv("POCL_MAX_PTHREAD_COUNT", count, 0);
}

void launcher_note_binding(int machine_ranks) {
    int own = cores_of(0);
    int all = cores_of(getppid());
    if (getenv("OMPI_COMM_WORLD_SIZE") && own > 0 && own * machine_ranks < all)
        progress_note("mpirun has bound each rank to %d of this machine's %d cores; its option "
                      "--bind-to none lets them use the rest",
                      own, all);
}
