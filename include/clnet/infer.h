// Running a trained model on named arrays, and scoring it on a data set. See docs/inference.md.
#ifndef CLNET_INFER_H
#define CLNET_INFER_H

#include <clnet/data.h>
#include <clnet/model.h>
#include <clnet/session.h>

#define CLNET_FREE_SIZE (-1) // of an axis whose size each call decides
#define CLNET_ANY_RANK (-1)  // of a port that declares no shape

// A model that is ready to be called on one device. The device must outlive it. One thread uses it
// at a time.
typedef struct clnet_inference clnet_inference;

typedef struct clnet_named_array {
    const char *name;
    clnet_array array;
} clnet_named_array;

// An input or output, as the model declares it. The caller sets `size`.
typedef struct clnet_port {
    size_t size;
    const char *name; // lasts as long as the clnet_inference
    clnet_type type;
    int rank;                      // or CLNET_ANY_RANK
    int64_t shape[CLNET_MAX_RANK]; // each a size or CLNET_FREE_SIZE
    bool optional;                 // an input that has a value of its own in the model
    bool decides_shapes;           // an input for each value of which there is a plan
} clnet_port;

typedef struct clnet_inference_options {
    size_t size;
    uint64_t seed;
    clnet_schedule schedule;
    clnet_profile *profile;
} clnet_inference_options;

// Reads an ONNX file, or a JSON model that has weights. Nothing is compiled before the first call.
CLNET_API clnet_status clnet_inference_load(clnet_device *device, const char *path,
                                            const clnet_inference_options *options,
                                            clnet_inference **inference);

// The same for a model in memory, which must outlive it and stay unchanged. Its input is "x", f32
// or u8 and scaled as in training, and its output "y". The first axis of each counts examples.
CLNET_API clnet_status clnet_inference_create(clnet_device *device, const clnet_model *model,
                                              const clnet_inference_options *options,
                                              clnet_inference **inference);

CLNET_API void clnet_inference_destroy(clnet_inference *inference);

// Whether `path` leads to a file that the model or its weights were read from.
CLNET_API bool clnet_inference_has_file(const clnet_inference *inference, const char *path);

// The counts are 0 for NULL.
CLNET_API int clnet_inference_input_count(const clnet_inference *inference);
CLNET_API int clnet_inference_output_count(const clnet_inference *inference);
CLNET_API clnet_status clnet_inference_describe_input(const clnet_inference *inference, int index,
                                                      clnet_port *port);
CLNET_API clnet_status clnet_inference_describe_output(const clnet_inference *inference, int index,
                                                       clnet_port *port);

// One call: uploads the inputs, which may come in any order, runs, and downloads the outputs.
// `outputs` then points at one array for each of the model's outputs, in its order. They last until
// the next call, and may be its inputs. The first call with new shapes plans and compiles.
CLNET_API clnet_status clnet_inference_run(clnet_inference *inference, int input_count,
                                           const clnet_named_array *inputs,
                                           const clnet_named_array **outputs);

// Totals over all calls so far, which are its steps.
CLNET_API clnet_status clnet_inference_report(const clnet_inference *inference,
                                              clnet_report *report);

// Plans a call without compiling. Only inputs that decide shapes need data. One that is left out
// has its declared shape, with 1 for each free size. Free the text with clnet_text_destroy.
CLNET_API clnet_status clnet_inference_plan(clnet_inference *inference, int input_count,
                                            const clnet_named_array *inputs,
                                            clnet_plan_format format, char **text);

// Reads an .npz, or for a model with one input an .npy, and converts each array to its input's
// type. The arrays last until this is called again.
CLNET_API clnet_status clnet_inference_read_inputs(clnet_inference *inference, const char *path,
                                                   int *input_count,
                                                   const clnet_named_array **inputs);

// Writes the latest call's outputs as an .npz. On failure the earlier file stays.
CLNET_API clnet_status clnet_inference_save_outputs(const clnet_inference *inference,
                                                    const char *path);

// ---- Scoring

typedef struct clnet_evaluate_options {
    size_t size;
    int64_t batch;         // at most; default 128
    int64_t spiking_steps; // time steps for each example; 0 runs neurons as rates
    bool crop;             // cut larger images to the model's input, at the centre
    double scale;          // what inputs are multiplied by; default as in training
    uint64_t seed;
    clnet_schedule schedule;
    clnet_profile *profile;
    const char *out; // a .csv, .tsv or .npz of the outputs: checked first, written if interrupted
    clnet_progress_callback on_progress;
    void *context;
    float *outputs;   // room for [test examples][clnet_model_output_elements], or NULL
    int32_t *classes; // room for a class number each, or NULL; -1 in a fit of numbers and for NaN
} clnet_evaluate_options;

// The caller sets `size`.
typedef struct clnet_score {
    size_t size;
    int64_t examples;
    double accuracy; // from 0 to 1; NaN when fitting numbers, not classes
    double loss;     // the mean of the model's own
} clnet_score;

// Scores a trained model on the data's test part. `report` may be NULL; its steps are batches, or
// with spikes time steps. On CLNET_INTERRUPTED the score is that of the examples so far. A table
// with no targets is only predicted for, and its accuracy and loss are NaN.
CLNET_API clnet_status clnet_evaluate(clnet_device *device, const clnet_model *model,
                                      const clnet_data *data, const clnet_evaluate_options *options,
                                      clnet_score *score, clnet_report *report);

#endif
