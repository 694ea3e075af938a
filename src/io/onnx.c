// Loads a model: resolves its names, orders its nodes, and finds what the outputs need.
#include "io/onnx_model.h"

#include "base/host_memory.h"

#include <clnet/file.h>
#include <stdlib.h>
#include <string.h>

int cn_onnx_find(const cn_onnx *model, const char *name) {
    return cn_index_find(&model->names, cn_onnx_text(name), strlen(cn_onnx_text(name)));
}

clnet_status cn_onnx_add_tensor(cn_onnx *model, cn_onnx_tensor tensor, int *index) {
    if (!tensor.name || !*tensor.name)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has no name");
    if (cn_onnx_find(model, tensor.name) != CN_ONNX_NONE)
        return CN_FAIL(CLNET_ERROR_INPUT, "the name \"%s\" is defined twice", tensor.name);
    *index = model->tensors.count;
    CN_TRY(cn_index_add(&model->names, &model->arena, tensor.name, strlen(tensor.name), *index));
    return CN_PUSH(&model->arena, model->tensors, tensor);
}

typedef struct {
    double all;
    double sparse; // as the dense arrays that they become
} tensor_bytes;

// One whose shape is larger than the data that it holds is refused as it is read.
static void count_dense(tensor_bytes *bytes, const Onnx__TensorProto *tensor) {
    if (!tensor)
        return;
    double needed = cn_onnx_tensor_bytes(tensor->data_type, tensor->n_dims, tensor->dims);
    bool is_external = tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    double most_held = sizeof(int64_t) * (double)onnx__tensor_proto__get_packed_size(tensor);
    bytes->all += is_external || needed <= most_held ? needed : 0;
}

static void count_sparse(tensor_bytes *bytes, const Onnx__SparseTensorProto *sparse) {
    if (!sparse || !sparse->values)
        return;
    count_dense(bytes, sparse->values);
    count_dense(bytes, sparse->indices);
    bytes->sparse += cn_onnx_tensor_bytes(sparse->values->data_type, sparse->n_dims, sparse->dims);
}

// Sparse tensors take no room in the file, and many others may share the same bytes.
static clnet_status check_tensor_bytes(const Onnx__GraphProto *graph) {
    tensor_bytes bytes = {0};
    for (size_t i = 0; i < graph->n_initializer; i++)
        count_dense(&bytes, graph->initializer[i]);
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        count_sparse(&bytes, graph->sparse_initializer[i]);
    for (size_t i = 0; i < graph->n_node; i++) {
        for (size_t k = 0; k < graph->node[i]->n_attribute; k++) {
            count_dense(&bytes, graph->node[i]->attribute[k]->t);
            count_sparse(&bytes, graph->node[i]->attribute[k]->sparse_tensor);
        }
    }
    if (bytes.sparse > CN_ONNX_MOST_BYTES)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "its sparse tensors unpack to %s, and clnet takes under 2 GiB; export them "
                       "as dense external data",
                       cn_bytes_phrase(bytes.sparse).text);
    return cn_host_memory_check(bytes.all + bytes.sparse, "its tensors need");
}

static clnet_status add_initializer(cn_onnx *model, Onnx__TensorProto *dense,
                                    const Onnx__SparseTensorProto *sparse) {
    const Onnx__TensorProto *named = sparse ? sparse->values : dense;
    cn_onnx_tensor tensor = {
        .name = named ? named->name : NULL, .producer = CN_ONNX_NONE, .stored = dense};
    int index = 0;
    clnet_status status =
        sparse ? cn_onnx_read_sparse(&model->arena, &model->files, sparse, &tensor.array)
               : cn_onnx_read_tensor(&model->arena, &model->files, dense, &tensor.array);
    if (status == CLNET_OK)
        status = cn_onnx_add_tensor(model, tensor, &index);
    return cn_error_at(status, "initializer \"%s\"", cn_onnx_text(tensor.name));
}

static clnet_status at_node(clnet_status status, const cn_onnx_node *node) {
    return cn_error_at(status, "node \"%s\" (%s)", node->label, node->op->name);
}

static clnet_status define_outputs(cn_onnx *model, int index) {
    cn_onnx_node *node = &model->nodes[index];
    node->output_count = (int)node->proto->n_output;
    node->outputs = CN_NEW(&model->arena, int, node->output_count);
    if (!node->outputs)
        return CLNET_ERROR_MEMORY;
    if (node->output_count == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has no output");
    for (int i = 0; i < node->output_count; i++) {
        cn_onnx_tensor tensor = {.name = node->proto->output[i], .producer = index};
        node->outputs[i] = CN_ONNX_NONE;
        if (*tensor.name)
            CN_TRY(cn_onnx_add_tensor(model, tensor, &node->outputs[i]));
    }
    const Onnx__AttributeProto *dense = cn_onnx_attribute(node->proto, "value");
    const Onnx__AttributeProto *sparse = cn_onnx_attribute(node->proto, "sparse_value");
    if (dense && dense->t)
        return cn_onnx_read_tensor(&model->arena, &model->files, dense->t, &node->value);
    if (sparse && sparse->sparse_tensor)
        return cn_onnx_read_sparse(&model->arena, &model->files, sparse->sparse_tensor,
                                   &node->value);
    return CLNET_OK;
}

static clnet_status find_inputs(cn_onnx *model, cn_onnx_node *node) {
    node->input_count = (int)node->proto->n_input;
    node->inputs = CN_NEW(&model->arena, int, node->input_count);
    if (!node->inputs)
        return CLNET_ERROR_MEMORY;
    bool too_few = node->input_count < node->op->fewest_inputs;
    if (too_few || node->input_count > node->op->most_inputs)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has %d inputs, and takes at %s %d", node->input_count,
                       too_few ? "least" : "most",
                       too_few ? node->op->fewest_inputs : node->op->most_inputs);
    for (int i = 0; i < node->input_count; i++) {
        const char *name = node->proto->input[i];
        node->inputs[i] = cn_onnx_find(model, name);
        if (!*name && (i < node->op->fewest_inputs || node->op->most_inputs == INT32_MAX))
            return CN_FAIL(CLNET_ERROR_INPUT, "its input %d cannot be left out", i);
        if (*name && node->inputs[i] == CN_ONNX_NONE)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "it reads \"%s\", which is no input, initializer or node's output",
                           name);
    }
    return CLNET_OK;
}

typedef struct {
    enum { UNSEEN, OPEN, PLACED } stage;
    int next_input;
    int reader; // the node that waits for this one
} visit;

// Depth first, so that nodes that are in order stay as they are.
static clnet_status place_nodes(cn_onnx *model, visit *visits) {
    int placed = 0;
    for (int first = 0; first < model->node_count; first++) {
        visits[first].reader = CN_ONNX_NONE;
        for (int at = first; at != CN_ONNX_NONE && visits[first].stage != PLACED;) {
            const cn_onnx_node *node = &model->nodes[at];
            if (visits[at].next_input == node->input_count) {
                visits[at].stage = PLACED;
                model->order[placed++] = at;
                at = visits[at].reader;
                continue;
            }
            visits[at].stage = OPEN;
            int input = node->inputs[visits[at].next_input++];
            int producer = input == CN_ONNX_NONE ? input : model->tensors.items[input].producer;
            if (producer == CN_ONNX_NONE || visits[producer].stage == PLACED)
                continue;
            if (visits[producer].stage == OPEN)
                return at_node(CN_FAIL(CLNET_ERROR_INPUT,
                                       "the graph has a cycle: its input \"%s\" depends on its "
                                       "own output",
                                       model->tensors.items[input].name),
                               node);
            visits[producer].reader = at;
            at = producer;
        }
    }
    return CLNET_OK;
}

static clnet_status order_nodes(cn_onnx *model) {
    model->order = CN_NEW(&model->arena, int, model->node_count);
    visit *visits = calloc((size_t)model->node_count + 1, sizeof *visits);
    clnet_status status = model->order && visits ? place_nodes(model, visits) : CN_OUT_OF_MEMORY();
    free(visits);
    return status;
}

static void mark_inputs(cn_onnx_tensor *tensors, cn_onnx_node *node) {
    bool gives_key = false;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == CN_ONNX_NONE)
            continue;
        node->is_used = node->is_used || tensors[node->outputs[i]].is_used;
        gives_key = gives_key || tensors[node->outputs[i]].is_key;
    }
    for (int i = 0; node->is_used && i < node->input_count; i++) {
        if (node->inputs[i] == CN_ONNX_NONE)
            continue;
        tensors[node->inputs[i]].is_used = true;
        if (cn_onnx_mask_has(node->op->keys, i) ||
            (gives_key && !cn_onnx_mask_has(node->op->measured, i)))
            tensors[node->inputs[i]].is_key = true;
    }
}

clnet_status cn_onnx_resolve(cn_onnx *model) {
    const Onnx__GraphProto *graph = model->proto->graph;
    CN_TRY(cn_onnx_find_operators(model));
    CN_TRY(check_tensor_bytes(graph));
    for (size_t i = 0; i < graph->n_initializer; i++)
        CN_TRY(add_initializer(model, graph->initializer[i], NULL));
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        CN_TRY(add_initializer(model, NULL, graph->sparse_initializer[i]));
    CN_TRY(cn_onnx_add_inputs(model));
    for (int i = 0; i < model->node_count; i++)
        CN_TRY(at_node(define_outputs(model, i), &model->nodes[i]));
    for (int i = 0; i < model->node_count; i++)
        CN_TRY(at_node(find_inputs(model, &model->nodes[i]), &model->nodes[i]));
    CN_TRY(cn_onnx_add_outputs(model));
    CN_TRY(order_nodes(model));
    for (int i = model->node_count - 1; i >= 0; i--)
        mark_inputs(model->tensors.items, &model->nodes[model->order[i]]);
    cn_onnx_port *inputs = (cn_onnx_port *)model->ports.inputs;
    for (int i = 0; i < model->ports.input_count; i++)
        inputs[i].is_key = model->tensors.items[model->input_tensors[i]].is_key;
    return CLNET_OK;
}

clnet_status cn_onnx_read(const char *path, cn_onnx **model) {
    cn_onnx *self = calloc(1, sizeof *self);
    *model = self;
    if (!self)
        return CN_OUT_OF_MEMORY();
    self->path = cn_arena_string(&self->arena, path);
    if (!self->path)
        return CLNET_ERROR_MEMORY;
    self->files.model = self->path;
    CN_TRY(cn_onnx_read_message(&self->arena, path, &onnx__model_proto__descriptor, &self->proto));
    return self->proto->graph
               ? CLNET_OK
               : CN_FAIL(CLNET_ERROR_INPUT, "it holds no graph, so it is truncated or is not ONNX");
}

clnet_status cn_onnx_load(const char *path, cn_onnx **model) {
    if (!path || !model)
        return CN_FAIL(CLNET_ERROR_INPUT, "the path, or the place for the model, is NULL");
    clnet_status status = cn_onnx_read(path, model);
    if (status == CLNET_OK)
        status = cn_onnx_resolve(*model);
    if (status != CLNET_OK) {
        cn_onnx_destroy(*model);
        *model = NULL;
    }
    return cn_error_at(status, "%s", path);
}

bool cn_onnx_has_file(const cn_onnx *model, const char *path) {
    return clnet_file_is_same(model->path, path) || cn_paths_have(&model->files.data, path);
}

void cn_onnx_destroy(cn_onnx *model) {
    if (model)
        cn_arena_free(&model->arena);
    free(model);
}
