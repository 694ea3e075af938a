// Reads a layered model from JSON, through the public builders. See docs/networks.md.
#include "io/json_document.h"

#include "front/model.h"

#include <string.h>

static clnet_status read_input(cn_document *document, json_t *json, void *model) {
    int64_t shape[CLNET_MAX_RANK] = {0};
    size_t rank = json_is_array(json) ? json_array_size(json) : 1;
    if (rank > CLNET_MAX_RANK)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has more than %d axes", CLNET_MAX_RANK);
    for (size_t i = 0; i < rank; i++)
        CN_TRY(cn_json_count(document, json_is_array(json) ? json_array_get(json, i) : json,
                             &shape[i]));
    clnet_model_set_input(model, (int)rank, shape);
    return clnet_model_status(model);
}

static clnet_status read_scale(cn_document *document, json_t *json, void *model) {
    double scale = 0;
    CN_TRY(cn_json_number(document, json, &scale));
    clnet_model_set_scale(model, scale);
    return clnet_model_status(model);
}

static clnet_status read_loss(cn_document *document, json_t *json, void *model) {
    const char *name = NULL;
    clnet_loss loss = CLNET_LOSS_DEFAULT;
    CN_TRY(cn_json_text(document, json, &name));
    CN_TRY(clnet_loss_from_name(name, &loss));
    clnet_model_set_loss(model, loss);
    return clnet_model_status(model);
}

static clnet_status add_activation(clnet_model *model, const char *name) {
    clnet_activation activation = CLNET_RELU;
    CN_TRY(clnet_activation_from_name(name, &activation));
    clnet_model_add_activation(model, activation);
    return clnet_model_status(model);
}

static clnet_status read_dense(cn_document *document, json_t *json) {
    const char *name = NULL;
    const char *activation = NULL;
    int64_t outputs = 0;
    const cn_json_field fields[] = {{"type", NULL, NULL, true},
                                    {"name", cn_json_text, &name, false},
                                    {"outputs", cn_json_count, &outputs, true},
                                    {"activation", cn_json_text, &activation, false}};
    CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    clnet_model_add_dense(document->product, name, outputs);
    CN_TRY(clnet_model_status(document->product));
    return activation ? add_activation(document->product, activation) : CLNET_OK;
}

static clnet_status read_layer(cn_document *document, json_t *json) {
    const char *type = json_string_value(json_object_get(json, "type"));
    // Without a type, a dense layer's keys give the best suggestions.
    if (!json_object_get(json, "type") || (type && strcmp(type, "dense") == 0))
        return read_dense(document, json);
    clnet_activation activation = CLNET_RELU;
    if (type && clnet_activation_from_name(type, &activation) != CLNET_OK) {
        cn_suggestion suggestion = {.given = type};
        cn_suggestion_consider(&suggestion, "dense");
        return CN_FAIL(CLNET_ERROR_INPUT, "its type is not \"dense\"%s, and there is %s",
                       cn_suggestion_phrase(&suggestion).text, clnet_last_error());
    }
    CN_TRY(cn_json_fields(document, json, 1, &(cn_json_field){"type", cn_json_text, &type, true}));
    return add_activation(document->product, type);
}

static clnet_status read_model(cn_document *document) {
    clnet_model *model = document->product;
    if (!cn_document_has_layers(document))
        return CN_FAIL(CLNET_ERROR_INPUT, "it has no \"layers\" to train; if it is a spiking "
                                          "network, simulate it");
    model->source = document->path ? cn_arena_string(&model->arena, document->path) : NULL;
    if (document->path && !model->source)
        return CLNET_ERROR_MEMORY;
    const char *weights = NULL;
    const cn_json_field fields[] = {{"version", NULL, NULL, true},
                                    {"parameters", NULL, NULL, false},
                                    {"input", read_input, model, true},
                                    {"layers", NULL, NULL, true},
                                    {"scale", read_scale, model, false},
                                    {"loss", read_loss, model, false},
                                    {"weights", cn_json_path, &weights, false}};
    CN_TRY(cn_json_fields(document, document->root, CN_COUNT(fields), fields));
    CN_TRY(cn_json_each(document, "layers", read_layer));
    if (clnet_model_parameter_count(model) == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "layers: there must be at least one dense layer");
    return weights ? cn_error_at(clnet_model_load_weights(model, weights), "weights") : CLNET_OK;
}

static clnet_status load(cn_document document, int override_count, const char *const *overrides,
                         clnet_model **model) {
    if (!model)
        return CN_FAIL(CLNET_ERROR_INPUT, "there is no place for the model");
    *model = clnet_model_create();
    document.product = *model;
    clnet_status status =
        *model ? cn_document_open(&document, override_count, overrides) : CLNET_ERROR_MEMORY;
    if (status == CLNET_OK)
        status = read_model(&document);
    if (status != CLNET_OK) {
        clnet_model_destroy(*model);
        *model = NULL;
    }
    return cn_document_close(&document, status);
}

clnet_status clnet_model_load(const char *path, int override_count, const char *const *overrides,
                              clnet_model **model) {
    return load((cn_document){.path = path}, override_count, overrides, model);
}

clnet_status clnet_model_parse(const char *json, int override_count, const char *const *overrides,
                               clnet_model **model) {
    return load((cn_document){.text = json}, override_count, overrides, model);
}
