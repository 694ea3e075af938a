// Lowers a model node by node, and keeps each tensor's value and element type.
#include "io/onnx_lowering.h"

#include <math.h>
#include <stdlib.h>

// Arithmetic on constants up to this size, such as shapes, is done once while building.
enum { MOST_FOLDED_ELEMENTS = 64 };

// One number becomes a literal, where a double holds it exactly.
static clnet_value as_literal(clnet_graph *graph, clnet_type type, cn_shape shape,
                              const void *data) {
    int64_t count = cn_shape_elements(&shape);
    double number = count == 1 ? cn_element_real(type, data, 0) : 0;
    if (count > 1 || (type == CLNET_I64 && fabs(number) >= 0x1p53))
        return CLNET_NO_VALUE;
    return cn_filled(graph, type, shape, number);
}

clnet_value cn_onnx_add_array(clnet_graph *graph, const cn_onnx_array *array) {
    clnet_type type = cn_onnx_element_of(array->element)->type;
    clnet_value literal = as_literal(graph, type, array->shape, array->data);
    return literal ? literal : cn_borrowed_constant(graph, type, array->shape, array->data, false);
}

static clnet_value value_of(cn_onnx_lowering *self, int index) {
    const cn_onnx_tensor *tensor = &self->model->tensors.items[index];
    if (self->values[index] == CLNET_NO_VALUE && tensor->array.data) {
        const char *label = self->graph->label;
        clnet_label(self->graph, tensor->name);
        self->values[index] = cn_onnx_add_array(self->graph, &tensor->array);
        self->graph->label = label;
    }
    return self->values[index];
}

bool cn_onnx_has_input(const cn_onnx_lowering *self, int input) {
    return input >= 0 && input < self->node->input_count &&
           self->node->inputs[input] != CN_ONNX_NONE;
}

clnet_value cn_onnx_input(cn_onnx_lowering *self, int input) {
    return cn_onnx_has_input(self, input) ? value_of(self, self->node->inputs[input])
                                          : CLNET_NO_VALUE;
}

cn_shape cn_onnx_input_shape(cn_onnx_lowering *self, int input) {
    return cn_shape_of(self->graph, cn_onnx_input(self, input));
}

int cn_onnx_input_element(const cn_onnx_lowering *self, int input) {
    return cn_onnx_has_input(self, input) ? self->elements[self->node->inputs[input]] : 0;
}

bool cn_onnx_wants(const cn_onnx_lowering *self, int output) {
    return output < self->node->output_count && self->node->outputs[output] != CN_ONNX_NONE;
}

// Integers that are held in a wider type still wrap as their own does.
static clnet_value as_element(clnet_graph *graph, clnet_value x, int code) {
    const cn_onnx_element *element = cn_onnx_element_of(code);
    x = clnet_cast(graph, x, element->type);
    if (cn_type_is_float(element->type) || element->bytes == cn_type_size(element->type))
        return x;
    clnet_value above = cn_with_number(graph, CN_SUB, x, element->lowest);
    clnet_value wrapped =
        cn_with_number(graph, CN_MOD, above, element->highest - element->lowest + 1);
    return cn_with_number(graph, CN_ADD, wrapped, element->lowest);
}

static bool is_small(clnet_graph *graph, clnet_value x) {
    cn_shape shape = cn_shape_of(graph, x);
    return cn_shape_elements(&shape) <= MOST_FOLDED_ELEMENTS;
}

static clnet_value folded(cn_onnx_lowering *self, clnet_value x) {
    clnet_graph *graph = self->graph;
    double number = 0;
    if (!is_small(graph, x) || !cn_known_has(&self->known, x) ||
        cn_node_at(graph, x)->op == CN_CONSTANT || cn_literal_value(graph, x, &number))
        return x;
    const cn_node *node = cn_node_at(graph, x);
    const void *data = cn_known_data(&self->known, x);
    if (!data)
        return cn_graph_ok(graph) ? x : CLNET_NO_VALUE;
    clnet_value literal = as_literal(graph, node->type, node->shape, data);
    return literal ? literal
                   : clnet_constant(graph, node->type, node->shape.rank, node->shape.dims, data);
}

void cn_onnx_give(cn_onnx_lowering *self, int output, clnet_value x, int element) {
    if (!cn_onnx_wants(self, output) || !cn_graph_ok(self->graph))
        return;
    int tensor = self->node->outputs[output];
    self->values[tensor] = folded(self, as_element(self->graph, x, element));
    self->elements[tensor] = element;
}

static void check_types(cn_onnx_lowering *self) {
    const cn_onnx_element *first = NULL;
    for (int i = 0; i < self->node->input_count; i++) {
        if (!cn_onnx_has_input(self, i) || !cn_onnx_mask_has(self->node->op->alike, i))
            continue;
        const cn_onnx_element *element = cn_onnx_element_of(cn_onnx_input_element(self, i));
        first = first ? first : element;
        if (element->type != first->type)
            cn_graph_fail(self->graph, "its inputs must have one type, but are %s and %s",
                          first->name, element->name);
    }
}

static void lower_node(cn_onnx_lowering *self, const cn_onnx_node *node) {
    self->node = node;
    self->result = node->op->result ? node->op->result : cn_onnx_input_element(self, 0);
    clnet_label(self->graph, node->label);
    check_types(self);
    clnet_value first = cn_graph_ok(self->graph) ? node->op->lower(self) : CLNET_NO_VALUE;
    cn_onnx_give(self, 0, first, self->result);
    for (int i = 1; i < node->output_count; i++)
        if (cn_onnx_wants(self, i) && self->values[node->outputs[i]] == CLNET_NO_VALUE)
            cn_graph_fail(self->graph, "it has %d outputs, which is too many", node->output_count);
    cn_graph_error_at(self->graph, "node \"%s\" (%s)", node->label, node->op->name);
}

static void finish_output(cn_onnx_lowering *self, int port) {
    const cn_onnx *model = self->model;
    int tensor = model->output_tensors[port];
    const cn_node *found = cn_operand(self->graph, value_of(self, tensor));
    int declared = model->output_elements[port];
    if (found && declared != 0 && found->type != model->ports.outputs[port].type)
        cn_graph_fail(self->graph, "the output \"%s\" is declared as %s, but is %s",
                      model->ports.outputs[port].name, cn_onnx_element_of(declared)->name,
                      cn_onnx_element_of(self->elements[tensor])->name);
}

void cn_onnx_lower(const cn_onnx *model, clnet_graph *graph, cn_onnx_mode mode, clnet_value *values,
                   clnet_value *updates) {
    cn_onnx_lowering self = {.model = model, .graph = graph, .mode = mode, .known.graph = graph};
    self.values = values;
    self.updates = updates;
    self.elements = CN_NEW(&self.known.arena, int, model->tensors.count);
    if (!cn_graph_keep(graph, self.elements ? CLNET_OK : CLNET_ERROR_MEMORY))
        return;
    for (int i = 0; i < model->tensors.count; i++)
        self.elements[i] = model->tensors.items[i].array.element;
    const char *label = graph->label;
    for (int i = 0; i < model->node_count && cn_graph_ok(graph); i++)
        if (model->nodes[model->order[i]].is_used)
            lower_node(&self, &model->nodes[model->order[i]]);
    for (int i = 0; i < model->ports.output_count; i++)
        finish_output(&self, i);
    graph->label = label;
    cn_arena_free(&self.known.arena);
}

clnet_status cn_onnx_build(const cn_onnx *model, clnet_graph *graph, cn_onnx_mode mode,
                           const clnet_value *inputs, clnet_value *outputs) {
    CN_TRY(clnet_graph_status(graph));
    clnet_value *values = calloc((size_t)model->tensors.count, sizeof *values);
    if (cn_graph_keep(graph,
                      values ? cn_onnx_check_inputs(model, graph, inputs) : CN_OUT_OF_MEMORY()) &&
        values) {
        for (int i = 0; i < model->ports.input_count; i++)
            values[model->input_tensors[i]] = inputs[i];
        cn_onnx_lower(model, graph, mode, values, NULL);
        for (int i = 0; i < model->ports.output_count; i++)
            outputs[i] = values[model->output_tensors[i]];
    }
    free(values);
    cn_graph_error_at(graph, "%s", model->path);
    return clnet_graph_status(graph);
}
