// Writes a model again with new weights. It changes a shallow copy, so the model stays as it is.
#include "io/onnx_draft.h"
#include "io/onnx_known.h"

#include <string.h>

// Doubles that training left alone keep their precision.
static bool is_unchanged(const cn_onnx_array *array, const float *values) {
    clnet_type type = cn_onnx_element_of(array->element)->type;
    for (int64_t i = cn_shape_elements(&array->shape) - 1; i >= 0; i--)
        if ((float)cn_element_real(type, array->data, i) != values[i])
            return false;
    return true;
}

// The first tensors are the initializers, in the file's order.
static clnet_status put_weights(cn_onnx_draft *self, const clnet_model *model) {
    Onnx__TensorProto **all =
        CN_DRAFT_COPY(self, self->graph.initializer, self->graph.n_initializer);
    self->graph.initializer = all;
    for (size_t i = 0; all && i < self->graph.n_initializer; i++) {
        all[i] = CN_DRAFT_COPY(self, all[i], 1);
        if (!all[i])
            return CLNET_ERROR_MEMORY;
    }
    if (!all)
        return CLNET_ERROR_MEMORY;
    CN_EACH (parameter, model->parameters) {
        int index = cn_onnx_find(self->source, parameter->name);
        if (!is_unchanged(&self->source->tensors.items[index].array, parameter->values))
            CN_TRY(cn_error_at(cn_onnx_write_tensor(&self->arena, all[index], parameter->values,
                                                    cn_shape_elements(&parameter->shape)),
                               "\"%s\"", parameter->name));
    }
    return CLNET_OK;
}

// As nodes in front of the input.
static clnet_status put_standardisation(cn_onnx_draft *self, const cn_preparation *wanted) {
    const Onnx__GraphProto *old = self->source->proto->graph;
    const char *input = self->source->ports.inputs[0].name;
    if (!cn_type_is_float(self->source->ports.inputs[0].type))
        return CN_FAIL(CLNET_ERROR_INPUT, "its input is of integers, which cannot be standardised");
    self->graph.node = CN_NEW(&self->arena, Onnx__NodeProto *, old->n_node + 4);
    self->graph.n_node = 0;
    if (!self->graph.node)
        return CLNET_ERROR_MEMORY;
    char *x = (char *)input;
    CN_TRY(cn_draft_standardise(self, wanted, &x));
    for (size_t i = 0; i < old->n_node; i++) {
        Onnx__NodeProto *node = CN_DRAFT_COPY(self, old->node[i], 1);
        char **inputs = CN_DRAFT_COPY(self, old->node[i]->input, old->node[i]->n_input);
        if (!node || !inputs)
            return CLNET_ERROR_MEMORY;
        for (size_t k = 0; k < node->n_input; k++)
            inputs[k] = strcmp(inputs[k], input) == 0 ? x : inputs[k];
        node->input = inputs;
        self->graph.node[self->graph.n_node++] = node;
    }
    return CLNET_OK;
}

static clnet_status put_all(cn_onnx_draft *self, const clnet_model *model) {
    CN_TRY(put_weights(self, model));
    if (model->preparation.mean)
        CN_TRY(put_standardisation(self, &model->preparation));
    return cn_draft_describe(self, model);
}

clnet_status cn_onnx_save(const cn_onnx *onnx, const clnet_model *model, const char *path,
                          size_t most_bytes) {
    cn_onnx_draft self = {.source = onnx,
                          .element = onnx->tensors.items[onnx->input_tensors[0]].array.element,
                          .proto = *onnx->proto,
                          .graph = *onnx->proto->graph};
    self.proto.graph = &self.graph;
    clnet_status status = cn_error_at(put_all(&self, model), "%s", path);
    if (status == CLNET_OK)
        status = cn_draft_write(&self, path, most_bytes);
    cn_arena_free(&self.arena);
    return status;
}
