// Public structs start with their size, so that callers built against other releases keep working.
#ifndef CN_BASE_SIZED_H
#define CN_BASE_SIZED_H

#include "base/error.h"

// Copies the caller's struct into `full`, with zeros for what it lacks. NULL gives all zeros.
clnet_status cn_sized_read(void *full, size_t full_size, const void *given, const char *type_name);

// Copies as much of `full` as the caller's struct has room for.
clnet_status cn_sized_write(void *given, const void *full, size_t full_size, const char *type_name);

#endif
