// For programs that want to show and correct their users' names as the library does.
#ifndef CLNET_UTILITY_H
#define CLNET_UTILITY_H

#include <clnet/status.h>

// The one of `names` that `given` is most likely a misspelling of, or NULL if none is near.
CLNET_API const char *clnet_nearest_name(const char *given, int count, const char *const *names);

// Fills `shown` with valid UTF-8 on one line: control characters and stray bytes become "?". A name
// of more than `capacity` - 4 bytes, or 250, is cut and ends in "...". Returns `shown`.
CLNET_API const char *clnet_printable_name(const char *name, char *shown, size_t capacity);

#endif
