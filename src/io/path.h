// Paths, and whether they lead to the same file.
#ifndef CN_IO_PATH_H
#define CN_IO_PATH_H

#include "base/arena.h"
#include "base/text.h"

#include <sys/stat.h>

// A new text, which the caller frees. NULL when out of memory.
char *cn_path_folder(const char *path);

// What follows the last slash.
const char *cn_path_name(const char *path);

bool cn_is_same_node(const struct stat *a, const struct stat *b);

// Notes a file that has been read, so that no output replaces it. The list gets its own copy.
clnet_status cn_paths_add(cn_names *paths, cn_arena *arena, const char *path);

// Whether `path` leads to one of those files.
bool cn_paths_have(const cn_names *paths, const char *path);

// TMPDIR, or /tmp.
const char *cn_temporary_folder(void);

// In any letter case.
bool cn_path_ends_with(const char *path, const char *ending);

// A new text, which the caller frees.
clnet_status cn_path_format(char **path, const char *format, ...) CN_PRINTF(2);

#endif
