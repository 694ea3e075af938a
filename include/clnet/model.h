// A model is a stack of layers, with their weights once they are trained or loaded.
//
// The builders return nothing. The model keeps its first error, which clnet_model_status and every
// call that uses the model return. One thread uses a model at a time.
#ifndef CLNET_MODEL_H
#define CLNET_MODEL_H

#include <clnet/graph.h>

typedef struct clnet_model clnet_model;

typedef enum clnet_activation {
    CLNET_RELU = 0,
    CLNET_TANH = 1,
    CLNET_SIGMOID = 2,
    CLNET_SOFTPLUS = 3,
    CLNET_GELU = 4, // the exact form, with erf
} clnet_activation;

typedef enum clnet_loss {
    CLNET_LOSS_DEFAULT = 0,       // the model's own, which is cross-entropy unless it was set
    CLNET_LOSS_CROSS_ENTROPY = 1, // of the softmax of the outputs; the mean over examples
    CLNET_LOSS_SQUARED_ERROR = 2, // the mean over examples and outputs
} clnet_loss;

// NULL when out of memory. Every other function takes that as a failed model.
CLNET_API clnet_model *clnet_model_create(void);
CLNET_API void clnet_model_destroy(clnet_model *model);

// Reads a model file. Each override is "NAME=VALUE", for one of the file's parameters.
CLNET_API clnet_status clnet_model_load(const char *path, int override_count,
                                        const char *const *overrides, clnet_model **model);

// The same for a file's text. Files that it names are found from the working directory.
CLNET_API clnet_status clnet_model_parse(const char *json, int override_count,
                                         const char *const *overrides, clnet_model **model);

// The model's first error, which also becomes this thread's last error.
CLNET_API clnet_status clnet_model_status(const clnet_model *model);

// ---- Builders

// The shape of one example. Call it before adding any layer.
CLNET_API void clnet_model_set_input(clnet_model *model, int rank, const int64_t *shape);

// What inputs are multiplied by. Without it, 8-bit data is scaled by 1/255 and other data by 1.
CLNET_API void clnet_model_set_scale(clnet_model *model, double scale);

CLNET_API void clnet_model_set_loss(clnet_model *model, clnet_loss loss);

// Flattens its input. Its parameters are "NAME.weight", [inputs, outputs], and "NAME.bias".
// A NULL name gives "dense1" to the first dense layer, "dense2" to the second, and so on.
CLNET_API void clnet_model_add_dense(clnet_model *model, const char *name, int64_t outputs);

CLNET_API void clnet_model_add_activation(clnet_model *model, clnet_activation activation);

// Reads "relu", "tanh", "sigmoid", "softplus" or "gelu".
CLNET_API clnet_status clnet_activation_from_name(const char *name, clnet_activation *activation);

// Reads "cross_entropy" or "squared_error".
CLNET_API clnet_status clnet_loss_from_name(const char *name, clnet_loss *loss);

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
