// Makes a clnet_model of an ONNX file: finds its weights, and what a loss is to be taken of.
#include "io/onnx_import.h"

#include "base/printable.h"
#include "base/warning.h"
#include "io/json_model.h"
#include "io/onnx_lowering.h"

#include <stdlib.h>
#include <string.h>

#define HOW_TO_FREE_THE_BATCH                                                                      \
    "export it with a free batch size: give torch.onnx.export an example batch of 2 or more and "  \
    "dynamic_shapes=({0: \"batch\"},), or with dynamo=False, input_names=[\"x\"] and "             \
    "dynamic_axes={\"x\": {0: \"batch\"}}"

// Unlikely to be the size of an example batch that an exporter built into the graph.
enum { TRIAL_BATCH = 23 };

typedef struct {
    cn_onnx *onnx;
    const clnet_model *model;
    int *parameters;   // by tensor: the parameter that it is, or CN_ONNX_NONE
    int result;        // the tensor that `apply` gives
    cn_names *missing; // declared parameters that have no initializer, until that is said
} source;

static const cn_onnx_node *producer_of(const cn_onnx *onnx, int tensor) {
    int node = onnx->tensors.items[tensor].producer;
    return node == CN_ONNX_NONE ? NULL : &onnx->nodes[node];
}

// Goes back through the nodes that change only a tensor's shape or type.
static int origin_of(const cn_onnx *onnx, int tensor) {
    for (const cn_onnx_node *node = NULL; (node = producer_of(onnx, tensor));) {
        cn_onnx_rule *rule = node->op->lower;
        if (rule != cn_onnx_identity && rule != cn_onnx_cast && rule != cn_onnx_reshape &&
            rule != cn_onnx_flatten && rule != cn_onnx_squeeze && rule != cn_onnx_unsqueeze)
            break;
        tensor = node->inputs[0];
    }
    return tensor;
}

// ---- Applying

// Returns a value for each tensor, in the graph's memory.
static const clnet_value *build(const source *self, clnet_graph *graph, const clnet_value *states,
                                clnet_value x, cn_onnx_mode mode) {
    const cn_onnx *onnx = self->onnx;
    int count = onnx->tensors.count;
    clnet_value *values = CN_NEW(&graph->arena, clnet_value, 2 * (size_t)count);
    if (!cn_graph_keep(graph, values ? CLNET_OK : CLNET_ERROR_MEMORY) || !values)
        return NULL;
    for (int i = 0; states && i < count; i++)
        if (self->parameters[i] != CN_ONNX_NONE)
            values[i] = clnet_cast(graph, states[self->parameters[i]],
                                   cn_onnx_element_of(onnx->tensors.items[i].array.element)->type);
    cn_shape shape = CN_SHAPE(cn_shape_of(graph, x).dims[0]);
    for (int axis = 0; axis < self->model->input.rank; axis++)
        shape.dims[shape.rank++] = self->model->input.dims[axis];
    values[onnx->input_tensors[0]] =
        clnet_cast(graph, cn_reshape(graph, x, shape), onnx->ports.inputs[0].type);
    clnet_value *updates = values + count;
    cn_onnx_lower(onnx, graph, mode, values, updates);
    for (int i = 0; states && i < count && cn_graph_ok(graph); i++) {
        if (updates[i] == CLNET_NO_VALUE)
            continue;
        clnet_value state = states[self->parameters[origin_of(onnx, i)]];
        clnet_value next = cn_reshape(graph, updates[i], cn_shape_of(graph, state));
        clnet_set_next(graph, state, clnet_cast(graph, next, CLNET_F32));
    }
    return cn_graph_ok(graph) ? values : NULL;
}

// The devices of a team all build their graphs at once, and only one should say it.
static void warn_of_missing(const source *self) {
    int count = __atomic_exchange_n(&self->missing->count, 0, __ATOMIC_RELAXED);
    if (count > 0)
        cn_warn("%s: the exporter folded or merged the parameters %s, so training may differ from "
                "PyTorch's; export it with optimize=False to keep them",
                self->onnx->path, cn_names_phrase(count, self->missing->items, 100).text);
}

static clnet_value apply(const void *context, clnet_graph *graph, const clnet_value *states,
                         clnet_value x, cn_model_mode mode) {
    const source *self = context;
    if (!cn_graph_ok(graph))
        return CLNET_NO_VALUE;
    if (self->model->preparation.mean && !cn_type_is_float(self->onnx->ports.inputs[0].type))
        return cn_graph_fail(graph, "%s: its input is of integers, which cannot be standardised",
                             self->onnx->path);
    if (mode == CN_MODEL_TRAINING)
        warn_of_missing(self);
    const clnet_value *values = build(
        self, graph, states, x, mode == CN_MODEL_TRAINING ? CN_ONNX_TRAINING : CN_ONNX_EVALUATING);
    clnet_value y = values ? clnet_cast(graph, values[self->result], CLNET_F32) : CLNET_NO_VALUE;
    y = cn_reshape(graph, y, CN_SHAPE(cn_shape_of(graph, x).dims[0], self->model->outputs));
    cn_graph_error_at(graph, "%s", self->onnx->path);
    return y;
}

static clnet_status save(const void *context, const clnet_model *model, const char *path) {
    return cn_onnx_save(((const source *)context)->onnx, model, path, CN_ONNX_MOST_BYTES);
}

// The source lies in the file's own memory.
static void destroy(void *context) {
    cn_onnx_destroy(((source *)context)->onnx);
}

// ---- Input and output

static clnet_status read_input(const cn_onnx *onnx, clnet_model *model) {
    if (onnx->ports.required_count != 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has %d inputs, but a data set fills exactly one",
                       onnx->ports.required_count);
    const cn_onnx_port *port = &onnx->ports.inputs[0];
    if (port->rank > 0 && port->sizes[0] != CN_ONNX_FREE_SIZE)
        return CN_FAIL(
            CLNET_ERROR_INPUT,
            "its input \"%s\" has the shape %s, with a fixed batch size; " HOW_TO_FREE_THE_BATCH,
            port->name, cn_onnx_port_phrase(port).text);
    bool is_settled = port->rank > 0 && !port->is_key;
    for (int axis = 1; axis < port->rank; axis++)
        is_settled = is_settled && port->sizes[axis] > 0;
    if (!is_settled)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "its input \"%s\" has the shape %s; export it so that only the first axis, "
                       "the batch, is free, and no shape depends on the input's values",
                       port->name, cn_onnx_port_phrase(port).text);
    clnet_model_set_input(model, port->rank - 1, port->sizes + 1);
    if (!cn_type_is_float(port->type)) // pixels that were scaled to [0, 1] would be cut to 0
        clnet_model_set_scale(model, 1);
    return clnet_model_status(model);
}

// A softmax over each example's outputs as a whole. One over parts of them stays in the model, and
// so does a LogSoftmax, after which another changes nothing.
static bool is_whole_softmax(const cn_onnx *onnx, const cn_onnx_node *node, const cn_shape *shape,
                             int64_t outputs) {
    if (!node || node->op->lower != cn_onnx_softmax)
        return false;
    const Onnx__AttributeProto *given = cn_onnx_attribute(node->proto, "axis");
    bool spans = onnx->opset < 13;
    int axis = spans ? 1 : -1;
    axis = given ? (int)given->i : axis;
    axis += axis < 0 ? shape->rank : 0;
    return axis > 0 && cn_onnx_span(shape, axis, spans ? shape->rank : axis + 1) == outputs;
}

static clnet_status measure_output(source *self, clnet_model *model, clnet_graph *graph) {
    const cn_onnx *onnx = self->onnx;
    int64_t sizes[] = {TRIAL_BATCH, cn_shape_elements(&model->input)};
    const clnet_value *values =
        build(self, graph, NULL, clnet_input(graph, "x", CLNET_F32, 2, sizes), CN_ONNX_EVALUATING);
    if (!values)
        return strstr(graph->error.message, "cannot reshape")
                   ? CN_FAIL(CLNET_ERROR_INPUT,
                             "%s; if the graph holds a fixed batch size, " HOW_TO_FREE_THE_BATCH,
                             graph->error.message)
                   : clnet_graph_status(graph);
    self->result = onnx->output_tensors[0];
    cn_shape shape = cn_shape_of(graph, values[self->result]);
    model->outputs = cn_onnx_span(&shape, 1, shape.rank);
    if (shape.dims[0] != TRIAL_BATCH || model->outputs == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "for %d examples its output \"%s\" has the shape %s, and not a row for "
                       "each; " HOW_TO_FREE_THE_BATCH,
                       TRIAL_BATCH, onnx->ports.outputs[0].name, cn_shape_phrase(&shape).text);
    int last = origin_of(onnx, self->result);
    shape = cn_shape_of(graph, values[last]);
    model->ends_in_softmax =
        is_whole_softmax(onnx, producer_of(onnx, last), &shape, model->outputs);
    if (model->ends_in_softmax)
        self->result = producer_of(onnx, last)->inputs[0];
    return CLNET_OK;
}

// ---- Parameters

typedef struct {
    bool is_data; // read as more than a setting
    bool is_statistic;
    bool is_declared;
} usage;

static void note_uses(const cn_onnx *onnx, const cn_onnx_node *node, usage *uses) {
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == CN_ONNX_NONE)
            continue;
        if (!cn_onnx_mask_has(node->op->settings | node->op->measured, i))
            uses[node->inputs[i]].is_data = true;
        if (node->op->lower == cn_onnx_batch_norm && i >= CN_ONNX_NORM_MEAN)
            uses[origin_of(onnx, node->inputs[i])].is_statistic = true;
    }
}

// Adds nothing for an array with values that are not finite, such as a mask.
static clnet_status add_parameter(source *self, clnet_model *model, int index, bool is_statistic) {
    const cn_onnx_tensor *tensor = &self->onnx->tensors.items[index];
    int64_t count = cn_shape_elements(&tensor->array.shape);
    cn_parameter parameter = {.name = tensor->name,
                              .shape = tensor->array.shape,
                              .values = malloc((size_t)count * sizeof(float)),
                              .is_statistic = is_statistic};
    if (!parameter.values)
        return CN_OUT_OF_MEMORY();
    clnet_type type = cn_onnx_element_of(tensor->array.element)->type;
    for (int64_t i = 0; i < count; i++)
        parameter.values[i] = (float)cn_element_real(type, tensor->array.data, i);
    bool is_finite = cn_first_not_finite(parameter.values, count) < 0;
    clnet_status status =
        is_finite ? CN_PUSH(&model->arena, model->parameters, parameter) : CLNET_OK;
    if (is_finite && status == CLNET_OK)
        self->parameters[index] = model->parameters.count - 1;
    else
        free(parameter.values);
    return status;
}

static clnet_status add_parameters(source *self, clnet_model *model) {
    cn_onnx *onnx = self->onnx;
    cn_names declared = {0};
    CN_TRY(cn_onnx_declared_parameters(onnx, &declared));
    usage *uses = CN_NEW(&onnx->arena, usage, onnx->tensors.count);
    self->parameters = CN_NEW(&onnx->arena, int, onnx->tensors.count);
    self->missing = CN_NEW(&onnx->arena, cn_names, 1);
    if (!uses || !self->parameters || !self->missing)
        return CLNET_ERROR_MEMORY;
    CN_EACH (name, declared) {
        int found = cn_onnx_find(onnx, *name);
        if (found == CN_ONNX_NONE)
            CN_TRY(CN_PUSH(&onnx->arena, *self->missing, *name));
        else
            uses[found].is_declared = true;
    }
    for (int i = 0; i < onnx->node_count; i++)
        if (onnx->nodes[i].is_used)
            note_uses(onnx, &onnx->nodes[i], uses);
    for (int i = 0; i < onnx->tensors.count; i++) {
        const cn_onnx_tensor *tensor = &onnx->tensors.items[i];
        // PyTorch's newer exporter stores the plain numbers of a formula as initializers.
        bool is_number = declared.count > 0 && tensor->array.shape.rank == 0;
        self->parameters[i] = CN_ONNX_NONE;
        if (tensor->stored && cn_type_is_float(cn_onnx_element_of(tensor->array.element)->type) &&
            cn_shape_elements(&tensor->array.shape) > 0 && !tensor->is_key &&
            (uses[i].is_declared || (uses[i].is_data && !is_number)))
            CN_TRY(add_parameter(self, model, i, uses[i].is_statistic));
    }
    return CLNET_OK;
}

// A batch norm whose statistics are constants has nowhere to keep new ones.
static void mark_learning_norms(const source *self) {
    const cn_onnx *onnx = self->onnx;
    for (int i = 0; i < onnx->node_count; i++) {
        cn_onnx_node *node = &onnx->nodes[i];
        node->keeps_statistics = node->op->lower == cn_onnx_batch_norm;
        for (int k = CN_ONNX_NORM_MEAN; node->keeps_statistics && k <= CN_ONNX_NORM_VARIANCE; k++)
            node->keeps_statistics =
                self->parameters[origin_of(onnx, node->inputs[k])] != CN_ONNX_NONE;
    }
}

static clnet_status read_metadata(const Onnx__ModelProto *proto, clnet_model *model) {
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = proto->metadata_props[i];
        if (strcmp(cn_onnx_text(entry->key), CN_ONNX_STANDARDISED_KEY) == 0)
            model->preparation.standardises_itself = true;
        if (strcmp(cn_onnx_text(entry->key), CN_ONNX_SETTINGS_KEY) == 0)
            CN_TRY(cn_error_at(cn_model_read_settings(model, cn_onnx_text(entry->value)),
                               "metadata \"" CN_ONNX_SETTINGS_KEY "\""));
    }
    return CLNET_OK;
}

// The names are checked against the outputs, so those must be measured first.
static clnet_status read_legend(const Onnx__ModelProto *proto, clnet_model *model) {
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = proto->metadata_props[i];
        if (strcmp(cn_onnx_text(entry->key), CN_ONNX_LEGEND_KEY) == 0)
            CN_TRY(cn_error_at(cn_model_read_legend(model, cn_onnx_text(entry->value)),
                               "metadata \"" CN_ONNX_LEGEND_KEY "\""));
    }
    return CLNET_OK;
}

static clnet_status resolve_first_output(cn_onnx *onnx) {
    Onnx__GraphProto *graph = onnx->proto->graph;
    size_t outputs = graph->n_output;
    graph->n_output = outputs > 0;
    CN_TRY(cn_onnx_resolve(onnx));
    graph->n_output = outputs;
    if (outputs > 1)
        cn_warn("%s has %zu outputs; only the first, \"%s\", is trained or scored", onnx->path,
                outputs, onnx->ports.outputs[0].name);
    return CLNET_OK;
}

static clnet_status fill(source *self, clnet_model *model) {
    CN_TRY(cn_onnx_untie(self->onnx));
    CN_TRY(resolve_first_output(self->onnx));
    CN_TRY(read_input(self->onnx, model));
    CN_TRY(read_metadata(self->onnx->proto, model));
    clnet_graph *trial = clnet_graph_create();
    clnet_status status = trial ? measure_output(self, model, trial) : CLNET_ERROR_MEMORY;
    clnet_graph_destroy(trial);
    CN_TRY(status);
    CN_TRY(read_legend(self->onnx->proto, model));
    CN_TRY(add_parameters(self, model));
    mark_learning_norms(self);
    model->source = self->onnx->path;
    CN_EACH (file, self->onnx->files.data)
        CN_TRY(cn_paths_add(&model->weight_files, &model->arena, *file));
    model->imported = (cn_imported){self, apply, save, destroy};
    return CLNET_OK;
}

clnet_status cn_onnx_import(const char *path, int override_count, clnet_model **model) {
    *model = NULL;
    if (override_count > 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: an ONNX model has no named values to set", path);
    cn_onnx *onnx = NULL;
    clnet_status status = cn_onnx_read(path, &onnx);
    if (status == CLNET_OK) {
        *model = clnet_model_create();
        source *self =
            cn_arena_copy(&onnx->arena, &(source){.onnx = onnx, .model = *model}, 1, sizeof *self);
        status = self && *model ? fill(self, *model) : CLNET_ERROR_MEMORY;
    }
    if (status != CLNET_OK) {
        clnet_model_destroy(*model);
        *model = NULL;
        cn_onnx_destroy(onnx);
    }
    return cn_error_at(status, "%s", path);
}
