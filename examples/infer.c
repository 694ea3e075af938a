// Calls a small network that computes exclusive or. clnet_inference_load would take an ONNX file.
//
//     cc infer.c $(pkg-config --cflags --libs clnet)
#include <clnet/clnet.h>

#include <stdio.h>

enum { PAIRS = 4 };

static clnet_status make_model(clnet_model *model) {
    clnet_model_set_input(model, 1, (int64_t[]){2});
    clnet_model_add_dense(model, "hidden", 2);
    clnet_model_add_activation(model, CLNET_RELU);
    clnet_model_add_dense(model, "xor", 1);
    clnet_status status = clnet_model_write(model, "hidden.weight", (float[]){1, 1, 1, 1}, 4);
    if (status == CLNET_OK)
        status = clnet_model_write(model, "hidden.bias", (float[]){0, -1}, 2);
    if (status == CLNET_OK)
        status = clnet_model_write(model, "xor.weight", (float[]){1, -2}, 2);
    return status == CLNET_OK ? clnet_model_write(model, "xor.bias", (float[]){0}, 1) : status;
}

int main(void) {
    const float pairs[PAIRS][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    const clnet_named_array input = {"x", {CLNET_F32, 2, {PAIRS, 2}, pairs}};
    const clnet_named_array *outputs = NULL;

    clnet_model *model = clnet_model_create();
    clnet_device *device = NULL;
    clnet_inference *inference = NULL;
    clnet_status status = make_model(model);
    if (status == CLNET_OK)
        status = clnet_device_create(NULL, NULL, &device);
    if (status == CLNET_OK)
        status = clnet_inference_create(device, model, NULL, &inference);
    if (status == CLNET_OK)
        status = clnet_inference_run(inference, 1, &input, &outputs);
    if (status != CLNET_OK)
        (void)fprintf(stderr, "%s\n", clnet_last_error());

    int right = 0;
    for (int i = 0; status == CLNET_OK && i < PAIRS; i++) {
        float y = ((const float *)outputs[0].array.data)[i];
        printf("%g xor %g = %g\n", pairs[i][0], pairs[i][1], y);
        right += (y > 0.5F) == (pairs[i][0] != pairs[i][1]);
    }

    clnet_inference_destroy(inference);
    clnet_device_destroy(device);
    clnet_model_destroy(model);
    return right == PAIRS ? 0 : 1;
}
