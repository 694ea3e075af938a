// SIGINT and SIGTERM. Until there are results they end the program at once, even in the middle of
// a solve or of the driver's compiler. From then on they only ask the job to stop and save.
#ifndef RUN_INTERRUPT_H
#define RUN_INTERRUPT_H

#include "failure.h"

clnet_status interrupt_watch(void);

// Says that there are results to save from now on.
void interrupt_defer(void);

// For a command that never has any. The message must last.
void interrupt_always_ends(const char *message);

// For a process that leaves the talking to another.
void interrupt_hush(void);

bool interrupt_requested(void);

#endif
