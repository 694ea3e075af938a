// Writes a model again with new weights. It changes a shallow copy, so the model stays as it is.
#include "io/onnx_import.h"

#include "io/file.h"
#include "io/json_model.h"
#include "io/onnx_known.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Runtimes map external data, and want small tensors such as shapes in the model itself.
enum { EXTERNAL_ALIGNMENT = 4096, LEAST_EXTERNAL_BYTES = 1024 };

typedef struct {
    cn_arena arena;
    const cn_onnx *onnx;
    Onnx__ModelProto proto;
    Onnx__GraphProto graph;
    cn_index taken; // names
} draft;

#define COPY(self, items, count)                                                                   \
    cn_arena_copy(&(self)->arena, items, (size_t)(count), sizeof(__typeof__(*(items))))

// Doubles that training left alone keep their precision.
static bool is_unchanged(const cn_onnx_array *array, const float *values) {
    clnet_type type = cn_onnx_element_of(array->element)->type;
    for (int64_t i = cn_shape_elements(&array->shape) - 1; i >= 0; i--)
        if ((float)cn_known_real(type, array->data, i) != values[i])
            return false;
    return true;
}

// The first tensors are the initializers, in the file's order.
static clnet_status put_weights(draft *self, const clnet_model *model) {
    Onnx__TensorProto **all = COPY(self, self->graph.initializer, self->graph.n_initializer);
    self->graph.initializer = all;
    for (size_t i = 0; all && i < self->graph.n_initializer; i++) {
        all[i] = COPY(self, all[i], 1);
        if (!all[i])
            return CLNET_ERROR_MEMORY;
    }
    if (!all)
        return CLNET_ERROR_MEMORY;
    CN_EACH (parameter, model->parameters) {
        int index = cn_onnx_find(self->onnx, parameter->name);
        if (!is_unchanged(&self->onnx->tensors.items[index].array, parameter->values))
            CN_TRY(cn_error_at(cn_onnx_write_tensor(&self->arena, all[index], parameter->values,
                                                    cn_shape_elements(&parameter->shape)),
                               "\"%s\"", parameter->name));
    }
    return CLNET_OK;
}

// Replaces any entry of that key.
static clnet_status put_entry(draft *self, Onnx__StringStringEntryProto ***entries, size_t *count,
                              const char *key, const char *value) {
    Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
    entry.key = (char *)key;
    entry.value = cn_arena_string(&self->arena, value);
    Onnx__StringStringEntryProto **all =
        CN_NEW(&self->arena, Onnx__StringStringEntryProto *, *count + 1);
    Onnx__StringStringEntryProto *added = COPY(self, &entry, 1);
    if (!all || !added || !entry.value)
        return CLNET_ERROR_MEMORY;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (strcmp(cn_onnx_text((*entries)[i]->key), key) != 0)
            all[kept++] = (*entries)[i];
    all[kept] = added;
    *entries = all;
    *count = kept + 1;
    return CLNET_OK;
}

static clnet_status put_metadata(draft *self, const char *key, const char *value) {
    return put_entry(self, &self->proto.metadata_props, &self->proto.n_metadata_props, key, value);
}

// ---- Standardisation, as nodes in front of the input

// Appends a node, for which the graph has room. Its output is `*name`, made unique.
static Onnx__NodeProto *add_node(draft *self, const char *type, char **name) {
    Onnx__NodeProto node = ONNX__NODE_PROTO__INIT;
    do
        *name = cn_onnx_fresh_name(&self->arena, &self->taken, *name);
    while (*name && cn_onnx_find(self->onnx, *name) != CN_ONNX_NONE);
    node.op_type = (char *)type;
    node.n_output = 1;
    node.output = COPY(self, name, 1);
    Onnx__NodeProto *added = *name && node.output ? COPY(self, &node, 1) : NULL;
    self->graph.node[self->graph.n_node++] = added;
    return added;
}

// A Constant node, since an initializer would be trained next time.
static clnet_status add_constant(draft *self, const cn_shape *shape, const float *values,
                                 char **name) {
    Onnx__TensorProto tensor = ONNX__TENSOR_PROTO__INIT;
    tensor.has_data_type = true;
    tensor.data_type = self->onnx->tensors.items[self->onnx->input_tensors[0]].array.element;
    tensor.n_dims = (size_t)shape->rank;
    tensor.dims = (int64_t *)shape->dims;
    CN_TRY(cn_onnx_write_tensor(&self->arena, &tensor, values, cn_shape_elements(shape)));
    Onnx__AttributeProto attribute = ONNX__ATTRIBUTE_PROTO__INIT;
    attribute.name = "value";
    attribute.has_type = true;
    attribute.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR;
    attribute.t = COPY(self, &tensor, 1);
    Onnx__AttributeProto *kept = COPY(self, &attribute, 1);
    Onnx__NodeProto *node = attribute.t && kept ? add_node(self, "Constant", name) : NULL;
    if (node) {
        node->n_attribute = 1;
        node->attribute = COPY(self, &kept, 1);
    }
    return node && node->attribute ? CLNET_OK : CLNET_ERROR_MEMORY;
}

// Replaces the name `*x` with that of x `type` constant.
static clnet_status add_step(draft *self, const char *type, const cn_shape *shape,
                             const float *values, char **x) {
    char *inputs[] = {*x, "standardise.constant"};
    CN_TRY(add_constant(self, shape, values, &inputs[1]));
    *x = "standardise";
    Onnx__NodeProto *node = add_node(self, type, x);
    if (node) {
        node->n_input = 2;
        node->input = COPY(self, inputs, 2);
    }
    return node && node->input ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static clnet_status put_standardisation(draft *self, const cn_preparation *wanted) {
    const Onnx__GraphProto *old = self->onnx->proto->graph;
    const char *input = self->onnx->ports.inputs[0].name;
    if (!cn_type_is_float(self->onnx->ports.inputs[0].type))
        return CN_FAIL(CLNET_ERROR_INPUT, "its input is of integers, which cannot be standardised");
    self->graph.node = CN_NEW(&self->arena, Onnx__NodeProto *, old->n_node + 4);
    self->graph.n_node = 0;
    if (!self->graph.node)
        return CLNET_ERROR_MEMORY;
    char *x = (char *)input;
    CN_TRY(add_step(self, "Sub", &wanted->shape, wanted->mean, &x));
    CN_TRY(add_step(self, "Div", &wanted->shape, wanted->deviation, &x));
    for (size_t i = 0; i < old->n_node; i++) {
        Onnx__NodeProto *node = COPY(self, old->node[i], 1);
        char **inputs = COPY(self, old->node[i]->input, old->node[i]->n_input);
        if (!node || !inputs)
            return CLNET_ERROR_MEMORY;
        for (size_t k = 0; k < node->n_input; k++)
            inputs[k] = strcmp(inputs[k], input) == 0 ? x : inputs[k];
        node->input = inputs;
        self->graph.node[self->graph.n_node++] = node;
    }
    return put_metadata(self, CN_ONNX_STANDARDISED_KEY, "true");
}

// ---- Files

typedef struct {
    ProtobufCBuffer base;
    cn_output output;
    clnet_status status;
} sink;

static void append(ProtobufCBuffer *buffer, size_t bytes, const uint8_t *data) {
    sink *self = (sink *)buffer;
    if (self->status == CLNET_OK)
        self->status = cn_output_write(&self->output, data, bytes);
}

static clnet_status write_model(const draft *self, const char *path) {
    if (onnx__model_proto__get_packed_size(&self->proto) > CN_ONNX_MOST_BYTES)
        return CN_FAIL(CLNET_ERROR_IO, "%s: even without its weights the model is over 2 GiB",
                       path);
    sink to = {.base.append = append};
    CN_TRY(cn_output_open(&to.output, path));
    onnx__model_proto__pack_to_buffer(&self->proto, &to.base);
    if (to.status == CLNET_OK)
        to.status = cn_output_commit(&to.output);
    cn_output_abandon(&to.output);
    return to.status;
}

static clnet_status move_out(draft *self, Onnx__TensorProto *tensor, cn_output *output,
                             const char *location, size_t *offset) {
    static const char zeros[EXTERNAL_ALIGNMENT];
    size_t bytes = tensor->raw_data.len;
    size_t gap = -*offset % EXTERNAL_ALIGNMENT;
    CN_TRY(cn_output_write(output, zeros, gap));
    CN_TRY(cn_output_write(output, tensor->raw_data.data, bytes));
    const cn_phrase numbers[] = {cn_phrase_of("%zu", *offset + gap), cn_phrase_of("%zu", bytes)};
    const char *const entries[][2] = {
        {"location", location}, {"offset", numbers[0].text}, {"length", numbers[1].text}};
    for (int i = 0; i < CN_COUNT(entries); i++)
        CN_TRY(put_entry(self, &tensor->external_data, &tensor->n_external_data, entries[i][0],
                         entries[i][1]));
    *offset += gap + bytes;
    tensor->has_raw_data = false;
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    return CLNET_OK;
}

// The data goes to a name that is free, so an earlier model keeps its own until it is replaced.
static clnet_status write_with_data(draft *self, const char *path) {
    char *data_path = cn_arena_format(&self->arena, "%s.data", path);
    struct stat facts;
    for (int number = 2; data_path && lstat(data_path, &facts) == 0; number++)
        data_path = cn_arena_format(&self->arena, "%s.%d.data", path, number);
    if (!data_path)
        return CLNET_ERROR_MEMORY;
    const char *slash = strrchr(data_path, '/');
    cn_output output = {0};
    clnet_status status = cn_output_open(&output, data_path);
    size_t offset = 0;
    for (size_t i = 0; i < self->graph.n_initializer && status == CLNET_OK; i++)
        if (self->graph.initializer[i]->raw_data.len >= LEAST_EXTERNAL_BYTES)
            status = move_out(self, self->graph.initializer[i], &output,
                              slash ? slash + 1 : data_path, &offset);
    if (status == CLNET_OK)
        status = cn_output_commit(&output);
    cn_output_abandon(&output);
    CN_TRY(status);
    status = write_model(self, path);
    if (status != CLNET_OK)
        (void)unlink(data_path);
    return status;
}

static clnet_status put_all(draft *self, const clnet_model *model) {
    CN_TRY(put_weights(self, model));
    if (model->preparation.mean)
        CN_TRY(put_standardisation(self, &model->preparation));
    char *settings = NULL;
    CN_TRY(cn_model_settings_text(model, &settings));
    clnet_status status = put_metadata(self, CN_ONNX_SETTINGS_KEY, settings);
    clnet_text_destroy(settings);
    return status;
}

clnet_status cn_onnx_save(const cn_onnx *onnx, const clnet_model *model, const char *path,
                          size_t most_bytes) {
    draft self = {.onnx = onnx, .proto = *onnx->proto, .graph = *onnx->proto->graph};
    self.proto.graph = &self.graph;
    clnet_status status = cn_error_at(put_all(&self, model), "%s", path);
    if (status == CLNET_OK)
        status = onnx__model_proto__get_packed_size(&self.proto) <= most_bytes
                     ? write_model(&self, path)
                     : write_with_data(&self, path);
    cn_arena_free(&self.arena);
    return status;
}
