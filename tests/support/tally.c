#include "support/tally.h"

#include "base/text.h"

enum { STEPS = 10 };

clnet_status tally_create(clnet_device *device, int gain, clnet_session **session) {
    const int64_t shape[] = {TALLY_SIZE};
    clnet_graph *g = clnet_graph_create();
    if (!g)
        return CLNET_ERROR_MEMORY;
    clnet_binding names[] = {{"x", clnet_input(g, "x", CLNET_F32, 1, shape)},
                             {"total", clnet_state(g, "total", CLNET_F32, 1, shape, NULL)}};
    clnet_value next = clnet_map(g, cn_phrase_of("total + %d * x", gain).text, 2, names);
    clnet_set_next(g, names[1].value, next);
    clnet_probe(g, "next", next);
    const clnet_session_options options = {.size = sizeof options, .resettable = true};
    clnet_status status = clnet_session_create(device, g, &options, session);
    clnet_graph_destroy(g);
    return status;
}

static clnet_status count(clnet_session *session, int gain, int x) {
    float inputs[TALLY_SIZE];
    float totals[TALLY_SIZE] = {0};
    for (int i = 0; i < TALLY_SIZE; i++)
        inputs[i] = (float)(x + i);
    CN_TRY(clnet_session_write(session, "x", inputs, sizeof inputs));
    CN_TRY(clnet_session_run(session, STEPS - 1, NULL));
    CN_TRY(clnet_session_call(session, 0, NULL, (void *[]){totals}));
    for (int i = 0; i < TALLY_SIZE; i++)
        if (totals[i] != (float)(STEPS * gain * (x + i)))
            return CN_FAIL(CLNET_ERROR_RUN, "total %d is %g", i, totals[i]);
    return CLNET_OK;
}

clnet_status tally_cycle(clnet_device *device, int gain, int x) {
    clnet_session *session = NULL;
    CN_TRY(tally_create(device, gain, &session));
    clnet_status status = count(session, gain, x);
    clnet_session_destroy(session);
    return status;
}
