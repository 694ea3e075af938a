// Layered models: what the builders record, and the graph that it becomes.
#ifndef CN_FRONT_MODEL_H
#define CN_FRONT_MODEL_H

#include "front/legend.h"
#include "front/preparation.h"
#include "graph/build.h"

#include <clnet/model.h>

typedef struct {
    const char *name;
    cn_shape shape;
    double bound; // first values are uniform in centre + [-bound, bound)
    double centre;
    float *values;     // on the heap; NULL until they are set
    bool is_statistic; // a running mean or variance: it takes no gradient, and the model updates it
} cn_parameter;

typedef struct {
    const struct cn_layer_kind *kind;
    const char *name;
    void *settings;      // the kind's own struct, in the model's memory
    const void *derived; // whatever else the kind worked out from them
    cn_shape input;      // of one example
    cn_shape output;
    int first_parameter;
} cn_layer;

typedef enum {
    CN_MODEL_TRAINING,   // dropout drops, and batch norm uses the batch and updates its statistics
    CN_MODEL_EVALUATING, // neurons give rates
    CN_MODEL_SPIKING,    // as evaluating, but a step is a time step, and neurons keep state
} cn_model_mode;

// What stands in for the layers of a model that was read from another format.
typedef struct {
    void *source; // NULL in a model of layers
    // As cn_model_apply.
    clnet_value (*apply)(const void *source, clnet_graph *graph, const clnet_value *states,
                         clnet_value x, cn_model_mode mode);
    // Writes the file again, with the model's values.
    clnet_status (*save)(const void *source, const clnet_model *model, const char *path);
    void (*destroy)(void *source);
} cn_imported;

struct clnet_model {
    cn_arena arena;
    const char *source;    // the file's path, or NULL
    cn_names weight_files; // that its values were read from, other than `source`
    bool has_input;
    cn_shape input; // of one example
    int64_t outputs;
    double scale; // 0 unless it was set
    clnet_loss loss;
    clnet_network *neurons; // holds only dt, neuron types, and the numbers that those may name
    double output_synapse;  // 0 unless it was set
    CN_LIST(cn_layer) layers;
    CN_LIST(cn_parameter) parameters;
    cn_preparation preparation;
    cn_legend legend;
    cn_imported imported;
    bool ends_in_softmax; // which cn_model_apply leaves out
    cn_first_error error;
};

// Whether a builder may go ahead.
static inline bool cn_model_is_sound(const clnet_model *model) {
    return model && model->error.status == CLNET_OK;
}

// The shape of one example after the layers so far.
static inline cn_shape cn_model_last_shape(const clnet_model *model) {
    return model->layers.count ? model->layers.items[model->layers.count - 1].output : model->input;
}

bool cn_model_has_neurons(const clnet_model *model);
clnet_status cn_model_check_neuron_types(clnet_model *model);

// NULL for CLNET_LOSS_DEFAULT.
const char *cn_loss_name(clnet_loss loss);

// Refuses a number that is none of the enum.
clnet_status cn_loss_check(clnet_loss loss);

// Room on the heap for all of a model's values, so that they can replace the old ones at once.
typedef struct {
    float **values; // by parameter
    int count;
} cn_weights;

// Free `weights` whether or not this succeeds.
clnet_status cn_weights_create(const clnet_model *model, cn_weights *weights);
void cn_weights_swap(cn_weights *weights, clnet_model *model);
void cn_weights_free(cn_weights *weights);

// The index of the first value that is infinite or NaN, or -1.
int64_t cn_first_not_finite(const float *values, int64_t count);

// Fails unless the parameter has values.
clnet_status cn_parameter_check_set(const cn_parameter *parameter);

// The first values that cn_model_add_states gives a parameter that has none, as the first draws of
// a graph with this seed.
void cn_parameter_draw(const clnet_model *model, int index, uint64_t seed, float *values);

// Adds one state for each parameter, under its name, and returns them in the graph's memory.
clnet_value *cn_model_add_states(clnet_graph *graph, const clnet_model *model);

// The outputs, [examples, outputs], for the inputs x, whose first axis counts examples. Effects go
// to the current routine.
clnet_value cn_model_apply(clnet_graph *graph, const clnet_model *model, const clnet_value *states,
                           clnet_value x, cn_model_mode mode);

// One time step with spikes, whose outputs have been through the model's lowpass. `time_step` is an
// i64 scalar that counts the steps for which x has been shown, and at 0 all state starts afresh.
clnet_value cn_model_apply_spiking(clnet_graph *graph, const clnet_model *model,
                                   const clnet_value *states, clnet_value x, clnet_value time_step);

#endif
