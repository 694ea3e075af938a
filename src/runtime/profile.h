// A profile's parts. It needs no OpenCL header: timing.c turns events into commands.
#ifndef CN_RUNTIME_PROFILE_H
#define CN_RUNTIME_PROFILE_H

#include "plan/cost.h"

#include <clnet/profile.h>

// The advice depends on it.
typedef enum { CN_ANY_JOB, CN_SIMULATING, CN_TRAINING, CN_INFERRING, CN_SWEEPING } cn_job_kind;

typedef enum { CN_KERNEL, CN_UPLOAD, CN_DOWNLOAD, CN_COMMAND_KINDS } cn_command_kind;

// Times are seconds on the host's clock.
typedef struct {
    cn_command_kind kind;
    int row;        // of a kernel
    int64_t amount; // a kernel's steps, or a transfer's bytes
    double queued;
    double start;
    double end;
    bool in_a_row;    // the host queued it straight after the launch before
    double idle;      // before it; cn_profile_add sets this and the next
    double host_idle; // the first part of `idle`, when nothing was queued
} cn_command;

typedef struct {
    int64_t period;
    cn_cost cost; // of all replicas
} cn_periodic_cost;

typedef struct {
    clnet_profile_launch launch;
    CN_LIST(cn_periodic_cost) costs;
    double busy_units; // compute units that it has work for
} cn_profile_row;

// A trace keeps this many of the first commands, and as many of the last.
enum { CN_TRACE_HALF = 1 << 15 };

struct clnet_profile {
    cn_arena arena;
    cn_job_kind job;
    bool shared; // with other devices
    clnet_profile_totals totals;
    CN_LIST(cn_profile_row) rows;
    cn_command *kept;
    int64_t command_count;
    cn_command latest; // the one that ended last
    bool paused;       // the time until the next command does not count
    char verdict[1024];

    // Of the latest session.
    int sessions;
    cn_target target;
    bool on_cpu;
    bool unbatched;

    struct cn_pending *pending; // timing.c's
    cn_first_error error;
};

// ---- profile.c

// For jobs. `profile` may be NULL.
void cn_profile_set_job(clnet_profile *profile, cn_job_kind job, bool shared);

// Takes in a session that is ready to run, with its report so far. Returns its number.
int cn_profile_add_session(clnet_profile *profile, const cn_plan *plan, bool on_cpu,
                           const clnet_report *report);

// In the profile's memory. The row joins `rows` when its launch first runs.
clnet_status cn_profile_make_row(clnet_profile *profile, int session, const cn_plan *plan,
                                 int routine, int launch, cn_profile_row *row);

// Counts the work of a launch for those steps.
void cn_profile_count(cn_profile_row *row, int64_t first_step, int64_t steps);

// Commands come in the order that they were queued.
void cn_profile_add(clnet_profile *profile, cn_command command);

// The commands that are kept, from 0 to cn_min(command_count, 2 * CN_TRACE_HALF), in order.
const cn_command *cn_profile_kept(const clnet_profile *profile, int64_t index);

// As "step 3", with the session's number where there are several.
cn_phrase cn_profile_row_phrase(const clnet_profile *profile, const cn_profile_row *row);

// ---- profile_verdict.c

// Sets the limit and the verdict.
void cn_profile_judge(clnet_profile *profile);

// ---- timing.c

// Waits for the commands that are still queued, and adds them. Returns the profile's first error.
clnet_status cn_profile_settle(clnet_profile *profile);

#endif
