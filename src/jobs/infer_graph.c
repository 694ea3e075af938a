// The graph of one call, for the arrays that it was given.
#include "jobs/inference.h"

#include "front/losses.h"
#include "jobs/train_examples.h"

#include <inttypes.h>
#include <string.h>

clnet_status cn_array_check(const clnet_array *array, cn_shape *shape) {
    if ((unsigned)array->type >= CN_TYPE_COUNT)
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_type", (int)array->type);
    if (array->rank < 0 || array->rank > CLNET_MAX_RANK)
        return CN_FAIL(CLNET_ERROR_INPUT, "its rank is %d, and must be from 0 to %d", array->rank,
                       CLNET_MAX_RANK);
    *shape = (cn_shape){.rank = array->rank};
    for (int axis = 0; axis < array->rank; axis++) {
        shape->dims[axis] = array->shape[axis];
        if (array->shape[axis] < 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "its axis %d has the size %" PRId64, axis,
                           array->shape[axis]);
    }
    if (cn_size_product(cn_shape_elements(shape), cn_type_size(array->type)) == CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INPUT, "its shape, %s, is too large",
                       cn_shape_phrase(shape).text);
    return CLNET_OK;
}

clnet_array cn_array_of(clnet_type type, const cn_shape *shape, const void *data) {
    clnet_array array = {.type = type, .rank = shape->rank, .data = data};
    memcpy(array.shape, shape->dims, sizeof array.shape);
    return array;
}

static size_t bytes_of(const clnet_array *array) {
    int64_t bytes = cn_type_size(array->type);
    for (int axis = 0; axis < array->rank; axis++)
        bytes = cn_size_product(bytes, array->shape[axis]);
    return (size_t)bytes;
}

static bool is_like(const clnet_array *given, const clnet_array *kept) {
    if (!given || !kept)
        return given == kept;
    if (given->type != kept->type || given->rank != kept->rank ||
        memcmp(given->shape, kept->shape, (size_t)kept->rank * sizeof(int64_t)) != 0)
        return false;
    return !kept->data || (given->data && memcmp(given->data, kept->data, bytes_of(kept)) == 0);
}

bool cn_call_suits(const cn_call *call, const clnet_inference *inference) {
    for (int i = 0; i < inference->ports.input_count; i++)
        if (!is_like(inference->given[i], call->inputs[i]))
            return false;
    return true;
}

static clnet_status check_input(const clnet_inference *inference, int index, cn_shape *shape) {
    const cn_onnx_port *port = &inference->ports.inputs[index];
    const clnet_array *given = inference->given[index];
    CN_TRY(cn_array_check(given, shape));
    if (given->type != port->type && !(inference->model && given->type == CLNET_U8))
        return CN_FAIL(CLNET_ERROR_INPUT, "it has the type %s, but the model takes %s",
                       cn_type_name(given->type), cn_type_name(port->type));
    if (port->is_key && !given->data && cn_shape_elements(shape) > 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "its values decide shapes, so they must be given");
    return CLNET_OK;
}

static clnet_status add_input(cn_call *call, const clnet_inference *inference, int index,
                              clnet_graph *graph, clnet_value *value) {
    const cn_onnx_port *port = &inference->ports.inputs[index];
    const clnet_array *given = inference->given[index];
    if (!given && index >= inference->ports.required_count)
        return CLNET_OK;
    if (!given)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is missing; give an array of that name, %s %s",
                       cn_type_name(port->type), cn_onnx_port_phrase(port).text);
    cn_shape shape;
    CN_TRY(check_input(inference, index, &shape));
    clnet_array *kept = CN_NEW(&call->arena, clnet_array, 1);
    if (!kept)
        return CLNET_ERROR_MEMORY;
    *kept = cn_array_of(given->type, &shape, NULL);
    call->inputs[index] = kept;
    bool empty = cn_shape_elements(&shape) == 0;
    if (port->is_key && !empty) {
        kept->data = cn_arena_copy(&call->arena, given->data, bytes_of(kept), 1);
        if (!kept->data)
            return CLNET_ERROR_MEMORY;
    }
    if (port->is_key || empty) {
        *value = clnet_constant(graph, kept->type, shape.rank, shape.dims, kept->data);
    } else {
        *value = clnet_input(graph, port->name, kept->type, shape.rank, shape.dims);
        CN_TRY(CN_PUSH(&call->arena, call->uploaded, index));
    }
    return clnet_graph_status(graph);
}

static clnet_status apply_layers(const clnet_inference *inference, clnet_graph *graph,
                                 clnet_value x, clnet_value *y) {
    const clnet_model *model = inference->model;
    cn_examples part = {.x = {cn_node_at(graph, x)->type, cn_shape_of(graph, x), NULL},
                        .x_place = "input \"x\""};
    if (part.x.shape.rank == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s needs a first axis that counts examples",
                       part.x_place);
    part.count = part.x.shape.dims[0];
    cn_shape example = cn_example_shape(&part.x);
    clnet_label(graph, "x");
    x = cn_reshape(graph, x, CN_SHAPE(part.count, cn_shape_elements(&example)));
    x = cn_prepare_examples(graph, model, &part, x, 0);
    const clnet_value *states = cn_model_add_states(graph, model);
    if (states)
        *y = cn_restore_softmax(graph, model,
                                cn_model_apply(graph, model, states, x, CN_MODEL_EVALUATING));
    return clnet_graph_status(graph);
}

clnet_status cn_call_describe(cn_call *call, const clnet_inference *inference, clnet_graph *graph) {
    const cn_onnx_ports *ports = &inference->ports;
    clnet_value *inputs = CN_NEW(&call->arena, clnet_value, ports->input_count);
    clnet_value *outputs = CN_NEW(&call->arena, clnet_value, ports->output_count);
    call->inputs = CN_NEW(&call->arena, const clnet_array *, ports->input_count);
    call->outputs = CN_NEW(&call->arena, clnet_named_array, ports->output_count);
    if (!graph || !inputs || !outputs || !call->inputs || !call->outputs)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < ports->input_count; i++)
        CN_TRY(cn_error_at(add_input(call, inference, i, graph, &inputs[i]), "%s: input \"%s\"",
                           inference->place, ports->inputs[i].name));
    CN_TRY(inference->onnx
               ? cn_onnx_build(inference->onnx, graph, CN_ONNX_AS_WRITTEN, inputs, outputs)
               : cn_error_at(apply_layers(inference, graph, *inputs, outputs), "%s",
                             inference->place));
    for (int i = 0; i < ports->output_count; i++) {
        const cn_node *output = cn_node_at(graph, outputs[i]);
        const char *name = ports->outputs[i].name;
        call->outputs[i] =
            (clnet_named_array){name, cn_array_of(output->type, &output->shape, NULL)};
        if (cn_shape_elements(&output->shape) > 0)
            clnet_probe(graph, name, outputs[i]);
    }
    return cn_error_at(clnet_graph_status(graph), "%s", inference->place);
}
