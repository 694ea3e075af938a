// Models of layers as ONNX, and the names that models keep in each kind of file.
#include "support/folder.h"
#include "support/interpreter.h"
#include "support/layer_cases.h"

#include <string.h>

enum { EXAMPLES = 3, MOST_INPUTS = 84 };

#define NAMED                                                                                      \
    "'input': 2, 'features': ['Gr\\u00f6\\u00dfe', 'b'], 'target': 'kind', 'target_place': 1,"     \
    "'classes': ['=1', 'a\\nb', '\\u00e9'], 'layers': [{'type': 'dense', 'outputs': 4},"           \
    "{'type': 'tanh'}, {'type': 'dense', 'outputs': 3}]"

// Takes over the model. Its outputs for inputs that its own scale has yet to be applied to.
static void run(clnet_model *model, double *outputs) {
    float x[EXAMPLES * MOST_INPUTS];
    uint64_t seed = 5;
    for (int i = 0; i < CN_COUNT(x); i++)
        x[i] = (float)((8 * next_uniform(&seed) - 4) * (model->scale != 0 ? model->scale : 1));
    applied_model applied = apply_model(model, CN_MODEL_EVALUATING, EXAMPLES, x);
    interpreter *oracle = interpreter_create(applied.graph, 0);
    memcpy(outputs, interpreter_value(oracle, applied.y),
           (size_t)(EXAMPLES * model->outputs) * sizeof *outputs);
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);
}

// Takes over the model. What clnet_model_load makes of the file must compute the same.
static void check_export(clnet_model *model) {
    double wanted[EXAMPLES * MOST_INPUTS];
    double found[EXAMPLES * MOST_INPUTS];
    draw_parameters(model, 1);
    assert_ok(clnet_model_save(model, "m.onnx"));
    clnet_model *again = loaded_model("m.onnx");
    int64_t count = EXAMPLES * model->outputs;
    assert_int_equal(again->outputs, model->outputs);
    assert_int_equal(again->loss, model->loss);
    assert_int_equal(again->parameters.count, model->parameters.count);
    run(model, wanted);
    run(again, found);
    for (int64_t i = 0; i < count; i++)
        assert_close(found[i], wanted[i], 1e-5);
}

static void each_kind_of_layer_computes_the_same(void **state) {
    (void)state;
    check_export(model_from(layer_case(1)));
    check_export(model_from(layer_case(2)));
    check_export(model_from(
        "'input': [2, 7, 6], 'layers': ["
        "{'type': 'conv', 'outputs': 4, 'kernel': [3, 2], 'stride': [2, 1], 'padding': [1, 'same'],"
        " 'dilation': [1, 2], 'groups': 2, 'bias': false},"
        "{'type': 'batch_norm', 'epsilon': 0.01, 'momentum': 0.3},"
        "{'type': 'max_pool', 'kernel': 3, 'stride': 2, 'padding': 1},"
        "{'type': 'local_response_norm', 'channels': 3, 'alpha': 0.7, 'beta': 0.6, 'k': 2},"
        "{'type': 'dropout', 'rate': 0.25}]"));
    for (int activation = CLNET_RELU; activation <= CLNET_SOFTMAX; activation++) {
        clnet_model *model = model_from("'input': 5, 'layers': [{'type': 'dense', 'outputs': 9}]");
        clnet_model_add_activation(model, (clnet_activation)activation);
        check_export(model);
    }
}

static void scaling_is_inside_and_is_never_trained(void **state) {
    (void)state;
    static const float means[] = {0.5F, -1};
    static const float deviations[] = {2, 0.25F};
    for (int rank = 0; rank <= 1; rank++) {
        clnet_model *model = model_from(NAMED ", 'scale': 0.5");
        model->preparation =
            (cn_preparation){.shape = {rank, {2}}, .mean = means, .deviation = deviations};
        check_export(model);
        model = loaded_model("m.onnx");
        assert_close(model->scale, 1, 0);
        assert_true(model->preparation.standardises_itself && model->ends_in_softmax);
        clnet_model_destroy(model);
    }
}

static void only_named_classes_under_cross_entropy_gain_a_softmax(void **state) {
    (void)state;
    const char *const plain[] = {NAMED ", 'loss': 'squared_error'",
                                 "'input': 2, 'layers': [{'type': 'dense', 'outputs': 3}]"};
    for (int i = 0; i < CN_COUNT(plain); i++) {
        check_export(model_from(plain[i]));
        clnet_model *model = loaded_model("m.onnx");
        assert_false(model->ends_in_softmax);
        clnet_model_destroy(model);
    }
}

static void what_onnx_lacks_is_refused_before_training(void **state) {
    (void)state;
    const char *const cases[][3] = {
        {"3", "{'type': 'neurons'}", "\"neurons1\" cannot be saved as ONNX, since ONNX has no"},
        {"[1, 9]", "{'type': 'average_pool', 'kernel': 2, 'dilation': 2}", "dilated"},
        {"[4, 2, 2]", "{'type': 'local_response_norm', 'channels': 2}", "an odd number"}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_model *model = model_of_layer(cases[i][0], cases[i][1]);
        assert_fails(clnet_model_check_save(model, "m.onnx"), CLNET_ERROR_INPUT, cases[i][2]);
        clnet_model_destroy(model);
    }
    clnet_model *model = model_from(NAMED);
    assert_ok(clnet_model_check_save(model, "m.onnx"));
    assert_fails(clnet_model_save(model, "m.onnx"), CLNET_ERROR_INPUT, "has no values yet");
    assert_int_equal(count_entries(".", NULL), 0);
    clnet_model_destroy(model);
}

static void the_legend_survives_each_kind_of_file(void **state) {
    (void)state;
    const char *const paths[] = {"m.json", "m.npz", "m.onnx", "again.onnx"};
    clnet_model *model = model_from(NAMED);
    draw_parameters(model, 1);
    for (int i = 0; i < CN_COUNT(paths); i++) {
        assert_ok(clnet_model_save(model, paths[i]));
        clnet_model_destroy(model);
        model = loaded_model(paths[i]);
        assert_int_equal(model->legend.features.count, 2);
        assert_string_equal(model->legend.features.items[0], "Größe");
        assert_string_equal(model->legend.target, "kind");
        assert_int_equal(model->legend.target_place, 1);
        assert_int_equal(clnet_model_output_elements(model), 3);
        assert_string_equal(clnet_model_class_name(model, 1), "a\nb");
        assert_string_equal(clnet_model_class_name(model, 2), "é");
        assert_null(clnet_model_class_name(model, 3));
    }
    clnet_model_destroy(model);
}

static void an_archive_drops_feature_names_before_its_layers(void **state) {
    (void)state;
    static char long_name[UINT16_MAX];
    memset(long_name, 'n', sizeof long_name - 1);
    clnet_model *model = model_from(NAMED);
    draw_parameters(model, 1);
    model->legend.features.items[1] = long_name;
    assert_ok(clnet_model_save(model, "m.npz"));
    clnet_model_destroy(model);
    model = loaded_model("m.npz");
    assert_int_equal(model->legend.features.count, 0);
    assert_string_equal(clnet_model_class_name(model, 0), "=1");
    clnet_model_add_dense(model, NULL, 5);
    assert_null(clnet_model_class_name(model, 0));
    clnet_model_destroy(model);
}

static void a_legend_must_suit_its_model(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"'features': ['a']", "features: there are 1 names, but the model has 2 inputs"},
        {"'classes': ['a', 'b', 'c']", "classes: there are 3 names for the model's 2 outputs"},
        {"'classes': ['a', 'a']", "two classes are called \"a\""},
        {"'classes': [1, 2]", "classes: expected text"},
        {"'classes': 'a'", "a list of names"}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_model *model = NULL;
        cn_phrase keys = cn_phrase_of("'input': 2, 'layers': [{'type': 'dense', 'outputs': 2}], %s",
                                      cases[i][0]);
        assert_fails(clnet_model_parse(whole_json(keys.text), 0, NULL, &model), CLNET_ERROR_INPUT,
                     cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(each_kind_of_layer_computes_the_same),
        test_in_folder(scaling_is_inside_and_is_never_trained),
        test_in_folder(only_named_classes_under_cross_entropy_gain_a_softmax),
        test_in_folder(what_onnx_lacks_is_refused_before_training),
        test_in_folder(the_legend_survives_each_kind_of_file),
        test_in_folder(an_archive_drops_feature_names_before_its_layers),
        cmocka_unit_test(a_legend_must_suit_its_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
