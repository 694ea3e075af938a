// The parts of a clnet_inference, for the files that implement it.
#ifndef CN_JOBS_INFERENCE_H
#define CN_JOBS_INFERENCE_H

#include "io/onnx.h"

#include <clnet/infer.h>

// Each holds its own copy of the weights on the device.
enum { CN_KEPT_CALLS = 4 };

// The model, compiled for one set of input shapes and keys.
typedef struct {
    cn_arena arena;
    clnet_session *session;
    const clnet_array **inputs; // by port, and NULL for one left out; only a key's has data
    cn_ints uploaded;           // the ports of the graph's inputs
    const void **uploads;       // room for the addresses of their data
    clnet_named_array *outputs; // by port
    void **downloads;           // by probe
} cn_call;

struct clnet_inference {
    cn_arena arena;
    clnet_device *device;
    clnet_session_options options;
    const char *place; // for messages

    cn_onnx *onnx; // or else `model`
    const clnet_model *model;
    clnet_model *own_model;
    cn_onnx_ports ports;
    cn_index input_names;

    const clnet_array **given;    // by port, during a call
    cn_call calls[CN_KEPT_CALLS]; // the latest first
    int call_count;
    const clnet_named_array *outputs; // of the latest call, unless it failed
    clnet_report totals;              // without what the sessions in `calls` count themselves
    cn_arena file_arrays;
};

// The port of that name, or an error that lists the inputs.
clnet_status cn_inference_find_input(const clnet_inference *inference, const char *name, int *port);

// Whether the call was made for arrays like those in `given`.
bool cn_call_suits(const cn_call *call, const clnet_inference *inference);

// Checks `given`, and fills `graph` and all of `call` but its session and the room for outputs.
clnet_status cn_call_describe(cn_call *call, const clnet_inference *inference, clnet_graph *graph);

// The array's shape, after checking its type, rank and sizes.
clnet_status cn_array_check(const clnet_array *array, cn_shape *shape);

clnet_array cn_array_of(clnet_type type, const cn_shape *shape, const void *data);

// Fails unless the model is sound and has all its weights.
clnet_status cn_model_check_trained(const clnet_model *model);

// As cn_output_check, and refuses one of the model's own files.
clnet_status cn_check_outputs_file(const char *path, bool is_the_models);

#endif
