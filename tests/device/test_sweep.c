// Sweeps on a device. The tests share two grids, since each other one would be compiled anew.
#include "jobs/sweep.h"
#include "support/check.h"
#include "support/compare.h"
#include "support/rankings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// 70 training examples make four batches and a short one.
enum { ROWS = 100, INPUTS = 5, CLASSES = 3, BATCH = 16, MEMBERS = 6, MOST_WEIGHTS = 128 };

static float inputs[ROWS][INPUTS];
static float classes[ROWS];
static float numbers[ROWS];

static int make_examples(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int row = 0; row < ROWS; row++) {
        classes[row] = (float)(row % CLASSES);
        for (int i = 0; i < INPUTS; i++)
            inputs[row][i] =
                (float)((i + 1) * (next_uniform(&seed) + 0.5 * (i == row % CLASSES)) + 10 * i);
        numbers[row] = 5000 + 300 * inputs[row][0] - 100 * inputs[row][1];
    }
    return 0;
}

// With NULL `rows`, all of them.
static clnet_data *data_of(const float *targets, int64_t count, const int64_t *rows) {
    float x[ROWS][INPUTS];
    float y[ROWS];
    for (int64_t i = 0; i < count; i++) {
        memcpy(x[i], inputs[rows ? rows[i] : i], sizeof x[i]);
        y[i] = targets[rows ? rows[i] : i];
    }
    clnet_data *data = NULL;
    assert_ok(clnet_data_create(&(clnet_array){CLNET_F32, 2, {count, INPUTS}, x},
                                &(clnet_array){CLNET_F32, 1, {count}, y}, NULL, NULL, &data));
    return data;
}

static clnet_sweep_options grid(void) {
    static const int64_t depths[] = {0, 2};
    static const int64_t widths[] = {7, 9};
    static const double rate = 0.02;
    return (clnet_sweep_options){sizeof(clnet_sweep_options),
                                 2,
                                 depths,
                                 2,
                                 widths,
                                 1,
                                 &rate,
                                 .seeds = 2,
                                 .seed = 40,
                                 .epochs = 60,
                                 .batch = BATCH,
                                 .patience = 3};
}

static clnet_ranking *sweep(const float *targets, const clnet_sweep_options *options,
                            clnet_status wanted, clnet_report *report) {
    clnet_data *data = data_of(targets, ROWS, NULL);
    clnet_ranking *ranking = NULL;
    assert_fails(clnet_sweep(test_device(), data, options, &ranking, report), wanted, "");
    clnet_data_destroy(data);
    return ranking;
}

static clnet_model *model_at(const clnet_ranking *ranking, int place) {
    clnet_model *model = NULL;
    assert_ok(clnet_ranking_model(ranking, place, &model));
    return model;
}

static void assert_same_weights(const clnet_model *got, const clnet_model *wanted,
                                double tolerance) {
    assert_int_equal(got->parameters.count, wanted->parameters.count);
    for (int i = 0; i < got->parameters.count; i++)
        for (int64_t j = 0; j < cn_shape_elements(&got->parameters.items[i].shape); j++)
            assert_close(got->parameters.items[i].values[j], wanted->parameters.items[i].values[j],
                         tolerance);
}

// The model's outputs, worked out here in double precision.
static void apply(const clnet_model *model, const float *example, double *values) {
    for (int i = 0; i < INPUTS; i++)
        values[i] =
            ((double)example[i] - model->preparation.mean[i]) / model->preparation.deviation[i];
    for (int layer = 0; layer < model->parameters.count; layer += 2) {
        const cn_parameter *weights = &model->parameters.items[layer];
        int64_t outputs = weights->shape.dims[1];
        double next[MOST_WEIGHTS] = {0};
        for (int64_t out = 0; out < outputs; out++) {
            double sum = weights[1].values[out];
            for (int64_t in = 0; in < weights->shape.dims[0]; in++)
                sum += values[in] * weights->values[in * outputs + out];
            next[out] = layer + 2 < model->parameters.count ? tanh(sum) : sum;
        }
        memcpy(values, next, sizeof next);
    }
}

// Adds to `confusion`, and checks the loss and the accuracy.
static void check_scores(const clnet_ranking *ranking, int place, clnet_sweep_part part,
                         int confusion[CLASSES][CLASSES]) {
    clnet_model *model = model_at(ranking, place);
    const int64_t *rows = NULL;
    int64_t count = clnet_ranking_rows(ranking, part, &rows);
    double loss = 0;
    double correct = 0;
    for (int64_t i = 0; i < count; i++) {
        double out[MOST_WEIGHTS];
        apply(model, inputs[rows[i]], out);
        int actual = (int)classes[rows[i]];
        int predicted = out[0] >= fmax(out[1], out[2]) ? 0 : out[1] >= out[2] ? 1 : 2;
        loss += log(exp(out[0]) + exp(out[1]) + exp(out[2])) - out[actual];
        correct += predicted == actual;
        confusion[actual][predicted]++;
    }
    clnet_sweep_member member = member_at(ranking, place);
    bool is_test = part == CLNET_SWEEP_TEST;
    assert_close(is_test ? member.test_loss : member.validation_loss, loss / (double)count, 1e-5);
    assert_close(is_test ? member.test_accuracy : member.validation_accuracy,
                 correct / (double)count, 1e-12);
    clnet_model_destroy(model);
}

static void each_member_is_the_network_trained_alone(void **state) {
    (void)state;
    clnet_sweep_options options = grid();
    clnet_ranking *ranking = sweep(classes, &options, CLNET_OK, NULL);
    const int64_t *rows = NULL;
    int64_t count = clnet_ranking_rows(ranking, CLNET_SWEEP_TRAIN, &rows);
    clnet_data *trained = data_of(classes, count, rows);
    assert_int_equal(clnet_ranking_count(ranking), MEMBERS);
    for (int place = 0; place < MEMBERS; place++) {
        clnet_sweep_member member = member_at(ranking, place);
        if (member.width == 7) // training alone compiles each shape anew
            continue;
        clnet_model *alone = clnet_model_create();
        clnet_model_set_input(alone, 1, (int64_t[]){INPUTS});
        for (int64_t layer = 0; layer <= member.depth; layer++) {
            clnet_model_add_dense_layer(
                alone,
                &(clnet_dense_layer){sizeof(clnet_dense_layer),
                                     .outputs = layer < member.depth ? member.width : CLASSES,
                                     .init = CLNET_INIT_GLOROT});
            if (layer < member.depth)
                clnet_model_add_activation(alone, CLNET_TANH);
        }
        clnet_train_options training = {
            sizeof training,     member.best_epoch,  BATCH, .learning_rate = member.learning_rate,
            .seed = member.seed, .standardize = true};
        assert_ok(clnet_train(test_device(), alone, trained, &training, NULL));
        clnet_model *swept = model_at(ranking, place);
        assert_same_weights(swept, alone, 1e-4);
        clnet_model_destroy(swept);
        clnet_model_destroy(alone);
    }
    clnet_data_destroy(trained);
    clnet_ranking_destroy(ranking);
}

static void scores_are_those_of_the_kept_weights_and_rank_by_validation(void **state) {
    (void)state;
    clnet_sweep_options options = grid();
    clnet_ranking *ranking = sweep(classes, &options, CLNET_OK, NULL);
    for (int place = 0; place < MEMBERS; place++) {
        int confusion[CLASSES][CLASSES] = {{0}};
        check_scores(ranking, place, CLNET_SWEEP_TEST, confusion);
        for (int i = 0; place == 0 && i < CLASSES * CLASSES; i++)
            assert_int_equal(clnet_ranking_confusion(ranking, i / CLASSES, i % CLASSES),
                             confusion[i / CLASSES][i % CLASSES]);
        check_scores(ranking, place, CLNET_SWEEP_VALIDATION, confusion);
        clnet_sweep_member own = member_at(ranking, place);
        clnet_sweep_member before = member_at(ranking, place > 0 ? place - 1 : 0);
        assert_true(before.validation_accuracy > own.validation_accuracy ||
                    (before.validation_accuracy == own.validation_accuracy &&
                     before.validation_loss <= own.validation_loss));
        assert_int_equal(own.epochs, cn_min(own.best_epoch + options.patience, options.epochs));
    }
    assert_true(member_at(ranking, 0).validation_accuracy > 0.6);
    clnet_ranking_destroy(ranking);
}

static double training_flops(clnet_sweep_options options, clnet_ranking **ranking,
                             clnet_report *report) {
    assert_ok(clnet_profile_create(&options.profile));
    *ranking = sweep(classes, &options, CLNET_OK, report);
    clnet_profile_totals totals = {.size = sizeof totals};
    assert_ok(clnet_profile_summarize(options.profile, &totals));
    double flops = 0;
    for (int i = 0; i < totals.launch_count; i++) {
        clnet_profile_launch launch = {.size = sizeof launch};
        assert_ok(clnet_profile_describe_launch(options.profile, i, &launch));
        flops += strcmp(launch.routine, "train") == 0 ? launch.flops : 0;
    }
    clnet_profile_destroy(options.profile);
    return flops;
}

static void members_share_launches_and_those_that_stop_take_no_compute(void **state) {
    (void)state;
    clnet_sweep_options options = grid();
    clnet_ranking *ranking = NULL;
    clnet_report report = {.size = sizeof report};
    double flops = training_flops(options, &ranking, &report);
    int64_t least = options.epochs;
    int64_t most = 0;
    int64_t epochs = 0;
    for (int place = 0; place < MEMBERS; place++) {
        least = cn_min(least, member_at(ranking, place).epochs);
        most = cn_max(most, member_at(ranking, place).epochs);
        epochs += member_at(ranking, place).epochs;
    }
    clnet_ranking_destroy(ranking);
    assert_true(2 * least < most);
    assert_int_equal(report.steps, epochs * 5);
    assert_true(report.launches < 2 * epochs + 10);
    options.epochs = 1;
    double in_one_epoch = training_flops(options, &ranking, &report);
    clnet_ranking_destroy(ranking);
    assert_true(flops >= (double)least * in_one_epoch &&
                flops < 0.75 * (double)most * in_one_epoch);
}

static void a_member_that_diverges_is_marked_and_harms_no_other(void **state) {
    (void)state;
    clnet_sweep_options options = grid();
    options.seeds = 1;
    clnet_ranking *sound = sweep(classes, &options, CLNET_OK, NULL);
    options.learning_rate_count = 3;
    options.learning_rates = (double[]){3e38, 0.02, 1e6};
    clnet_ranking *mixed = sweep(classes, &options, CLNET_OK, NULL);
    for (int place = 0; place < clnet_ranking_count(mixed); place++) {
        clnet_sweep_member member = member_at(mixed, place);
        clnet_model *model = NULL;
        assert_int_equal(member.diverged, place >= clnet_ranking_count(sound));
        if (member.diverged) {
            assert_true(isnan(member.validation_accuracy) && member.epochs == 1);
            assert_fails(clnet_ranking_model(mixed, place, &model), CLNET_ERROR_INPUT, "diverged");
            continue;
        }
        model = model_at(mixed, place);
        clnet_model *wanted = model_at(sound, place);
        assert_same_weights(model, wanted, 0);
        clnet_model_destroy(wanted);
        clnet_model_destroy(model);
    }
    options.learning_rate_count = 1;
    assert_null(sweep(classes, &options, CLNET_ERROR_RUN, NULL));
    assert_contains(clnet_last_error(), "all 3 networks diverged");
    clnet_ranking_destroy(mixed);
    clnet_ranking_destroy(sound);
}

static void a_member_that_diverges_late_keeps_its_best_epoch(void **state) {
    (void)state;
    clnet_sweep_options options = grid();
    clnet_ranking *sound = sweep(classes, &options, CLNET_OK, NULL);
    const int64_t *rows = NULL;
    clnet_ranking_rows(sound, CLNET_SWEEP_VALIDATION, &rows);
    // An outlier that points to another class. Linear models that guess its own unlearn that.
    float *outlier = &inputs[rows[0]][((int)classes[rows[0]] + 1) % CLASSES];
    float usual = *outlier;
    *outlier = 1e6F;
    options.seeds = 16;
    options.patience = options.epochs;
    clnet_ranking *ranking = sweep(classes, &options, CLNET_OK, NULL);
    int late = 0;
    for (int place = 0; place < clnet_ranking_count(ranking); place++) {
        clnet_sweep_member member = member_at(ranking, place);
        assert_int_equal(member.best_epoch == 0, isnan(member.validation_loss));
        if (!member.diverged || member.best_epoch == 0)
            continue;
        late++;
        assert_true(member.best_epoch < member.epochs && member.validation_loss < log(CLASSES));
        check_scores(ranking, place, CLNET_SWEEP_TEST, (int[CLASSES][CLASSES]){{0}});
    }
    assert_true(late > 0);
    clnet_ranking_destroy(ranking);

    // With no patience nothing was put by, and scores are seldom taken.
    options.patience = CLNET_PATIENCE_OFF;
    ranking = sweep(classes, &options, CLNET_OK, NULL);
    *outlier = usual;
    late = 0;
    for (int place = 0; place < clnet_ranking_count(ranking); place++) {
        clnet_sweep_member member = member_at(ranking, place);
        assert_int_equal(member.best_epoch, member.diverged ? 0 : options.epochs);
        assert_int_equal(member.diverged, isnan(member.validation_loss));
        assert_true(member.epochs == options.epochs || (member.epochs & (member.epochs - 1)) == 0);
        late += member.epochs > 1 && member.epochs < options.epochs;
    }
    assert_true(late > 0);
    clnet_ranking_destroy(ranking);
    clnet_ranking_destroy(sound);
}

static bool stop_after(void *context, int64_t done, int64_t total) {
    return done <= total && done < *(int64_t *)context;
}

static void a_stop_keeps_the_results_so_far(void **state) {
    (void)state;
    clnet_sweep_options options = grid();
    int64_t limit = 0;
    options.on_progress = stop_after;
    options.context = &limit;
    assert_null(sweep(classes, &options, CLNET_INTERRUPTED, NULL));
    limit = INT64_C(2) * MEMBERS;
    clnet_ranking *ranking = sweep(classes, &options, CLNET_INTERRUPTED, NULL);
    for (int place = 0; place < MEMBERS; place++) {
        assert_int_equal(member_at(ranking, place).epochs, 2);
        check_scores(ranking, place, CLNET_SWEEP_TEST, (int[CLASSES][CLASSES]){{0}});
    }
    clnet_ranking_destroy(ranking);
}

static bool remove_folder(void *context, int64_t done, int64_t total) {
    (void)rmdir(context);
    return done <= total;
}

static void a_failure_to_save_keeps_the_ranking(void **state) {
    (void)state;
    char folder[] = "sweep-XXXXXX";
    assert_non_null(mkdtemp(folder));
    cn_phrase path = cn_phrase_of("%s/best.onnx", folder);
    clnet_sweep_options options = grid();
    options.out = path.text;
    options.on_progress = remove_folder;
    options.context = folder;
    clnet_ranking *ranking = sweep(classes, &options, CLNET_ERROR_IO, NULL);
    assert_true(member_at(ranking, 0).validation_accuracy > 0.6);
    clnet_ranking_destroy(ranking);
}

static void numbers_are_fitted_in_their_own_units_under_any_schedule(void **state) {
    (void)state;
    clnet_sweep_options options = grid();
    options.depth_count = 1;
    options.patience = CLNET_PATIENCE_OFF;
    clnet_model *models[2];
    for (int i = 0; i < 2; i++) {
        options.schedule = i == 0 ? CLNET_SCHEDULE_AUTO : CLNET_SCHEDULE_NO_BATCH;
        options.seeds = 1;
        clnet_ranking *ranking = sweep(numbers, &options, CLNET_OK, NULL);
        clnet_sweep_member best = member_at(ranking, 0);
        assert_int_equal(clnet_ranking_class_count(ranking), 0);
        assert_true(isnan(best.test_accuracy) && best.epochs == options.epochs);
        models[i] = model_at(ranking, 0);
        const int64_t *rows = NULL;
        int64_t count = clnet_ranking_rows(ranking, CLNET_SWEEP_TEST, &rows);
        double squares = 0;
        for (int64_t row = 0; row < count; row++) {
            double out[MOST_WEIGHTS];
            apply(models[i], inputs[rows[row]], out);
            squares += pow(out[0] - numbers[rows[row]], 2) / (double)count;
        }
        assert_true(squares < 1); // the targets' variance is 16,000
        assert_close(sqrt(best.test_loss), sqrt(squares), 2e-3);
        clnet_ranking_destroy(ranking);
    }
    assert_same_weights(models[0], models[1], 2e-3);
    clnet_model_destroy(models[0]);
    clnet_model_destroy(models[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_member_is_the_network_trained_alone),
        cmocka_unit_test(scores_are_those_of_the_kept_weights_and_rank_by_validation),
        cmocka_unit_test(members_share_launches_and_those_that_stop_take_no_compute),
        cmocka_unit_test(a_member_that_diverges_is_marked_and_harms_no_other),
        cmocka_unit_test(a_member_that_diverges_late_keeps_its_best_epoch),
        cmocka_unit_test(a_stop_keeps_the_results_so_far),
        cmocka_unit_test(a_failure_to_save_keeps_the_ranking),
        cmocka_unit_test(numbers_are_fitted_in_their_own_units_under_any_schedule),
    };
    return cmocka_run_group_tests(tests, make_examples, NULL);
}
