// Why a device is missing or slow, and what to do about it. See docs/troubleshooting.md.
#ifndef CLNET_DOCTOR_H
#define CLNET_DOCTOR_H

#include <clnet/device.h>

typedef struct clnet_diagnosis clnet_diagnosis;

// The caller sets `size` in these three. Their texts last as long as the diagnosis.
typedef struct clnet_diagnosis_info {
    size_t size;
    bool usable;         // whether runs can use the device that was asked for
    const char *verdict; // one line
    int problem_count;
    int device_count; // of all platforms
} clnet_diagnosis_info;

typedef struct clnet_problem {
    size_t size;
    const char *kind; // a fixed word, such as "missing_library"; the manual lists them
    const char *message;
    const char *fix;
} clnet_problem;

// A figure that was not measured is 0.
typedef struct clnet_device_health {
    size_t size;
    int platform; // these two are for clnet_platform_describe_device
    int index;
    bool chosen;               // runs open this device
    bool usable;               // it opened, and gave the known answers
    double launch_seconds;     // one launch of many that are queued
    double round_trip_seconds; // one launch, and the wait for it
    double memory_bytes_per_second;
    double upload_bytes_per_second;
    double flops_per_second; // f32 multiply-adds on registers, each counted as two
} clnet_device_health;

// Examines the drivers, and checks and measures every device, which takes a second or two for each.
// `platform` and `device` ask for one as in clnet_device_create. A device that is missing or faulty
// is a finding, and no failure of this call.
CLNET_API clnet_status clnet_diagnosis_create(const char *platform, const char *device,
                                              clnet_diagnosis **diagnosis);
CLNET_API void clnet_diagnosis_destroy(clnet_diagnosis *diagnosis);

CLNET_API clnet_status clnet_diagnosis_describe(const clnet_diagnosis *diagnosis,
                                                clnet_diagnosis_info *info);
CLNET_API clnet_status clnet_diagnosis_describe_problem(const clnet_diagnosis *diagnosis, int index,
                                                        clnet_problem *problem);
CLNET_API clnet_status clnet_diagnosis_describe_device(const clnet_diagnosis *diagnosis, int index,
                                                       clnet_device_health *health);

#endif
