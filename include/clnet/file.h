// Telling files apart, and writing them as the library does. Any thread may call these functions.
#ifndef CLNET_FILE_H
#define CLNET_FILE_H

#include <clnet/status.h>

typedef enum clnet_file_kind {
    CLNET_FILE_NETWORK = 0, // for clnet_network_load
    CLNET_FILE_MODEL = 1,   // layers or ONNX, for clnet_model_load
} clnet_file_kind;

// Reads the file to find which loader it is meant for. That one may still refuse it.
CLNET_API clnet_status clnet_file_identify(const char *path, clnet_file_kind *kind);

// Whether the file's name ends in ".onnx", or it starts as an ONNX model does.
CLNET_API bool clnet_file_is_onnx(const char *path);

// Whether two paths lead to one file, which need not exist yet. False if either is NULL.
CLNET_API bool clnet_file_is_same(const char *a, const char *b);

// Call before the work: CLNET_ERROR_INPUT, with the cause, unless `path` could be written now.
CLNET_API clnet_status clnet_file_check_writable(const char *path);

// Writes under a temporary name, flushes to the disk and renames. On failure the earlier file
// stays.
CLNET_API clnet_status clnet_file_write(const char *path, const void *data, size_t bytes);

#endif
