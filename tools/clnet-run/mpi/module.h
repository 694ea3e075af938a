// All of clnet-run that needs MPI is a module, loaded only when a launcher has started several
// ranks. Other runs then start no slower, and work where MPI is not installed.
#ifndef RUN_MPI_MODULE_H
#define RUN_MPI_MODULE_H

#include <clnet/team.h>

#define MPI_MODULE_FILE "clnet-mpi.so"
#define MPI_MODULE_SYMBOL "clnet_mpi_1" // the number changes with the struct

typedef struct {
    // Fills in the collective. Returns NULL, or what went wrong.
    const char *(*start)(clnet_collective *collective);
    // Whether no call has failed, so that the ranks can still reach each other.
    bool (*is_sound)(void);
    // Waits for the other ranks, or if they cannot be reached ends them all with this status.
    void (*stop)(int exit_status);
} mpi_module;

#endif
