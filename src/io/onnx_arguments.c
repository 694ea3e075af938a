// Reads a node's attributes, and the inputs that stand in for them.
#include "io/onnx_lowering.h"

#include <string.h>

#define ATTRIBUTE(kind) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##kind

const Onnx__AttributeProto *cn_onnx_attribute(const Onnx__NodeProto *node, const char *name) {
    for (size_t i = 0; name && i < node->n_attribute; i++)
        if (strcmp(cn_onnx_text(node->attribute[i]->name), name) == 0)
            return node->attribute[i];
    return NULL;
}

bool cn_onnx_has(const cn_onnx_lowering *self, const char *name) {
    return cn_onnx_attribute(self->node->proto, name) != NULL;
}

bool cn_onnx_require(cn_onnx_lowering *self, const char *name) {
    if (!cn_onnx_has(self, name))
        cn_graph_fail(self->graph, "it needs the attribute \"%s\"", name);
    return cn_graph_ok(self->graph);
}

// The earliest files give no types.
static const Onnx__AttributeProto *typed(cn_onnx_lowering *self, const char *name,
                                         Onnx__AttributeProto__AttributeType type,
                                         const char *what) {
    const Onnx__AttributeProto *found = cn_onnx_attribute(self->node->proto, name);
    if (!found || found->type == type || found->type == ATTRIBUTE(UNDEFINED))
        return found;
    cn_graph_fail(self->graph, "the attribute \"%s\" must be %s", name, what);
    return NULL;
}

int64_t cn_onnx_integer(cn_onnx_lowering *self, const char *name, int64_t usual) {
    const Onnx__AttributeProto *found = typed(self, name, ATTRIBUTE(INT), "an integer");
    return found ? found->i : usual;
}

double cn_onnx_real(cn_onnx_lowering *self, const char *name, double usual) {
    const Onnx__AttributeProto *found = typed(self, name, ATTRIBUTE(FLOAT), "a float");
    return found ? found->f : usual;
}

cn_phrase cn_onnx_string(cn_onnx_lowering *self, const char *name, const char *usual) {
    const Onnx__AttributeProto *found = typed(self, name, ATTRIBUTE(STRING), "a string");
    if (!found || found->s.len == 0)
        return cn_phrase_of("%s", usual);
    return cn_phrase_of("%.*s", (int)found->s.len, (const char *)found->s.data);
}

int cn_onnx_choice(cn_onnx_lowering *self, const char *name, const char *const *choices,
                   int count) {
    int choice = 0;
    cn_graph_keep(self->graph, cn_find_choice(name, cn_onnx_string(self, name, choices[0]).text,
                                              choices, count, &choice));
    return choice;
}

const void *cn_onnx_known(cn_onnx_lowering *self, clnet_value x) {
    const void *data = cn_known_data(&self->known, x);
    if (!data)
        cn_graph_fail(self->graph,
                      "its shape depends on values that only a run would give; shapes may follow "
                      "from constants and small inputs, but not through products, windows or "
                      "millions of elements");
    return data;
}

clnet_value cn_onnx_scalar_input(cn_onnx_lowering *self, int input) {
    cn_shape shape = cn_onnx_input_shape(self, input);
    if (cn_shape_elements(&shape) != 1)
        return cn_graph_fail(self->graph, "its input %d must be one number, but has the shape %s",
                             input, cn_shape_phrase(&shape).text);
    return cn_reshape(self->graph, cn_onnx_input(self, input), CN_SCALAR_SHAPE);
}

double cn_onnx_known_number(cn_onnx_lowering *self, int input) {
    clnet_value x = cn_onnx_scalar_input(self, input);
    const void *data = cn_onnx_known(self, x);
    return data ? cn_element_real(cn_node_at(self->graph, x)->type, data, 0) : 0;
}

cn_onnx_integers cn_onnx_list(cn_onnx_lowering *self, const char *name, int input) {
    static const int64_t nothing[1];
    const Onnx__AttributeProto *found = typed(self, name, ATTRIBUTE(INTS), "a list of integers");
    if (found)
        return (cn_onnx_integers){found->ints ? found->ints : nothing, (int)found->n_ints};
    if (!cn_onnx_has_input(self, input))
        return (cn_onnx_integers){0};
    clnet_value x = clnet_cast(self->graph, cn_onnx_input(self, input), CLNET_I64);
    cn_shape shape = cn_shape_of(self->graph, x);
    if (shape.rank > 1)
        cn_graph_fail(self->graph, "its input %d must be a list, but has the shape %s", input,
                      cn_shape_phrase(&shape).text);
    const int64_t *items = cn_onnx_known(self, x);
    return (cn_onnx_integers){items, items ? (int)cn_shape_elements(&shape) : 0};
}

int cn_onnx_axis(cn_onnx_lowering *self, int64_t axis, int rank) {
    if (axis < -rank || axis >= rank)
        return cn_graph_fail(self->graph, "there is no axis %" PRId64 " among %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

unsigned cn_onnx_axes(cn_onnx_lowering *self, cn_onnx_integers axes, int rank) {
    unsigned bits = 0;
    for (int i = 0; i < axes.count; i++)
        bits |= 1U << cn_onnx_axis(self, axes.items[i], rank);
    return bits;
}

int64_t cn_onnx_span(const cn_shape *shape, int first, int end) {
    int64_t span = 1;
    for (int axis = first; axis < end; axis++)
        span = cn_size_product(span, shape->dims[axis]);
    return span;
}

clnet_value cn_onnx_along(clnet_graph *graph, clnet_value vector, int axis, int rank) {
    cn_shape source = cn_shape_of(graph, vector);
    cn_shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = i == axis ? cn_shape_elements(&source) : 1;
    return cn_reshape(graph, vector, shape);
}
