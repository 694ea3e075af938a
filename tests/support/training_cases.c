#include "support/training_cases.h"

#include "graph/shape.h"

enum { INPUTS = 7, HIDDEN = 33, CLASSES = 3, COUNT = PINNED_TRAIN + PINNED_TEST };

const pinned_case pinned_cases[PINNED_CASES] = {
    {CLNET_RELU,
     {.learning_rate = 0.01},
     {1.0742071, 0.943488066, 0.858984807, 0.789282679, 0.73137046, 0.681910629, 0.641550453,
      0.602232923, 0.561940159, 0.521874483},
     21,
     0.760747233,
     179},
    {CLNET_TANH,
     {.optimizer = CLNET_OPTIMIZER_SGD, .learning_rate = 0.1, .momentum = 0.9},
     {1.04097976, 0.847323088, 0.767798148, 0.61671434, 0.445296173, 0.336815461, 0.280851982,
      0.214514398, 0.161689222, 0.132023152},
     23,
     0.569709422,
     203},
    {CLNET_SIGMOID,
     {.optimizer = CLNET_OPTIMIZER_RMSPROP, .loss = CLNET_LOSS_SQUARED_ERROR},
     {1.35252783, 0.272201511, 0.230492303, 0.21653646, 0.205080433, 0.195345939, 0.186961991,
      0.179663253, 0.173257439, 0.167599156},
     14,
     0.183944974,
     131},
    {CLNET_TANH,
     {.optimizer = CLNET_OPTIMIZER_ADAMW,
      .learning_rate = 0.05,
      .rate_schedule = CLNET_RATE_COSINE,
      .warmup_steps = 4,
      .clip_norm = 0.7},
     {1.07689325, 0.7304618, 0.534250667, 0.399338343, 0.28514861, 0.212183449, 0.178001523,
      0.160868388, 0.150078602, 0.145476449},
     23,
     0.548314537,
     201},
    {CLNET_GELU,
     {.optimizer = CLNET_OPTIMIZER_SGD, .loss = CLNET_LOSS_SQUARED_ERROR},
     {0.795225637, 0.774371436, 0.754350834, 0.735125123, 0.716657754, 0.698914199, 0.681861807,
      0.665469691, 0.649708607, 0.63455085},
     9,
     0.706481073,
     57},
    {CLNET_SOFTPLUS,
     {.optimizer = CLNET_OPTIMIZER_RMSPROP, .momentum = 0.5},
     {2.52516626, 0.908387024, 0.989124897, 0.754207393, 0.674899728, 0.61323212, 0.549100942,
      0.495878375, 0.446886957, 0.404323586},
     21,
     0.6488129,
     202},
    {CLNET_TANH,
     {.loss = CLNET_LOSS_SQUARED_ERROR},
     {0.472494913, 0.405209478, 0.350480772, 0.306396131, 0.272050339, 0.246273714, 0.227667561,
      0.214730198, 0.205994935, 0.2001456},
     14,
     0.248240239,
     112},
    {CLNET_TANH,
     {.optimizer = CLNET_OPTIMIZER_SGD,
      .learning_rate = 0.1,
      .momentum = 0.9,
      .weight_decay = 0.05,
      .rate_schedule = CLNET_RATE_STEP,
      .rate_decay = 0.5,
      .rate_period = 3,
      .clip_norm = 0.7,
      .freeze_count = 1,
      .freeze = (const char *const[]){"dense1"}},
     {1.01612456, 0.951807956, 0.862313449, 0.799314357, 0.766486741, 0.733884252, 0.703086988,
      0.68808296, 0.674228348, 0.662119776},
     18,
     0.854967233,
     163},
    {CLNET_TANH,
     {.learning_rate = 0.01, .weight_decay = 0.02, .rate_schedule = CLNET_RATE_LINEAR},
     {1.06083014, 0.908443282, 0.830339343, 0.78794128, 0.759414455, 0.734314732, 0.711899454,
      0.693767519, 0.680799025, 0.673093808},
     19,
     0.8587319,
     172},
    {CLNET_TANH,
     {.optimizer = CLNET_OPTIMIZER_RMSPROP,
      .weight_decay = 0.01,
      .rate_schedule = CLNET_RATE_EXPONENTIAL},
     {2.0583783, 0.85930429, 0.812702648, 0.704286306, 0.632996745, 0.576478255, 0.529949546,
      0.490932334, 0.457861106, 0.429614437},
     23,
     0.639707039,
     202},
};

static void write_weights(clnet_model *model, uint64_t *seed) {
    const size_t counts[] = {(size_t)INPUTS * HIDDEN, HIDDEN, (size_t)HIDDEN * CLASSES, CLASSES};
    float values[INPUTS * HIDDEN];
    for (int i = 0; i < CN_COUNT(counts); i++) {
        for (size_t j = 0; j < counts[i]; j++)
            values[j] = (float)(next_uniform(seed) - 0.5);
        assert_ok(
            clnet_model_write(model, clnet_model_parameter_name(model, i), values, counts[i]));
    }
}

// Leaves the array its first `count` examples, and returns the others.
static clnet_array cut_after(clnet_array *array, int64_t count) {
    int64_t bytes = count * cn_type_size(array->type);
    for (int axis = 1; axis < array->rank; axis++)
        bytes *= array->shape[axis];
    clnet_array rest = *array;
    rest.data = (const char *)array->data + bytes;
    rest.shape[0] -= count;
    array->shape[0] = count;
    return rest;
}

clnet_data *split_data(clnet_array x, clnet_array y, int64_t train) {
    clnet_array x_test = cut_after(&x, train);
    clnet_array y_test = cut_after(&y, train);
    clnet_data *data = NULL;
    assert_ok(clnet_data_create(&x, &y, &x_test, &y_test, &data));
    return data;
}

// The class is the largest of the first few inputs.
static clnet_data *make_data(uint64_t *seed) {
    uint8_t x[COUNT][INPUTS];
    int64_t y[COUNT] = {0};
    for (int i = 0; i < COUNT; i++) {
        for (int j = 0; j < INPUTS; j++) {
            x[i][j] = (uint8_t)(next_uniform(seed) * 256);
            y[i] = j < CLASSES && x[i][j] > x[i][y[i]] ? j : y[i];
        }
    }
    return split_data((clnet_array){CLNET_U8, 2, {COUNT, INPUTS}, x},
                      (clnet_array){CLNET_I64, 1, {COUNT}, y}, PINNED_TRAIN);
}

clnet_model *two_layer_model(int64_t inputs, int64_t hidden, clnet_activation activation,
                             int64_t outputs) {
    clnet_model *model = clnet_model_create();
    clnet_model_set_input(model, 1, &inputs);
    clnet_model_add_dense(model, NULL, hidden);
    clnet_model_add_activation(model, activation);
    clnet_model_add_dense(model, NULL, outputs);
    assert_ok(clnet_model_status(model));
    return model;
}

training_task pinned_task(const pinned_case *pinned) {
    training_task task = {two_layer_model(INPUTS, HIDDEN, pinned->activation, CLASSES), NULL,
                          pinned->options};
    uint64_t seed = 1;
    write_weights(task.model, &seed);
    task.data = make_data(&seed);
    task.options.size = sizeof task.options;
    task.options.epochs = PINNED_EPOCHS;
    task.options.batch = PINNED_BATCH;
    task.options.no_shuffle = true;
    return task;
}

void training_task_free(training_task *task) {
    clnet_model_destroy(task->model);
    clnet_data_destroy(task->data);
}

void check_pinned_epoch(const pinned_case *pinned, const clnet_epoch *epoch, double tolerance) {
    assert_in_range(epoch->number, 1, PINNED_EPOCHS);
    double wanted = pinned->losses[epoch->number - 1];
    assert_close(epoch->loss, wanted, tolerance * wanted);
    if (epoch->number < PINNED_EPOCHS)
        return;
    assert_close(epoch->accuracy * PINNED_TRAIN, pinned->correct, 1e-9);
    assert_close(epoch->test_loss, pinned->test_loss, tolerance * pinned->test_loss);
    assert_close(epoch->test_accuracy * PINNED_TEST, pinned->test_correct, 1e-9);
}
