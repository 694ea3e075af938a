// Calls that follow each other closely share a launch, where the host shares the device's memory.
#ifndef CN_RUNTIME_LISTENER_H
#define CN_RUNTIME_LISTENER_H

#include "runtime/opencl.h"

#include <clnet/session.h>
#include <stdint.h>

// The launch that answered the last call, and may still be listening for the next.
typedef struct {
    cl_event launch; // NULL if there is none
    int routine;
    int64_t next_step;
    uint32_t ticket;
    int answers; // that it has given since its first
    int pause;   // calls in the last pause, which grows while listening is in vain
    int pause_left;
} cn_listener;

// Runs one step of a resident routine whose inputs are in shared memory, and waits for its end.
clnet_status cn_call_listener(clnet_session *session, int routine, int64_t step);

// Ends the listening at once, so that the next queued command need not wait for it.
void cn_dismiss_listener(const clnet_session *session);

// Waits for an event and releases it. Being put to sleep and woken takes as long as a small model's
// whole call, so it watches the event for a while first.
clnet_status cn_watch(clnet_session *session, cl_event done);

#endif
