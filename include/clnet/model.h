// A model is a stack of layers, with their weights once they are trained or loaded.
//
// The builders copy what they are given, and return nothing. The model keeps its first error, which
// clnet_model_status and every call that uses the model return. One thread uses a model at a time.
// docs/layers.md gives each layer's formula and parameters.
#ifndef CLNET_MODEL_H
#define CLNET_MODEL_H

#include <clnet/network.h>

typedef struct clnet_model clnet_model;

typedef enum clnet_activation {
    CLNET_RELU = 0,
    CLNET_TANH = 1,
    CLNET_SIGMOID = 2,
    CLNET_SOFTPLUS = 3,
    CLNET_GELU = 4,       // the exact form, with erf
    CLNET_LEAKY_RELU = 5, // with the slope 0.01 below 0
    CLNET_ELU = 6,
    CLNET_SILU = 7,
    CLNET_RELU6 = 8,
    CLNET_HARDSWISH = 9,
    CLNET_SOFTMAX = 10, // over the channels
} clnet_activation;

typedef enum clnet_loss {
    CLNET_LOSS_DEFAULT = 0,       // the model's own, which is cross-entropy unless it was set
    CLNET_LOSS_CROSS_ENTROPY = 1, // of the softmax of the outputs; the mean over examples
    CLNET_LOSS_SQUARED_ERROR = 2, // the mean over examples and outputs
} clnet_loss;

// NULL when out of memory. Every other function takes that as a failed model.
CLNET_API clnet_model *clnet_model_create(void);
CLNET_API void clnet_model_destroy(clnet_model *model);

// Reads a model file, or what clnet_model_save wrote. Each override is "NAME=VALUE", for one of the
// file's parameters.
CLNET_API clnet_status clnet_model_load(const char *path, int override_count,
                                        const char *const *overrides, clnet_model **model);

// The same for a file's text. Files that it names are found from the working directory.
CLNET_API clnet_status clnet_model_parse(const char *json, int override_count,
                                         const char *const *overrides, clnet_model **model);

// Writes all that clnet_model_load needs to make the model again. A model from ONNX goes out as
// ONNX. Layers go to "NAME.json" with "NAME.weights.npz" beside it, to "NAME.onnx" unless they
// are neurons, or under any other ending to one .npz that carries the layers as its comment.
CLNET_API clnet_status clnet_model_save(const clnet_model *model, const char *path);

// Fails, with the cause, unless the model could be saved there once it has weights.
CLNET_API clnet_status clnet_model_check_save(const clnet_model *model, const char *path);

// Whether `path` leads to a file that the model or its weights were read from.
CLNET_API bool clnet_model_has_file(const clnet_model *model, const char *path);

// The model's first error, which also becomes this thread's last error.
CLNET_API clnet_status clnet_model_status(const clnet_model *model);

// The elements of one example's output. 0 for NULL.
CLNET_API int64_t clnet_model_output_elements(const clnet_model *model);

// The name of an output's class, from the data that the model was trained on. It is UTF-8 that
// lasts as long as the model, or NULL if there is none.
CLNET_API const char *clnet_model_class_name(const clnet_model *model, int index);

// ---- Builders

// The shape of one example, with any channels first. Call it before adding any layer.
CLNET_API void clnet_model_set_input(clnet_model *model, int rank, const int64_t *shape);

// What inputs are multiplied by. Without it, 8-bit data is scaled by 1/255 and other data by 1.
CLNET_API void clnet_model_set_scale(clnet_model *model, double scale);

CLNET_API void clnet_model_set_loss(clnet_model *model, clnet_loss loss);

// Reads "cross_entropy" or "squared_error".
CLNET_API clnet_status clnet_loss_from_name(const char *name, clnet_loss *loss);

// ---- Layers. One with no name is called after its type and number: "dense1", "conv2" and so on.

typedef enum clnet_initializer {
    CLNET_INIT_PYTORCH = 0, // weights and biases uniform within 1 / sqrt(fan in)
    CLNET_INIT_GLOROT = 1,  // weights within sqrt(6 / (fan in + fan out)), and biases 0
    CLNET_INIT_HE = 2,      // weights within sqrt(6 / fan in), and biases 0
} clnet_initializer;

// Flattens its input. Its parameters are "NAME.weight", [inputs, outputs], and "NAME.bias".
typedef struct clnet_dense_layer {
    size_t size;
    const char *name;
    int64_t outputs;
    bool no_bias;
    clnet_initializer init;
} clnet_dense_layer;

// As an axis's padding: whatever gives ceil(size / stride) results, with the odd element after.
#define CLNET_PADDING_SAME (-1)

// Slides over the one to three axes that follow the channels. Each array has a number for each.
// Its parameters are "NAME.weight", [outputs, inputs / groups, kernel...], and "NAME.bias".
typedef struct clnet_conv_layer {
    size_t size;
    const char *name;
    int64_t outputs; // channels
    int64_t kernel[CLNET_MAX_WINDOW_RANK];
    int64_t stride[CLNET_MAX_WINDOW_RANK];   // default 1
    int64_t padding[CLNET_MAX_WINDOW_RANK];  // zeros at each end
    int64_t dilation[CLNET_MAX_WINDOW_RANK]; // default 1
    int64_t groups;                          // default 1
    bool no_bias;
    clnet_initializer init;
} clnet_conv_layer;

typedef struct clnet_pool_layer {
    size_t size;
    const char *name;
    int64_t kernel[CLNET_MAX_WINDOW_RANK];
    int64_t stride[CLNET_MAX_WINDOW_RANK];   // default: the kernel
    int64_t padding[CLNET_MAX_WINDOW_RANK];  // at most half of the kernel
    int64_t dilation[CLNET_MAX_WINDOW_RANK]; // default 1
    bool global;                             // one window over everything, in place of the above
    bool exclude_padding;                    // from the count that an average is divided by
} clnet_pool_layer;

// Its parameters are "NAME.weight", "NAME.bias", "NAME.running_mean" and "NAME.running_var".
typedef struct clnet_batch_norm_layer {
    size_t size;
    const char *name;
    double epsilon;  // default 1e-5
    double momentum; // the share of each batch in the running statistics; default 0.1
} clnet_batch_norm_layer;

// x / (k + alpha * the mean of x^2 over `channels` neighbouring channels) ^ beta.
typedef struct clnet_local_response_norm_layer {
    size_t size;
    const char *name;
    int64_t channels; // default 5
    double alpha;     // default 1e-4
    double beta;      // default 0.75
    double k;         // default 1
} clnet_local_response_norm_layer;

// A neuron for each element, which gives its rate except when the model runs with spikes.
typedef struct clnet_neuron_layer {
    size_t size;
    const char *name;
    const char *neuron; // the name of a neuron type; default "lif"
    int parameter_count;
    const clnet_parameter *parameters; // of the neuron type, such as "amplitude"
    double max_rate;  // in Hz, at the input 1; without it, the input is the current
    double intercept; // the input at which firing starts; needs `max_rate`
    double smoothing; // the width of a softplus at the threshold; default 0.02 for LIF, else none
    double synapse;   // with spikes, the seconds of a lowpass on the output; default none
    const char *initial_state; // statements that change how the neuron type's state starts
} clnet_neuron_layer;

// The first is short for the second with a name, which may be NULL, and a size.
CLNET_API void clnet_model_add_dense(clnet_model *model, const char *name, int64_t outputs);
CLNET_API void clnet_model_add_dense_layer(clnet_model *model, const clnet_dense_layer *layer);
CLNET_API void clnet_model_add_conv(clnet_model *model, const clnet_conv_layer *layer);
CLNET_API void clnet_model_add_max_pool(clnet_model *model, const clnet_pool_layer *layer);
CLNET_API void clnet_model_add_average_pool(clnet_model *model, const clnet_pool_layer *layer);
CLNET_API void clnet_model_add_flatten(clnet_model *model);

// In training, zeroes that share of the elements and scales up the rest.
CLNET_API void clnet_model_add_dropout(clnet_model *model, double rate);

CLNET_API void clnet_model_add_batch_norm(clnet_model *model, const clnet_batch_norm_layer *layer);
CLNET_API void clnet_model_add_local_response_norm(clnet_model *model,
                                                   const clnet_local_response_norm_layer *layer);

CLNET_API void clnet_model_add_activation(clnet_model *model, clnet_activation activation);
CLNET_API void clnet_model_add_leaky_relu(clnet_model *model, double slope);

// Reads "relu", "leaky_relu" and so on.
CLNET_API clnet_status clnet_activation_from_name(const char *name, clnet_activation *activation);

// ---- Neurons

// Call these two before adding the layers that need them. The default time step is 0.001 seconds.
CLNET_API void clnet_model_set_dt(clnet_model *model, double dt);
CLNET_API void clnet_model_add_neuron_type(clnet_model *model, const clnet_neuron_type *type);

CLNET_API void clnet_model_add_neurons(clnet_model *model, const clnet_neuron_layer *layer);

// With spikes, the outputs go through a lowpass of `tau` seconds. Without one, they are averaged.
CLNET_API void clnet_model_set_output_synapse(clnet_model *model, double tau);

// LIF neurons that read a sequence, [steps, features], and are trained through time. Its parameters
// are "NAME.weight", "NAME.bias" and "NAME.recurrent_weight". See docs/recurrent.md.
typedef struct clnet_recurrent_lif_layer {
    size_t size;
    const char *name;
    int64_t outputs;      // neurons
    double tau;           // of the membrane, in seconds; default 0.02
    double sharpness;     // of the surrogate gradient; default 10
    int64_t average_last; // steps whose mean spikes are the output; default: output every spike
    bool no_recurrence;
    clnet_initializer init;
} clnet_recurrent_lif_layer;

CLNET_API void clnet_model_add_recurrent_lif(clnet_model *model,
                                             const clnet_recurrent_lif_layer *layer);

// ---- Parameters. Those that have no values when training starts are drawn from its seed.

CLNET_API int clnet_model_parameter_count(const clnet_model *model);

// NULL if there is no such parameter. The name lasts as long as the model.
CLNET_API const char *clnet_model_parameter_name(const clnet_model *model, int index);

// Returns the parameter's rank, or -1 if there is none of that name. `shape` may be NULL.
CLNET_API int clnet_model_parameter_shape(const clnet_model *model, const char *name,
                                          int64_t shape[CLNET_MAX_RANK]);

// Copy a parameter's values in and out. `count` is its number of elements.
CLNET_API clnet_status clnet_model_write(clnet_model *model, const char *name, const float *values,
                                         size_t count);
CLNET_API clnet_status clnet_model_read(const clnet_model *model, const char *name, float *values,
                                        size_t count);

// An .npz with one array for each parameter, under its name. A failed load changes nothing.
CLNET_API clnet_status clnet_model_load_weights(clnet_model *model, const char *path);
CLNET_API clnet_status clnet_model_save_weights(const clnet_model *model, const char *path);

#endif
