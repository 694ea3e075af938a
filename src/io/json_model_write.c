// Writes a layered model as JSON, a layer to a line, with every number worked out.
//
// Jansson's constructors give NULL when memory runs out or text is not UTF-8, and its setters
// refuse a NULL, so one status gathers every failure, and errno tells the two apart.
#include "io/json_model.h"

#include "base/plain_locale.h"
#include "front/layer.h"
#include "front/network.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    cn_text text;
    clnet_status status;
    bool keeps_utf8; // instead of escaping all but ASCII
} writer;

static writer start_writer(void) {
    errno = 0;
    return (writer){0};
}

static void expect(writer *w, bool done) {
    if (!done && w->status == CLNET_OK)
        w->status = errno == ENOMEM ? CLNET_ERROR_MEMORY : CLNET_ERROR_INPUT;
}

static void put(writer *w, json_t *object, const char *key, json_t *value) {
    expect(w, json_object_set_new(object, key, value) == 0);
}

static void put_text(writer *w, json_t *object, const char *key, const char *text) {
    if (text)
        put(w, object, key, json_string(text));
}

static void put_flag(writer *w, json_t *object, const char *key, bool flag) {
    if (flag)
        put(w, object, key, json_true());
}

static json_t *number(double value) {
    return value == trunc(value) && fabs(value) < 0x1p53 ? json_integer((json_int_t)value)
                                                         : json_real(value);
}

static void put_unless_zero(writer *w, json_t *object, const char *key, double value) {
    if (value != 0)
        put(w, object, key, number(value));
}

static void put_sizes(writer *w, json_t *object, const char *key, int count, const int64_t *sizes) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        expect(w, json_array_append_new(list, sizes[i] == CLNET_PADDING_SAME
                                                  ? json_string("same")
                                                  : json_integer(sizes[i])) == 0);
    put(w, object, key, list);
}

static void put_parameters(writer *w, json_t *object, int count, const clnet_parameter *items) {
    if (count == 0)
        return;
    json_t *values = json_object();
    for (int i = 0; i < count; i++)
        put(w, values, items[i].name, number(items[i].value));
    put(w, object, "parameters", values);
}

static void put_field(writer *w, json_t *object, const cn_layer *layer,
                      const cn_layer_field *field) {
    const char *settings = layer->settings;
    const void *place = settings + field->offset;
    const int64_t *counts = place;
    const char *key = field->key;
    switch (field->type) {
    case CN_FIELD_COUNT: put_unless_zero(w, object, key, (double)*counts); break;
    case CN_FIELD_NUMBER: put(w, object, key, number(*(const double *)place)); break;
    case CN_FIELD_POSITIVE: put_unless_zero(w, object, key, *(const double *)place); break;
    case CN_FIELD_FLAG: put_flag(w, object, key, *(const bool *)place); break;
    case CN_FIELD_UNLESS:
        if (*(const bool *)place)
            put(w, object, key, json_false());
        break;
    case CN_FIELD_TEXT:
    case CN_FIELD_STATEMENTS: put_text(w, object, key, *(const char *const *)place); break;
    case CN_FIELD_AXES:
    case CN_FIELD_PADDING:
        if (counts[0] || counts[1] || counts[2])
            put_sizes(w, object, key, layer->input.rank - 1, counts);
        break;
    case CN_FIELD_INITIALIZER:
        if (*(const int *)place != CLNET_INIT_PYTORCH)
            put_text(w, object, key, cn_initializer_names[*(const int *)place]);
        break;
    case CN_FIELD_PARAMETERS:
        put_parameters(w, object, *(const int *)place,
                       *(const clnet_parameter *const *)(settings + field->items_offset));
        break;
    }
}

static json_t *layer_json(writer *w, const cn_layer *layer) {
    json_t *object = json_object();
    put_text(w, object, "type", layer->kind->type);
    put_text(w, object, "name", ((const cn_layer_head *)layer->settings)->name);
    CN_EACH_FIELD (field, layer->kind)
        put_field(w, object, layer, field);
    return object;
}

static json_t *neuron_type_json(writer *w, const clnet_neuron_type *type) {
    json_t *object = json_object();
    put_text(w, object, "name", type->name);
    put_parameters(w, object, type->parameter_count, type->parameters);
    put_text(w, object, "constants", type->constants);
    put_text(w, object, "state", type->state);
    put_text(w, object, "step", type->step ? type->step : "");
    put_text(w, object, "rate", type->rate);
    put_text(w, object, "threshold", type->threshold);
    put_flag(w, object, "spiking", type->spiking);
    return object;
}

static json_t *settings_json(writer *w, const clnet_model *model) {
    json_t *object = json_object();
    put_unless_zero(w, object, "scale", model->scale);
    put_text(w, object, "loss", cn_loss_name(model->loss));
    put_flag(w, object, "crop", model->preparation.crop);
    put_unless_zero(w, object, "pad", (double)model->preparation.pad);
    put_flag(w, object, "flip", model->preparation.flip);
    return object;
}

static void put_names(writer *w, json_t *object, const char *key, const cn_names *names) {
    if (names->count == 0)
        return;
    json_t *list = json_array();
    CN_EACH (name, *names)
        expect(w, json_array_append_new(list, json_string(*name)) == 0);
    put(w, object, key, list);
}

static void put_legend(writer *w, json_t *object, const cn_legend *legend) {
    put_names(w, object, "features", &legend->features);
    put_text(w, object, "target", legend->target);
    put_unless_zero(w, object, "target_place", (double)legend->target_place);
    put_names(w, object, "classes", &legend->classes);
}

// ---- Text

static int add_bytes(const char *bytes, size_t count, void *text) {
    cn_text_add(text, "%.*s", (int)count, bytes);
    return 0;
}

// Not json_dumps, which leaves a key out if it has no memory for it.
static char *dump(writer *w, const json_t *json, size_t precision) {
    cn_text text = {0};
    char *dumped = NULL;
    size_t flags =
        JSON_ENCODE_ANY | (w->keeps_utf8 ? 0 : JSON_ENSURE_ASCII) | JSON_REAL_PRECISION(precision);
    expect(w, json_dump_callback(json, add_bytes, &text, flags) == 0);
    expect(w, cn_text_finish(&text, &dumped) == CLNET_OK);
    return dumped;
}

// Takes over `json`. Fifteen digits show 0.1 as it was written, and are used if they lose nothing.
static void add(writer *w, const char *before, json_t *json) {
    locale_t own = (locale_t)0;
    expect(w, cn_plain_locale_begin(&own) == CLNET_OK);
    char *text = dump(w, json, 15);
    json_t *again = w->status == CLNET_OK ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    expect(w, again);
    if (!json_equal(again, json)) {
        free(text);
        text = dump(w, json, 17);
    }
    if (own)
        cn_plain_locale_end(own);
    cn_text_add(&w->text, "%s%s", before, text ? text : "");
    free(text);
    json_decref(again);
    json_decref(json);
}

static void add_members(writer *w, json_t *object) {
    const char *key = NULL;
    json_t *value = NULL;
    expect(w, object);
    json_object_foreach(object, key, value) {
        add(w, cn_phrase_of(",\n  \"%s\": ", key).text, json_incref(value));
    }
    json_decref(object);
}

static clnet_status finish(writer *w, char **text) {
    if (w->status == CLNET_OK)
        return cn_text_finish(&w->text, text);
    cn_text_free(&w->text);
    if (w->status == CLNET_ERROR_MEMORY)
        return CN_OUT_OF_MEMORY();
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "the model cannot be written as JSON: a name or an equation is not UTF-8");
}

clnet_status cn_model_settings_text(const clnet_model *model, char **text) {
    writer w = start_writer();
    add(&w, "", settings_json(&w, model));
    return finish(&w, text);
}

clnet_status cn_model_legend_text(const clnet_model *model, char **text) {
    writer w = start_writer();
    w.keeps_utf8 = true;
    json_t *object = json_object();
    put_legend(&w, object, &model->legend);
    add(&w, "", object);
    return finish(&w, text);
}

clnet_status cn_model_text(const clnet_model *model, const char *weights, char **text) {
    const clnet_network *neurons = model->neurons;
    writer w = start_writer();
    json_t *head = settings_json(&w, model);
    put_flag(&w, head, "standardize", model->preparation.standardize);
    put_sizes(&w, head, "input", model->input.rank, model->input.dims);
    put_legend(&w, head, &model->legend);
    put_text(&w, head, "weights", weights);
    if (cn_model_has_neurons(model) || neurons->neuron_types.count > 0)
        put(&w, head, "dt", number(neurons->dt));
    put_unless_zero(&w, head, "output_synapse", model->output_synapse);
    put_parameters(&w, head, neurons->parameters.count, neurons->parameters.items);
    cn_text_add(&w.text, "{\n  \"version\": 1");
    add_members(&w, head);
    for (int i = 0; i < neurons->neuron_types.count; i++)
        add(&w, i ? ",\n    " : ",\n  \"neuron_types\": [\n    ",
            neuron_type_json(&w, &neurons->neuron_types.items[i]));
    cn_text_add(&w.text, "%s,\n  \"layers\": [", neurons->neuron_types.count ? "\n  ]" : "");
    for (int i = 0; i < model->layers.count; i++)
        add(&w, i ? ",\n    " : "\n    ", layer_json(&w, &model->layers.items[i]));
    cn_text_add(&w.text, "\n  ]\n}\n");
    return finish(&w, text);
}
