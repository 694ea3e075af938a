#include "io/onnx_draft.h"

#include "io/json_model.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Runtimes map external data, and want small tensors such as shapes in the model itself.
enum { EXTERNAL_ALIGNMENT = 4096, LEAST_EXTERNAL_BYTES = 1024 };

// ---- Metadata

// Replaces any entry of that key.
static clnet_status put_entry(cn_onnx_draft *self, Onnx__StringStringEntryProto ***entries,
                              size_t *count, const char *key, const char *value) {
    Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
    entry.key = (char *)key;
    entry.value = cn_arena_string(&self->arena, value);
    Onnx__StringStringEntryProto **all =
        CN_NEW(&self->arena, Onnx__StringStringEntryProto *, *count + 1);
    Onnx__StringStringEntryProto *added = CN_DRAFT_COPY(self, &entry, 1);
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

static clnet_status put_metadata(cn_onnx_draft *self, const char *key, const char *value) {
    return put_entry(self, &self->proto.metadata_props, &self->proto.n_metadata_props, key, value);
}

static clnet_status put_json(cn_onnx_draft *self, const char *key, const clnet_model *model,
                             clnet_status (*write)(const clnet_model *, char **)) {
    char *text = NULL;
    CN_TRY(write(model, &text));
    clnet_status status = put_metadata(self, key, text);
    clnet_text_destroy(text);
    return status;
}

clnet_status cn_draft_describe(cn_onnx_draft *draft, const clnet_model *model) {
    const cn_legend *legend = &model->legend;
    if (legend->features.count > 0 || legend->classes.count > 0 || legend->target_place > 0)
        CN_TRY(put_json(draft, CN_ONNX_LEGEND_KEY, model, cn_model_legend_text));
    return put_json(draft, CN_ONNX_SETTINGS_KEY, model, cn_model_settings_text);
}

// ---- Nodes

clnet_status cn_draft_node(cn_onnx_draft *draft, const char *type, int input_count,
                           char *const *inputs, char **name) {
    Onnx__NodeProto node = ONNX__NODE_PROTO__INIT;
    do
        *name = *name ? cn_onnx_fresh_name(&draft->arena, &draft->taken, *name) : NULL;
    while (*name && draft->source && cn_onnx_find(draft->source, *name) != CN_ONNX_NONE);
    node.op_type = (char *)type;
    node.n_input = (size_t)input_count;
    node.input = CN_DRAFT_COPY(draft, inputs, input_count);
    node.n_output = 1;
    node.output = CN_DRAFT_COPY(draft, name, 1);
    Onnx__NodeProto *added =
        *name && node.input && node.output ? CN_DRAFT_COPY(draft, &node, 1) : NULL;
    draft->graph.node[draft->graph.n_node++] = added;
    return added ? CLNET_OK : CLNET_ERROR_MEMORY;
}

clnet_status cn_draft_attribute(cn_onnx_draft *draft, const char *name, int type,
                                Onnx__AttributeProto attribute) {
    Onnx__NodeProto *node = draft->graph.node[draft->graph.n_node - 1];
    attribute.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&onnx__attribute_proto__descriptor);
    attribute.name = (char *)name;
    attribute.has_type = true;
    attribute.type = (Onnx__AttributeProto__AttributeType)type;
    Onnx__AttributeProto *added = CN_DRAFT_COPY(draft, &attribute, 1);
    Onnx__AttributeProto **all =
        CN_NEW(&draft->arena, Onnx__AttributeProto *, node->n_attribute + 1);
    if (!added || !all)
        return CLNET_ERROR_MEMORY;
    for (size_t i = 0; i < node->n_attribute; i++)
        all[i] = node->attribute[i];
    all[node->n_attribute++] = added;
    node->attribute = all;
    return CLNET_OK;
}

clnet_status cn_draft_tensor(cn_onnx_draft *draft, const cn_shape *shape, const float *values,
                             Onnx__TensorProto **tensor) {
    Onnx__TensorProto made = ONNX__TENSOR_PROTO__INIT;
    made.has_data_type = true;
    made.data_type = draft->element;
    made.n_dims = (size_t)shape->rank;
    made.dims = CN_DRAFT_COPY(draft, shape->dims, shape->rank);
    CN_TRY(cn_onnx_write_tensor(&draft->arena, &made, values, cn_shape_elements(shape)));
    *tensor = CN_DRAFT_COPY(draft, &made, 1);
    return made.dims && *tensor ? CLNET_OK : CLNET_ERROR_MEMORY;
}

clnet_status cn_draft_constant(cn_onnx_draft *draft, const cn_shape *shape, const float *values,
                               char **name) {
    Onnx__TensorProto *tensor = NULL;
    CN_TRY(cn_draft_tensor(draft, shape, values, &tensor));
    CN_TRY(cn_draft_node(draft, "Constant", 0, NULL, name));
    return cn_draft_attribute(draft, "value", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR,
                              (Onnx__AttributeProto){.t = tensor});
}

// Replaces the name `*x` with that of x `type` constant.
static clnet_status add_step(cn_onnx_draft *self, const char *type, const cn_shape *shape,
                             const float *values, char **x) {
    char *inputs[] = {*x, "standardize.constant"};
    CN_TRY(cn_draft_constant(self, shape, values, &inputs[1]));
    *x = "standardize";
    return cn_draft_node(self, type, CN_COUNT(inputs), inputs, x);
}

clnet_status cn_draft_standardise(cn_onnx_draft *draft, const cn_preparation *wanted, char **x) {
    CN_TRY(add_step(draft, "Sub", &wanted->shape, wanted->mean, x));
    CN_TRY(add_step(draft, "Div", &wanted->shape, wanted->deviation, x));
    return put_metadata(draft, CN_ONNX_STANDARDISED_KEY, "true");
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

static clnet_status write_model(const cn_onnx_draft *self, const char *path) {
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

static clnet_status move_out(cn_onnx_draft *self, Onnx__TensorProto *tensor, cn_output *output,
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
static clnet_status write_with_data(cn_onnx_draft *self, const char *path) {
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

clnet_status cn_draft_write(cn_onnx_draft *draft, const char *path, size_t most_bytes) {
    return onnx__model_proto__get_packed_size(&draft->proto) <= most_bytes
               ? write_model(draft, path)
               : write_with_data(draft, path);
}
