// Kinds of layer. Each describes its settings once, and the builders, the JSON reader and the JSON
// writer all work from that description. To add one, list it in layer_kinds.c.
#ifndef CN_FRONT_LAYER_H
#define CN_FRONT_LAYER_H

#include "front/model.h"

#include <stddef.h>

// Each is named for what a file may hold. In the struct, zero stands for the default.
typedef enum {
    CN_FIELD_COUNT,       // int64_t, from 1
    CN_FIELD_NUMBER,      // double, finite
    CN_FIELD_POSITIVE,    // double
    CN_FIELD_FLAG,        // bool
    CN_FIELD_UNLESS,      // bool, which holds the opposite of the file's
    CN_FIELD_TEXT,        // const char *
    CN_FIELD_STATEMENTS,  // const char *, which a file may give as a list of lines
    CN_FIELD_AXES,        // int64_t[CLNET_MAX_WINDOW_RANK], from 1
    CN_FIELD_PADDING,     // likewise, from 0 or CLNET_PADDING_SAME
    CN_FIELD_INITIALIZER, // clnet_initializer
    CN_FIELD_PARAMETERS,  // an int, and the const clnet_parameter * at `items_offset`
} cn_field_type;

typedef struct {
    const char *key;
    cn_field_type type;
    size_t offset;
    bool required;
    double usual; // for a NUMBER that a file leaves out, where 0 is a value of its own
    size_t items_offset;
} cn_layer_field;

#define CN_FIELD(settings, member, field_type)                                                     \
    .key = #member, .type = CN_FIELD_##field_type, .offset = offsetof(settings, member)

// How every kind's settings start.
typedef struct {
    size_t size;
    const char *name;
} cn_layer_head;

typedef struct {
    clnet_graph *graph;
    const clnet_model *model;
    const cn_layer *layer;
    const clnet_value *parameters; // the layer's own, in the order that it added them
    cn_model_mode mode;
    clnet_value time_step; // when spiking, as cn_model_apply_spiking has it
} cn_layer_use;

enum { CN_MOST_LAYER_FIELDS = 16 };

typedef struct cn_layer_kind {
    const char *type;
    size_t size;                                 // of its settings
    cn_layer_field fields[CN_MOST_LAYER_FIELDS]; // besides the name; they end at a NULL key
    // Checks the settings, fills in their defaults, adds the parameters and sets `output`, which
    // starts as `input`. The fields are already within what their types allow. May be NULL.
    clnet_status (*prepare)(clnet_model *model, cn_layer *layer);
    // From [examples, input...] to [examples, output...].
    clnet_value (*apply)(const cn_layer_use *use, clnet_value x);
    const char *formula; // of an activation, in x
    bool has_neurons;
} cn_layer_kind;

#define CN_EACH_FIELD(field, kind)                                                                 \
    for (const cn_layer_field *(field) = (kind)->fields;                                           \
         (field) < (kind)->fields + CN_MOST_LAYER_FIELDS && (field)->key; (field)++)

extern const cn_layer_kind cn_dense_kind, cn_conv_kind, cn_max_pool_kind, cn_average_pool_kind,
    cn_flatten_kind, cn_dropout_kind, cn_batch_norm_kind, cn_local_response_norm_kind,
    cn_neurons_kind, cn_recurrent_lif_kind;

// NULL if there is no such activation.
const cn_layer_kind *cn_activation_kind(int activation);

clnet_status cn_layer_kind_find(const char *type, const cn_layer_kind **kind);

// What every builder of a layer does. `given` is a struct of the kind's settings, or NULL.
void cn_model_add(clnet_model *model, const cn_layer_kind *kind, const void *given);

// ---- For `prepare`

extern const char *const cn_initializer_names[CLNET_INIT_HE + 1];

// Adds a parameter called "LAYER.NAME", where `parameter` has the NAME.
clnet_status cn_layer_add_parameter(clnet_model *model, const cn_layer *layer,
                                    cn_parameter parameter);

typedef struct {
    cn_shape shape;
    double fan_in;
    double fan_out;
    int64_t biases; // 0 for none
    clnet_initializer init;
} cn_layer_weights;

// Adds "LAYER.weight" and "LAYER.bias".
clnet_status cn_layer_add_weights(clnet_model *model, const cn_layer *layer,
                                  cn_layer_weights weights);

// ---- For `apply`

// x as [examples, example...].
clnet_value cn_reshape_examples(clnet_graph *graph, clnet_value x, cn_shape example);

// A vector with an element for each channel, in a shape that broadcasts against the layer's output.
clnet_value cn_along_channels(const cn_layer_use *use, clnet_value vector);

// A name for the state of `owner` that is the current routine's own, since batch sizes differ.
cn_phrase cn_routine_state_name(const clnet_graph *graph, const char *owner);

// x through a lowpass of `tau` seconds that restarts with the time steps. 0 gives the mean so far.
clnet_value cn_layer_filter(const cn_layer_use *use, const char *owner, clnet_value x, double tau);

#endif
