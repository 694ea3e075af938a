// A session is a graph, planned and compiled for one device, with its state held there.
// One thread uses a session at a time.
#ifndef CLNET_SESSION_H
#define CLNET_SESSION_H

#include <clnet/device.h>
#include <clnet/graph.h>
#include <clnet/profile.h>

typedef struct clnet_session clnet_session;

typedef enum clnet_schedule {
    CLNET_SCHEDULE_AUTO = 0,     // the cost model picks, region by region
    CLNET_SCHEDULE_RESIDENT = 1, // one work-group for each replica, many steps in a launch
    CLNET_SCHEDULE_WIDE = 2,     // one launch for each level, across all compute units
    CLNET_SCHEDULE_NO_BATCH = 3, // one launch for each operation, with no fusion
    CLNET_SCHEDULE_SLICED = 4,   // on a CPU, chains of operations take a slice of a batch at a time
} clnet_schedule;

typedef struct clnet_session_options {
    size_t size;
    uint64_t seed;
    clnet_schedule schedule;
    clnet_profile *profile; // if set, gets the time of every launch and transfer
    bool resettable;        // keeps a copy of the first state on the host, for clnet_session_reset
} clnet_session_options;

// Consecutive samples of one probe, valid during the callback. The library sets `size`.
typedef struct clnet_samples {
    size_t size;
    const char *name;
    int probe; // its index, in the order that probes were added
    clnet_type type;
    int64_t first; // how many samples of this probe came before
    int64_t count;
    int64_t replicas;
    int64_t elements; // in one sample of one replica
    const void *data; // [count][replicas][elements]
} clnet_samples;

// Anything but CLNET_OK stops the run, which returns it.
typedef clnet_status (*clnet_samples_callback)(void *context, const clnet_samples *samples);

// Called many times a second. Returning false stops the run with CLNET_INTERRUPTED, once the
// steps already queued have finished and their samples are delivered.
typedef bool (*clnet_progress_callback)(void *context, int64_t steps_done, int64_t steps_total);

// Called once, when the first steps are queued, so that the host can prepare what follows the run
// while the device works.
typedef void (*clnet_start_callback)(void *context);

typedef struct clnet_run_options {
    size_t size;
    clnet_samples_callback on_samples; // without it, samples stay on the device and are dropped
    clnet_progress_callback on_progress;
    void *context; // for callbacks, which run on the caller's thread and must not use the session
    clnet_start_callback on_start;
} clnet_run_options;

// Totals, counted where commands are enqueued. The caller sets `size`.
typedef struct clnet_report {
    size_t size;
    int64_t steps;
    int64_t launches;
    int64_t bytes_to_device;
    int64_t bytes_from_device;
    int64_t device_bytes;   // memory held on the device
    double compile_seconds; // planning and compiling
    double run_seconds;     // uploads, steps and downloads
    int64_t restored_steps; // that a checkpoint already held; they are not among `steps`
} clnet_report;

typedef enum clnet_plan_format {
    CLNET_PLAN_SUMMARY = 0, // launches and memory
    CLNET_PLAN_SOURCE = 1,  // the OpenCL C
    CLNET_PLAN_DOT = 2,     // the launches and what flows between them, for Graphviz
} clnet_plan_format;

// Plans, compiles and uploads. The graph may be destroyed afterwards, but the device and any
// profile must outlive the session.
CLNET_API clnet_status clnet_session_create(clnet_device *device, const clnet_graph *graph,
                                            const clnet_session_options *options,
                                            clnet_session **session);
CLNET_API void clnet_session_destroy(clnet_session *session);

// Runs more steps of the main routine, and returns when they are done.
CLNET_API clnet_status clnet_session_run(clnet_session *session, int64_t steps,
                                         const clnet_run_options *options);

// The same for any routine. Its probes are numbered from 0.
CLNET_API clnet_status clnet_session_run_routine(clnet_session *session, int routine, int64_t steps,
                                                 const clnet_run_options *options);

// Runs one step of a routine as a function call, with a single wait. `inputs` has an array for each
// input of the graph and `outputs` one for each probe of the routine, in the order they were added,
// each with a leading replica axis. A NULL input keeps its value, a NULL output is not fetched, and
// either list may be NULL. An output is left as it was in a step that its probe does not record.
// Inputs that were added in a row share a transfer. Outputs may each need their own, so join them
// into one probe where every microsecond counts.
CLNET_API clnet_status clnet_session_call(clnet_session *session, int routine,
                                          const void *const *inputs, void *const *outputs);

// Makes the session what a new one with this seed would be, without compiling again. The report's
// totals go on. The session must have been made `resettable`.
CLNET_API clnet_status clnet_session_reset(clnet_session *session, uint64_t seed);

// Sets an input or state. `bytes` is one replica's size, which sets them all alike, or that of all.
CLNET_API clnet_status clnet_session_write(clnet_session *session, const char *name,
                                           const void *data, size_t bytes);

// Reads an input or state, with a leading replica axis. `bytes` is the size of all replicas.
CLNET_API clnet_status clnet_session_read(clnet_session *session, const char *name, void *data,
                                          size_t bytes);

// Writes a checkpoint of the inputs, the states, the step count and the seed, from which any device
// can go on. On failure the earlier file stays. See docs/checkpoints.md.
CLNET_API clnet_status clnet_session_save(clnet_session *session, const char *path);

// A damaged file, or one whose seed, replicas, inputs or states are not the session's, gives
// CLNET_ERROR_INPUT and changes nothing.
CLNET_API clnet_status clnet_session_restore(clnet_session *session, const char *path);

// How many steps the main routine has run, those before a restore included. 0 for NULL.
CLNET_API int64_t clnet_session_steps(const clnet_session *session);

CLNET_API clnet_status clnet_session_report(const clnet_session *session, clnet_report *report);

// Plans without compiling. Free the text with clnet_text_destroy.
CLNET_API clnet_status clnet_graph_plan(clnet_device *device, const clnet_graph *graph,
                                        const clnet_session_options *options,
                                        clnet_plan_format format, char **text);

#endif
