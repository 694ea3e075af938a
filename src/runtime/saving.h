// A session's part of a checkpoint. It needs no OpenCL header.
//
// The arrays are "seed", "state/NAME" for each input and state that has a name, and
// "steps/ROUTINE" for each routine that a job runs, so those need names of their own. A job's own
// arrays take other names.
#ifndef CN_RUNTIME_SAVING_H
#define CN_RUNTIME_SAVING_H

#include "io/checkpoint.h"
#include "runtime/team.h"

#include <clnet/session.h>

// `left_out` names inputs and states that are neither saved nor restored, such as a buffer that
// data streams through. It ends with NULL, or is NULL.
clnet_status cn_session_save(clnet_session *session, const char *const *left_out,
                             cn_checkpoint_writer *writer);

// Refuses a checkpoint whose seed, states or routines differ, before it changes anything.
clnet_status cn_session_restore(clnet_session *session, const char *const *left_out,
                                const cn_checkpoint *checkpoint);

// Gives this session the named states and the step counts of worker 0's. All workers call it.
clnet_status cn_session_follow_first(clnet_session *session, cn_worker *worker);

// For a session that has only the first of a job's replicas. `move` reads a state of all of them
// into `data`, or writes it from there.
typedef struct {
    int64_t replicas;
    clnet_status (*move)(void *context, const char *name, void *data, size_t bytes, bool writes);
    void *context;
} cn_spread;

clnet_status cn_session_save_spread(clnet_session *session, const cn_spread *spread,
                                    cn_checkpoint_writer *writer);
clnet_status cn_session_restore_spread(clnet_session *session, const cn_spread *spread,
                                       const cn_checkpoint *checkpoint);

// For a session with others of those replicas: sets the steps that its main routine has run.
void cn_session_restore_steps(clnet_session *session, int64_t steps);

// How many steps a routine has run, those before a restore included.
int64_t cn_session_routine_steps(const clnet_session *session, int routine);

#endif
