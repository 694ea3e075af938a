// Reads one layer of any kind, by the fields that the kind lists.
#include "io/json_model.h"

#include "front/layer.h"
#include "front/network_neurons.h"
#include "io/json_network.h"

#include <string.h>

typedef struct {
    const cn_layer_field *field;
    char *settings;
} field_place;

static clnet_status read_padding(cn_document *document, json_t *json, void *place) {
    const char *word = json_string_value(json);
    double value = 0;
    if (word && (strcmp(word, "same") == 0 || strcmp(word, "valid") == 0)) {
        *(int64_t *)place = *word == 's' ? CLNET_PADDING_SAME : 0;
        return CLNET_OK;
    }
    if (cn_json_number(document, json, &value) != CLNET_OK)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is not \"same\" or \"valid\", and as a number: %s",
                       clnet_last_error());
    if (value != 0 && cn_json_count(document, json, place) != CLNET_OK)
        return CN_FAIL(CLNET_ERROR_INPUT, "it must be a whole number from 0, not %.15g", value);
    return CLNET_OK;
}

// One value for all the axes that follow the channels, or a list with one for each.
static clnet_status read_axes(cn_document *document, json_t *json, cn_json_reader read,
                              int64_t *axes) {
    cn_shape input = cn_model_last_shape(document->product);
    size_t rank = (size_t)input.rank - 1;
    // The layer itself says best why it cannot take such an input.
    if (rank < 1 || rank > CLNET_MAX_WINDOW_RANK)
        return CLNET_OK;
    if (json_is_array(json) && json_array_size(json) != rank)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "its length is %zu, but must be %zu, for the axes after the channels of "
                       "the layer's input %s",
                       json_array_size(json), rank, cn_shape_phrase(&input).text);
    for (size_t axis = 0; axis < rank; axis++)
        CN_TRY(
            read(document, json_is_array(json) ? json_array_get(json, axis) : json, axes + axis));
    return CLNET_OK;
}

static clnet_status read_parameters(cn_document *document, json_t *json, const field_place *at) {
    cn_parameters parameters = {0};
    CN_TRY(cn_json_parameters(document, json, &parameters));
    memcpy(at->settings + at->field->offset, &parameters.count, sizeof parameters.count);
    *(const clnet_parameter **)(at->settings + at->field->items_offset) = parameters.items;
    return CLNET_OK;
}

static clnet_status read_field(cn_document *document, json_t *json, void *context) {
    const field_place *at = context;
    void *place = at->settings + at->field->offset;
    switch (at->field->type) {
    case CN_FIELD_COUNT: return cn_json_count(document, json, place);
    case CN_FIELD_NUMBER: return cn_json_number(document, json, place);
    case CN_FIELD_POSITIVE: return cn_json_positive(document, json, place);
    case CN_FIELD_FLAG: return cn_json_flag(document, json, place);
    case CN_FIELD_UNLESS:
        *(bool *)place = json_is_false(json);
        return cn_json_flag(document, json, &(bool){false});
    case CN_FIELD_TEXT: return cn_json_text(document, json, place);
    case CN_FIELD_STATEMENTS: return cn_json_statements(document, json, place);
    case CN_FIELD_AXES: return read_axes(document, json, cn_json_count, place);
    case CN_FIELD_PADDING: return read_axes(document, json, read_padding, place);
    case CN_FIELD_INITIALIZER:
        return cn_json_choice(json, "initializer", cn_initializer_names,
                              CN_COUNT(cn_initializer_names), place);
    case CN_FIELD_PARAMETERS: return read_parameters(document, json, at);
    }
    return CLNET_OK;
}

static clnet_status read_activation(cn_document *document, json_t *json, void *place) {
    const char *name = NULL;
    CN_TRY(cn_json_text(document, json, &name));
    return clnet_activation_from_name(name, place);
}

static clnet_status read_kind(const clnet_model *model, json_t *json, const cn_layer_kind **kind) {
    json_t *type = json_object_get(json, "type");
    // Without a type, a dense layer's keys give the best suggestions.
    *kind = &cn_dense_kind;
    if (type && !json_is_string(type))
        return cn_error_at(cn_json_unexpected(type, "text"), "type");
    const char *name = json_string_value(type);
    if (!name || cn_layer_kind_find(name, kind) == CLNET_OK)
        return CLNET_OK;
    if (cn_neuron_find(model->neurons, &(clnet_population){.neuron = name}, &(cn_neuron){0}) ==
        CLNET_OK)
        return CN_FAIL(
            CLNET_ERROR_INPUT,
            "\"%s\" is a type of neuron; write \"type\": \"neurons\", \"neuron\": \"%s\"", name,
            name);
    // Asking again brings back the message.
    return cn_layer_kind_find(name, kind);
}

clnet_status cn_json_layer(cn_document *document, json_t *json) {
    const cn_layer_kind *kind = NULL;
    CN_TRY(read_kind(document->product, json, &kind));
    cn_layer_head *head = cn_arena_allocate(&document->arena, 1, kind->size);
    if (!head)
        return CLNET_ERROR_MEMORY;
    head->size = kind->size;
    cn_json_field fields[CN_MOST_LAYER_FIELDS + 3] = {{"type", NULL, NULL, true},
                                                      {"name", cn_json_text, &head->name, false}};
    field_place places[CN_COUNT(fields)];
    int count = 2;
    CN_EACH_FIELD (field, kind) {
        places[count] = (field_place){field, (char *)head};
        fields[count] = (cn_json_field){field->key, read_field, &places[count], field->required};
        count++;
        if (field->type == CN_FIELD_NUMBER)
            memcpy((char *)head + field->offset, &field->usual, sizeof field->usual);
    }
    clnet_activation activation = CLNET_RELU;
    fields[count++] = (cn_json_field){"activation", read_activation, &activation, false};
    CN_TRY(cn_json_fields(document, json, count, fields));
    cn_model_add(document->product, kind, head);
    if (json_object_get(json, "activation"))
        clnet_model_add_activation(document->product, activation);
    return clnet_model_status(document->product);
}
