// Errors, and the conventions that every header shares.
//
// Handles are opaque. Whoever gets one from `_create`, `_load`, `_parse` or another call that makes
// it frees it with its `_destroy`, which accepts NULL. A call keeps no pointer that it is given,
// unless its comment says so. One thread at a time uses a handle, but for a device.
//
// A struct that starts with `size` may gain fields at its end in a later release. Set `size` to its
// sizeof, both in one that a call reads and in one that it fills. A field that is 0 or NULL means
// its default, so NULL options and `{.size = sizeof options}` are the same. Other structs are
// fixed. Enums may gain values.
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

// This thread's latest failure: the place, the cause and the way out. Never NULL. The text changes
// with the thread's next call, and means something only after one that failed.
CLNET_API const char *clnet_last_error(void);

// The library's version, as "major.minor.patch".
CLNET_API const char *clnet_version(void);

// Frees text that the library handed over.
CLNET_API void clnet_text_destroy(char *text);

// Gets what does not stop the work, such as a program cache that cannot be written. It is called on
// the thread that met the problem, one call at a time, and must not call libclnet.
typedef void (*clnet_warning_callback)(void *context, const char *message);

// There is one handler in a process. With NULL, the default, warnings are dropped. `context` must
// last until the handler is replaced.
CLNET_API void clnet_set_warning_handler(clnet_warning_callback handler, void *context);

#endif
