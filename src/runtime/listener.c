// Waking a CPU driver's thread takes several times as long as a small model's step. So the launch
// for a call goes on listening at a door, a word in the ring's header, as kernels_cl/cpu_listen.cl
// has it. The word is 0, or a launch's ticket plus a cn_door_state. A launch that finds anything
// but its own ticket there leaves, and so does one that has waited for long enough.
#include "runtime/listener.h"

#include "base/clock.h"
#include "runtime/session.h"

#include <sched.h>
#include <stdatomic.h>

static const double longest_watch_seconds = 500e-6;

enum {
    LONGEST_PAUSE = 255,
    MOST_ANSWERS = 255, // after which other sessions get their turn on the driver's thread
};

static atomic_uint *door_of(const clnet_session *session) {
    return (atomic_uint *)(session->shared_ring + CN_RING_DOOR);
}

static bool turn_door(const clnet_session *session, cn_door_state from, cn_door_state to) {
    unsigned expected = session->listener.ticket + from;
    return atomic_compare_exchange_strong(door_of(session), &expected,
                                          session->listener.ticket + to);
}

static bool is_called(const clnet_session *session) {
    return atomic_load(door_of(session)) == session->listener.ticket + CN_DOOR_CALLED;
}

void cn_dismiss_listener(const clnet_session *session) {
    if (session->listener.launch)
        atomic_store(door_of(session), 0);
}

// Sets `over` if the event ends, or the door is answered, before the watch does.
static clnet_status watch_for(clnet_session *session, cl_event done, bool at_door, bool *over) {
    double until = cn_clock_seconds() + longest_watch_seconds;
    do {
        (void)sched_yield();
        cl_int state = CL_QUEUED;
        CN_TRY(cn_cl_check(
            clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL),
            "running the kernels"));
        if (state < CL_COMPLETE)
            return CLNET_OK; // waiting for it gives the error
        *over = state == CL_COMPLETE || (at_door && !is_called(session));
    } while (!*over && cn_clock_seconds() < until);
    return CLNET_OK;
}

static clnet_status release(cl_event event, clnet_status status) {
    cl_int code = clReleaseEvent(event);
    return status == CLNET_OK ? cn_cl_check(code, "releasing an event") : status;
}

clnet_status cn_watch(clnet_session *session, cl_event done) {
    bool over = false;
    clnet_status status = cn_cl_check(clFlush(session->queue), "starting the queue");
    if (status == CLNET_OK)
        status = watch_for(session, done, false, &over);
    if (status == CLNET_OK && !over)
        status = cn_cl_wait(done, "running the kernels");
    return release(done, status);
}

static clnet_status await_answer(clnet_session *session) {
    bool over = false;
    CN_TRY(watch_for(session, session->listener.launch, true, &over));
    if (over)
        return CLNET_OK;
    // The host can sleep only until the launch ends, so that must not listen on.
    (void)turn_door(session, CN_DOOR_CALLED, CN_DOOR_CALLED_LAST);
    return cn_cl_wait(session->listener.launch, "running the kernels");
}

// Returns whether the next launch should listen.
static bool is_worth_listening(cn_listener *listener, bool missed) {
    if (missed)
        listener->pause_left = listener->pause =
            (int)cn_min(2 * listener->pause + 1, LONGEST_PAUSE);
    if (listener->pause_left == 0)
        return true;
    listener->pause_left--;
    return false;
}

static clnet_status launch(clnet_session *session, int routine, int64_t step) {
    cn_listener *listener = &session->listener;
    cl_event last = listener->launch;
    cn_dismiss_listener(session);
    listener->launch = NULL;
    if (last)
        CN_TRY(release(last, CLNET_OK));
    bool missed = last && listener->answers < MOST_ANSWERS;
    bool listens = cn_listens(session->plan, routine) && is_worth_listening(listener, missed);
    listener->answers = 0;
    if (listens) {
        listener->ticket = listener->ticket % (1U << 30) + CN_DOOR_STATES;
        atomic_store(door_of(session), listener->ticket + CN_DOOR_CALLED);
    }
    cl_event done = NULL;
    cn_batch batch = {.routine = routine, .first_step = step, .steps = 1, .launched = &done};
    clnet_status status = cn_enqueue_steps(session, &batch);
    if (status != CLNET_OK) {
        atomic_store(door_of(session), 0);
        return status;
    }
    if (!listens)
        return cn_watch(session, done);
    listener->launch = done;
    listener->routine = routine;
    CN_TRY(cn_cl_check(clFlush(session->queue), "starting the queue"));
    return await_answer(session);
}

clnet_status cn_call_listener(clnet_session *session, int routine, int64_t step) {
    cn_listener *listener = &session->listener;
    bool follows = listener->launch && listener->routine == routine && listener->next_step == step;
    listener->next_step = step + 1;
    if (!follows || listener->answers == MOST_ANSWERS ||
        !turn_door(session, CN_DOOR_WAITING, CN_DOOR_CALLED))
        return launch(session, routine, step);
    listener->pause = 0;
    listener->answers++;
    session->report.launches++; // so that the count does not depend on timing
    return await_answer(session);
}
