// An ONNX file in memory, with its names resolved and its nodes in order.
#ifndef CN_IO_ONNX_MODEL_H
#define CN_IO_ONNX_MODEL_H

#include "io/onnx.h"
#include "io/onnx_tensor.h"

enum { CN_ONNX_NONE = -1 };

typedef struct cn_onnx_lowering cn_onnx_lowering;

// The masks have a bit for each input.
typedef struct {
    const char *name;
    clnet_value (*lower)(cn_onnx_lowering *self); // returns the first output
    int fewest_inputs;
    int most_inputs;
    const char *attributes; // of every opset, with spaces between
    int variant;            // tells apart the operators that share a function
    int result;             // the first output's element type; 0 for that of the first input
    unsigned alike;         // inputs of one type
    unsigned keys;          // inputs whose values must be known while building
    unsigned measured;      // inputs of which only the shape or type is used
    unsigned settings;      // inputs that are never weights
} cn_onnx_operator;

typedef struct {
    const char *name;
    int producer;              // a node's place in the file, or CN_ONNX_NONE
    Onnx__TensorProto *stored; // of a dense initializer
    cn_onnx_array array;       // an initializer's values; of an input, only the element type
    bool is_used;              // by an output, however indirectly
    bool is_key;               // its values decide shapes or axes
} cn_onnx_tensor;

typedef struct {
    const Onnx__NodeProto *proto;
    const cn_onnx_operator *op;
    const char *label;
    int input_count;
    int output_count;
    int *inputs; // tensors, or CN_ONNX_NONE for one that is left out
    int *outputs;
    cn_onnx_array value; // the tensor among its attributes
    bool is_used;
    bool keeps_statistics; // a batch norm whose statistics are a model's parameters
} cn_onnx_node;

struct cn_onnx {
    cn_arena arena;
    const char *path;
    cn_onnx_files files;
    Onnx__ModelProto *proto;
    int64_t opset;
    CN_LIST(cn_onnx_tensor) tensors;
    cn_index names; // of tensors
    cn_onnx_node *nodes;
    int node_count;
    int *order; // of nodes, each after those that it reads
    cn_onnx_ports ports;
    int *input_tensors; // by port
    int *output_tensors;
    int *output_elements; // as declared, or 0
};

// The two halves of cn_onnx_load, between which `proto` may be changed. Messages lack the path.
clnet_status cn_onnx_read(const char *path, cn_onnx **model);
clnet_status cn_onnx_resolve(cn_onnx *model);

// Steps of cn_onnx_resolve.
clnet_status cn_onnx_find_operators(cn_onnx *model);
clnet_status cn_onnx_add_inputs(cn_onnx *model);
clnet_status cn_onnx_add_outputs(cn_onnx *model);
clnet_status cn_onnx_add_tensor(cn_onnx *model, cn_onnx_tensor tensor, int *index);

// The tensor of that name, or CN_ONNX_NONE.
int cn_onnx_find(const cn_onnx *model, const char *name);

// Whether a node is this one of ONNX's own operators.
bool cn_onnx_node_is(const Onnx__NodeProto *node, const char *name);

// NULL if the node has none of that name.
const Onnx__AttributeProto *cn_onnx_attribute(const Onnx__NodeProto *node, const char *name);

// The last bit stands for all further inputs.
static inline bool cn_onnx_mask_has(unsigned mask, int input) {
    return mask >> cn_min(input, 31) & 1;
}

// Fails unless the values fit the input ports.
clnet_status cn_onnx_check_inputs(const cn_onnx *model, clnet_graph *graph,
                                  const clnet_value *inputs);

// Builds the model. `values` has one for each tensor, with the inputs and any initializers that
// are replaced set already. In training, `updates` gets the next values of running statistics.
void cn_onnx_lower(const cn_onnx *model, clnet_graph *graph, cn_onnx_mode mode, clnet_value *values,
                   clnet_value *updates);

#endif
