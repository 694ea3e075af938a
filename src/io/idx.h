// IDX, the format of MNIST, gzipped or not. Bad files give CLNET_ERROR_INPUT.
#ifndef CN_IO_IDX_H
#define CN_IO_IDX_H

#include "io/npz.h"

// Finds the IDX file in a folder whose name holds one of two phrases, such as "t10k-images".
// Sets `path` to NULL if there is none.
clnet_status cn_idx_find(const char *folder, const char *const phrases[2], cn_arena *arena,
                         const char **path);

// Reads no data, but checks that the file could hold it. The type is CLNET_U8 or CLNET_F32.
clnet_status cn_idx_describe(const char *path, cn_array *array);

// Reads the data that cn_idx_describe described. Any file may be read as CLNET_F32.
clnet_status cn_idx_read(const char *path, cn_arena *arena, cn_array *array);

#endif
