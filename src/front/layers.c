// A model's layers as graph nodes.
#include "front/model.h"
#include "transform/arithmetic.h"

static clnet_value add_state(clnet_graph *graph, const cn_parameter *parameter) {
    const cn_shape *shape = &parameter->shape;
    clnet_label(graph, parameter->name);
    // Drawn even if unused, so that setting one parameter leaves the streams of the others alone.
    clnet_value draw = clnet_random_once(graph, CLNET_UNIFORM, shape->rank, shape->dims);
    if (parameter->values)
        return clnet_state(graph, parameter->name, CLNET_F32, shape->rank, shape->dims,
                           parameter->values);
    clnet_value centred = cn_with_number(graph, CN_SUB, draw, 0.5);
    return clnet_state_from(graph, parameter->name,
                            cn_with_number(graph, CN_MUL, centred, 2 * parameter->bound));
}

clnet_value *cn_model_add_states(clnet_graph *graph, const clnet_model *model) {
    clnet_value *states = CN_NEW(&graph->arena, clnet_value, model->parameters.count);
    if (!cn_graph_keep(graph, states ? CLNET_OK : CLNET_ERROR_MEMORY))
        return NULL;
    for (int i = 0; i < model->parameters.count; i++)
        states[i] = add_state(graph, &model->parameters.items[i]);
    return states;
}

clnet_value cn_model_apply(clnet_graph *graph, const clnet_model *model, const clnet_value *states,
                           clnet_value x, cn_model_mode mode) {
    if (model->imported.source)
        return model->imported.apply(model->imported.source, graph, states, x, mode);
    x = cn_reshape(graph, x,
                   CN_SHAPE(cn_shape_of(graph, x).dims[0], cn_shape_elements(&model->input)));
    CN_EACH (layer, model->layers) {
        if (layer->kind == CN_LAYER_DENSE) {
            const clnet_value *own = states + layer->first_parameter;
            clnet_label(graph, layer->name);
            x = cn_add(graph, clnet_matmul(graph, x, own[0]), own[1]);
        } else {
            x = clnet_map(graph, cn_phrase_of("%s(x)", layer->name).text, 1,
                          &(clnet_binding){"x", x});
        }
    }
    return x;
}
