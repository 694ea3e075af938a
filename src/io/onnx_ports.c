// A model's inputs and outputs: what the file declares, and whether given values fit that.
#include "io/onnx_model.h"

#include <inttypes.h>
#include <string.h>

const cn_onnx_ports *cn_onnx_ports_of(const cn_onnx *model) {
    return &model->ports;
}

cn_phrase cn_onnx_port_phrase(const cn_onnx_port *port) {
    if (port->rank == CN_ONNX_ANY_RANK)
        return cn_phrase_of("[...]");
    cn_phrase sizes = {""};
    for (int axis = 0; axis < port->rank; axis++) {
        cn_phrase size =
            port->sizes[axis] == CN_ONNX_FREE_SIZE
                ? cn_phrase_of("%.24s", port->symbols[axis] ? port->symbols[axis] : "?")
                : cn_phrase_of("%" PRId64, port->sizes[axis]);
        sizes = cn_phrase_of("%s%s%s", sizes.text, axis ? ", " : "", size.text);
    }
    return cn_phrase_of("[%s]", sizes.text);
}

static clnet_status read_sizes(const Onnx__TensorShapeProto *shape, cn_onnx_port *port) {
    if (shape->n_dim > CLNET_MAX_RANK)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has %zu axes, and clnet takes %d", shape->n_dim,
                       CLNET_MAX_RANK);
    port->rank = (int)shape->n_dim;
    int64_t elements = 1;
    for (int axis = 0; axis < port->rank; axis++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[axis];
        bool is_fixed = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
                        dim->dim_value >= 0;
        port->sizes[axis] = is_fixed ? dim->dim_value : CN_ONNX_FREE_SIZE;
        elements = cn_size_product(elements, cn_max(port->sizes[axis], 1));
        // Some exporters write these for sizes that have nothing to do with each other.
        if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
            *dim->dim_param && strcmp(dim->dim_param, "?") != 0 &&
            strcmp(dim->dim_param, "None") != 0)
            port->symbols[axis] = dim->dim_param;
    }
    if (elements == CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INPUT, "its size overflows: the shape %s is too large",
                       cn_onnx_port_phrase(port).text);
    return CLNET_OK;
}

// `element` is 0 where the file gives no type.
static clnet_status read_port(const Onnx__ValueInfoProto *info, cn_onnx_port *port, int *element) {
    *port = (cn_onnx_port){.name = cn_onnx_text(info->name), .rank = CN_ONNX_ANY_RANK};
    *element = 0;
    if (!info->type || info->type->value_case == ONNX__TYPE_PROTO__VALUE__NOT_SET)
        return CLNET_OK;
    if (info->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is a sequence, map, optional or sparse tensor, and "
                                          "clnet takes only plain tensors");
    const Onnx__TypeProto__Tensor *tensor = info->type->tensor_type;
    *element = tensor->elem_type;
    if (*element != 0)
        CN_TRY(cn_onnx_check_element(*element));
    port->type = cn_onnx_element_of(*element)->type;
    return tensor->shape ? read_sizes(tensor->shape, port) : CLNET_OK;
}

static clnet_status add_input(cn_onnx *model, const Onnx__ValueInfoProto *info, bool has_default,
                              cn_onnx_port *port, int *index) {
    cn_onnx_tensor tensor = {.name = info->name, .producer = CN_ONNX_NONE};
    CN_TRY(read_port(info, port, &tensor.array.element));
    if (has_default) {
        *index = cn_onnx_find(model, info->name);
        tensor.array.element = model->tensors.items[*index].array.element;
    }
    const cn_onnx_element *element = cn_onnx_element_of(tensor.array.element);
    port->type = element->type;
    if (!cn_type_is_float(port->type) &&
        (element->bytes < cn_type_size(port->type) || tensor.array.element == CN_ONNX_TYPE(UINT64)))
        port->narrow_element = tensor.array.element;
    if (has_default)
        return CLNET_OK;
    if (tensor.array.element == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has no element type");
    return cn_onnx_add_tensor(model, tensor, index);
}

clnet_status cn_onnx_add_inputs(cn_onnx *model) {
    const Onnx__GraphProto *graph = model->proto->graph;
    int initializers = model->tensors.count;
    cn_onnx_port *ports = CN_NEW(&model->arena, cn_onnx_port, graph->n_input);
    model->input_tensors = CN_NEW(&model->arena, int, graph->n_input);
    model->ports.inputs = ports;
    if (!ports || !model->input_tensors)
        return CLNET_ERROR_MEMORY;
    for (int defaults = 0; defaults < 2; defaults++) {
        model->ports.required_count = model->ports.input_count;
        for (size_t i = 0; i < graph->n_input; i++) {
            int found = cn_onnx_find(model, graph->input[i]->name);
            if ((found != CN_ONNX_NONE && found < initializers) != defaults)
                continue;
            int at = model->ports.input_count++;
            CN_TRY(cn_error_at(
                add_input(model, graph->input[i], defaults, &ports[at], &model->input_tensors[at]),
                "input \"%s\"", cn_onnx_text(graph->input[i]->name)));
        }
    }
    return CLNET_OK;
}

clnet_status cn_onnx_add_outputs(cn_onnx *model) {
    const Onnx__GraphProto *graph = model->proto->graph;
    cn_onnx_port *ports = CN_NEW(&model->arena, cn_onnx_port, graph->n_output);
    model->output_tensors = CN_NEW(&model->arena, int, graph->n_output);
    model->output_elements = CN_NEW(&model->arena, int, graph->n_output);
    model->ports.outputs = ports;
    if (!ports || !model->output_tensors || !model->output_elements)
        return CLNET_ERROR_MEMORY;
    if (graph->n_output == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the graph has no outputs");
    for (size_t i = 0; i < graph->n_output; i++) {
        const char *name = cn_onnx_text(graph->output[i]->name);
        int found = cn_onnx_find(model, name);
        if (found == CN_ONNX_NONE)
            return CN_FAIL(CLNET_ERROR_INPUT, "nothing computes the output \"%s\"", name);
        if (model->tensors.items[found].is_used) // it is listed twice
            continue;
        int at = model->ports.output_count++;
        model->tensors.items[found].is_used = true;
        model->output_tensors[at] = found;
        CN_TRY(cn_error_at(read_port(graph->output[i], &ports[at], &model->output_elements[at]),
                           "output \"%s\"", name));
    }
    return CLNET_OK;
}

clnet_status cn_onnx_check_range(const cn_onnx_port *port, const void *values, int64_t count) {
    const cn_onnx_element *element = cn_onnx_element_of(port->narrow_element);
    for (int64_t i = 0; i < count; i++) {
        int64_t value =
            port->type == CLNET_I32 ? ((const int32_t *)values)[i] : ((const int64_t *)values)[i];
        if ((double)value < element->lowest || (double)value > element->highest)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "input \"%s\": element %" PRId64 " is %" PRId64 ", which %s cannot hold",
                           port->name, i, value, element->name);
    }
    return CLNET_OK;
}

clnet_status cn_onnx_check_shape(const cn_onnx_port *port, const cn_shape *shape) {
    bool fits = port->rank == CN_ONNX_ANY_RANK || port->rank == shape->rank;
    for (int axis = 0; fits && axis < port->rank; axis++)
        fits = port->sizes[axis] == CN_ONNX_FREE_SIZE || port->sizes[axis] == shape->dims[axis];
    if (!fits)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has the shape %s, but the model takes %s",
                       cn_shape_phrase(shape).text, cn_onnx_port_phrase(port).text);
    return CLNET_OK;
}

// Where each symbol was first met, as port * CLNET_MAX_RANK + axis.
typedef struct {
    cn_arena arena;
    cn_index places;
} symbol_table;

static clnet_status check_input(const cn_onnx_port *ports, int index, const clnet_graph *graph,
                                const clnet_value *inputs, symbol_table *symbols) {
    const cn_onnx_port *port = &ports[index];
    const cn_node *given = cn_node_at(graph, inputs[index]);
    CN_TRY(cn_onnx_check_shape(port, &given->shape));
    if (given->type != port->type)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is %s, but the model takes %s",
                       cn_type_name(given->type), cn_type_name(port->type));
    for (int axis = 0; axis < port->rank; axis++) {
        const char *symbol = port->symbols[axis];
        if (!symbol)
            continue;
        int first = cn_index_find(&symbols->places, symbol, strlen(symbol));
        if (first < 0) {
            CN_TRY(cn_index_add(&symbols->places, &symbols->arena, symbol, strlen(symbol),
                                index * CLNET_MAX_RANK + axis));
            continue;
        }
        int64_t size =
            cn_node_at(graph, inputs[first / CLNET_MAX_RANK])->shape.dims[first % CLNET_MAX_RANK];
        if (size != given->shape.dims[axis])
            return CN_FAIL(
                CLNET_ERROR_INPUT,
                "it has the shape %s, but the model takes %s, and \"%s\" makes %s %" PRId64,
                cn_shape_phrase(&given->shape).text, cn_onnx_port_phrase(port).text,
                ports[first / CLNET_MAX_RANK].name, symbol, size);
    }
    return CLNET_OK;
}

clnet_status cn_onnx_check_inputs(const cn_onnx *model, clnet_graph *graph,
                                  const clnet_value *inputs) {
    const cn_onnx_ports *ports = &model->ports;
    symbol_table symbols = {0};
    clnet_status status = CLNET_OK;
    for (int i = 0; i < ports->input_count && status == CLNET_OK; i++) {
        if (inputs[i] != CLNET_NO_VALUE)
            status = cn_operand(graph, inputs[i])
                         ? check_input(ports->inputs, i, graph, inputs, &symbols)
                         : clnet_graph_status(graph);
        else if (i < ports->required_count)
            status = CN_FAIL(CLNET_ERROR_INPUT, "it is missing");
        status = cn_error_at(status, "input \"%s\"", ports->inputs[i].name);
    }
    cn_arena_free(&symbols.arena);
    return status;
}
