// A model's layers as graph nodes.
#include "front/layer.h"
#include "transform/arithmetic.h"

#include <Random123/philox.h>
#include <math.h>

static clnet_value add_state(clnet_graph *graph, const cn_parameter *parameter) {
    const cn_shape *shape = &parameter->shape;
    clnet_label(graph, parameter->name);
    // Drawn even if unused, so that setting one parameter leaves the streams of the others alone.
    clnet_value draw = clnet_random_once(graph, CLNET_UNIFORM, shape->rank, shape->dims);
    if (parameter->values)
        return clnet_state(graph, parameter->name, CLNET_F32, shape->rank, shape->dims,
                           parameter->values);
    if (parameter->bound == 0)
        return clnet_state_from(graph, parameter->name,
                                cn_filled(graph, CLNET_F32, *shape, parameter->centre));
    clnet_value first = cn_with_number(graph, CN_SUB, draw, 0.5);
    first = cn_with_number(graph, CN_MUL, first, 2 * parameter->bound);
    if (parameter->centre != 0)
        first = cn_with_number(graph, CN_ADD, first, parameter->centre);
    return clnet_state_from(graph, parameter->name, first);
}

void cn_parameter_draw(const clnet_model *model, int index, uint64_t seed, float *values) {
    const cn_parameter *parameter = &model->parameters.items[index];
    philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    int64_t count = cn_shape_elements(&parameter->shape);
    for (int64_t i = 0; i < count; i++) {
        philox4x32_ctr_t counter = {
            {(uint32_t)i, (uint32_t)index + (uint32_t)(i >> 32 << 24), UINT32_MAX, UINT32_MAX}};
        float draw = (float)(philox4x32(counter, key).v[0] >> 8) * 0x1p-24F;
        values[i] = (draw - 0.5F) * (float)(2 * parameter->bound) + (float)parameter->centre;
    }
}

clnet_value *cn_model_add_states(clnet_graph *graph, const clnet_model *model) {
    clnet_value *states = CN_NEW(&graph->arena, clnet_value, model->parameters.count);
    if (!cn_graph_keep(graph, states ? CLNET_OK : CLNET_ERROR_MEMORY))
        return NULL;
    for (int i = 0; i < model->parameters.count; i++)
        states[i] = add_state(graph, &model->parameters.items[i]);
    return states;
}

clnet_value cn_reshape_examples(clnet_graph *graph, clnet_value x, cn_shape example) {
    cn_shape shape = CN_SHAPE(cn_shape_of(graph, x).dims[0]);
    for (int axis = 0; axis < example.rank; axis++)
        shape.dims[shape.rank++] = example.dims[axis];
    return cn_reshape(graph, x, shape);
}

clnet_value cn_along_channels(const cn_layer_use *use, clnet_value vector) {
    for (int axis = 1; axis < use->layer->output.rank; axis++)
        vector = cn_unsqueeze(use->graph, vector, axis);
    return vector;
}

cn_phrase cn_routine_state_name(const clnet_graph *graph, const char *owner) {
    return graph->routine == CN_STEP_ROUTINE ? cn_phrase_of("%s", owner)
                                             : cn_phrase_of("%s/%d", owner, graph->routine);
}

clnet_value cn_layer_filter(const cn_layer_use *use, const char *owner, clnet_value x, double tau) {
    clnet_graph *g = use->graph;
    cn_shape shape = cn_shape_of(g, x);
    cn_phrase name = cn_routine_state_name(g, cn_phrase_of("%s/synapse", owner).text);
    clnet_value state = clnet_state(g, name.text, CLNET_F32, shape.rank, shape.dims, NULL);
    clnet_value before = cn_except_where(g, cn_with_number(g, CN_EQUAL, use->time_step, 0), state);
    clnet_value steps = clnet_cast(g, cn_with_number(g, CN_ADD, use->time_step, 1), CLNET_F32);
    clnet_value share = tau > 0
                            ? clnet_scalar(g, -expm1(-clnet_network_dt(use->model->neurons) / tau))
                            : cn_divide(g, clnet_scalar(g, 1), steps);
    clnet_value after = cn_add(g, before, cn_multiply(g, cn_subtract(g, x, before), share));
    clnet_set_next(g, state, after);
    return after;
}

static clnet_value standardised(clnet_graph *graph, const clnet_model *model, clnet_value x) {
    const cn_preparation *wanted = &model->preparation;
    if (!wanted->mean)
        return x;
    const cn_shape *shape = &wanted->shape;
    clnet_value mean = clnet_constant(graph, CLNET_F32, shape->rank, shape->dims, wanted->mean);
    clnet_value deviation =
        clnet_constant(graph, CLNET_F32, shape->rank, shape->dims, wanted->deviation);
    x = cn_reshape_examples(graph, x, model->input);
    return cn_divide(graph, cn_subtract(graph, x, mean), deviation);
}

static clnet_value apply_layers(cn_layer_use use, const clnet_value *states, clnet_value x) {
    const clnet_model *model = use.model;
    x = cn_reshape_examples(use.graph, standardised(use.graph, model, x), model->input);
    int count = model->layers.count - model->ends_in_softmax;
    for (int i = 0; i < count && cn_graph_ok(use.graph); i++) {
        use.layer = &model->layers.items[i];
        use.parameters = states + use.layer->first_parameter;
        // An activation is fused with the layer before it, and goes by that name in plans.
        if (!use.layer->kind->formula)
            clnet_label(use.graph, use.layer->name);
        x = use.layer->kind->apply(&use, x);
        cn_graph_error_at(use.graph, "layer \"%s\"", use.layer->name);
    }
    return cn_reshape_examples(use.graph, x, CN_SHAPE(model->outputs));
}

static bool has_recurrence(const clnet_model *model) {
    CN_EACH (layer, model->layers)
        if (layer->kind == &cn_recurrent_lif_kind)
            return true;
    return false;
}

clnet_value cn_model_apply_spiking(clnet_graph *graph, const clnet_model *model,
                                   const clnet_value *states, clnet_value x,
                                   clnet_value time_step) {
    if (!cn_model_has_neurons(model))
        return cn_graph_fail(
            graph, "%s; leave out the spiking steps",
            has_recurrence(model)
                ? "its recurrent_lif layers always spike, for as many steps as an example has"
                : "it has no layer of neurons, so it cannot run with spikes");
    cn_layer_use use = {
        .graph = graph, .model = model, .mode = CN_MODEL_SPIKING, .time_step = time_step};
    x = apply_layers(use, states, x);
    clnet_label(graph, "output synapse");
    return cn_graph_ok(graph) ? cn_layer_filter(&use, "model/output", x, model->output_synapse)
                              : CLNET_NO_VALUE;
}

clnet_value cn_model_apply(clnet_graph *graph, const clnet_model *model, const clnet_value *states,
                           clnet_value x, cn_model_mode mode) {
    if (mode == CN_MODEL_SPIKING)
        return cn_model_apply_spiking(graph, model, states, x, clnet_step(graph));
    if (model->imported.source)
        return model->imported.apply(model->imported.source, graph, states,
                                     standardised(graph, model, x), mode);
    return apply_layers((cn_layer_use){.graph = graph, .model = model, .mode = mode}, states, x);
}
