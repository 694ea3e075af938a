#ifndef CN_RUNTIME_SHARED_MEMORY_H
#define CN_RUNTIME_SHARED_MEMORY_H

#include "runtime/device.h"

typedef enum {
    CN_SHARES_NOTHING,
    CN_SHARES_BETWEEN_LAUNCHES,
    CN_SHARES_DURING_LAUNCHES
} cn_sharing;

clnet_status cn_find_sharing(const clnet_device *device, cn_sharing *sharing);

// As clCreateBuffer. Free `host` whether or not it succeeds, once the buffer is released.
cl_mem cn_shared_buffer(const clnet_device *device, size_t bytes, bool during_launches,
                        unsigned char **host, cl_int *code);
void cn_free_shared(const clnet_device *device, unsigned char *host);

#endif
