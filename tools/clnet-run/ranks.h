// Running as one rank of several. For a process on its own, all of this does nothing.
//
// The ranks meet before each call that they make together, and at the end. One that fails goes
// straight to the end, and so brings its failure to whichever meeting the others reach next.
#ifndef RUN_RANKS_H
#define RUN_RANKS_H

#include "options.h"

clnet_status ranks_start(void);

// Whether this process prints and writes.
bool ranks_is_first(void);

// Once the options are read: takes from the other ranks those that print or write, and says whether
// this rank runs the command.
clnet_status ranks_divide(run_options *options, bool *runs);

// Call it just before a job that the ranks share.
clnet_status ranks_meet(void);

clnet_status ranks_open_device(const run_options *options, clnet_device **device);

// The last meeting. Gives every rank the job's status and failure_message.
clnet_status ranks_conclude(clnet_status status);

void ranks_stop(int exit_status);

#endif
