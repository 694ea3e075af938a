// The layout of one array in NumPy's format: a header, then the elements.
#ifndef CN_IO_NPY_H
#define CN_IO_NPY_H

#include "io/npz.h"

#define CN_NPY_MAGIC "\x93NUMPY"

enum { CN_NPY_MAGIC_BYTES = 6, CN_NPY_WRITTEN_HEADER_BYTES = 256 };

// Bytes that are read in order. `read` gives them all or fails.
typedef struct {
    clnet_status (*read)(void *context, void *buffer, size_t bytes);
    void *context;
    int64_t bytes_left;
} cn_npy_source;

typedef struct {
    char kind;         // NumPy's letter: b, i, u or f
    int element_bytes; // of one part, if it is complex
    bool is_complex;
    bool swapped; // not in this machine's byte order
    bool fortran_order;
    cn_shape shape;
} cn_npy_header;

static inline int64_t cn_npy_stride(const cn_npy_header *header) {
    return header->is_complex ? 2 * header->element_bytes : header->element_bytes;
}

// Also checks that the source is long enough for the elements.
clnet_status cn_npy_read_header(cn_npy_source *source, cn_npy_header *header);

// The narrowest type that holds the stored one.
clnet_type cn_npy_natural_type(const cn_npy_header *header);

// Reads what follows the header into `array`, which has its type, shape and memory already.
clnet_status cn_npy_read_elements(cn_npy_source *source, const cn_npy_header *header,
                                  const cn_array *array);

// Returns the header's length.
size_t cn_npy_write_header(clnet_type type, const cn_shape *shape,
                           char header[CN_NPY_WRITTEN_HEADER_BYTES]);

#endif
