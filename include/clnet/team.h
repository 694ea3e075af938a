// Work that several devices share, in one process or in many. See docs/several-devices.md.
//
// clnet_device_create opens a team when it is given "0,1" or "all". clnet_train, clnet_sweep and
// clnet_simulate share their work among a team, and call back only on the caller's thread. Sessions
// and inference take one device, and refuse a team.
#ifndef CLNET_TEAM_H
#define CLNET_TEAM_H

#include <clnet/device.h>

// How the processes of one job reach each other, such as through MPI. Every process makes the same
// calls in the same order, one at a time, though not always on the same thread. A callback returns
// false if it failed.
typedef struct clnet_collective {
    size_t size;
    int rank; // this process, from 0. Only rank 0 writes files.
    int ranks;
    int machine_rank; // the same two among the processes on this machine
    int machine_ranks;
    // Replaces the values by their sums over all ranks, which must get the very same numbers.
    bool (*sum)(void *context, float *values, int64_t count);
    // Gives every rank the bytes of `root`.
    bool (*broadcast)(void *context, int root, void *data, int64_t bytes);
    void *context;
} clnet_collective;

// As clnet_device_create, for one rank of several. All ranks call it together, and then run the
// same jobs with the same options. The ranks on a machine deal out the devices that match, and
// share one only where there are too few. If one rank fails, all do, with its message. The
// collective is copied, but its `context` must outlive the device.
CLNET_API clnet_status clnet_device_create_for_rank(const char *platform, const char *device,
                                                    const clnet_collective *collective,
                                                    clnet_device **opened);

// For what ranks do between jobs, such as reading files. All call it together, each with its own
// status and message, and get the failure of the lowest rank that has one, in clnet_last_error.
// Without a failure they get CLNET_INTERRUPTED if any gave that.
CLNET_API clnet_status clnet_collective_agree(const clnet_collective *collective,
                                              clnet_status status, const char *message);

// How many devices of this process a handle stands for. 0 for NULL.
CLNET_API int clnet_device_member_count(const clnet_device *device);

// Members are numbered from 0.
CLNET_API clnet_status clnet_device_describe_member(const clnet_device *device, int index,
                                                    clnet_device_info *info);

// ---- What each device did

// Name one in a job's options. The job fills it in, on every rank, in place of what it held.
typedef struct clnet_usage clnet_usage;

// The caller sets `size`. The texts last until the usage is filled again or destroyed.
typedef struct clnet_device_usage {
    size_t size;
    int rank;
    int platform;
    int index;
    const char *name;
    clnet_device_type type;
    double work_share; // of the examples, networks or replicas, by cost; from 0 to 1
    double busy_share; // of the run's time, that it had work and waited for no other
    int64_t bytes_exchanged;
} clnet_device_usage;

CLNET_API clnet_status clnet_usage_create(clnet_usage **usage);
CLNET_API void clnet_usage_destroy(clnet_usage *usage);

// The devices that had work, on all ranks.
CLNET_API int clnet_usage_count(const clnet_usage *usage);
CLNET_API clnet_status clnet_usage_describe(const clnet_usage *usage, int index,
                                            clnet_device_usage *device);

// A remark for the user if the job was too small to gain from its devices; else "".
CLNET_API const char *clnet_usage_advice(const clnet_usage *usage);

#endif
