// What the writer and the reader of checkpoints share. docs/checkpoints.md has the layout.
#ifndef CN_IO_CHECKPOINT_FORMAT_H
#define CN_IO_CHECKPOINT_FORMAT_H

#include "base/index.h"
#include "io/checkpoint.h"

#define CN_CHECKPOINT_START                                                                        \
    "\x89"                                                                                         \
    "CLNETCK"
#define CN_CHECKPOINT_END "CLNETEND"

enum {
    CN_CHECKPOINT_VERSION = 1,
    CN_CHECKPOINT_WORD = 8, // bytes in each mark and number
    CN_RECORD_SETTING = 1,
    CN_RECORD_ARRAY = 2,
};

typedef struct {
    const char *name;
    cn_array array;
    int64_t offset; // of its elements in the file
} cn_saved_array;

struct cn_checkpoint {
    cn_arena arena;
    const char *path;
    int descriptor;
    CN_LIST(cn_setting) settings;
    CN_LIST(cn_saved_array) arrays;
    cn_index array_names;
};

// Numbers and elements are moved as they lie in memory.
static inline clnet_status cn_checkpoint_check_byte_order(void) {
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
               ? CLNET_OK
               : CN_FAIL(CLNET_ERROR_INPUT, "checkpoints need a little-endian machine");
}

static inline int64_t cn_saved_bytes(clnet_type type, const cn_shape *shape) {
    return cn_size_product(cn_shape_elements(shape), cn_type_size(type));
}

#endif
