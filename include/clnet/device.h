// Finding and opening OpenCL devices. Any thread may call these functions.
#ifndef CLNET_DEVICE_H
#define CLNET_DEVICE_H

#include <clnet/status.h>

typedef struct clnet_device clnet_device;

typedef enum clnet_device_type {
    CLNET_DEVICE_OTHER = 0,
    CLNET_DEVICE_CPU = 1,
    CLNET_DEVICE_GPU = 2,
} clnet_device_type;

// The caller sets `size` in these two. Their texts last as long as the process.
typedef struct clnet_platform_info {
    size_t size;
    const char *name;
    const char *version;
    int device_count;    // may be 0
    const char *problem; // why devices may be missing, or ""
} clnet_platform_info;

typedef struct clnet_device_info {
    size_t size;
    int platform; // its index, as `clinfo -l` prints it
    int index;    // within the platform
    const char *name;
    const char *platform_name;
    const char *driver_version;
    clnet_device_type type;
    int compute_units;
    int64_t memory_bytes;
    const char *reason; // why an open device was chosen, as "the first GPU"; else ""
} clnet_device_info;

// No platform at all is not an error.
CLNET_API clnet_status clnet_platform_count(int *count);
CLNET_API clnet_status clnet_platform_describe(int platform, clnet_platform_info *info);
CLNET_API clnet_status clnet_platform_describe_device(int platform, int index,
                                                      clnet_device_info *info);

// "cpu", "gpu" or "other".
CLNET_API const char *clnet_device_type_name(clnet_device_type type);

// Opens a device. `platform` is an index or part of a name; `device` is an index within the
// platform, part of a name, "gpu" or "cpu". NULL reads CLNET_PLATFORM or CLNET_DEVICE, and with
// neither set takes the first GPU, else a CPU. A device that was named is never replaced: if it is
// missing, the status is CLNET_ERROR_DEVICE and the message lists those that exist.
//
// A list of indices such as "0,1" opens a team (see team.h). So does "all", which takes the device
// that NULL would, and the others of its type on its platform.
CLNET_API clnet_status clnet_device_create(const char *platform, const char *device,
                                           clnet_device **opened);

// Destroy the sessions and inferences that use it first.
CLNET_API void clnet_device_destroy(clnet_device *device);

// Of a team, it describes the first member.
CLNET_API clnet_status clnet_device_describe(const clnet_device *device, clnet_device_info *info);

#endif
