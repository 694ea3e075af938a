// Calls and scores through the public API. tests/cli covers files and messages.
#include "base/numbers.h"
#include "support/compare.h"
#include "support/folder.h"

#include <math.h>

// Reshapes "data", [2, 3, 4], to the three sizes in "shape".
#define RESHAPE                                                                                    \
    CLNET_SHARE_DIR "/libonnx-testdata/data/node/test_reshape_reordered_all_dims/model.onnx"

enum { ELEMENTS = 24, EXAMPLES = 7 };

static clnet_report report_of(const clnet_inference *inference) {
    clnet_report report = {.size = sizeof report};
    assert_ok(clnet_inference_report(inference, &report));
    return report;
}

// Returns whether the call had to compile.
static bool reshape(clnet_inference *inference, const int64_t shape[3], float first) {
    float data[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        data[i] = first + (float)i;
    const clnet_named_array inputs[] = {{"shape", {CLNET_I64, 1, {3}, shape}},
                                        {"data", {CLNET_F32, 3, {2, 3, 4}, data}}};
    const clnet_named_array *outputs = NULL;
    clnet_report before = report_of(inference);
    assert_ok(clnet_inference_run(inference, 2, inputs, &outputs));
    assert_string_equal(outputs[0].name, "reshaped");
    assert_memory_equal(outputs[0].array.shape, shape, 3 * sizeof *shape);
    assert_memory_equal(outputs[0].array.data, data, sizeof data);
    clnet_report after = report_of(inference);
    assert_int_equal(after.steps, before.steps + 1);
    assert_true(after.bytes_from_device > before.bytes_from_device);
    return after.compile_seconds > before.compile_seconds;
}

static void the_latest_four_plans_are_kept(void **state) {
    (void)state;
    static const int64_t shapes[][3] = {{1, 1, 24}, {1, 24, 1}, {24, 1, 1}, {2, 1, 12}, {1, 2, 12}};
    static const struct {
        int shape;
        bool compiles;
    } calls[] = {{0, true},  {0, false}, {1, true},  {2, true},  {3, true},
                 {0, false}, {4, true},  {0, false}, {2, false}, {1, true}};
    clnet_inference *inference = NULL;
    assert_ok(clnet_inference_load(test_device(), RESHAPE, NULL, &inference));
    for (int i = 0; i < CN_COUNT(calls); i++)
        assert_int_equal(reshape(inference, shapes[calls[i].shape], (float)i), calls[i].compiles);
    clnet_inference_destroy(inference);
}

static void ports_are_described(void **state) {
    (void)state;
    clnet_inference *inference = NULL;
    clnet_port port = {.size = sizeof port};
    assert_ok(clnet_inference_load(test_device(), RESHAPE, NULL, &inference));
    assert_int_equal(clnet_inference_input_count(inference), 2);
    assert_int_equal(clnet_inference_output_count(inference), 1);
    assert_ok(clnet_inference_describe_input(inference, 0, &port));
    assert_string_equal(port.name, "data");
    assert_true(port.rank == 3 && port.shape[2] == 4 && !port.decides_shapes && !port.optional);
    assert_ok(clnet_inference_describe_input(inference, 1, &port));
    assert_true(port.type == CLNET_I64 && port.decides_shapes);
    assert_ok(clnet_inference_describe_output(inference, 0, &port));
    assert_string_equal(port.name, "reshaped");
    assert_fails(clnet_inference_describe_output(inference, 1, &port), CLNET_ERROR_INPUT,
                 "no output 1");
    clnet_inference_destroy(inference);
}

// y = (x[1], x[0] + 1)
static clnet_model *swapping_model(void) {
    clnet_model *model = clnet_model_create();
    clnet_model_set_input(model, 1, (int64_t[]){2});
    clnet_model_add_dense(model, "swap", 2);
    assert_ok(clnet_model_write(model, "swap.weight", (float[]){0, 1, 1, 0}, 4));
    assert_ok(clnet_model_write(model, "swap.bias", (float[]){0, 1}, 2));
    return model;
}

static void outputs_may_be_the_next_inputs_and_mistakes_spoil_nothing(void **state) {
    (void)state;
    clnet_model *model = swapping_model();
    clnet_inference *inference = NULL;
    assert_ok(clnet_inference_create(test_device(), model, NULL, &inference));
    const float start[] = {10, 20};
    clnet_named_array x[2] = {{"x", {CLNET_F32, 2, {1, 2}, start}}};
    const clnet_named_array *y = NULL;
    for (int call = 0; call < 4; call++) {
        assert_ok(clnet_inference_run(inference, 1, x, &y));
        x[0].array = y->array;
    }
    const struct {
        clnet_array array;
        const char *words;
    } mistakes[] = {
        {{CLNET_F32, 2, {1, 2}, NULL}, "its data is NULL"},
        {{CLNET_F64, 2, {1, 2}, start}, "the type f64, but the model takes f32"},
        {{(clnet_type)99, 2, {1, 2}, start}, "not a clnet_type"},
        {{CLNET_F32, 9, {1, 2}, start}, "its rank is 9"},
        {{CLNET_F32, 0, {0}, start}, "first axis"},
        {{CLNET_F32, 2, {-1, 2}, start}, "the size -1"},
        {{CLNET_F32, 2, {INT64_MAX, 2}, start}, "too large"},
        {{CLNET_F32, 2, {1, 3}, start}, "[3]"},
    };
    for (int i = 0; i < CN_COUNT(mistakes); i++) {
        x[1] = (clnet_named_array){"x", mistakes[i].array};
        assert_fails(clnet_inference_run(inference, 1, &x[1], &y), CLNET_ERROR_INPUT,
                     mistakes[i].words);
        assert_null(y);
    }
    assert_fails(clnet_inference_run(inference, 2, x, &y), CLNET_ERROR_INPUT, "given twice");
    assert_fails(clnet_inference_run(inference, 1, NULL, &y), CLNET_ERROR_INPUT, "NULL");
    assert_fails(clnet_inference_run(NULL, 1, x, &y), CLNET_ERROR_INPUT, "NULL");
    assert_fails(clnet_inference_save_outputs(inference, "y.npz"), CLNET_ERROR_INPUT, "no outputs");
    assert_ok(clnet_inference_run(inference, 1, x, &y));
    assert_memory_equal(y->array.data, ((float[]){22, 13}), sizeof start);
    clnet_inference_destroy(inference);
    clnet_model_destroy(model);
}

static bool stop_after_one_step(void *context, int64_t steps_done, int64_t steps_total) {
    *(int64_t *)context = steps_total;
    return steps_done < 1;
}

static void each_example_is_scored_once(void **state) {
    (void)state;
    float x[EXAMPLES][2];
    const int32_t labels[EXAMPLES] = {1, 0, 1, 0, 1, 0, 0};
    double loss = 0;
    for (int i = 0; i < EXAMPLES; i++) {
        x[i][0] = 1.5F;
        x[i][1] = (float)i;
        loss += (log(exp(i) + exp(2.5)) - (labels[i] ? 2.5 : i)) / EXAMPLES;
    }
    const clnet_array examples = {CLNET_F32, 2, {EXAMPLES, 2}, x};
    const clnet_array targets = {CLNET_I32, 1, {EXAMPLES}, labels};
    clnet_model *model = swapping_model();
    clnet_data *data = NULL;
    assert_ok(clnet_data_create(&examples, &targets, &examples, &targets, &data));
    int64_t steps_total = 0;
    clnet_evaluate_options options = {.size = sizeof options, .batch = 3, .context = &steps_total};
    clnet_score score = {.size = sizeof score};
    assert_ok(clnet_evaluate(test_device(), model, data, &options, &score, NULL));
    assert_int_equal(score.examples, EXAMPLES);
    assert_close(score.accuracy, 5.0 / EXAMPLES, 1e-12);
    assert_close(score.loss, loss, 1e-6);

    options.on_progress = stop_after_one_step;
    assert_fails(clnet_evaluate(test_device(), model, data, &options, &score, NULL),
                 CLNET_INTERRUPTED, "after 3 of 7 examples");
    assert_int_equal(steps_total, 3);
    assert_close(score.accuracy, 2.0 / 3, 1e-12);
    clnet_data_destroy(data);
    clnet_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_latest_four_plans_are_kept),
        cmocka_unit_test(ports_are_described),
        test_in_folder(outputs_may_be_the_next_inputs_and_mistakes_spoil_nothing),
        cmocka_unit_test(each_example_is_scored_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
