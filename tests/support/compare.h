// Runs a graph on the device and in the interpreter, and compares what their probes record.
#ifndef TESTS_SUPPORT_COMPARE_H
#define TESTS_SUPPORT_COMPARE_H

#include "transform/lower.h"

#include <clnet/clnet.h>

// The device that CLNET_PLATFORM and CLNET_DEVICE name, opened once for the whole program.
clnet_device *test_device(void);

clnet_session *test_session(const clnet_graph *graph, clnet_schedule schedule, uint64_t seed);

// Each probe's samples as raw bytes, [sample][replica][element].
typedef struct {
    int count;
    struct recorded_probe {
        clnet_type type;
        size_t bytes;
        unsigned char *data;
    } probes[4096];
} recording;

recording *recording_create(void);
void recording_destroy(recording *record);

// Runs more steps, and appends their samples.
void record_steps(clnet_session *session, int64_t steps, recording *record);

// An element of a probe's samples, counted through all of them.
double recorded(const recording *record, int probe, int64_t element);

// Floats must agree within tolerance * max(1, the probe's largest finite size), and all else
// exactly.
void assert_matches_interpreter(const clnet_graph *graph, clnet_schedule schedule, int64_t steps,
                                double tolerance);

// The interpreter records the same before and after the passes that prepare a graph for planning.
void assert_passes_keep_meaning(const clnet_graph *graph, cn_product_rules rules);

// An f32 state with no next value, so it is never folded or hoisted: uniform in [low, high).
clnet_value random_state(clnet_graph *graph, cn_shape shape, double low, double high,
                         uint64_t *seed);

// Probes x under a name of its own that starts with `what`.
void probe_case(clnet_graph *graph, const char *what, clnet_value x);

#endif
