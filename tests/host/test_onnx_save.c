// Writing weights back into an ONNX file: their rounding, external data, and a full disk.
#include "base/half.h"
#include "io/onnx_import.h"
#include "support/folder.h"

#include <stdio.h>
#include <string.h>

#define LINEAR "/usr/share/libonnx-testdata/data/pytorch-converted/test_Linear/model.onnx"

enum { INPUTS = 10, OUTPUTS = 40, WEIGHTS = INPUTS * OUTPUTS, ROOM = 8192 };

static uint16_t rounded(int element, float number, clnet_status wanted) {
    cn_arena arena = {0};
    Onnx__TensorProto tensor = ONNX__TENSOR_PROTO__INIT;
    tensor.data_type = element;
    assert_int_equal(cn_onnx_write_tensor(&arena, &tensor, &number, 1), wanted);
    uint16_t bits = 0;
    memcpy(&bits, tensor.raw_data.data, sizeof bits);
    cn_arena_free(&arena);
    return bits;
}

static void half_precision_rounds_to_the_nearest_even(void **state) {
    (void)state;
    const int half = CN_ONNX_TYPE(FLOAT16);
    const int brain = CN_ONNX_TYPE(BFLOAT16);
    for (uint16_t bits = 0; bits < 0x7BFF; bits += 7) {
        float low = (float)cn_from_half(bits);
        float middle = (low + (float)cn_from_half(bits + 1)) / 2;
        assert_int_equal(rounded(half, -low, CLNET_OK), bits | 0x8000);
        assert_int_equal(rounded(half, middle, CLNET_OK), bits + bits % 2);
        assert_int_equal(rounded(half, nextafterf(middle, INFINITY), CLNET_OK), bits + 1);
    }
    assert_int_equal(rounded(half, 65519, CLNET_OK), 0x7BFF);
    rounded(half, 65520, CLNET_ERROR_RUN);
    assert_int_equal(rounded(brain, 1 + 0x1p-8F, CLNET_OK), 0x3F80);
    assert_int_equal(rounded(brain, -1 - 0x3p-8F, CLNET_OK), 0xBF82);
    assert_int_equal(rounded(brain, 0x1p-133F, CLNET_OK), 1);
    rounded(brain, 3.4e38F, CLNET_ERROR_RUN);
}

// One of ONNX's own cases, with a free batch size and weights large enough to go outside.
static void put_linear_model(const char *path) {
    static const float zeros[WEIGHTS];
    cn_onnx *onnx = NULL;
    assert_ok(cn_onnx_read(LINEAR, &onnx));
    Onnx__GraphProto *graph = onnx->proto->graph;
    graph->n_input = 1;
    graph->input[0]->type->tensor_type->shape->dim[0]->dim_value = -1;
    for (int i = 0; i < 2; i++) {
        graph->initializer[i]->dims[0] = OUTPUTS;
        assert_ok(cn_onnx_write_tensor(&onnx->arena, graph->initializer[i], zeros,
                                       i ? OUTPUTS : WEIGHTS));
    }
    uint8_t bytes[ROOM];
    assert_true(onnx__model_proto__get_packed_size(onnx->proto) <= ROOM);
    put_file(path, bytes, onnx__model_proto__pack(onnx->proto, bytes));
    cn_onnx_destroy(onnx);
}

static void fill_weights(clnet_model *model, float last) {
    float values[WEIGHTS] = {[WEIGHTS - 1] = last};
    assert_ok(clnet_model_write(model, "1", values, WEIGHTS));
}

static float last_weight_in(const char *path) {
    clnet_model *model = NULL;
    float values[WEIGHTS];
    assert_ok(clnet_model_load(path, 0, NULL, &model));
    assert_ok(clnet_model_read(model, "1", values, WEIGHTS));
    clnet_model_destroy(model);
    return values[WEIGHTS - 1];
}

static void a_model_is_replaced_whole_or_not_at_all(void **state) {
    (void)state;
    put_linear_model("first.onnx");
    cn_onnx *onnx = NULL;
    clnet_model *model = NULL;
    assert_ok(cn_onnx_load("first.onnx", &onnx));
    assert_ok(clnet_model_load("first.onnx", 0, NULL, &model));
    for (int round = 1; round <= 2; round++) {
        fill_weights(model, (float)round);
        assert_ok(cn_onnx_save(onnx, model, "large.onnx", 0));
        assert_close(last_weight_in("large.onnx"), round, 0);
        assert_int_equal(count_entries(".", NULL), 2 + round);
    }
    fill_weights(model, 3);
    limit_file_size(1000);
    clnet_status as_two = cn_onnx_save(onnx, model, "large.onnx", 0);
    clnet_status as_one = clnet_model_save(model, "large.onnx");
    limit_file_size(-1);
    assert_int_equal(as_two, CLNET_ERROR_IO);
    assert_fails(as_one, CLNET_ERROR_IO, "large.onnx");
    assert_close(last_weight_in("large.onnx"), 2, 0);
    assert_int_equal(count_entries(".", NULL), 4);
    clnet_model_destroy(model);
    cn_onnx_destroy(onnx);

    // External data that fits goes inside, so the new file stands alone.
    assert_ok(clnet_model_load("large.onnx", 0, NULL, &model));
    assert_ok(clnet_model_save(model, "small.onnx"));
    assert_int_equal(remove("large.onnx.2.data"), 0);
    assert_close(last_weight_in("small.onnx"), 2, 0);
    clnet_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(half_precision_rounds_to_the_nearest_even),
                                       test_in_folder(a_model_is_replaced_whole_or_not_at_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
