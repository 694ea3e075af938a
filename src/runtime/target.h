#ifndef CN_RUNTIME_TARGET_H
#define CN_RUNTIME_TARGET_H

#include "plan/target.h"
#include "runtime/device.h"

// Describes a device to the planner, as CLNET_TARGET and CLNET_GEMM direct.
clnet_status cn_describe_target(const clnet_device *device, cn_target *target);

// The compiler's options for the device.
clnet_status cn_build_options(const clnet_device *device, const char **options);

#endif
