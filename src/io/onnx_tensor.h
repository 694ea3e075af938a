// Protocol buffers in files, and the arrays in them. All memory belongs to the arena.
#ifndef CN_IO_ONNX_TENSOR_H
#define CN_IO_ONNX_TENSOR_H

#include "base/arena.h"
#include "graph/shape.h"
#include "io/file.h"

#include <onnx.pb-c.h>

#define CN_ONNX_TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name

enum { CN_ONNX_MOST_NESTING = 64, CN_ONNX_MOST_MESSAGES = 1 << 22, CN_ONNX_MOST_BYTES = INT32_MAX };

// Reads a whole file as one message.
clnet_status cn_onnx_read_message(cn_arena *arena, const char *path,
                                  const ProtobufCMessageDescriptor *descriptor, void *message);

// Protocol buffers give NULL for a text that was left out.
static inline const char *cn_onnx_text(const char *text) {
    return text ? text : "";
}

// One of ONNX's element types.
typedef struct {
    const char *name;
    int bytes;       // in a file; 0 for a type that clnet lacks
    clnet_type type; // that holds it in a graph
    double lowest;   // of an integer type
    double highest;
} cn_onnx_element;

// Fails for a type that clnet lacks.
clnet_status cn_onnx_check_element(int64_t code);

// For codes that passed the check.
const cn_onnx_element *cn_onnx_element_of(int code);

// The code of a type as the first opset names it, such as "FLOAT", or 0.
int cn_onnx_element_named(const char *name);

typedef struct {
    int element;
    cn_shape shape;
    const void *data; // of the element's clnet_type; the message's own bytes where they will do
} cn_onnx_array;

typedef struct {
    const char *model; // its path, which says where external data may lie
    cn_names data;     // the files of external data that have been read
} cn_onnx_files;

// The memory that a tensor of that type and shape takes once it is read; 0 if either is bad.
double cn_onnx_tensor_bytes(int32_t element, size_t rank, const int64_t *dims);

// Also moves external data into the message.
clnet_status cn_onnx_read_tensor(cn_arena *arena, cn_onnx_files *files, Onnx__TensorProto *tensor,
                                 cn_onnx_array *array);
clnet_status cn_onnx_read_sparse(cn_arena *arena, cn_onnx_files *files,
                                 const Onnx__SparseTensorProto *sparse, cn_onnx_array *array);

// Moves a tensor's `bytes` of external data into its raw data.
clnet_status cn_onnx_read_external(cn_arena *arena, cn_onnx_files *files, Onnx__TensorProto *tensor,
                                   int64_t bytes);

// Gives a floating-point tensor new values, rounded to its own type. It may borrow them.
clnet_status cn_onnx_write_tensor(cn_arena *arena, Onnx__TensorProto *tensor, const float *values,
                                  int64_t count);

#endif
