// Model builders, and weights in memory and in files.
#include "io/npz.h"
#include "support/folder.h"
#include "support/training_cases.h"

#include <math.h>

static void check_failed(clnet_model *model, const char *words) {
    clnet_model_add_dense(model, NULL, -5); // a later mistake must not hide the first
    assert_fails(clnet_model_status(model), CLNET_ERROR_INPUT, words);
    clnet_model_destroy(model);
}

static clnet_model *small_model(void) {
    return two_layer_model(2, 3, CLNET_TANH, 1);
}

static void builders_keep_their_first_error(void **state) {
    (void)state;
    clnet_model *model = clnet_model_create();
    clnet_model_add_activation(model, CLNET_RELU);
    check_failed(model, "set the input's shape before");
    model = clnet_model_create();
    clnet_model_set_input(model, 2, (int64_t[]){3, 0});
    check_failed(model, "axis 1 of the input");
    model = small_model();
    clnet_model_set_input(model, 0, NULL);
    check_failed(model, "before adding any layer");
    model = small_model();
    clnet_model_add_dense(model, "dense2", 4);
    check_failed(model, "already a layer named \"dense2\"");
    model = small_model();
    clnet_model_add_dense(model, "../up", 4);
    check_failed(model, "no slash");
    model = small_model();
    clnet_model_add_dense(model, NULL, INT64_MAX);
    check_failed(model, "too large");
    model = small_model();
    clnet_model_add_activation(model, (clnet_activation)99);
    check_failed(model, "not a clnet_activation");
    model = small_model();
    clnet_model_set_scale(model, 0);
    check_failed(model, "scale");
    check_failed(small_model(), "\"dense3\": outputs: it must be at least 1, not -5");
    check_failed(NULL, "NULL");
}

static void parameters_are_listed_and_checked(void **state) {
    (void)state;
    clnet_model *model = small_model();
    int64_t shape[CLNET_MAX_RANK];
    float values[3] = {1, NAN, 3};
    assert_int_equal(clnet_model_parameter_count(model), 4);
    assert_string_equal(clnet_model_parameter_name(model, 3), "dense2.bias");
    assert_null(clnet_model_parameter_name(model, 4));
    assert_int_equal(clnet_model_parameter_shape(model, "dense1.weight", shape), 2);
    assert_true(shape[0] == 2 && shape[1] == 3);
    assert_fails(clnet_model_write(model, "dense1.bais", values, 3), CLNET_ERROR_INPUT,
                 "did you mean \"dense1.bias\"");
    assert_fails(clnet_model_write(model, "dense1.bias", values, 2), CLNET_ERROR_INPUT,
                 "the shape [3], but 2 values");
    assert_fails(clnet_model_write(model, "dense1.bias", values, 3), CLNET_ERROR_INPUT,
                 "element 1 is not finite");
    assert_fails(clnet_model_read(model, "dense1.bias", values, 3), CLNET_ERROR_INPUT,
                 "no values yet");
    assert_fails(clnet_model_save_weights(model, "w.npz"), CLNET_ERROR_INPUT, "no values yet");
    clnet_model_destroy(model);
}

static void weights_survive_a_file_and_a_bad_load(void **state) {
    (void)state;
    const float good[] = {1, 2, 3, 4, 5, 6};
    cn_npz_entry entries[] = {
        {.name = "dense1.weight", .shape = CN_SHAPE(2, 3), .data = good},
        {.name = "dense1.bias", .shape = CN_SHAPE(3), .data = good + 1},
        {.name = "dense2.weight", .shape = CN_SHAPE(3, 1), .data = good + 2},
        {.name = "dense2.bias", .shape = CN_SHAPE(1), .data = good},
        {.name = "dense3.bias", .shape = CN_SHAPE(1), .data = good},
    };
    clnet_model *model = small_model();
    assert_ok(cn_npz_write("w.npz", 4, entries));
    assert_ok(clnet_model_load_weights(model, "w.npz"));

    assert_ok(cn_npz_write("w.npz", 5, entries));
    assert_fails(clnet_model_load_weights(model, "w.npz"), CLNET_ERROR_INPUT,
                 "w.npz: the model has no parameter \"dense3.bias\"");
    assert_ok(cn_npz_write("w.npz", 3, entries));
    assert_fails(clnet_model_load_weights(model, "w.npz"), CLNET_ERROR_INPUT, "dense2.bias");
    entries[1].data = good;
    entries[3].data = (float[]){INFINITY};
    assert_ok(cn_npz_write("w.npz", 4, entries));
    assert_fails(clnet_model_load_weights(model, "w.npz"), CLNET_ERROR_INPUT, "not finite");
    entries[0].shape = CN_SHAPE(3, 2);
    assert_ok(cn_npz_write("w.npz", 4, entries));
    assert_fails(clnet_model_load_weights(model, "w.npz"), CLNET_ERROR_INPUT,
                 "has the shape [3, 2], but the model needs [2, 3]");

    clnet_model *copy = small_model();
    float bias[3];
    assert_ok(clnet_model_save_weights(model, "saved.npz"));
    assert_ok(clnet_model_load_weights(copy, "saved.npz"));
    assert_ok(clnet_model_read(copy, "dense1.bias", bias, 3));
    assert_memory_equal(bias, good + 1, sizeof bias);
    clnet_model_destroy(copy);
    clnet_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(builders_keep_their_first_error),
        test_in_folder(parameters_are_listed_and_checked),
        test_in_folder(weights_survive_a_file_and_a_bad_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
