// A session's parts, for the files that implement it.
#ifndef CN_RUNTIME_SESSION_H
#define CN_RUNTIME_SESSION_H

#include "emit/emit.h"
#include "runtime/device.h"
#include "runtime/listener.h"
#include "runtime/routines.h"
#include "runtime/timing.h"

typedef struct {
    int64_t steps;       // queued so far
    int64_t batch_steps; // the plan's limit, or less on a device that is slower than it thought
} cn_progress;

struct clnet_session {
    clnet_device *device;
    cn_plan *plan; // its graph's arrays were the caller's, and are gone once they are uploaded
    cn_program program;
    int group_limit; // work-items, as far as its kernels are known to allow
    uint64_t seed;
    int routine_count;     // without those that planning added
    cn_progress *progress; // by routine
    bool resettable;       // the plan's graph has its own copy of what the state pool starts with
    clnet_report report;
    cn_timing *timing; // NULL without a profile
    bool broken;       // the device has failed, so its state is unknown

    cl_command_queue queue;
    cl_command_queue drain_queue; // reads one ring while `queue` fills the other
    cl_program binary;
    cl_kernel *kernels;
    cl_mem pools[CN_POOL_RING];
    cl_mem rings[2];
    cl_mem table;
    cl_mem pinned; // host memory that rings are read into, and then room for a call's inputs
    unsigned char *drained;
    // The state pool and the first ring, where the host can reach them; else NULL.
    unsigned char *shared_state;
    unsigned char *shared_ring;
    cn_listener listener;
    cl_mem clblast_scratch;
    size_t clblast_scratch_bytes;
};

// Some steps of a routine, whose samples go to one ring.
typedef struct {
    int routine;
    int64_t first_step;
    int64_t steps;
    int ring;
    cl_event done;
    cl_event *launched;         // if set, it gets the event of a resident routine's one launch
    struct cn_courier *courier; // if set, it hears of each launch
} cn_batch;

// ---- transfer.c

clnet_status cn_create_buffer(clnet_session *session, int64_t bytes, cl_mem *buffer);

// Returns when the bytes are on the device.
clnet_status cn_write_now(clnet_session *session, cl_mem buffer, int64_t offset, int64_t bytes,
                          const void *data);

// Only queues the upload. `data` must stay as it is until the queue has been waited for.
clnet_status cn_write_soon(clnet_session *session, cl_mem buffer, int64_t offset, int64_t bytes,
                           const void *data);

// Transfers overlap with kernels only if they use pinned memory.
clnet_status cn_pin_host_memory(clnet_session *session, cl_command_queue queue, size_t bytes,
                                cl_mem *pinned, unsigned char **mapped);

// Makes the pools and rings, and uploads the table and the graph's arrays.
clnet_status cn_upload_model(clnet_session *session);

// Gives the plan's graph its own copy of the state pool's arrays, for cn_upload_first_state.
clnet_status cn_keep_first_state(clnet_session *session);

// Makes the state pool what it was before the setup routine ran.
clnet_status cn_upload_first_state(clnet_session *session);

// ---- launch.c

// Fails, and lowers `group_limit`, if a kernel cannot run in groups of the planned size.
clnet_status cn_check_group_size(clnet_session *session);

// Gives each kernel the arguments that never change.
clnet_status cn_bind_kernels(clnet_session *session);

// Queues one launch, whose groups lie along both dimensions of `groups`.
clnet_status cn_enqueue_call(clnet_session *session, const cn_batch *batch, cn_call call,
                             int64_t first_step, int64_t steps, const int64_t groups[2]);

// Launches each kernel for no steps, since some drivers finish compiling only then.
clnet_status cn_warm_kernels(clnet_session *session);

// Queues the launches of a batch.
clnet_status cn_enqueue_steps(clnet_session *session, const cn_batch *batch);

// The same, and sets its `done` and starts the queue.
clnet_status cn_enqueue_batch(clnet_session *session, cn_batch *batch);

// ---- run.c

// The next limit on a batch, after the host waited that many seconds for one of `steps` steps.
int64_t cn_next_batch_steps(int64_t limit, int64_t planned, int64_t steps, double waited);

// Turns the public number of a routine into its index, or fails if there is none.
clnet_status cn_find_routine(const clnet_session *session, int number, int *routine);

// Fails if the device has failed in this session.
clnet_status cn_check_sound(const clnet_session *session);

// Fails if the session cannot run that many more steps.
clnet_status cn_check_runnable(const clnet_session *session, int routine, int64_t steps);

// Fails if a kernel set the failure word at the start of `ring`. `batch` may be NULL.
clnet_status cn_check_failure_word(const clnet_session *session, const unsigned char *ring,
                                   const cn_batch *batch);

// Waits for all that is queued, by reading the failure word behind it, and checks that. With a NULL
// `batch` it is the first ring's.
clnet_status cn_await_failure_word(clnet_session *session, const cn_batch *batch);

// After a run that failed: leaves the device idle and the failure words clear, or the session
// broken.
void cn_settle(clnet_session *session, clnet_status failure);

// ---- courier.c

// Sends off the buckets that are whole once this launch of the step under way has run.
clnet_status cn_courier_after_launch(struct cn_courier *courier, int launch);

// ---- clblast.c

clnet_status cn_enqueue_clblast(clnet_session *session, const cn_routine_plan *routine,
                                const cn_stage *stage);

#endif
