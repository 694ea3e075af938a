// Trains a small network to tell which of two interleaved spirals a point lies on.
//
//     cc train.c $(pkg-config --cflags --libs clnet) -lm
#include <clnet/clnet.h>

#include <math.h>
#include <stdio.h>

enum { TRAIN_COUNT = 1024, TEST_COUNT = 200, COUNT = TRAIN_COUNT + TEST_COUNT };

static clnet_status make_spirals(clnet_data **data) {
    float points[COUNT][2];
    int32_t labels[COUNT];
    for (int i = 0; i < COUNT; i++) {
        // Multiples of the golden ratio cover the length of a spiral evenly.
        double radius = 0.2 + 2 * fmod(i * 0.6180339887, 1);
        labels[i] = i % 2;
        double side = labels[i] ? radius : -radius;
        points[i][0] = (float)(side * cos(3 * radius));
        points[i][1] = (float)(side * sin(3 * radius));
    }
    clnet_array x_train = {CLNET_F32, 2, {TRAIN_COUNT, 2}, points};
    clnet_array y_train = {CLNET_I32, 1, {TRAIN_COUNT}, labels};
    clnet_array x_test = {CLNET_F32, 2, {TEST_COUNT, 2}, points + TRAIN_COUNT};
    clnet_array y_test = {CLNET_I32, 1, {TEST_COUNT}, labels + TRAIN_COUNT};
    return clnet_data_create(&x_train, &y_train, &x_test, &y_test, data);
}

static bool show_epoch(void *context, const clnet_epoch *epoch) {
    *(double *)context = epoch->test_accuracy;
    if (epoch->number % 5 == 0)
        printf("epoch %2d: loss %.4f, test accuracy %.1f%%\n", (int)epoch->number, epoch->loss,
               100 * epoch->test_accuracy);
    return true;
}

int main(void) {
    // A mistake here is kept in the model, and clnet_train reports it.
    clnet_model *model = clnet_model_create();
    clnet_model_set_input(model, 1, (int64_t[]){2});
    clnet_model_add_dense(model, "hidden", 64);
    clnet_model_add_activation(model, CLNET_RELU);
    clnet_model_add_dense(model, "scores", 2);

    double accuracy = 0;
    clnet_train_options options = {.size = sizeof options,
                                   .epochs = 20,
                                   .batch = 32,
                                   .learning_rate = 0.01,
                                   .on_epoch = show_epoch,
                                   .context = &accuracy};
    clnet_device *device = NULL;
    clnet_data *data = NULL;
    clnet_status status = clnet_device_create(NULL, NULL, &device);
    if (status == CLNET_OK)
        status = make_spirals(&data);
    if (status == CLNET_OK)
        status = clnet_train(device, model, data, &options, NULL);
    if (status != CLNET_OK)
        (void)fprintf(stderr, "%s\n", clnet_last_error());

    clnet_data_destroy(data);
    clnet_model_destroy(model);
    clnet_device_destroy(device);
    return status == CLNET_OK && accuracy > 0.95 ? 0 : 1;
}
