// Writes a model of layers as ONNX. The file takes raw inputs, so its scaling is nodes too.
#include "io/onnx_export.h"

#include "front/layer.h"
#include "io/onnx_draft.h"

#include <math.h>
#include <string.h>

#define ATTRIBUTE(type) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type
#define INPUT "x"
#define OUTPUT "y"

enum {
    OPSET = 14, // the first with HardSwish
    IR_VERSION = 7,
    MOST_NODES_OF_A_LAYER = 8,
    MOST_NODES_AT_THE_ENDS = 8,
    MOST_INPUTS = 5,
};

typedef struct {
    cn_onnx_draft draft;
    const clnet_model *model;
    const cn_layer *layer;
    char *x; // the latest value
} exporter;

// ---- Nodes

// Parameters have a dot in their names, and these have none.
static char *new_name(exporter *self) {
    return cn_arena_format(&self->draft.arena, "t%zu", self->draft.graph.n_node);
}

// The latest value is the node's first input, and its output becomes the latest.
static clnet_status apply_to(exporter *self, const char *type, int count, char *const *others) {
    char *inputs[MOST_INPUTS] = {self->x};
    for (int i = 0; i < count; i++)
        inputs[1 + i] = others[i];
    self->x = new_name(self);
    return cn_draft_node(&self->draft, type, 1 + count, inputs, &self->x);
}

static clnet_status apply(exporter *self, const char *type) {
    return apply_to(self, type, 0, NULL);
}

static clnet_status scalar(exporter *self, double number, char **name) {
    const float *value = CN_DRAFT_COPY(&self->draft, &(float){(float)number}, 1);
    *name = new_name(self);
    return value ? cn_draft_constant(&self->draft, &CN_SCALAR_SHAPE, value, name)
                 : CLNET_ERROR_MEMORY;
}

static clnet_status apply_with_number(exporter *self, const char *type, double number) {
    char *name = NULL;
    CN_TRY(scalar(self, number, &name));
    return apply_to(self, type, 1, &name);
}

static clnet_status apply_with_parameters(exporter *self, const char *type, int count) {
    char *names[MOST_INPUTS];
    for (int i = 0; i < count; i++)
        names[i] = (char *)self->model->parameters.items[self->layer->first_parameter + i].name;
    return apply_to(self, type, count, names);
}

static clnet_status set_int(exporter *self, const char *name, int64_t number) {
    return cn_draft_attribute(&self->draft, name, ATTRIBUTE(INT),
                              (Onnx__AttributeProto){.has_i = true, .i = number});
}

static clnet_status set_float(exporter *self, const char *name, double number) {
    return cn_draft_attribute(&self->draft, name, ATTRIBUTE(FLOAT),
                              (Onnx__AttributeProto){.has_f = true, .f = (float)number});
}

static clnet_status set_ints(exporter *self, const char *name, int count, const int64_t *numbers) {
    int64_t *kept = CN_DRAFT_COPY(&self->draft, numbers, count);
    return kept ? cn_draft_attribute(&self->draft, name, ATTRIBUTE(INTS),
                                     (Onnx__AttributeProto){.n_ints = (size_t)count, .ints = kept})
                : CLNET_ERROR_MEMORY;
}

static clnet_status flatten_from(exporter *self, const cn_shape *example) {
    return example->rank == 1 ? CLNET_OK : apply(self, "Flatten");
}

// ---- Layers

// For a kind whose settings are its own affair, and hold one number.
static double only_number(const cn_layer *layer) {
    return *(const double *)((const char *)layer->settings + layer->kind->fields[0].offset);
}

static bool is_dilated(const cn_layer *layer) {
    const clnet_window *window = layer->derived;
    for (int axis = 0; window && axis < layer->input.rank - 1; axis++)
        if (window->dilation[axis] > 1)
            return true;
    return false;
}

static clnet_status set_window(exporter *self) {
    const clnet_window *window = self->layer->derived;
    int rank = self->layer->input.rank - 1;
    int64_t pads[2 * CLNET_MAX_WINDOW_RANK];
    for (int axis = 0; axis < rank; axis++) {
        pads[axis] = window->pad_before[axis];
        pads[rank + axis] = window->pad_after[axis];
    }
    CN_TRY(set_ints(self, "kernel_shape", rank, window->extent));
    CN_TRY(set_ints(self, "strides", rank, window->stride));
    CN_TRY(set_ints(self, "pads", 2 * rank, pads));
    return is_dilated(self->layer) ? set_ints(self, "dilations", rank, window->dilation) : CLNET_OK;
}

static clnet_status add_flatten(exporter *self) {
    return flatten_from(self, &self->layer->input);
}

static clnet_status add_dense(exporter *self) {
    const clnet_dense_layer *dense = self->layer->settings;
    CN_TRY(add_flatten(self));
    return apply_with_parameters(self, "Gemm", dense->no_bias ? 1 : 2);
}

static clnet_status add_conv(exporter *self) {
    const clnet_conv_layer *conv = self->layer->settings;
    CN_TRY(apply_with_parameters(self, "Conv", conv->no_bias ? 1 : 2));
    CN_TRY(set_int(self, "group", conv->groups));
    return set_window(self);
}

static clnet_status add_pool(exporter *self) {
    const clnet_pool_layer *pool = self->layer->settings;
    bool averages = self->layer->kind == &cn_average_pool_kind;
    if (pool->global)
        return apply(self, averages ? "GlobalAveragePool" : "GlobalMaxPool");
    CN_TRY(apply(self, averages ? "AveragePool" : "MaxPool"));
    if (averages)
        CN_TRY(set_int(self, "count_include_pad", !pool->exclude_padding));
    return set_window(self);
}

static clnet_status add_dropout(exporter *self) {
    return apply_with_number(self, "Dropout", only_number(self->layer));
}

static clnet_status add_batch_norm(exporter *self) {
    const clnet_batch_norm_layer *norm = self->layer->settings;
    CN_TRY(apply_with_parameters(self, "BatchNormalization", 4));
    CN_TRY(set_float(self, "epsilon", norm->epsilon));
    return set_float(self, "momentum", 1 - norm->momentum);
}

static clnet_status add_local_norm(exporter *self) {
    const clnet_local_response_norm_layer *norm = self->layer->settings;
    CN_TRY(apply(self, "LRN"));
    CN_TRY(set_int(self, "size", norm->channels));
    CN_TRY(set_float(self, "alpha", norm->alpha));
    CN_TRY(set_float(self, "beta", norm->beta));
    return set_float(self, "bias", norm->k);
}

static clnet_status add_leaky_relu(exporter *self) {
    CN_TRY(apply(self, "LeakyRelu"));
    return set_float(self, "alpha", only_number(self->layer));
}

static clnet_status add_silu(exporter *self) {
    char *x = self->x;
    CN_TRY(apply(self, "Sigmoid"));
    return apply_to(self, "Mul", 1, &x);
}

static clnet_status add_gelu(exporter *self) {
    char *x = self->x;
    CN_TRY(apply_with_number(self, "Mul", M_SQRT1_2));
    CN_TRY(apply(self, "Erf"));
    CN_TRY(apply_with_number(self, "Add", 1));
    CN_TRY(apply_to(self, "Mul", 1, &x));
    return apply_with_number(self, "Mul", 0.5);
}

static clnet_status add_relu6(exporter *self) {
    char *bounds[2];
    CN_TRY(scalar(self, 0, &bounds[0]));
    CN_TRY(scalar(self, 6, &bounds[1]));
    return apply_to(self, "Clip", 2, bounds);
}

static clnet_status add_softmax(exporter *self) {
    CN_TRY(apply(self, "Softmax"));
    return set_int(self, "axis", 1);
}

typedef struct {
    const char *type;
    clnet_status (*add)(exporter *self);
    const char *plain_operator; // in place of `add`
} layer_rule;

static const layer_rule rules[] = {
    {"dense", add_dense, NULL},
    {"conv", add_conv, NULL},
    {"max_pool", add_pool, NULL},
    {"average_pool", add_pool, NULL},
    {"flatten", add_flatten, NULL},
    {"dropout", add_dropout, NULL},
    {"batch_norm", add_batch_norm, NULL},
    {"local_response_norm", add_local_norm, NULL},
    {"relu", NULL, "Relu"},
    {"tanh", NULL, "Tanh"},
    {"sigmoid", NULL, "Sigmoid"},
    {"softplus", NULL, "Softplus"},
    {"elu", NULL, "Elu"},
    {"hardswish", NULL, "HardSwish"},
    {"leaky_relu", add_leaky_relu, NULL},
    {"silu", add_silu, NULL},
    {"gelu", add_gelu, NULL},
    {"relu6", add_relu6, NULL},
    {"softmax", add_softmax, NULL},
};

static const layer_rule *rule_of(const cn_layer *layer) {
    for (int i = 0; i < CN_COUNT(rules); i++)
        if (strcmp(rules[i].type, layer->kind->type) == 0)
            return &rules[i];
    return NULL;
}

// What ONNX, or ONNX Runtime, lacks for the layer. NULL for nothing.
static const char *lack_of(const cn_layer *layer) {
    if (!rule_of(layer))
        return "ONNX has no neurons";
    if (layer->kind == &cn_average_pool_kind && is_dilated(layer))
        return "its average pool is dilated";
    const clnet_local_response_norm_layer *norm = layer->settings;
    if (layer->kind == &cn_local_response_norm_kind &&
        (norm->channels % 2 == 0 || layer->input.rank != 3))
        return "ONNX's LRN is for images, and an odd number of channels";
    return NULL;
}

clnet_status cn_onnx_check_export(const clnet_model *model) {
    CN_EACH (layer, model->layers)
        if (lack_of(layer))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "layer \"%s\" cannot be saved as ONNX, since %s; name a file that ends "
                           "in .json or .npz",
                           layer->name, lack_of(layer));
    return CLNET_OK;
}

// ---- The graph

static clnet_status add_initializers(exporter *self) {
    Onnx__GraphProto *graph = &self->draft.graph;
    graph->initializer =
        CN_NEW(&self->draft.arena, Onnx__TensorProto *, self->model->parameters.count);
    if (!graph->initializer)
        return CLNET_ERROR_MEMORY;
    CN_EACH (parameter, self->model->parameters) {
        Onnx__TensorProto **tensor = &graph->initializer[graph->n_initializer++];
        CN_TRY(cn_parameter_check_set(parameter));
        CN_TRY(cn_draft_tensor(&self->draft, &parameter->shape, parameter->values, tensor));
        (*tensor)->name = (char *)parameter->name;
    }
    return CLNET_OK;
}

// A layer's last node has its name. Layers with no weights may share one, and nodes may not.
static clnet_status add_layer(exporter *self, cn_index *node_names) {
    Onnx__GraphProto *graph = &self->draft.graph;
    size_t before = graph->n_node;
    const layer_rule *rule = rule_of(self->layer);
    CN_TRY(rule->add ? rule->add(self) : apply(self, rule->plain_operator));
    if (graph->n_node == before)
        return CLNET_OK;
    Onnx__NodeProto *last = graph->node[graph->n_node - 1];
    last->name = cn_onnx_fresh_name(&self->draft.arena, node_names, self->layer->name);
    return last->name ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static clnet_status add_nodes(exporter *self) {
    const clnet_model *model = self->model;
    Onnx__GraphProto *graph = &self->draft.graph;
    graph->node = CN_NEW(&self->draft.arena, Onnx__NodeProto *,
                         model->layers.count * MOST_NODES_OF_A_LAYER + MOST_NODES_AT_THE_ENDS);
    if (!graph->node)
        return CLNET_ERROR_MEMORY;
    if (model->scale != 0 && model->scale != 1)
        CN_TRY(apply_with_number(self, "Mul", model->scale));
    if (model->preparation.mean)
        CN_TRY(cn_draft_standardise(&self->draft, &model->preparation, &self->x));
    cn_index node_names = {0};
    CN_EACH (layer, model->layers) {
        self->layer = layer;
        CN_TRY(add_layer(self, &node_names));
    }
    cn_shape last = cn_model_last_shape(model);
    CN_TRY(flatten_from(self, &last));
    if (model->legend.classes.count > 0 && model->loss != CLNET_LOSS_SQUARED_ERROR &&
        !model->ends_in_softmax)
        CN_TRY(add_softmax(self));
    graph->node[graph->n_node - 1]->output[0] = OUTPUT;
    return CLNET_OK;
}

// All the messages that declare one input or output.
typedef struct {
    Onnx__ValueInfoProto *list[1];
    Onnx__ValueInfoProto info;
    Onnx__TypeProto type;
    Onnx__TypeProto__Tensor tensor;
    Onnx__TensorShapeProto shape;
    Onnx__TensorShapeProto__Dimension *axes[CLNET_MAX_RANK];
    Onnx__TensorShapeProto__Dimension sizes[CLNET_MAX_RANK];
} port;

static void declare(port *own, const char *name, const cn_shape *example) {
    *own = (port){.list = {&own->info},
                  .info = ONNX__VALUE_INFO_PROTO__INIT,
                  .type = ONNX__TYPE_PROTO__INIT,
                  .tensor = ONNX__TYPE_PROTO__TENSOR__INIT,
                  .shape = ONNX__TENSOR_SHAPE_PROTO__INIT};
    for (int axis = 0; axis <= example->rank; axis++) {
        Onnx__TensorShapeProto__Dimension *size = own->axes[axis] = &own->sizes[axis];
        onnx__tensor_shape_proto__dimension__init(size);
        size->value_case = axis ? ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE
                                : ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        if (axis)
            size->dim_value = example->dims[axis - 1];
        else
            size->dim_param = "batch";
    }
    own->shape.n_dim = (size_t)example->rank + 1;
    own->shape.dim = own->axes;
    own->tensor.has_elem_type = true;
    own->tensor.elem_type = CN_ONNX_TYPE(FLOAT);
    own->tensor.shape = &own->shape;
    own->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    own->type.tensor_type = &own->tensor;
    own->info.name = (char *)name;
    own->info.type = &own->type;
}

static clnet_status fill(exporter *self) {
    CN_TRY(cn_onnx_check_export(self->model));
    CN_TRY(add_initializers(self));
    CN_TRY(add_nodes(self));
    // A scale that is in the graph must not be applied again, nor 1/255 in its place.
    clnet_model described = *self->model;
    described.scale = described.scale != 0;
    return cn_draft_describe(&self->draft, &described);
}

clnet_status cn_onnx_export(const clnet_model *model, const char *path) {
    exporter self = {.draft = {.element = CN_ONNX_TYPE(FLOAT),
                               .proto = ONNX__MODEL_PROTO__INIT,
                               .graph = ONNX__GRAPH_PROTO__INIT},
                     .model = model,
                     .x = INPUT};
    port input;
    port output;
    declare(&input, INPUT, &model->input);
    declare(&output, OUTPUT, &CN_SHAPE(model->outputs));
    Onnx__GraphProto *graph = &self.draft.graph;
    graph->name = "clnet";
    graph->n_input = graph->n_output = 1;
    graph->input = input.list;
    graph->output = output.list;
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    Onnx__OperatorSetIdProto *opsets[] = {&opset};
    Onnx__ModelProto *proto = &self.draft.proto;
    opset.has_version = proto->has_ir_version = true;
    opset.version = OPSET;
    proto->ir_version = IR_VERSION;
    proto->n_opset_import = 1;
    proto->opset_import = opsets;
    proto->producer_name = "clnet";
    proto->producer_version = (char *)clnet_version();
    proto->graph = graph;
    clnet_status status = cn_error_at(fill(&self), "%s", path);
    if (status == CLNET_OK)
        status = cn_draft_write(&self.draft, path, CN_ONNX_MOST_BYTES);
    cn_arena_free(&self.draft.arena);
    return status;
}
