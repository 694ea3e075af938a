// ONNX models: read once, then added to a graph for each set of input shapes. See docs/onnx.md.
#ifndef CN_IO_ONNX_H
#define CN_IO_ONNX_H

#include "front/model.h"

typedef struct cn_onnx cn_onnx;

enum { CN_ONNX_FREE_SIZE = -1, CN_ONNX_ANY_RANK = -1 };

// An input or output, as the file declares it.
typedef struct {
    const char *name;
    clnet_type type; // that holds the file's: f32 for half precision, i32 for int8, and so on
    int rank;        // or CN_ONNX_ANY_RANK
    int64_t sizes[CLNET_MAX_RANK];       // or CN_ONNX_FREE_SIZE
    const char *symbols[CLNET_MAX_RANK]; // the name of a free size, or NULL
    bool is_key;                         // an input whose values decide shapes or axes
    int narrow_element; // of an input whose integers have a smaller range than `type`; else 0
} cn_onnx_port;

typedef struct {
    const cn_onnx_port *inputs;
    int input_count;
    int required_count; // these come first; the rest are initializers that a caller may replace
    const cn_onnx_port *outputs;
    int output_count;
} cn_onnx_ports;

typedef enum {
    CN_ONNX_AS_WRITTEN, // dropout and batch norm do what the file says, as in ONNX Runtime
    CN_ONNX_EVALUATING, // nothing is dropped, and batch norm uses its running statistics
    CN_ONNX_TRAINING,   // the reverse; only for a clnet_model, which has states to update
} cn_onnx_mode;

// Whether the name ends in ".onnx", or the file starts as an ONNX model does.
bool cn_onnx_recognise(const char *path);

// Reads and checks the file and its external data. Messages start with the path.
clnet_status cn_onnx_load(const char *path, cn_onnx **model);
void cn_onnx_destroy(cn_onnx *model);

// Whether the path leads to the model's file, or to one with its external data.
bool cn_onnx_has_file(const cn_onnx *model, const char *path);

// Lasts as long as the model.
const cn_onnx_ports *cn_onnx_ports_of(const cn_onnx *model);

// As "[batch, 3, ?]".
cn_phrase cn_onnx_port_phrase(const cn_onnx_port *port);

// Fails unless the shape has the rank and the fixed sizes that the port declares.
clnet_status cn_onnx_check_shape(const cn_onnx_port *port, const cn_shape *shape);

// Fails if one of these values, of the port's type, lies outside the range of its narrow element.
clnet_status cn_onnx_check_range(const cn_onnx_port *port, const void *values, int64_t count);

// Adds the model to `graph`, with node names as labels, and fills one value for each output.
//
// `inputs` has a value of the port's type for each input, whose shape is checked here. That of a
// key must be a clnet_constant. One that is not required may be CLNET_NO_VALUE. An output may be a
// constant, a view, an input, empty, or the same value as another. The graph borrows the weights,
// so the model must last until the session is created. The graph keeps a failure too.
clnet_status cn_onnx_build(const cn_onnx *model, clnet_graph *graph, cn_onnx_mode mode,
                           const clnet_value *inputs, clnet_value *outputs);

// As clnet_model_load. The file must have one input, whose first axis is free.
clnet_status cn_onnx_import(const char *path, int override_count, clnet_model **model);

#endif
