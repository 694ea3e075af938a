// Where a run's time goes. See docs/profiling.md.
//
// Name a profile in the options of a session or job, and read it afterwards. It adds up all the
// sessions that are given it, and must outlive them. One thread uses it and them at a time.
#ifndef CLNET_PROFILE_H
#define CLNET_PROFILE_H

#include <clnet/status.h>

typedef struct clnet_profile clnet_profile;

// What holds a run back most.
typedef enum clnet_limit {
    CLNET_LIMIT_NONE = 0,      // nothing has run
    CLNET_LIMIT_KERNELS = 1,   // the work itself, spread over the device
    CLNET_LIMIT_OCCUPANCY = 2, // the launches are too narrow to fill the device
    CLNET_LIMIT_LAUNCHES = 3,  // the gaps between launches
    CLNET_LIMIT_TRANSFERS = 4, // copies to and from the device
    CLNET_LIMIT_HOST = 5,      // the device waits for the host to give it work
} clnet_limit;

// The profiled time runs from the first command after a session is made to the last. Its five
// parts do not overlap. The caller sets `size`.
typedef struct clnet_profile_totals {
    size_t size;
    double seconds;
    double kernel_seconds;
    double upload_seconds;   // while no kernel ran
    double download_seconds; // likewise
    double gap_seconds;      // idle, while the next command was being launched
    double host_seconds;     // idle, while the host did something else
    double setup_seconds;    // making sessions, but for compiling; no part of `seconds`
    int64_t setup_bytes;     // uploaded then
    int64_t uploads;
    int64_t downloads;
    int64_t bytes_to_device;
    int64_t bytes_from_device;
    int launch_count; // of distinct launches, which clnet_profile_describe_launch numbers
    clnet_limit limit;
    const char *verdict; // one sentence; valid until the profile is next used
} clnet_profile_totals;

// One launch of a plan, summed over all the times that it ran. The caller sets `size`, and the
// texts last as long as the profile.
typedef struct clnet_profile_launch {
    size_t size;
    int session;         // from 0, in the order that they were made
    const char *routine; // the kind of step that it is part of, as the plan names it
    int index;           // within the routine, as the plan numbers it
    const char *kind;    // "serial", "wide", "tiled product" or "CLBlast"
    int name_count;
    const char *const *names; // of the user's nodes that it computes, the costliest first
    int64_t groups;           // work-groups in one launch; 0 for CLBlast
    int64_t calls;
    double seconds; // on the device
    double flops;   // floating-point operations in all the calls
    double bytes;   // read and written in all the calls
} clnet_profile_launch;

CLNET_API clnet_status clnet_profile_create(clnet_profile **profile);
CLNET_API void clnet_profile_destroy(clnet_profile *profile);

CLNET_API clnet_status clnet_profile_summarize(clnet_profile *profile,
                                               clnet_profile_totals *totals);

// Launches are numbered from 0, in the order that they first ran.
CLNET_API clnet_status clnet_profile_describe_launch(clnet_profile *profile, int number,
                                                     clnet_profile_launch *launch);

// A table for people, which ends with the verdict. Free it with clnet_text_destroy.
CLNET_API clnet_status clnet_profile_text(clnet_profile *profile, char **text);

// Writes a timeline in Chrome's trace format, which Perfetto opens. A long run keeps only its
// first and its last commands.
CLNET_API clnet_status clnet_profile_save_trace(clnet_profile *profile, const char *path);

#endif
