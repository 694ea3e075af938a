// The platforms and devices of this process, and the choice among them.
#ifndef CN_RUNTIME_INVENTORY_H
#define CN_RUNTIME_INVENTORY_H

#include "base/arena.h"
#include "runtime/opencl.h"

#include <clnet/device.h>

typedef struct {
    clnet_device_info info;
    cl_device_id id;
    cl_platform_id platform_id;
    const char *identity; // all that the driver says of itself and the device, for cache keys

    // Shared by the handles that are open. device.c guards these.
    cl_context context;
    int handles;
    bool used_clblast;
} cn_known_device;

typedef struct {
    CN_LIST(clnet_platform_info) platforms;
    CN_LIST(cn_known_device) devices; // by platform, then index
    const char *pocl_trouble; // with its cache folder, whether PoCL is installed or not; else NULL
} cn_inventory;

// Asks the drivers once. The result lasts as long as the process.
clnet_status cn_inventory_get(const cn_inventory **inventory);

typedef struct {
    int machine_rank; // the caller sets these two, as in clnet_collective
    int machine_ranks;
    CN_LIST(cn_known_device *) devices; // at least one
    const char *reason;
} cn_choice;

// Chooses all that this rank gets, as clnet_device_create says, but without reading the
// environment. NULL names nothing.
clnet_status cn_inventory_choose_team(const cn_inventory *inventory, const char *platform,
                                      const char *device, cn_arena *arena, cn_choice *choice);

#endif
