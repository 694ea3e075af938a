// Runs one function on every device of a team, each on its own thread, and lets them trade numbers.
// It needs no OpenCL header.
#ifndef CN_RUNTIME_TEAM_H
#define CN_RUNTIME_TEAM_H

#include <clnet/session.h>
#include <clnet/team.h>

// One device's part in a job.
typedef struct {
    struct cn_team *team;
    clnet_device *device; // never a team
    int index;            // among the workers of all ranks; 0 writes the files
    int count;
    const double *speeds; // of all workers, as the cost model has them; they add up to 1
    // The first worker of each process runs on the caller's thread. It alone calls back, takes the
    // profile, and leaves results in the caller's objects.
    bool is_caller;
    bool spans_machines; // some ranks of its team are on another

    // The work leaves these, for the report and the usage.
    clnet_report report;
    double work_share; // 0 for a worker that had nothing to do
    double busy_seconds;
    const char *advice; // worker 0's counts; it must outlast cn_team_run
} cn_worker;

typedef clnet_status (*cn_work)(cn_worker *worker, void *context);

// A single device is a team of one, with no thread and no waiting.
//
// When the work of one fails, the exchanges of all others fail too, and every rank returns the
// first failure, whose message names the device if it was that device's alone. CLNET_INTERRUPTED is
// no failure, so the workers must agree on it. `report` and `usage` may be NULL, and are filled in
// after an interruption too. The report, whose `size` must be set, has worker 0's steps, the
// longest of the workers' times, and the sums of their other counts.
clnet_status cn_team_run(clnet_device *device, cn_work work, void *context, clnet_report *report,
                         clnet_usage *usage);

// A job's public function ends with this, once, whatever happened. It gives all ranks the same
// result, also where one failed or was interrupted before or after cn_team_run, and readies them
// for the next job. With one process it returns `status`. These four take a NULL device.
clnet_status cn_team_finish(clnet_device *device, clnet_status status);

// Whether it is one device of one process.
bool cn_team_is_alone(const clnet_device *device);

// Fails for several devices. `what` is as "inference".
clnet_status cn_team_refuse(const clnet_device *device, const char *what);

// ---- Exchanges. All workers make the same ones in the same order, each from one thread at a time.

// Every worker gets the same bits.
clnet_status cn_worker_sum(cn_worker *worker, float *values, int64_t count);

clnet_status cn_worker_broadcast(cn_worker *worker, int root, void *data, int64_t bytes);

// From one worker to another. The rest take part with NULL.
clnet_status cn_worker_send(cn_worker *worker, int from, int to, void *data, int64_t bytes);

// Sets `flag` if any worker has it set.
clnet_status cn_worker_any(cn_worker *worker, bool *flag);

// Whether another worker of this process has failed, for work that goes long without an exchange.
bool cn_worker_is_abandoned(const cn_worker *worker);

// Cuts `total` things into runs, by the workers' speeds, and gives this worker's. It may be empty,
// but worker 0's is not.
void cn_worker_share(const cn_worker *worker, int64_t total, int64_t *first, int64_t *count);

// The same for the worker with that index.
void cn_worker_share_of(const cn_worker *worker, int index, int64_t total, int64_t *first,
                        int64_t *count);

#endif
