// NumPy's .npy and .npz files.
#ifndef CN_IO_NPZ_H
#define CN_IO_NPZ_H

#include "base/arena.h"
#include "graph/shape.h"

// Row-major, in this machine's byte order.
typedef struct {
    clnet_type type;
    cn_shape shape;
    void *data;
} cn_array;

static inline double cn_array_bytes(const cn_array *array) {
    return (double)cn_shape_elements(&array->shape) * (double)cn_type_size(array->type);
}

// Gives the array zeroed data for its type and shape.
static inline clnet_status cn_array_allocate(cn_array *array, cn_arena *arena) {
    array->data = cn_arena_allocate(arena, (size_t)cn_shape_elements(&array->shape),
                                    (size_t)cn_type_size(array->type));
    return array->data ? CLNET_OK : CLNET_ERROR_MEMORY;
}

// An open .npz, or an .npy, which counts as one array named "". The contents tell them apart.
// Bad files give CLNET_ERROR_INPUT, with a message that starts with the path and the array's name.
typedef struct cn_npz cn_npz;

clnet_status cn_npz_open(const char *path, cn_npz **npz);
void cn_npz_close(cn_npz *npz);

int cn_npz_count(const cn_npz *npz);
const char *cn_npz_name(const cn_npz *npz, int index);
bool cn_npz_has(const cn_npz *npz, const char *name);

// The archive's comment, which NumPy ignores, or "". It lasts until the file is closed.
const char *cn_npz_comment(const cn_npz *npz);

// Below, a NULL `name` means the file's only array. A name that is missing gets a suggestion.

// Reads no data, but checks that the file is long enough. The type is the narrowest that holds the
// stored one: CLNET_U8 only for uint8, CLNET_I32 for int8, CLNET_F32 for float16, and so on.
clnet_status cn_npz_describe(cn_npz *npz, const char *name, cn_array *array);

// Reads an array of any numeric type as `type`, into the arena. Floats may be rounded, and NaN and
// infinity pass into float types. Any other value that `type` cannot hold is an error, as is a
// complex number that is not real, and an array that is larger than the host's memory.
clnet_status cn_npz_read(cn_npz *npz, const char *name, clnet_type type, cn_arena *arena,
                         cn_array *array);

// Fills `buffer` with an array's bytes from `offset` on. Calls come in order, one array after
// another, each for a whole number of elements and at most CN_NPZ_CHUNK_BYTES.
typedef clnet_status (*cn_npz_fill)(void *context, int64_t offset, void *buffer, size_t bytes);

enum { CN_NPZ_CHUNK_BYTES = 1 << 20 };

typedef struct {
    const char *name; // without ".npy"
    clnet_type type;
    cn_shape shape;   // a size may be 0
    const void *data; // used unless there is a `fill`
    cn_npz_fill fill;
    void *context;
} cn_npz_entry;

// Writes an uncompressed .npz of any size in constant memory, as a cn_output.
clnet_status cn_npz_write(const char *path, int count, const cn_npz_entry *entries);

// The same, with a comment of at most 65,535 bytes of UTF-8. NULL means none.
clnet_status cn_npz_write_commented(const char *path, int count, const cn_npz_entry *entries,
                                    const char *comment);

#endif
