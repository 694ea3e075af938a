// Reads a layered model from JSON, through the public builders. See docs/layers.md.
#include "io/json_model.h"

#include "io/json_network.h"
#include "io/onnx.h"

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

static clnet_status read_pad(cn_document *document, json_t *json, void *place) {
    double value = 0;
    CN_TRY(cn_json_number(document, json, &value));
    if (value > INT16_MAX || (value != 0 && cn_json_count(document, json, place) != CLNET_OK))
        return CN_FAIL(CLNET_ERROR_INPUT, "it must be a whole number from 0 to %d, not %.15g",
                       INT16_MAX, value);
    return CLNET_OK;
}

static clnet_status read_dt(cn_document *document, json_t *json, void *model) {
    double dt = 0;
    CN_TRY(cn_json_positive(document, json, &dt));
    clnet_model_set_dt(model, dt);
    return clnet_model_status(model);
}

static clnet_status read_neuron_types(cn_document *document, clnet_model *model) {
    if (!json_object_get(document->root, "neuron_types"))
        return CLNET_OK;
    CN_EACH (parameter, document->parameters)
        clnet_network_set_parameter(model->neurons, parameter->name, parameter->value);
    document->product = model->neurons;
    clnet_status status = cn_json_each(document, "neuron_types", cn_json_neuron_type);
    document->product = model;
    CN_TRY(status);
    return cn_model_check_neuron_types(model);
}

enum { SETTING_COUNT = 5 };

// The keys that a model of any format may have.
static void list_settings(clnet_model *model, cn_json_field fields[SETTING_COUNT]) {
    fields[0] = (cn_json_field){"scale", read_scale, model, false};
    fields[1] = (cn_json_field){"loss", read_loss, model, false};
    fields[2] = (cn_json_field){"crop", cn_json_flag, &model->preparation.crop, false};
    fields[3] = (cn_json_field){"pad", read_pad, &model->preparation.pad, false};
    fields[4] = (cn_json_field){"flip", cn_json_flag, &model->preparation.flip, false};
}

clnet_status cn_model_read_fields(clnet_model *model, const char *text, int count,
                                  const cn_json_field *fields) {
    cn_document document = {.text = text, .product = model};
    clnet_status status = cn_document_parse(&document);
    if (status == CLNET_OK)
        status = cn_json_fields(&document, document.root, count, fields);
    return cn_document_close(&document, status);
}

clnet_status cn_model_read_settings(clnet_model *model, const char *text) {
    cn_json_field fields[SETTING_COUNT];
    list_settings(model, fields);
    return cn_model_read_fields(model, text, SETTING_COUNT, fields);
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
    cn_json_field fields[] = {[SETTING_COUNT + CN_LEGEND_FIELDS] = {"version", NULL, NULL, true},
                              {"parameters", NULL, NULL, false},
                              {"input", read_input, model, true},
                              {"layers", NULL, NULL, true},
                              {"weights", cn_json_path, &weights, false},
                              {"standardize", cn_json_flag, &model->preparation.standardize, false},
                              {"dt", read_dt, model, false},
                              {"neuron_types", NULL, NULL, false},
                              {"output_synapse", cn_json_positive, &model->output_synapse, false}};
    list_settings(model, fields);
    cn_legend_fields(model, fields + SETTING_COUNT);
    CN_TRY(cn_json_fields(document, document->root, CN_COUNT(fields), fields));
    CN_TRY(read_neuron_types(document, model));
    const cn_legend legend = model->legend; // whose classes a hidden layer would clear
    CN_TRY(cn_json_each(document, "layers", cn_json_layer));
    model->legend = legend;
    if (clnet_model_parameter_count(model) == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "layers: there must be at least one dense layer, or another with weights");
    CN_TRY(cn_model_check_legend(model));
    if (document->is_archive)
        return clnet_model_load_weights(model, document->path);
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
    if (model && cn_onnx_recognise(path))
        return cn_onnx_import(path, override_count, model);
    return load((cn_document){.path = path}, override_count, overrides, model);
}

clnet_status clnet_model_parse(const char *json, int override_count, const char *const *overrides,
                               clnet_model **model) {
    return load((cn_document){.text = json}, override_count, overrides, model);
}
