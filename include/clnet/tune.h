// Fitting the planner's constants to one device. Everything works without it. See docs/tuning.md.
#ifndef CLNET_TUNE_H
#define CLNET_TUNE_H

#include <clnet/session.h>

// What one call of clnet_tune found.
typedef struct clnet_tuning clnet_tuning;

typedef struct clnet_tune_options {
    size_t size;
    bool dry_run;                        // measures, and leaves the cache as it is
    clnet_progress_callback on_progress; // counts the programs that are timed
    void *context;
} clnet_tune_options;

// The caller sets `size`. The texts last as long as the process. Which constants there are depends
// on the kernel shape and the release.
typedef struct clnet_tuned_constant {
    size_t size;
    const char *name;
    const char *meaning;
    double default_value;
    double measured;
    double chosen;  // the default, unless what was measured is faster beyond noise
    double speedup; // of the measured over the default, where their plans differ; else 1
} clnet_tuned_constant;

// Times small graphs on one device for about a minute, and stores the chosen constants in the cache
// folder, where every later plan for that device finds them. If all are the defaults, nothing stays
// stored. A failure or CLNET_INTERRUPTED leaves an earlier tuning as it was. `tuning` may be NULL,
// and is also given if only the storing failed, with CLNET_ERROR_IO.
CLNET_API clnet_status clnet_tune(clnet_device *device, const clnet_tune_options *options,
                                  clnet_tuning **tuning);

CLNET_API void clnet_tuning_destroy(clnet_tuning *tuning);

// 0 for NULL.
CLNET_API int clnet_tuning_constant_count(const clnet_tuning *tuning);

CLNET_API clnet_status clnet_tuning_describe_constant(const clnet_tuning *tuning, int index,
                                                      clnet_tuned_constant *constant);

// Whether plans for the device, or for any device of a team, now use stored constants.
CLNET_API bool clnet_device_is_tuned(const clnet_device *device);

// Where one device's tuning is or would be stored. Free it with clnet_text_destroy.
CLNET_API clnet_status clnet_device_tuning_path(const clnet_device *device, char **path);

// Removes that file. It is no error if there is none.
CLNET_API clnet_status clnet_device_forget_tuning(const clnet_device *device);

#endif
