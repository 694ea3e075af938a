// What mpirun, srun and their like have done to this process.
#ifndef RUN_LAUNCHER_H
#define RUN_LAUNCHER_H

typedef struct {
    const char *variable; // that shows the launch; NULL for a process that is on its own
    long ranks;           // 0 where the launcher does not say
} launch;

launch launcher_find(void);

// Keeps PoCL to this rank's part of the cores. Call it before any device is opened.
void launcher_share_cores(int machine_ranks);

// Says so if mpirun's binding leaves cores idle.
void launcher_note_binding(int machine_ranks);

#endif
