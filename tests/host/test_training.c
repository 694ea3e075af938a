// The training graph on the interpreter, and what is refused before it is built.
#include "jobs/train_setup.h"
#include "support/interpreter.h"
#include "support/training_cases.h"

#include <math.h>

static interpreter *start(const training_task *task, cn_training *training) {
    assert_ok(cn_training_check(training, task->model, task->data, &task->options));
    assert_ok(cn_training_build(training));
    return interpreter_create(training->graph, task->options.seed);
}

static void finish(interpreter *oracle, const cn_training *training) {
    interpreter_destroy(oracle);
    clnet_graph_destroy(training->graph);
}

// Returns the mean loss.
static double run_pass(interpreter *oracle, const cn_train_pass *pass, double *accuracy) {
    int64_t count = pass->examples.count;
    assert_ok(interpreter_run_routine(oracle, pass->full_routine, count / pass->batch));
    assert_ok(interpreter_run_routine(oracle, pass->short_routine, count % pass->batch > 0));
    if (accuracy)
        *accuracy = interpreter_read(oracle, pass->correct_sum)[0] / (double)count;
    return interpreter_read(oracle, pass->loss_sum)[0] / (double)count;
}

static void losses_match_pytorch(void **state) {
    (void)state;
    for (int i = 0; i < PINNED_CASES; i++) {
        training_task task = pinned_task(&pinned_cases[i]);
        cn_training training;
        interpreter *oracle = start(&task, &training);
        for (clnet_epoch epoch = {.number = 1}; epoch.number <= PINNED_EPOCHS; epoch.number++) {
            epoch.loss = run_pass(oracle, &training.passes[CN_TRAINING_PASS], &epoch.accuracy);
            if (epoch.number % 5 == 0)
                epoch.test_loss =
                    run_pass(oracle, &training.passes[CN_TEST_PASS], &epoch.test_accuracy);
            // The graph's literals are rounded to f32.
            check_pinned_epoch(&pinned_cases[i], &epoch, 5e-6);
        }
        finish(oracle, &training);
        training_task_free(&task);
    }
}

enum { EPOCHS = 2 };

static void record_order(uint64_t seed, int order[EPOCHS][PINNED_TRAIN]) {
    training_task task = pinned_task(&pinned_cases[0]);
    task.options.no_shuffle = false;
    task.options.seed = seed;
    cn_training training;
    interpreter *oracle = start(&task, &training);
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        for (int first = 0; first < PINNED_TRAIN; first += PINNED_BATCH) {
            int64_t size = cn_min(PINNED_BATCH, PINNED_TRAIN - first);
            for (int i = 0; i < size; i++)
                order[epoch][first + i] = (int)interpreter_read(oracle, "shuffled rows")[i];
            const cn_train_pass *pass = &training.passes[CN_TRAINING_PASS];
            assert_ok(interpreter_run_routine(
                oracle, size == PINNED_BATCH ? pass->full_routine : pass->short_routine, 1));
        }
        uint32_t seen = 0;
        for (int i = 0; i < PINNED_TRAIN; i++)
            seen |= 1U << order[epoch][i];
        assert_int_equal(seen, (1U << PINNED_TRAIN) - 1);
    }
    finish(oracle, &training);
    training_task_free(&task);
}

static void each_epoch_and_seed_has_its_own_order(void **state) {
    (void)state;
    int first[EPOCHS][PINNED_TRAIN];
    int second[EPOCHS][PINNED_TRAIN];
    record_order(0, first);
    record_order(1, second);
    assert_memory_not_equal(first[0], first[1], sizeof first[0]);
    assert_memory_not_equal(first[0], second[0], sizeof first[0]);
    assert_memory_not_equal(first[1], second[0], sizeof first[0]);
}

// With weights that hardly move, the mean loss cannot depend on the order or the batches.
static void shuffling_keeps_examples_with_their_targets(void **state) {
    (void)state;
    const int64_t batches[] = {PINNED_BATCH, 1, 1000};
    training_task task = pinned_task(&pinned_cases[0]);
    task.options.learning_rate = 1e-15;
    double losses[CN_COUNT(batches)];
    for (int i = 0; i < CN_COUNT(batches); i++) {
        task.options.batch = batches[i];
        task.options.no_shuffle = i == 1;
        cn_training training;
        interpreter *oracle = start(&task, &training);
        losses[i] = run_pass(oracle, &training.passes[CN_TRAINING_PASS], NULL);
        assert_close(losses[i], losses[0], 1e-9);
        finish(oracle, &training);
    }
    training_task_free(&task);
}

static void first_weights_fill_pytorchs_range(void **state) {
    (void)state;
    training_task task = pinned_task(&pinned_cases[0]);
    clnet_model_destroy(task.model);
    task.model = two_layer_model(7, 400, CLNET_RELU, 3);
    cn_training training;
    interpreter *oracle = start(&task, &training);
    const char *const names[] = {"dense1.weight", "dense1.bias", "dense2.weight"};
    for (int i = 0; i < CN_COUNT(names); i++) {
        const double *values = interpreter_read(oracle, names[i]);
        double lowest = 0;
        double highest = 0;
        for (int j = 0; j < 400; j++) {
            lowest = fmin(lowest, values[j] * sqrt(i < 2 ? 7 : 400));
            highest = fmax(highest, values[j] * sqrt(i < 2 ? 7 : 400));
        }
        assert_close(lowest, -0.975, 0.025);
        assert_close(highest, 0.975, 0.025);
    }
    finish(oracle, &training);
    training_task_free(&task);
}

// One example x, and an identity layer: the outputs are x times the scale.
static double loss_of(clnet_array x, clnet_array y, double model_scale, clnet_train_options options,
                      double *accuracy) {
    training_task task = {clnet_model_create(), NULL, options};
    task.options.size = sizeof options;
    clnet_model_set_input(task.model, 1, (int64_t[]){2});
    clnet_model_set_loss(task.model, CLNET_LOSS_SQUARED_ERROR);
    if (model_scale != 0)
        clnet_model_set_scale(task.model, model_scale);
    clnet_model_add_dense(task.model, "same", 2);
    assert_ok(clnet_model_write(task.model, "same.weight", (float[]){1, 0, 0, 1}, 4));
    assert_ok(clnet_model_write(task.model, "same.bias", (float[]){0, 0}, 2));
    assert_ok(clnet_data_create(&x, &y, NULL, NULL, &task.data));
    cn_training training;
    interpreter *oracle = start(&task, &training);
    assert_int_equal(training.classifies, accuracy != NULL);
    double loss = run_pass(oracle, &training.passes[CN_TRAINING_PASS], accuracy);
    finish(oracle, &training);
    training_task_free(&task);
    return loss;
}

static void scales_and_kinds_of_target_are_honoured(void **state) {
    (void)state;
    const clnet_array bytes = {CLNET_U8, 2, {1, 2}, (uint8_t[]){255, 0}};
    const clnet_array reals = {CLNET_F64, 2, {1, 2}, (double[]){2, 2}};
    const clnet_array y = {CLNET_F32, 2, {1, 2}, (float[]){0, 1}};
    const clnet_train_options plain = {0};
    assert_close(loss_of(bytes, y, 0, plain, NULL), 1, 1e-6);
    assert_close(loss_of(reals, y, 0, plain, NULL), 2.5, 1e-6);
    assert_close(loss_of(reals, y, 2, plain, NULL), 12.5, 1e-6);
    assert_close(loss_of(reals, y, 2, (clnet_train_options){.scale = 0.5}, NULL), 0.5, 1e-6);

    // A tie goes to the first class.
    const clnet_train_options entropy = {.loss = CLNET_LOSS_CROSS_ENTROPY};
    const clnet_array first = {CLNET_U8, 1, {1}, (uint8_t[]){0}};
    double accuracy = NAN;
    assert_close(loss_of(reals, y, 0, entropy, &accuracy), log(2), 1e-6);
    assert_close(accuracy, 0, 0);
    assert_close(loss_of(reals, first, 0, entropy, &accuracy), log(2), 1e-6);
    assert_close(accuracy, 1, 0);
    assert_close(loss_of(bytes, y, 100, entropy, &accuracy), 25500, 1e-6);
}

// Returns a letter for each parameter: whether an epoch changed it or left it.
static cn_phrase changes_with_frozen(int count, const char *const *names) {
    training_task task = pinned_task(&pinned_cases[0]);
    clnet_model_add_batch_norm(
        task.model,
        &(clnet_batch_norm_layer){.size = sizeof(clnet_batch_norm_layer), .name = "n[0]"});
    task.options.weight_decay = 0.1;
    task.options.freeze_count = count;
    task.options.freeze = names;
    cn_training training;
    interpreter *oracle = start(&task, &training);
    double before[8];
    assert_int_equal(task.model->parameters.count, CN_COUNT(before));
    for (int i = 0; i < CN_COUNT(before); i++)
        before[i] = interpreter_read(oracle, task.model->parameters.items[i].name)[0];
    run_pass(oracle, &training.passes[CN_TRAINING_PASS], NULL);
    run_pass(oracle, &training.passes[CN_TEST_PASS], NULL);
    cn_phrase letters = {""};
    for (int i = 0; i < CN_COUNT(before); i++)
        letters.text[i] =
            interpreter_read(oracle, task.model->parameters.items[i].name)[0] == before[i] ? '-'
                                                                                           : 'c';
    finish(oracle, &training);
    training_task_free(&task);
    return letters;
}

static void names_layers_and_patterns_freeze(void **state) {
    (void)state;
    assert_string_equal(changes_with_frozen(0, NULL).text, "cccccccc");
    assert_string_equal(changes_with_frozen(1, (const char *[]){"*.bias"}).text, "c-c-c-cc");
    assert_string_equal(changes_with_frozen(1, (const char *[]){"n[0]"}).text, "cccc----");
    assert_string_equal(
        changes_with_frozen(2, (const char *[]){"dense2.weight,*var", "dense1"}).text, "---cccc-");
}

// The last 7 of 23 are held out, so the rest trains as 16 examples would by themselves.
static void validation_takes_the_last_examples(void **state) {
    (void)state;
    training_task tasks[2] = {pinned_task(&pinned_cases[0]), pinned_task(&pinned_cases[0])};
    tasks[0].options.validation = 0.3;
    cn_examples *parts = tasks[1].data->parts;
    const cn_examples all = parts[CLNET_DATA_TRAIN];
    parts[CLNET_DATA_TRAIN].count = parts[CLNET_DATA_TRAIN].x.shape.dims[0] =
        parts[CLNET_DATA_TRAIN].y.shape.dims[0] = 16;
    parts[CLNET_DATA_TEST] =
        (cn_examples){7,
                      {CLNET_U8, CN_SHAPE(7, 7), (uint8_t *)all.x.data + (ptrdiff_t)16 * 7},
                      {CLNET_F32, CN_SHAPE(7), (float *)all.y.data + 16},
                      "x",
                      "y"};
    double losses[2][2];
    for (int i = 0; i < 2; i++) {
        cn_training training;
        interpreter *oracle = start(&tasks[i], &training);
        losses[i][0] = run_pass(oracle, &training.passes[CN_TRAINING_PASS], NULL);
        losses[i][1] =
            run_pass(oracle, &training.passes[i ? CN_TEST_PASS : CN_VALIDATION_PASS], NULL);
        finish(oracle, &training);
        training_task_free(&tasks[i]);
    }
    assert_memory_equal(losses[0], losses[1], sizeof losses[0]);
}

// Its outputs are (0.5, 0.5) for the target (0, 1).
static void a_closing_softmax_suits_either_loss(void **state) {
    (void)state;
    training_task task = {.options = {.size = sizeof task.options}};
    assert_ok(clnet_model_parse("{\"version\": 1, \"input\": 1, \"layers\": [{\"type\": \"dense\", "
                                "\"outputs\": 2, \"bias\": false}, {\"type\": \"softmax\"}]}",
                                0, NULL, &task.model));
    assert_ok(clnet_data_create(&(clnet_array){CLNET_U8, 1, {1}, (uint8_t[]){0}},
                                &(clnet_array){CLNET_U8, 1, {1}, (uint8_t[]){1}}, NULL, NULL,
                                &task.data));
    for (int squared = 0; squared < 2; squared++) {
        task.options.loss = squared ? CLNET_LOSS_SQUARED_ERROR : CLNET_LOSS_CROSS_ENTROPY;
        cn_training training;
        interpreter *oracle = start(&task, &training);
        assert_close(run_pass(oracle, &training.passes[CN_TRAINING_PASS], NULL),
                     squared ? 0.25 : log(2), 1e-9);
        finish(oracle, &training);
    }
    training_task_free(&task);
}

static void bad_options_are_refused(void **state) {
    (void)state;
    const struct {
        clnet_train_options options;
        const char *words;
    } cases[] = {
        {{.epochs = -1}, "epochs must be"},
        {{.batch = -1}, "the batch must be"},
        {{.optimizer = (clnet_optimizer)4}, "not a clnet_optimizer"},
        {{.loss = (clnet_loss)3}, "not a clnet_loss"},
        {{.learning_rate = NAN}, "learning rate"},
        {{.optimizer = CLNET_OPTIMIZER_SGD, .momentum = 1}, "below 1"},
        {{.momentum = 0.9}, "adam takes no momentum"},
        {{.scale = INFINITY}, "scale"},
        {{.optimizer = CLNET_OPTIMIZER_ADAMW, .momentum = 0.9}, "adamw takes no momentum"},
        {{.rate_schedule = (clnet_rate_schedule)5}, "not a clnet_rate_schedule"},
        {{.rate_decay = 0.5}, "schedule constant takes no decay"},
        {{.rate_schedule = CLNET_RATE_STEP, .rate_decay = 2}, "at most 1"},
        {{.rate_schedule = CLNET_RATE_COSINE, .rate_period = 2}, "cosine takes no period"},
        {{.warmup_steps = -1}, "the warm-up must be"},
        {{.weight_decay = NAN}, "the weight decay must be"},
        {{.clip_norm = INFINITY}, "clip"},
        {{.validation = 1}, "below 1"},
        {{.validation = 0.01}, "none of the 23 examples for validation"},
        {{.validation = 0.99}, "none of the 23 examples for training"},
        {{.patience = 2}, "--validation"},
        {{.resume = true}, "needs a checkpoint"},
        {{.flip = true}, "only images can be flipped"},
        {{.freeze_count = 1}, "NULL"},
        {{.freeze_count = 1, .freeze = (const char *[]){"dense1,dnse2"}},
         "no parameter \"dnse2\" to freeze (did you mean \"dense2\"?)"},
        {{.freeze_count = 1, .freeze = (const char *[]){"dense1.wieght"}}, "\"dense1.weight\"?"},
        {{.freeze_count = 1, .freeze = (const char *[]){"dense"}}, "no parameter \"dense\""},
        {{.freeze_count = 1, .freeze = (const char *[]){"dense1,"}}, "no parameter \"\""},
        {{.freeze_count = 1, .freeze = (const char *[]){"dense*"}}, "nothing to train"},
    };
    training_task task = pinned_task(&pinned_cases[0]);
    cn_training training;
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_train_options options = cases[i].options;
        options.size = sizeof options;
        assert_fails(cn_training_check(&training, task.model, task.data, &options),
                     CLNET_ERROR_INPUT, cases[i].words);
    }
    assert_fails(cn_training_check(&training, task.model, NULL, NULL), CLNET_ERROR_INPUT, "NULL");
    assert_fails(clnet_optimizer_from_name("adma", NULL), CLNET_ERROR_INPUT,
                 "(did you mean \"adam\"?); the choices are adam, sgd, rmsprop");
    training_task_free(&task);
}

static void data_must_suit_the_model(void **state) {
    (void)state;
    static const float zeros[12];
    const clnet_array x = {CLNET_F32, 3, {2, 2, 3}, zeros};
    const clnet_array y = {CLNET_F32, 1, {2}, zeros};
    const struct {
        clnet_array x, y;
        const char *words; // NULL if it suits
    } cases[] = {
        {{CLNET_F32, 2, {2, 6}, zeros}, {CLNET_F32, 2, {2, 1}, zeros}, NULL},
        {{CLNET_F32, 4, {2, 2, 3, 1}, zeros}, y, NULL},
        {{CLNET_F32, 3, {2, 3, 2}, zeros}, y, "x_test: each example has the shape [3, 2], but"},
        {{CLNET_F32, 2, {2, 5}, zeros}, y, "the model takes [1, 2, 3]"},
        {x, {CLNET_I32, 1, {2}, (int32_t[]){2, 3}}, "y_test: example 1 has the label 3"},
        {x, {CLNET_I32, 1, {2}, (int32_t[]){-1, 0}}, "example 0 has the label -1"},
        {x, {CLNET_F32, 1, {2}, (float[]){0, 0.5F}}, "whole numbers from 0 to 2"},
        {x, {CLNET_F32, 2, {2, 2}, zeros}, "each target has the shape [2]"},
        {x,
         {CLNET_F32, 2, {2, 3}, (float[]){0, 1, 0, 2, -1, 0}},
         "example 1 are not probabilities"},
    };
    clnet_model *model = clnet_model_create();
    clnet_model_set_input(model, 3, (int64_t[]){1, 2, 3});
    cn_training training;
    assert_fails(cn_training_check(&training, model, NULL, NULL), CLNET_ERROR_INPUT,
                 "nothing to train");
    clnet_model_add_dense(model, NULL, 1);
    assert_fails(cn_training_check(&training, model, NULL, NULL), CLNET_ERROR_INPUT,
                 "at least 2 classes");
    clnet_model_add_dense(model, NULL, 3);
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_data *data = NULL;
        assert_ok(clnet_data_create(&x, &y, &cases[i].x, &cases[i].y, &data));
        assert_fails(cn_training_check(&training, model, data, NULL),
                     cases[i].words ? CLNET_ERROR_INPUT : CLNET_OK,
                     cases[i].words ? cases[i].words : "");
        clnet_data_destroy(data);
    }
    clnet_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losses_match_pytorch),
        cmocka_unit_test(each_epoch_and_seed_has_its_own_order),
        cmocka_unit_test(shuffling_keeps_examples_with_their_targets),
        cmocka_unit_test(first_weights_fill_pytorchs_range),
        cmocka_unit_test(scales_and_kinds_of_target_are_honoured),
        cmocka_unit_test(names_layers_and_patterns_freeze),
        cmocka_unit_test(validation_takes_the_last_examples),
        cmocka_unit_test(a_closing_softmax_suits_either_loss),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(data_must_suit_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
