// For programs that want to treat their own files and names as the library treats its.
#ifndef CLNET_UTILITY_H
#define CLNET_UTILITY_H

#include <clnet/status.h>

// Call before the work: CLNET_ERROR_INPUT, with the cause, unless `path` could be written now.
CLNET_API clnet_status clnet_output_check(const char *path);

// Writes under a temporary name, flushes to the disk and renames. On failure the earlier file
// stays.
CLNET_API clnet_status clnet_output_write(const char *path, const void *data, size_t bytes);

// Whether two paths lead to one file, which need not exist yet. False if either is NULL.
CLNET_API bool clnet_same_file(const char *a, const char *b);

// The one of `names` that `given` is most likely a misspelling of, or NULL if none is near.
CLNET_API const char *clnet_nearest_name(const char *given, int count, const char *const *names);

// Fills `shown` with valid UTF-8 on one line: control characters and stray bytes become "?". A name
// of more than `capacity` - 4 bytes, or 250, is cut and ends in "...". Returns `shown`.
CLNET_API const char *clnet_printable_name(const char *name, char *shown, size_t capacity);

#endif
