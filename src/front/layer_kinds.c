// The table of layer kinds, and adding a layer of any of them to a model.
#include "front/layer.h"

#include "base/sized.h"
#include "front/network.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST_NAME = 100, MOST_LAYERS = 10000 };

static const cn_layer_kind *const kinds[] = {
    &cn_dense_kind,
    &cn_conv_kind,
    &cn_max_pool_kind,
    &cn_average_pool_kind,
    &cn_flatten_kind,
    &cn_dropout_kind,
    &cn_batch_norm_kind,
    &cn_local_response_norm_kind,
    // Spiking:
    &cn_neurons_kind,
    &cn_recurrent_lif_kind,
};

const char *const cn_initializer_names[] = {
    [CLNET_INIT_PYTORCH] = "pytorch", [CLNET_INIT_GLOROT] = "glorot", [CLNET_INIT_HE] = "he"};

static const cn_layer_kind *kind_at(int index) {
    const int count = sizeof kinds / sizeof(const cn_layer_kind *);
    return index < count ? kinds[index] : cn_activation_kind(index - count);
}

clnet_status cn_layer_kind_find(const char *type, const cn_layer_kind **kind) {
    cn_suggestion suggestion = {.given = type};
    cn_phrase known = {""};
    for (int i = 0; (*kind = kind_at(i)); i++) {
        if (strcmp((*kind)->type, type) == 0)
            return CLNET_OK;
        cn_suggestion_consider(&suggestion, (*kind)->type);
        known = cn_phrase_of("%s%s%s", known.text, i ? ", " : "; the types are ", (*kind)->type);
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "no layer type \"%s\"%s", type,
                   suggestion.best ? cn_suggestion_phrase(&suggestion).text : known.text);
}

// ---- Settings

static clnet_status check_axes(const int64_t *axes, int64_t least) {
    for (int axis = 0; axis < CLNET_MAX_WINDOW_RANK; axis++)
        if (axes[axis] < least || axes[axis] > INT32_MAX)
            return CN_FAIL(CLNET_ERROR_INPUT, "it cannot be %" PRId64, axes[axis]);
    return CLNET_OK;
}

static clnet_status check_number(double value, bool positive) {
    if (isfinite(value) && (value >= 0 || !positive))
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "it must be %s, not %g", positive ? "positive" : "finite",
                   value);
}

static clnet_status own_text(clnet_model *model, const char **text) {
    if (!*text)
        return CLNET_OK;
    *text = cn_arena_string(&model->arena, *text);
    return *text ? CLNET_OK : CLNET_ERROR_MEMORY;
}

// Checks one field against its type, and copies what it points at.
static clnet_status adopt_field(clnet_model *model, const cn_layer_field *field, char *settings) {
    void *place = settings + field->offset;
    switch (field->type) {
    case CN_FIELD_COUNT:
        if (*(int64_t *)place < field->required)
            return CN_FAIL(CLNET_ERROR_INPUT, "it must be at least 1, not %" PRId64,
                           *(int64_t *)place);
        break;
    case CN_FIELD_NUMBER: return check_number(*(double *)place, false);
    case CN_FIELD_POSITIVE: return check_number(*(double *)place, true);
    case CN_FIELD_FLAG:
    case CN_FIELD_UNLESS: break;
    case CN_FIELD_TEXT:
    case CN_FIELD_STATEMENTS: return own_text(model, place);
    case CN_FIELD_AXES: return check_axes(place, 0);
    case CN_FIELD_PADDING: return check_axes(place, CLNET_PADDING_SAME);
    case CN_FIELD_INITIALIZER:
        if (*(unsigned *)place >= CN_COUNT(cn_initializer_names))
            return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_initializer", *(int *)place);
        break;
    case CN_FIELD_PARAMETERS:
        cn_network_own_parameters(model->neurons, *(int *)place,
                                  (void *)(settings + field->items_offset));
        return cn_network_status(model->neurons);
    }
    return CLNET_OK;
}

static clnet_status name_layer(clnet_model *model, cn_layer *layer) {
    cn_layer_head *head = layer->settings;
    CN_TRY(own_text(model, &head->name));
    int number = 1;
    CN_EACH (earlier, model->layers)
        number += earlier->kind == layer->kind;
    layer->name =
        head->name ? head->name : cn_arena_format(&model->arena, "%s%d", layer->kind->type, number);
    if (!layer->name)
        return CLNET_ERROR_MEMORY;
    // Parameters become members of a zip archive, under these names.
    if (!*layer->name || strlen(layer->name) > LONGEST_NAME || strpbrk(layer->name, "/\\"))
        return CN_FAIL(CLNET_ERROR_INPUT, "a layer's name has 1 to %d characters and no slash",
                       LONGEST_NAME);
    return CLNET_OK;
}

static clnet_status prepare(clnet_model *model, cn_layer *layer) {
    CN_EACH_FIELD (field, layer->kind)
        CN_TRY(cn_error_at(adopt_field(model, field, layer->settings), "%s", field->key));
    if (layer->kind->prepare)
        CN_TRY(layer->kind->prepare(model, layer));
    if (cn_shape_elements(&layer->output) == CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INPUT, "its output of shape %s is too large for any device",
                       cn_shape_phrase(&layer->output).text);
    return CLNET_OK;
}

static clnet_status add_layer(clnet_model *model, const cn_layer_kind *kind, const void *given) {
    if (model->imported.source)
        return CN_FAIL(CLNET_ERROR_INPUT, "layers cannot be added to an imported model");
    if (!model->has_input)
        return CN_FAIL(CLNET_ERROR_INPUT, "set the input's shape before adding any layer");
    if (model->layers.count == MOST_LAYERS)
        return CN_FAIL(CLNET_ERROR_INPUT, "a model has at most %d layers", MOST_LAYERS);
    cn_layer layer = {.kind = kind,
                      .settings = cn_arena_allocate(&model->arena, 1, kind->size),
                      .input = cn_model_last_shape(model),
                      .output = cn_model_last_shape(model),
                      .first_parameter = model->parameters.count};
    if (!layer.settings)
        return CLNET_ERROR_MEMORY;
    CN_TRY(cn_sized_read(layer.settings, kind->size, given, "the layer"));
    CN_TRY(name_layer(model, &layer));
    model->ends_in_softmax = false;
    CN_TRY(cn_error_at(prepare(model, &layer), "layer \"%s\"", layer.name));
    model->outputs = cn_shape_elements(&layer.output);
    if (model->outputs != model->legend.classes.count)
        model->legend.classes = (cn_names){0}; // they named the old outputs
    return CN_PUSH(&model->arena, model->layers, layer);
}

void cn_model_add(clnet_model *model, const cn_layer_kind *kind, const void *given) {
    if (cn_model_is_sound(model))
        cn_first_error_keep(&model->error, add_layer(model, kind, given));
}

// ---- Parameters

clnet_status cn_layer_add_parameter(clnet_model *model, const cn_layer *layer,
                                    cn_parameter parameter) {
    parameter.name = cn_arena_format(&model->arena, "%s.%s", layer->name, parameter.name);
    if (!parameter.name)
        return CLNET_ERROR_MEMORY;
    if (clnet_model_parameter_shape(model, parameter.name, NULL) >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "there is already a layer named \"%s\"", layer->name);
    if (cn_shape_elements(&parameter.shape) == CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INPUT, "\"%s\" of shape %s is too large for any device",
                       parameter.name, cn_shape_phrase(&parameter.shape).text);
    return CN_PUSH(&model->arena, model->parameters, parameter);
}

clnet_status cn_layer_add_weights(clnet_model *model, const cn_layer *layer,
                                  cn_layer_weights weights) {
    cn_parameter weight = {.name = "weight", .shape = weights.shape};
    cn_parameter bias = {.name = "bias", .shape = CN_SHAPE(weights.biases)};
    switch (weights.init) {
    case CLNET_INIT_PYTORCH: weight.bound = bias.bound = 1 / sqrt(weights.fan_in); break;
    case CLNET_INIT_GLOROT: weight.bound = sqrt(6 / (weights.fan_in + weights.fan_out)); break;
    case CLNET_INIT_HE: weight.bound = sqrt(6 / weights.fan_in); break;
    }
    CN_TRY(cn_layer_add_parameter(model, layer, weight));
    return weights.biases ? cn_layer_add_parameter(model, layer, bias) : CLNET_OK;
}
