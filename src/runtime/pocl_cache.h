// PoCL compiles through files, and reports no device at all if it cannot write its cache folder.
#ifndef CN_RUNTIME_POCL_CACHE_H
#define CN_RUNTIME_POCL_CACHE_H

#include "base/arena.h"

#define CN_POCL_PLATFORM_NAME "Portable Computing Language"
#define CN_POCL_CACHE_FIX "set POCL_CACHE_DIR to a writable folder"

// Call before any OpenCL function. If PoCL's folder cannot be written, points POCL_CACHE_DIR at a
// private temporary one, and sets `note` to what the user should hear if PoCL is installed.
clnet_status cn_pocl_cache_prepare(cn_arena *arena, const char **note);

// Whether the device of that identity is PoCL's, with its own cache on. Asked for a binary, PoCL
// compiles every kernel again, which takes seconds and saves a later run only a tenth of one.
bool cn_pocl_keeps_programs(const char *identity);

// PoCL makes a binary from the files in its cache, and leaves out one that another process is
// rewriting at that moment. Given such a binary later, it aborts. False for other drivers'
// binaries.
bool cn_pocl_binary_is_partial(const unsigned char *binary, size_t bytes);

#endif
