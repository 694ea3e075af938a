// Simulating a spiking network on a device. See docs/simulation.md.
#ifndef CLNET_SIMULATE_H
#define CLNET_SIMULATE_H

#include <clnet/network.h>
#include <clnet/session.h>
#include <clnet/team.h>

typedef struct clnet_simulate_options {
    size_t size;
    uint64_t seed;
    int64_t replicas; // 0 runs one, and leaves the replica axis out of the file
    clnet_schedule schedule;
    const char *out; // an .npz for the probes: checked first, and written even if interrupted
    clnet_samples_callback on_samples;   // gets every sample, with or without `out`
    clnet_progress_callback on_progress; // also called, with no steps done, while building
    void *context;
    clnet_profile *profile;
    // A file for the state and the samples so far: checked first, and written now and then, when
    // interrupted, and at the end. See docs/checkpoints.md.
    const char *checkpoint;
    double checkpoint_seconds; // between saves, by the clock; default 60, or more if they are slow
    // Goes on from the checkpoint, if there is one yet, until `seconds` in all. `out` and
    // `on_samples` get the earlier samples too.
    bool resume;
    clnet_usage *usage; // if set, gets what each device did
} clnet_simulate_options;

// Builds the network and runs it for `seconds`, rounded to whole steps. `report` may be NULL.
// On CLNET_INTERRUPTED the file and the report hold the steps so far. If that was before the
// network was built, there are none, and no file is written.
//
// A team shares out the replicas. Among ranks, only the first gets samples.
CLNET_API clnet_status clnet_simulate(clnet_device *device, const clnet_network *network,
                                      double seconds, const clnet_simulate_options *options,
                                      clnet_report *report);

#endif
