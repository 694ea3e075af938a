// Times a case in real sessions, once each has given the right answers.
#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/warning.h"
#include "runtime/device.h"
#include "runtime/target.h"
#include "runtime/tune.h"

#include <inttypes.h>
#include <math.h>

// Far longer than the wait that ends a run, and short enough for rivals to meet the same noise.
static const double round_seconds = 0.012;

typedef struct {
    clnet_session *session; // NULL once it has dropped out
    int64_t steps;          // in a round
} lane;

static clnet_status go_on(const cn_stopwatch *watch) {
    const clnet_tune_options *options = &watch->options;
    if (!options->on_progress || options->on_progress(options->context, watch->done, watch->total))
        return CLNET_OK;
    return CN_FAIL(CLNET_INTERRUPTED, "tuning was stopped, so nothing was stored");
}

static clnet_status time_steps(const lane *own, double *seconds) {
    double began = cn_clock_seconds();
    CN_TRY(clnet_session_run(own->session, own->steps, NULL));
    *seconds = fmax(cn_clock_seconds() - began, 1e-9);
    return CLNET_OK;
}

static clnet_status fill_a_round(lane *own) {
    double seconds = 0;
    for (own->steps = 1;; own->steps *= 4) {
        CN_TRY(time_steps(own, &seconds));
        if (seconds >= round_seconds / 4)
            break;
    }
    own->steps = cn_max(1, (int64_t)((double)own->steps * round_seconds / seconds));
    return CLNET_OK;
}

static clnet_status qualify(clnet_device *device, const clnet_graph *graph,
                            cn_case_numbers *numbers, const cn_entrant *entrant, lane *own) {
    const clnet_session_options options = {.size = sizeof options, .schedule = entrant->schedule};
    const cn_case size = numbers->size;
    CN_TRY(cn_session_create_for(device, graph, &options, &entrant->target, &own->session));
    CN_TRY(clnet_session_run(own->session, CN_CHECKED_STEPS, NULL));
    CN_TRY(clnet_session_read(own->session, CN_CASE_STATE, numbers->state,
                              (size_t)(size.rows * size.width) * sizeof(float)));
    if (!cn_case_is_answered(numbers))
        return CN_FAIL(CLNET_ERROR_DEVICE,
                       "%s gives wrong results for dense layers on %" PRId64 " by %" PRId64
                       " numbers; update its driver",
                       cn_device_name(device), size.rows, size.width);
    return fill_a_round(own);
}

static clnet_status run_rounds(cn_stopwatch *watch, int count, const lane *lanes, cn_times *times) {
    for (int round = 0; round < CN_ROUNDS; round++) {
        for (int turn = 0; turn < count; turn++) {
            int i = (turn + round) % count; // so that none always goes first
            double seconds = INFINITY;
            if (lanes[i].session)
                CN_TRY(time_steps(&lanes[i], &seconds));
            times[i].seconds[round] = seconds / (double)lanes[i].steps;
        }
        CN_TRY(go_on(watch));
    }
    for (int i = 0; i < count; i++) {
        watch->timed += lanes[i].session != NULL;
        watch->unsteady += lanes[i].session && cn_is_unsteady(&times[i]);
    }
    return CLNET_OK;
}

static clnet_status line_up(cn_stopwatch *watch, const clnet_graph *graph, cn_case_numbers *numbers,
                            int count, const cn_entrant *entrants, lane *lanes) {
    for (int i = 0; i < count; i++) {
        CN_TRY(go_on(watch));
        clnet_status status = qualify(watch->device, graph, numbers, &entrants[i], &lanes[i]);
        watch->done++;
        if (status != CLNET_ERROR_DEVICE || !entrants[i].optional) {
            CN_TRY(status);
            continue;
        }
        cn_warn("%s is left out: %s", entrants[i].optional, clnet_last_error());
        clnet_session_destroy(lanes[i].session);
        lanes[i] = (lane){NULL, 1};
    }
    return CLNET_OK;
}

clnet_status cn_race_on_device(cn_stopwatch *watch, cn_case size, int count,
                               const cn_entrant *entrants, cn_times *times) {
    lane lanes[CN_MOST_TILES] = {{0}};
    cn_case_numbers numbers = {0};
    clnet_status status = cn_case_numbers_fill(size, &numbers);
    if (status == CLNET_OK) {
        clnet_graph *graph = cn_case_graph(size, &numbers);
        status = line_up(watch, graph, &numbers, count, entrants, lanes);
        clnet_graph_destroy(graph);
    }
    cn_case_numbers_free(&numbers);
    if (status == CLNET_OK)
        status = run_rounds(watch, count, lanes, times);
    for (int i = 0; i < count; i++)
        clnet_session_destroy(lanes[i].session);
    return status;
}
