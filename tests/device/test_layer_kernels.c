// Layers on the device, against the interpreter.
#include "support/compare.h"
#include "support/layer_cases.h"

#include <float.h>

// One program holds a training step of the first case, and LIF rates in single precision.
static void a_step_matches_the_interpreter(void **state) {
    (void)state;
    clnet_model *model = model_from(layer_case(0));
    draw_parameters(model, 1);
    applied_model applied = apply_model(model, CN_MODEL_TRAINING, 5, NULL);
    clnet_graph *graph = applied.graph;
    clnet_value gradients[16];
    clnet_gradients(graph, weighted_sum(&applied), model->parameters.count, applied.states,
                    gradients);
    probe_case(graph, "outputs", applied.y);
    for (int i = 0; i < model->parameters.count; i++)
        probe_case(graph, model->parameters.items[i].name,
                   model->parameters.items[i].is_statistic ? applied.states[i] : gradients[i]);

    const float currents[] = {-FLT_MAX, -1e20F, -9, 0, 0.6F, 0.9F, 1, 1.4F, 9, 1e20F, FLT_MAX};
    clnet_model *neurons = model_of_layer("1", "{'type': 'neurons'}");
    clnet_value x =
        clnet_state(graph, "currents", CLNET_F32, 2, (int64_t[]){CN_COUNT(currents), 1}, currents);
    clnet_value rates = cn_model_apply(graph, neurons, applied.states, x, CN_MODEL_TRAINING);
    clnet_gradients(graph, rates, 1, &x, gradients);
    probe_case(graph, "rates", rates);
    probe_case(graph, "slopes", gradients[0]);
    assert_matches_interpreter(graph, CLNET_SCHEDULE_AUTO, 2, 1e-4);
    clnet_model_destroy(neurons);
    applied_model_destroy(&applied);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_step_matches_the_interpreter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
