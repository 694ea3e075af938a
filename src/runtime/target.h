// A device as the planner sees it. It needs no OpenCL header.
#ifndef CN_RUNTIME_TARGET_H
#define CN_RUNTIME_TARGET_H

#include "plan/target.h"

#include <clnet/session.h>

// Describes a device to the planner, as CLNET_TARGET, its stored tuning and CLNET_GEMM direct.
clnet_status cn_describe_target(const clnet_device *device, cn_target *target);

// The same, with CLNET_TARGET alone.
clnet_status cn_describe_untuned_target(const clnet_device *device, cn_target *target);

// The card that CLNET_TARGET plans for in place of the device, or NULL.
const char *cn_named_card(void);

// A session that is planned for `target`, not for the device's own description. Its program is an
// experiment, and stays out of the program cache.
clnet_status cn_session_create_for(clnet_device *device, const clnet_graph *graph,
                                   const clnet_session_options *options, const cn_target *target,
                                   clnet_session **session);

// The compiler's options for the device.
clnet_status cn_build_options(const clnet_device *device, const char **options);

#endif
