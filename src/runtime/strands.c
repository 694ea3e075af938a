#include "runtime/strands.h"

#include "base/clock.h"
#include "runtime/session.h"

#include <math.h>

// A routine's limit on steps is for all its replicas, spread over the compute units.
static int64_t steps_in_launch(const clnet_session *session, const cn_strands *strands) {
    const cn_plan *plan = session->plan;
    double turns = ceil((double)plan->graph->replicas / plan->target.compute_units);
    double total = 0;
    double longest = 0;
    for (int i = 0; i < strands->count; i++) {
        double share =
            1 / (turns * (double)session->progress[strands->items[i].routine].batch_steps);
        total += share;
        longest = fmax(longest, share);
    }
    double most = fmax(1, 1 / fmax(longest, total / plan->target.compute_units));
    int64_t launches = (int64_t)ceil((double)strands->steps / floor(most));
    return cn_divide_up(strands->steps, launches);
}

// The list waits in the host's copy of the ring, so that the launch is queued without a round trip.
static clnet_status upload_list(clnet_session *session, const cn_strands *strands) {
    int64_t bytes = (1 + (int64_t)CN_STRAND_WORDS * strands->count) * (int64_t)sizeof(int32_t);
    if (CN_RING_HEADER + bytes > session->plan->strands->ring_bytes)
        return CN_FAIL(CLNET_ERROR_INTERNAL, "there are more strands than the graph has");
    int32_t *words = (int32_t *)(session->drained + CN_RING_HEADER);
    int32_t *next = words;
    *next++ = 0;
    for (int i = 0; i < strands->count; i++) {
        const cn_call *call = session->program.calls[strands->items[i].routine];
        *next++ = call->first;
        *next++ = call->end;
        *next++ = (int32_t)strands->items[i].replica;
    }
    return cn_write_soon(session, session->rings[0], CN_RING_HEADER, bytes, words);
}

static clnet_status launch(clnet_session *session, const cn_strands *strands) {
    CN_TRY(upload_list(session, strands));
    int64_t groups = cn_min(strands->count, session->plan->strand_groups);
    cn_call call = {session->program.calls[strands->items[0].routine]->kernel, 0, strands->count};
    cn_timing_begin_strands(session->timing, strands, groups);
    CN_TRY(cn_enqueue_call(session, &(cn_batch){0}, call, strands->first_step, strands->steps,
                           (int64_t[]){groups, 1}));
    return cn_await_failure_word(session, NULL);
}

// Every routine's limit follows the launch's, on a device that is slower than its plan thought.
static void adapt_limits(clnet_session *session, const cn_strands *strands, double waited) {
    for (int i = 0, last = -1; i < strands->count; last = strands->items[i++].routine) {
        int routine = strands->items[i].routine;
        int64_t *limit = &session->progress[routine].batch_steps;
        if (routine != last)
            *limit = cn_next_batch_steps(*limit, session->plan->routines[routine].batch_steps,
                                         *limit, waited);
    }
}

static clnet_status run_side_by_side(clnet_session *session, const cn_strands *strands) {
    double began = cn_clock_seconds();
    clnet_status status = launch(session, strands);
    if (status != CLNET_OK)
        cn_settle(session, status);
    double waited = cn_clock_seconds() - began;
    adapt_limits(session, strands, waited);
    session->report.steps += strands->steps * strands->count;
    session->report.run_seconds += waited;
    return status;
}

static clnet_status run_in_turn(clnet_session *session, const cn_strands *strands) {
    for (int i = 0; i < strands->count; i++) {
        int routine = strands->items[i].routine;
        session->progress[routine].steps = strands->first_step;
        CN_TRY(cn_session_run_routine(session, routine, strands->steps, NULL));
    }
    return CLNET_OK;
}

clnet_status cn_session_advance_strands(clnet_session *session, cn_strands *strands) {
    CN_TRY(cn_check_runnable(session, CN_STEP_ROUTINE, 0));
    cn_strands now = *strands;
    if (now.count > 0 && now.steps > 0) {
        now.steps = steps_in_launch(session, strands);
        CN_TRY(session->plan->strands ? run_side_by_side(session, &now)
                                      : run_in_turn(session, &now));
    }
    strands->first_step += now.steps;
    strands->steps -= now.steps;
    return CLNET_OK;
}
