// An ONNX file while it is put together. It borrows whatever it is given.
#ifndef CN_IO_ONNX_DRAFT_H
#define CN_IO_ONNX_DRAFT_H

#include "io/onnx_import.h"

typedef struct {
    cn_arena arena;
    const cn_onnx *source; // whose names are taken too, or NULL
    int element;           // the type of the input, and so of constants
    Onnx__ModelProto proto;
    Onnx__GraphProto graph; // with room for the nodes that are added
    cn_index taken;         // names
} cn_onnx_draft;

#define CN_DRAFT_COPY(draft, items, count)                                                         \
    cn_arena_copy(&(draft)->arena, items, (size_t)(count), sizeof(__typeof__(*(items))))

// Appends a node. Its output is `*name`, made unique.
clnet_status cn_draft_node(cn_onnx_draft *draft, const char *type, int input_count,
                           char *const *inputs, char **name);

// Gives the latest node a copy of the attribute.
clnet_status cn_draft_attribute(cn_onnx_draft *draft, const char *name, int type,
                                Onnx__AttributeProto attribute);

// A new tensor, whose values may be borrowed.
clnet_status cn_draft_tensor(cn_onnx_draft *draft, const cn_shape *shape, const float *values,
                             Onnx__TensorProto **tensor);

// A Constant node, since an initializer would be trained next time.
clnet_status cn_draft_constant(cn_onnx_draft *draft, const cn_shape *shape, const float *values,
                               char **name);

// Adds four nodes, and replaces the name `*x` with that of the standardised x.
clnet_status cn_draft_standardise(cn_onnx_draft *draft, const cn_preparation *wanted, char **x);

// Puts the model's settings and legend into the metadata.
clnet_status cn_draft_describe(cn_onnx_draft *draft, const clnet_model *model);

// It is one file unless that would exceed `most_bytes`.
clnet_status cn_draft_write(cn_onnx_draft *draft, const char *path, size_t most_bytes);

#endif
