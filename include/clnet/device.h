// Finding and opening OpenCL devices.
#ifndef CLNET_DEVICE_H
#define CLNET_DEVICE_H

#include <clnet/status.h>

typedef struct clnet_device clnet_device;

// Opens a device. `platform` is an index or part of a name; `device` is an index within the
// platform, part of a name, "gpu" or "cpu". NULL reads CLNET_PLATFORM or CLNET_DEVICE, and with
// neither set takes the first GPU, else a CPU. A device that was named is never replaced.
CLNET_API clnet_status clnet_device_create(const char *platform, const char *device,
                                           clnet_device **opened);

// Destroy a device's sessions first.
CLNET_API void clnet_device_destroy(clnet_device *device);

#endif
