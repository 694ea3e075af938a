// Saving and loading whole models, and what is said of bad layers.
#include "io/json_model.h"
#include "support/folder.h"
#include "support/interpreter.h"
#include "support/layer_cases.h"

#include <sys/stat.h>

// clang-format off
static const char *const bad_layers[][2] = {
    {"'conv'", "layers[0]: expected an object"},
    {"{'type': 3}", "layers[0]: type: expected text"},
    {"{'type': 'conv2d'}", "no layer type \"conv2d\" (did you mean \"conv\"?)"},
    {"{'type': 'lif'}", "is a type of neuron; write"},
    {"{'type': 'attention'}", "the types are dense, conv, max_pool"},
    {"{'type': 'conv', 'outputs': 2}", "layers[0]: it needs \"kernel\""},
    {"{'type': 'conv', 'outputs': 2, 'kernel': 3, 'strides': 2}", "(did you mean \"stride\"?)"},
    {"{'type': 'conv', 'outputs': 2, 'kernel': [3]}", "kernel: its length is 1, but must be 2"},
    {"{'type': 'conv', 'outputs': 2, 'kernel': [3, 0]}", "kernel: it must be a whole number"},
    {"{'type': 'conv', 'outputs': 2, 'kernel': 3e9}", "kernel: it cannot be 3000000000"},
    {"{'type': 'conv', 'outputs': 2, 'kernel': 4, 'dilation': 2}",
     "layer \"conv1\": its window spans 7 elements, but axis 2 of its input [3, 8, 6] has only 6"},
    {"{'type': 'conv', 'outputs': 2, 'kernel': 3, 'padding': -1}", "padding: it must be a whole number from 0"},
    {"{'type': 'conv', 'outputs': 2, 'kernel': 3, 'padding': 'full'}", "not \"same\" or \"valid\""},
    {"{'type': 'conv', 'outputs': 2, 'kernel': 3, 'padding': 2e9}", "too large for any device"},
    {"{'type': 'conv', 'outputs': 2, 'kernel': 3, 'groups': 2}", "2 groups do not divide"},
    {"{'type': 'conv', 'outputs': 2, 'kernel': 3, 'bias': 0}", "bias: expected true or false"},
    {"{'type': 'conv', 'outputs': 2, 'kernel': 3, 'init': 'gloro'}", "(did you mean \"glorot\"?)"},
    {"{'type': 'flatten'}, {'type': 'conv', 'outputs': 2, 'kernel': 3}",
     "layers[1]: layer \"conv1\": its input has the shape [144], but needs channels"},
    {"{'type': 'max_pool'}", "it needs a kernel size"},
    {"{'type': 'max_pool', 'kernel': 3, 'padding': 2}", "nothing but padding"},
    {"{'type': 'max_pool', 'kernel': 2, 'padding': 1, 'dilation': 7}", "nothing but padding"},
    {"{'type': 'max_pool', 'kernel': 2, 'global': true}", "a global pool takes no kernel"},
    {"{'type': 'dropout', 'rate': 1}", "at least 0 and below 1, not 1"},
    {"{'type': 'batch_norm', 'momentum': 2}", "at most 1"},
    {"{'type': 'batch_norm', 'epsilon': 0}", "epsilon: it must be positive"},
    {"{'type': 'batch_norm', 'name': 'a'}, {'type': 'dense', 'outputs': 1, 'name': 'a'}", "already a layer named \"a\""},
    {"{'type': 'local_response_norm', 'channels': 1000}", "at most 255"},
    {"{'type': 'flatten', 'activation': 'rleu'}", "activation: no activation \"rleu\""},
    {"{'type': 'neurons', 'neuron': 'lift'}", "(did you mean \"lif\"?)"},
    {"{'type': 'neurons', 'parameters': {'tau': 1}}", "no parameter \"tau\""},
    {"{'type': 'neurons', 'parameters': {'tau_rc': 0}}", "tau_rc must be positive"},
    {"{'type': 'neurons', 'max_rate': 600}", "never fire faster than 600 Hz"},
    {"{'type': 'neurons', 'intercept': 0.5}", "needs a max_rate"},
    {"{'type': 'neurons', 'max_rate': 9, 'intercept': 1}", "below 1"},
    {"{'type': 'neurons', 'initial_state': 'volts = 0'}", "no state \"volts\""},
};

static const char *const bad_settings[][2] = {
    {"'neuron_types': [{'name': 'n', 'step': 'output = K'}]", "neuron_types[0]: neuron type \"n\": step: line 1"},
    {"'neuron_types': [{'name': 'n'}]", "neuron_types[0]: it needs \"step\""},
    {"'dt': 0", "dt: it must be positive"},
    {"'output_synapse': -1", "output_synapse: it must be positive"},
    {"'pad': 0.5", "pad: it must be a whole number from 0"},
    {"'standardise': true", "(did you mean \"standardize\"?)"},
};
// clang-format on

static void check_refused(cn_phrase keys, const char *words) {
    clnet_model *model = NULL;
    assert_fails(clnet_model_parse(whole_json(keys.text), 0, NULL, &model), CLNET_ERROR_INPUT,
                 words);
    assert_null(model);
}

static void bad_files_give_the_place_and_the_cause(void **state) {
    (void)state;
    for (int i = 0; i < CN_COUNT(bad_layers); i++)
        check_refused(cn_phrase_of("'input': [3, 8, 6], 'layers': [%s]", bad_layers[i][0]),
                      bad_layers[i][1]);
    for (int i = 0; i < CN_COUNT(bad_settings); i++)
        check_refused(cn_phrase_of("'input': 1, 'layers': [], %s", bad_settings[i][0]),
                      bad_settings[i][1]);
}

static void the_examples_have_the_shapes_of_their_workloads(void **state) {
    (void)state;
    const struct {
        const char *name;
        int64_t features;
    } examples[] = {{"mnist", 3136}, {"cifar", 2304}, {"spiking", 3200}};
    for (int i = 0; i < CN_COUNT(examples); i++) {
        clnet_model *model = NULL;
        int64_t shape[CLNET_MAX_RANK];
        cn_phrase path =
            cn_phrase_of("%s/examples/%s-conv.json", CLNET_SOURCE_DIR, examples[i].name);
        assert_ok(clnet_model_load(path.text, 0, NULL, &model));
        assert_int_equal(clnet_model_parameter_shape(model, "dense1.weight", shape), 2);
        assert_int_equal(shape[0], examples[i].features);
        clnet_model_destroy(model);
    }
}

// Takes over the model.
static double fingerprint(clnet_model *model) {
    double sum = model->scale + (int)model->loss;
    cn_model_mode last = cn_model_has_neurons(model) ? CN_MODEL_SPIKING : CN_MODEL_EVALUATING;
    for (cn_model_mode mode = CN_MODEL_TRAINING; mode <= last; mode++) {
        applied_model applied = apply_model(model, mode, 2, NULL);
        clnet_value total = weighted_sum(&applied);
        interpreter *oracle = interpreter_create(applied.graph, 0);
        assert_ok(interpreter_run(oracle, 20));
        sum += interpreter_value(oracle, total)[0];
        interpreter_destroy(oracle);
        clnet_graph_destroy(applied.graph);
    }
    clnet_model_destroy(model);
    return sum;
}

static void saved_models_compute_the_same(void **state) {
    (void)state;
    assert_int_equal(mkdir("out", 0700), 0);
    for (int index = 0; layer_case(index); index++) {
        clnet_model *model = model_from(layer_case(index));
        draw_parameters(model, 1);
        assert_ok(clnet_model_check_save(model, "out/m.json"));
        assert_ok(clnet_model_save(model, "out/m.json"));
        assert_ok(clnet_model_save(model, "m.npz"));
        double wanted = fingerprint(model);
        assert_int_equal(rename("out", "moved"), 0);
        assert_close(fingerprint(loaded_model("moved/m.json")), wanted, 0);
        assert_close(fingerprint(loaded_model("m.npz")), wanted, 0);
        assert_int_equal(rename("moved", "out"), 0);
    }
    assert_int_equal(count_entries("out", NULL), 2);
}

static clnet_model *standardising_model(const float *deviations) {
    static const float means[] = {1, 2};
    clnet_model *model = model_from("'input': [2, 1], 'crop': true, 'pad': 2, 'scale': '1 / 255', "
                                    "'layers': [{'type': 'dense', 'outputs': 1, 'bias': false}]");
    assert_ok(clnet_model_write(model, "dense1.weight", (float[]){1, 100}, 2));
    model->preparation.shape = CN_SHAPE(2, 1);
    model->preparation.mean = means;
    model->preparation.deviation = deviations;
    return model;
}

static void what_training_chose_is_saved(void **state) {
    (void)state;
    clnet_model *model = standardising_model((float[]){2, 4});
    assert_ok(clnet_model_save(model, "m"));
    clnet_model_destroy(model);
    model = loaded_model("m");
    assert_true(model->preparation.crop && model->preparation.pad == 2 && !model->preparation.flip);
    assert_close(model->scale, 1 / 255.0, 0);
    applied_model applied = apply_model(model, CN_MODEL_EVALUATING, 1, (float[]){7, 10});
    interpreter *oracle = interpreter_create(applied.graph, 0);
    assert_close(interpreter_value(oracle, applied.y)[0], 203, 0);
    interpreter_destroy(oracle);
    applied_model_destroy(&applied);

    model = standardising_model((float[]){2, 0});
    assert_ok(clnet_model_save_weights(model, "w.npz"));
    assert_fails(clnet_model_load_weights(model, "w.npz"), CLNET_ERROR_INPUT, "element 1 of");
    model->preparation.shape = CN_SHAPE(2);
    assert_ok(clnet_model_save_weights(model, "w.npz"));
    assert_fails(clnet_model_load_weights(model, "w.npz"), CLNET_ERROR_INPUT, "broadcasts");
    clnet_model_destroy(model);
    assert_fails(clnet_model_load("w.npz", 0, NULL, &model), CLNET_ERROR_INPUT,
                 "w.npz: it holds arrays but no layers");
}

static void a_failed_save_leaves_the_earlier_files(void **state) {
    (void)state;
    clnet_model *model = model_from("'input': 1, 'layers': [{'type': 'dense', 'outputs': 1}]");
    draw_parameters(model, 1);
    assert_ok(clnet_model_save(model, "m.json"));
    double wanted = fingerprint(loaded_model("m.json"));
    clnet_model_add_dense(model, NULL, 1000);
    draw_parameters(model, 2);
    for (int64_t room = 10; room <= 1000; room *= 100) {
        limit_file_size(room);
        clnet_status status = clnet_model_save(model, "m.json");
        limit_file_size(-1);
        assert_int_equal(status, CLNET_ERROR_IO);
        assert_close(fingerprint(loaded_model("m.json")), wanted, 0);
    }
    assert_int_equal(count_entries(".", NULL), 2);
    assert_int_equal(mkdir("n.weights.npz", 0700), 0);
    assert_fails(clnet_model_check_save(model, "n.json"), CLNET_ERROR_INPUT, "n.weights.npz");
    clnet_model_destroy(model);
}

static clnet_model *image_model(void) {
    clnet_model *model = clnet_model_create();
    clnet_model_set_input(model, 3, (int64_t[]){2, 6, 6});
    return model;
}

static void builders_make_what_files_do(void **state) {
    (void)state;
    clnet_model *built = image_model();
    char name[] = "first";
    clnet_parameter amplitude = {"amplitude", 0.5};
    clnet_model_set_dt(built, 0.002);
    clnet_model_add_neuron_type(
        built, &(clnet_neuron_type){sizeof(clnet_neuron_type), "own", .step = "output = J"});
    clnet_model_add_conv(
        built, &(clnet_conv_layer){sizeof(clnet_conv_layer), name, 4, {3, 2}, .padding = {1}});
    clnet_model_add_batch_norm(built, NULL);
    clnet_model_add_leaky_relu(built, 0.2);
    clnet_model_add_max_pool(built,
                             &(clnet_pool_layer){sizeof(clnet_pool_layer), .kernel = {2, 2}});
    clnet_model_add_local_response_norm(built, NULL);
    clnet_model_add_average_pool(built,
                                 &(clnet_pool_layer){sizeof(clnet_pool_layer), .global = true});
    clnet_model_add_flatten(built);
    clnet_model_add_dropout(built, 0.5);
    clnet_model_add_activation(built, CLNET_LEAKY_RELU);
    clnet_model_add_neurons(built, &(clnet_neuron_layer){sizeof(clnet_neuron_layer), NULL, "own", 1,
                                                         .parameters = &amplitude});
    name[0] = 0;
    amplitude.value = 0;
    assert_ok(clnet_model_status(built));
    clnet_model *read = model_from(
        "'input': [2, 6, 6], 'dt': 0.002, 'neuron_types': [{'name': 'own', 'step': 'output = J'}],"
        "'layers': [{'type': 'conv', 'name': 'first', 'outputs': 4, 'kernel': [3, 2], 'padding': "
        "[1, 0]}, {'type': 'batch_norm'}, {'type': 'leaky_relu', 'slope': 0.2}, {'type': "
        "'max_pool', 'kernel': 2}, {'type': 'local_response_norm'}, {'type': 'average_pool', "
        "'global': true}, {'type': 'flatten'}, {'type': 'dropout', 'activation': 'leaky_relu'},"
        "{'type': 'neurons', 'neuron': 'own', 'parameters': {'amplitude': 0.5}}]");
    char *texts[2];
    assert_ok(cn_model_text(built, NULL, &texts[0]));
    assert_ok(cn_model_text(read, NULL, &texts[1]));
    assert_string_equal(texts[0], texts[1]);
    clnet_text_destroy(texts[0]);
    clnet_text_destroy(texts[1]);
    clnet_model_set_dt(built, 0.001);
    assert_fails(clnet_model_status(built), CLNET_ERROR_INPUT, "set dt before");
    clnet_model_destroy(built);
    clnet_model_destroy(read);
}

static void builders_refuse_what_no_file_could_say(void **state) {
    (void)state;
    const size_t size = sizeof(clnet_conv_layer);
    const struct {
        clnet_conv_layer layer;
        const char *words;
    } cases[] = {
        {{size, .outputs = 1, .kernel = {3}}, "a kernel size for each of its 2 axes"},
        {{size, .outputs = 1, .kernel = {3, 3, 3}}, "its window has 3 axes"},
        {{size, .outputs = 1, .kernel = {3, 3}, .stride = {-1}}, "stride: it cannot be -1"},
        {{size, .outputs = 1, .kernel = {3, 3}, .groups = -1}, "groups: it must be at least 1"},
        {{size, .outputs = 1, .kernel = {3, 3}, .init = (clnet_initializer)9}, "clnet_initializer"},
        {{.outputs = 1, .kernel = {3, 3}}, "its size is 0"},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_model *model = image_model();
        clnet_model_add_conv(model, &cases[i].layer);
        assert_fails(clnet_model_status(model), CLNET_ERROR_INPUT, cases[i].words);
        clnet_model_destroy(model);
    }
}

static clnet_status save_mock(const void *source, const clnet_model *model, const char *path) {
    (void)source;
    (void)model;
    put_file(path, "mock", 4);
    return CLNET_OK;
}

static void count_destruction(void *source) {
    ++*(int *)source;
}

static void an_imported_model_keeps_its_form(void **state) {
    (void)state;
    int destroyed = 0;
    char saved[8];
    clnet_model *model = image_model();
    model->imported = (cn_imported){&destroyed, NULL, save_mock, count_destruction};
    assert_ok(clnet_model_save(model, "m.onnx"));
    assert_int_equal(get_file("m.onnx", saved, sizeof saved), 4);
    assert_fails(clnet_model_check_save(model, "m.json"), CLNET_ERROR_INPUT, "ends in .onnx");
    clnet_model_add_flatten(model);
    assert_fails(clnet_model_status(model), CLNET_ERROR_INPUT, "an imported model");
    clnet_model_destroy(model);
    assert_int_equal(destroyed, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_files_give_the_place_and_the_cause),
        cmocka_unit_test(the_examples_have_the_shapes_of_their_workloads),
        test_in_folder(saved_models_compute_the_same),
        test_in_folder(what_training_chose_is_saved),
        test_in_folder(a_failed_save_leaves_the_earlier_files),
        test_in_folder(an_imported_model_keeps_its_form),
        cmocka_unit_test(builders_make_what_files_do),
        cmocka_unit_test(builders_refuse_what_no_file_could_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
