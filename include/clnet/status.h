// Errors, and the conventions that every header shares.
//
// Handles are opaque, and each `_destroy` accepts NULL. An options struct starts with its own size
// and reads zero as the default, so `{.size = sizeof options}` and NULL mean the same.
#ifndef CLNET_STATUS_H
#define CLNET_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define CLNET_API extern "C" __attribute__((visibility("default")))
#else
#define CLNET_API __attribute__((visibility("default")))
#endif

typedef enum clnet_status {
    CLNET_OK = 0,
    CLNET_ERROR_INPUT = 1,    // a bad argument, model or file
    CLNET_ERROR_DEVICE = 2,   // the device is missing, failing or too small
    CLNET_ERROR_RUN = 3,      // the work went wrong, such as a loss that is not finite
    CLNET_ERROR_IO = 4,       // a result could not be written
    CLNET_ERROR_MEMORY = 5,   // the host is out of memory
    CLNET_ERROR_INTERNAL = 6, // a fault in clnet itself
    CLNET_INTERRUPTED = 7,    // a callback asked to stop; the results so far are valid
} clnet_status;

// This thread's latest failure: the place, the cause and the way out. Never NULL.
CLNET_API const char *clnet_last_error(void);

// The library's version, as "major.minor.patch".
CLNET_API const char *clnet_version(void);

// Frees text that the library handed over.
CLNET_API void clnet_text_destroy(char *text);

#endif
