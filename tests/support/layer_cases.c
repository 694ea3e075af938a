#include "support/layer_cases.h"

#include "support/compare.h"

static const char *const cases[] = {
    "'input': [2, 7, 6], 'layers': ["
    "{'type': 'conv', 'outputs': 4, 'kernel': [3, 2], 'stride': [2, 1], 'padding': [1, 'same'],"
    " 'dilation': [1, 2], 'groups': 2, 'bias': false},"
    "{'type': 'batch_norm', 'epsilon': 0.01, 'momentum': 0.3, 'activation': 'elu'},"
    "{'type': 'max_pool', 'kernel': 3, 'stride': 2, 'padding': 1},"
    "{'type': 'local_response_norm', 'channels': 3, 'alpha': 0.7, 'beta': 0.6, 'k': 2},"
    "{'type': 'dropout', 'rate': 0.25},"
    "{'type': 'dense', 'name': 'hidden', 'outputs': 5, 'init': 'he'},"
    "{'type': 'neurons', 'max_rate': 50, 'intercept': -0.5, 'smoothing': 0.3, 'synapse': 0.004,"
    " 'parameters': {'amplitude': 0.02, 'tau_rc': 0.03}}], 'output_synapse': 0.01, 'dt': 0.002",

    "'input': [2, 9], 'scale': 0.1, 'loss': 'squared_error', 'layers': ["
    "{'type': 'conv', 'outputs': 3, 'kernel': 4, 'padding': 'same', 'activation': 'silu'},"
    "{'type': 'average_pool', 'kernel': 3, 'stride': 2, 'padding': 1, 'exclude_padding': true},"
    "{'type': 'leaky_relu', 'slope': 0.3}, {'type': 'softmax'},"
    "{'type': 'average_pool', 'kernel': 2, 'padding': 1}, {'type': 'flatten'},"
    "{'type': 'dense', 'outputs': 3, 'bias': false, 'activation': 'hardswish'},"
    "{'type': 'batch_norm', 'activation': 'relu6'}]",

    "'input': [1, 4, 3, 4], 'layers': ["
    "{'type': 'conv', 'outputs': 2, 'kernel': 2, 'init': 'glorot', 'activation': 'gelu'},"
    "{'type': 'max_pool', 'kernel': [2, 1, 2], 'stride': 1, 'dilation': [2, 1, 1]},"
    "{'type': 'average_pool', 'global': true}, {'type': 'max_pool', 'global': true}]",

    // A formula with no finite slope below its threshold, a type with no state, and a measured one.
    "'input': 3, 'parameters': {'top': 0.1}, 'neuron_types': ["
    "{'name': 'root', 'state': 'v = uniform()', 'rate': 'where(J > 0, sqrt(J), 0)',"
    " 'step': ['v += sqrt(max(J, 0)) * dt', 'output = floor(v) / dt', 'v -= floor(v)']},"
    "{'name': 'shared', 'parameters': {'lift': 1}, 'step': 'output = top * J - mean(J) + lift'}],"
    "'layers': [{'type': 'dense', 'outputs': 6}, {'type': 'neurons', 'neuron': 'root'},"
    "{'type': 'neurons', 'neuron': 'shared', 'parameters': {'lift': 2}},"
    "{'type': 'neurons', 'neuron': 'spiking_rectified_linear', 'smoothing': 1, 'max_rate': 9,"
    " 'initial_state': 'voltage = 0.5'},"
    "{'type': 'neurons', 'neuron': 'izhikevich', 'parameters': {'amplitude': 0.01}}]",
};

const char *layer_case(int index) {
    return index < CN_COUNT(cases) ? cases[index] : NULL;
}

clnet_model *model_from(const char *keys) {
    clnet_model *model = NULL;
    assert_ok(clnet_model_parse(whole_json(keys), 0, NULL, &model));
    return model;
}

clnet_model *loaded_model(const char *path) {
    clnet_model *model = NULL;
    assert_ok(clnet_model_load(path, 0, NULL, &model));
    return model;
}

clnet_model *model_of_layer(const char *input, const char *layer) {
    // A file must have weights, so the layer comes before a dense one, which is then dropped.
    clnet_model *model = model_from(
        cn_phrase_of("'input': %s, 'layers': [%s, {'type': 'dense', 'outputs': 1}]", input, layer)
            .text);
    const cn_layer *dropped = &model->layers.items[--model->layers.count];
    model->parameters.count = dropped->first_parameter;
    model->outputs = cn_shape_elements(&dropped->input);
    return model;
}

void draw_parameters(clnet_model *model, uint64_t seed) {
    CN_EACH (parameter, model->parameters) {
        size_t count = (size_t)cn_shape_elements(&parameter->shape);
        float *values = test_malloc(count * sizeof *values);
        for (size_t i = 0; i < count; i++)
            values[i] = (float)(parameter->is_statistic ? 0.5 + next_uniform(&seed)
                                                        : 2 * next_uniform(&seed) - 1);
        assert_ok(clnet_model_write(model, parameter->name, values, count));
        test_free(values);
    }
}

applied_model apply_model(clnet_model *model, cn_model_mode mode, int64_t examples,
                          const float *x) {
    applied_model applied = {.model = model, .graph = clnet_graph_create()};
    cn_shape shape = CN_SHAPE(examples, cn_shape_elements(&model->input));
    float *drawn = CN_NEW(&applied.graph->arena, float, cn_shape_elements(&shape));
    uint64_t seed = 7;
    for (int64_t i = 0; i < cn_shape_elements(&shape); i++)
        drawn[i] = (float)(2 * next_uniform(&seed) - 1);
    applied.states = cn_model_add_states(applied.graph, model);
    applied.x = clnet_state(applied.graph, "x", CLNET_F32, 2, shape.dims, x ? x : drawn);
    applied.y = cn_model_apply(applied.graph, model, applied.states, applied.x, mode);
    assert_ok(clnet_graph_status(applied.graph));
    return applied;
}

void applied_model_destroy(applied_model *applied) {
    clnet_graph_destroy(applied->graph);
    clnet_model_destroy(applied->model);
}

clnet_value weighted_sum(const applied_model *applied) {
    uint64_t seed = 3;
    clnet_value weights =
        random_state(applied->graph, cn_shape_of(applied->graph, applied->y), -1, 1, &seed);
    return clnet_map(applied->graph, "sum(y * w)", 2,
                     (clnet_binding[]){{"y", applied->y}, {"w", weights}});
}
