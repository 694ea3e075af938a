// An open device, or a team of them. Opening one twice gives the same context.
#ifndef CN_RUNTIME_DEVICE_H
#define CN_RUNTIME_DEVICE_H

#include "runtime/opencl.h"
#include "runtime/ranks.h"

#include <clnet/device.h>

// A single device is its own only member.
clnet_device *cn_device_member(clnet_device *device, int index);

// NULL for one process.
cn_ranks *cn_device_ranks(const clnet_device *device);

// A team answers the rest for its first member.
cl_device_id cn_device_id(const clnet_device *device);
cl_context cn_device_context(const clnet_device *device);
const char *cn_device_name(const clnet_device *device);

// The names and versions of the device and its driver, which decide whether a binary fits.
const char *cn_device_identity(const clnet_device *device);

// Releases what CLBlast holds for this context when the device is last closed.
void cn_device_note_clblast_use(clnet_device *device);

#endif
