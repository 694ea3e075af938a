// Files that are either written whole or left as they were.
#ifndef CN_IO_FILE_H
#define CN_IO_FILE_H

#include "io/path.h"

#include <errno.h>
#include <stdio.h>

// Call before the work: CLNET_ERROR_INPUT, with the cause, unless `path` could be written now.
clnet_status cn_output_check(const char *path);

// A file being written under a temporary name. Starts as {0}.
typedef struct {
    FILE *stream;
    char *path; // with links followed
    char *temporary;
} cn_output;

// These fail with CLNET_ERROR_IO and a message that starts with the path.
clnet_status cn_output_open(cn_output *output, const char *path);
clnet_status cn_output_write(cn_output *output, const void *data, size_t bytes);

// Flushes to the disk and renames. On failure the earlier file stays. Either way `output` is
// closed.
clnet_status cn_output_commit(cn_output *output);

// Removes the temporary file. Does nothing to an output that is closed or was never opened.
void cn_output_abandon(cn_output *output);

// Opens, writes and commits.
clnet_status cn_output_replace(const char *path, const void *data, size_t bytes);

// Opens a file with no name, which vanishes when it is closed or the process dies. It lies in the
// folder of `beside`, so on the disk that the user chose; NULL means TMPDIR or /tmp.
clnet_status cn_scratch_open(const char *beside, int *descriptor);

// Moves all the bytes or fails with CLNET_ERROR_IO. The caller adds the place with cn_error_at.
clnet_status cn_file_write_at(int descriptor, int64_t offset, const void *data, size_t bytes);
clnet_status cn_file_read_at(int descriptor, int64_t offset, void *data, size_t bytes);

// Makes a folder and those above it, for this user only.
clnet_status cn_folder_create(const char *path);

// Fails unless files can be made in the folder or, if it is missing, in the nearest above it.
clnet_status cn_folder_check(const char *path);

// False for a file that cannot be read. It would take those bytes from a pipe.
bool cn_file_starts_with(const char *path, const char *mark);

// As strerror, but safe on any thread.
cn_phrase cn_errno_phrase(int code);

// The status after a call that has set errno: a lack of memory is not the file's fault.
static inline clnet_status cn_errno_status(clnet_status otherwise) {
    return errno == ENOMEM ? CLNET_ERROR_MEMORY : otherwise;
}

#endif
