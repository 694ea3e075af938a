#ifndef CN_RUNTIME_SHARED_MEMORY_H
#define CN_RUNTIME_SHARED_MEMORY_H

#include "runtime/device.h"

bool cn_shares_memory(const clnet_device *device, bool during_launches);

// As clCreateBuffer. Free `host` whether or not it succeeds, once the buffer is released.
cl_mem cn_shared_buffer(const clnet_device *device, size_t bytes, bool during_launches,
                        unsigned char **host, cl_int *code);
void cn_free_shared(const clnet_device *device, unsigned char *host);

#endif
