// Each layer against its formula, its first weights, and gradients against finite differences.
#include "support/interpreter.h"
#include "support/layer_cases.h"

#include <math.h>
#include <string.h>

enum { LARGEST = 16 };

typedef struct {
    const char *input;
    const char *layer;
    float x[LARGEST];
    int64_t outputs;
    double wanted[LARGEST];
} formula_case;

// Each parameter is 1, 2, 3 and so on.
static void count_up_parameters(clnet_model *model) {
    float values[LARGEST];
    for (int i = 0; i < LARGEST; i++)
        values[i] = (float)(i + 1);
    CN_EACH (parameter, model->parameters)
        assert_ok(clnet_model_write(model, parameter->name, values,
                                    (size_t)cn_shape_elements(&parameter->shape)));
}

static void check_formula(const formula_case *c) {
    clnet_model *model = model_of_layer(c->input, c->layer);
    assert_int_equal(model->outputs, c->outputs);
    count_up_parameters(model);
    applied_model applied = apply_model(model, CN_MODEL_EVALUATING, 1, c->x);
    interpreter *oracle = interpreter_create(applied.graph, 0);
    const double *got = interpreter_value(oracle, applied.y);
    for (int i = 0; i < c->outputs; i++)
        if (!(fabs(got[i] - c->wanted[i]) <= 1e-6 * (1 + fabs(c->wanted[i]))))
            fail_msg("%s: output %d is %.9g, not %.9g", c->layer, i, got[i], c->wanted[i]);
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);
}

static void layers_follow_their_formulas(void **state) {
    (void)state;
    const double e = M_E;
    // clang-format off
    const formula_case cases[] = {
        {"[2, 1]", "{'type': 'dense', 'outputs': 2}", {1, 10}, 2, {32, 44}},
        {"2", "{'type': 'dense', 'outputs': 2, 'bias': false}", {1, 10}, 2, {31, 42}},
        {"[1, 3]", "{'type': 'conv', 'outputs': 2, 'kernel': 2}", {1, 10, 100}, 4, {22, 211, 45, 432}},
        {"[1, 3]", "{'type': 'conv', 'outputs': 1, 'kernel': 2, 'padding': 'same', 'bias': false}",
         {1, 10, 100}, 3, {21, 210, 100}},
        {"[1, 3]", "{'type': 'conv', 'outputs': 1, 'kernel': 2, 'padding': 1, 'stride': 2, 'dilation': 2}",
         {1, 10, 100}, 2, {21, 11}},
        {"[2, 1, 2]", "{'type': 'conv', 'outputs': 2, 'kernel': [1, 2], 'groups': 2}",
         {1, 10, 100, 1000}, 2, {22, 4302}},
        {"[1, 2, 1, 2]", "{'type': 'conv', 'outputs': 1, 'kernel': [2, 1, 1], 'padding': 'valid'}",
         {1, 10, 100, 1000}, 2, {202, 2011}},
        {"[1, 5]", "{'type': 'max_pool', 'kernel': 2}", {-1, -2, 3, 4, 9}, 2, {-1, 4}},
        {"[1, 4]", "{'type': 'max_pool', 'kernel': 3, 'stride': 2, 'padding': 1}", {-1, -2, 3, 4}, 2, {-1, 4}},
        {"[1, 3]", "{'type': 'max_pool', 'kernel': 2, 'padding': 'same'}", {1, 2, -3}, 2, {2, -3}},
        {"[1, 3]", "{'type': 'average_pool', 'kernel': 2, 'padding': 1}", {2, 3, 5}, 2, {1, 4}},
        {"[1, 3]", "{'type': 'average_pool', 'kernel': 2, 'padding': 1, 'exclude_padding': true}",
         {2, 3, 5}, 2, {2, 4}},
        {"[2, 1, 2]", "{'type': 'average_pool', 'global': true}", {1, 2, 3, 7}, 2, {1.5, 5}},
        {"[2, 2]", "{'type': 'max_pool', 'global': true}", {1, 2, -3, -7}, 2, {2, -3}},
        {"[2, 2]", "{'type': 'batch_norm', 'epsilon': 7}", {1, 3, 5, 8}, 4, {1, 1 + 2 / sqrt(8), 4, 6}},
        // An even window has its extra channel before.
        {"3", "{'type': 'local_response_norm', 'channels': 2, 'alpha': 4, 'beta': 2, 'k': 3}",
         {1, 2, 3}, 3, {1 / 25.0, 2 / 169.0, 3 / 841.0}},
        {"[1, 1]", "{'type': 'local_response_norm'}", {100}, 1, {100 * pow(1.2, -0.75)}},
        {"2", "{'type': 'dropout'}", {1, 2}, 2, {1, 2}},
        {"[2, 1]", "{'type': 'flatten'}", {1, 2}, 2, {1, 2}},
        {"2", "{'type': 'leaky_relu'}", {-2, 3}, 2, {-0.02, 3}},
        {"2", "{'type': 'leaky_relu', 'slope': 0}", {-2, 3}, 2, {0, 3}},
        {"2", "{'type': 'elu'}", {-1, 1000}, 2, {1 / e - 1, 1000}},
        {"1", "{'type': 'silu'}", {2}, 1, {2 / (1 + exp(-2))}},
        {"3", "{'type': 'relu6'}", {-1, 2, 7}, 3, {0, 2, 6}},
        {"3", "{'type': 'hardswish'}", {-4, 1.5F, 4}, 3, {0, 1.125, 4}},
        {"[2, 2]", "{'type': 'softmax'}", {1000, 0, 1001, 0}, 4, {1 / (1 + e), 0.5, e / (1 + e), 0.5}},
    };
    // clang-format on
    for (int i = 0; i < CN_COUNT(cases); i++)
        check_formula(&cases[i]);
}

static void a_last_softmax_is_left_to_the_loss(void **state) {
    (void)state;
    clnet_model *model = model_from(
        "'input': 1, 'layers': [{'type': 'dense', 'outputs': 2, 'activation': 'softmax'}]");
    assert_true(model->ends_in_softmax);
    count_up_parameters(model);
    applied_model applied = apply_model(model, CN_MODEL_TRAINING, 1, (float[]){10});
    interpreter *oracle = interpreter_create(applied.graph, 0);
    assert_close(interpreter_value(oracle, applied.y)[1], 22, 0);
    interpreter_destroy(oracle);
    clnet_model_add_activation(model, CLNET_RELU);
    assert_false(model->ends_in_softmax);
    applied_model_destroy(&applied);
}

static void batch_norm_trains_on_the_batch(void **state) {
    (void)state;
    const char *layer = "{'type': 'batch_norm', 'epsilon': 4}";
    applied_model applied =
        apply_model(model_of_layer("[1, 2]", layer), CN_MODEL_TRAINING, 2, (float[]){1, 3, 5, 7});
    interpreter *oracle = interpreter_create(applied.graph, 0);
    assert_close(interpreter_value(oracle, applied.y)[1], -1 / 3.0, 1e-7);
    assert_ok(interpreter_run(oracle, 1));
    assert_close(interpreter_read(oracle, "batch_norm1.running_mean")[0], 0.4, 1e-7);
    assert_close(interpreter_read(oracle, "batch_norm1.running_var")[0], 0.9 + 2 / 3.0, 1e-7);
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);

    applied = apply_model(model_of_layer("1", layer), CN_MODEL_TRAINING, 1, (float[]){5});
    oracle = interpreter_create(applied.graph, 0);
    assert_ok(interpreter_run(oracle, 1));
    assert_close(interpreter_value(oracle, applied.y)[0], sqrt(5), 1e-7);
    assert_close(interpreter_read(oracle, "batch_norm1.running_var")[0], 1, 0);
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);
}

static void dropout_drops_afresh_and_keeps_the_mean(void **state) {
    (void)state;
    enum { COUNT = 4000 };
    applied_model applied = apply_model(model_of_layer("1000", "{'type': 'dropout', 'rate': 0.2}"),
                                        CN_MODEL_TRAINING, COUNT / 1000, NULL);
    clnet_probe(applied.graph, "y", applied.y);
    interpreter *oracle = interpreter_create(applied.graph, 0);
    assert_ok(interpreter_run(oracle, 2));
    const double *y = interpreter_probe(oracle, "y").data;
    const double *x = interpreter_read(oracle, "x");
    int once = 0;
    int twice = 0;
    for (int i = 0; i < COUNT; i++) {
        assert_true(y[i] == 0 || y[i] == 1.25 * x[i]);
        once += y[i] == 0;
        twice += y[i] == 0 && y[COUNT + i] == 0;
    }
    assert_close(once, 0.2 * COUNT, 4 * sqrt(0.2 * COUNT));
    assert_close(twice, 0.04 * COUNT, 4 * sqrt(0.04 * COUNT));
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);
}

static void first_weights_fill_their_ranges(void **state) {
    (void)state;
    const struct {
        const char *init;
        double bounds[2];
    } cases[] = {{"pytorch", {1 / sqrt(6), 1 / sqrt(6)}},
                 {"glorot", {sqrt(6 / (6 + 1200.0)), 0}},
                 {"he", {1, 0}}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        cn_phrase layer =
            cn_phrase_of("{'type': 'conv', 'outputs': 400, 'kernel': 3, 'groups': 2, 'init': '%s'}",
                         cases[i].init);
        applied_model applied =
            apply_model(model_of_layer("[4, 3]", layer.text), CN_MODEL_TRAINING, 1, NULL);
        interpreter *oracle = interpreter_create(applied.graph, 0);
        for (int k = 0; k < 2; k++) {
            const cn_parameter *parameter = &applied.model->parameters.items[k];
            const double *values = interpreter_read(oracle, parameter->name);
            double low = 0;
            double high = 0;
            for (int64_t j = 0; j < cn_shape_elements(&parameter->shape); j++) {
                low = fmin(low, values[j]);
                high = fmax(high, values[j]);
            }
            assert_close(high, 0.98 * cases[i].bounds[k], 0.02 * cases[i].bounds[k]);
            assert_close(-low, 0.98 * cases[i].bounds[k], 0.02 * cases[i].bounds[k]);
        }
        interpreter_destroy(oracle);
        applied_model_destroy(&applied);
    }
}

// Returns the largest slope.
static double check_gradient(interpreter *oracle, const cn_node *source, clnet_value loss,
                             clnet_value gradient) {
    float values[256];
    size_t count = (size_t)cn_shape_elements(&source->shape);
    assert_true(count <= CN_COUNT(values));
    memcpy(values, source->stored.data, count * sizeof *values);
    double largest = 0;
    for (size_t i = 0; i < count; i += 1 + count / 16) {
        const float tried[] = {values[i] - 1e-6F, values[i] + 1e-6F, values[i]};
        double losses[3];
        for (int side = 0; side < 3; side++) {
            values[i] = tried[side];
            interpreter_write(oracle, source->name, values, count * sizeof *values);
            losses[side] = interpreter_value(oracle, loss)[0];
        }
        double wanted = (losses[1] - losses[0]) / ((double)tried[1] - tried[0]);
        double got = interpreter_value(oracle, gradient)[i];
        if (!(fabs(got - wanted) <= 1e-7 + 1e-5 * fabs(wanted)))
            fail_msg("d/d%s[%zu] is %.9g, not %.9g", source->name, i, got, wanted);
        largest = fmax(largest, fabs(wanted));
    }
    return largest;
}

static void gradients_match_finite_differences(void **state) {
    (void)state;
    for (int index = 0; layer_case(index); index++) {
        clnet_model *model = model_from(layer_case(index));
        draw_parameters(model, (uint64_t)index);
        applied_model applied = apply_model(model, CN_MODEL_TRAINING, 3, NULL);
        clnet_value sources[LARGEST] = {applied.x};
        clnet_value gradients[LARGEST];
        int count = 1 + model->parameters.count;
        memcpy(sources + 1, applied.states, (size_t)(count - 1) * sizeof *sources);
        clnet_value loss = weighted_sum(&applied);
        clnet_gradients(applied.graph, loss, count, sources, gradients);
        interpreter *oracle = interpreter_create(applied.graph, 0);
        for (int i = 0; i < count; i++) {
            const cn_node *source = cn_node_at(applied.graph, sources[i]);
            bool is_statistic = i > 0 && model->parameters.items[i - 1].is_statistic;
            if ((check_gradient(oracle, source, loss, gradients[i]) > 1e-4) == is_statistic)
                fail_msg("case %d: %s should%s matter", index, source->name,
                         is_statistic ? " not" : "");
        }
        interpreter_destroy(oracle);
        applied_model_destroy(&applied);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layers_follow_their_formulas),
        cmocka_unit_test(a_last_softmax_is_left_to_the_loss),
        cmocka_unit_test(batch_norm_trains_on_the_batch),
        cmocka_unit_test(dropout_drops_afresh_and_keeps_the_mean),
        cmocka_unit_test(first_weights_fill_their_ranges),
        cmocka_unit_test(gradients_match_finite_differences),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
