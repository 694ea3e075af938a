// Small training runs, with what PyTorch gives in double precision from the same weights and
// batches. tests/reference/pinned_losses.py prints those numbers.
#ifndef TESTS_SUPPORT_TRAINING_CASES_H
#define TESTS_SUPPORT_TRAINING_CASES_H

#include "support/check.h"

// Both parts end in a short batch.
enum { PINNED_TRAIN = 23, PINNED_TEST = 263, PINNED_BATCH = 8, PINNED_EPOCHS = 10 };

// The first cases are one for each optimizer.
enum { PINNED_OPTIMIZERS = 4, PINNED_CASES = 10 };

typedef struct {
    clnet_activation activation;
    clnet_train_options options;
    double losses[PINNED_EPOCHS];
    int correct; // this and the rest are of the last epoch
    double test_loss;
    int test_correct;
} pinned_case;

extern const pinned_case pinned_cases[PINNED_CASES];

typedef struct {
    clnet_model *model;
    clnet_data *data;
    clnet_train_options options;
} training_task;

// The first `train` examples are the training part, and the rest the test part.
clnet_data *split_data(clnet_array x, clnet_array y, int64_t train);

clnet_model *two_layer_model(int64_t inputs, int64_t hidden, clnet_activation activation,
                             int64_t outputs);
training_task pinned_task(const pinned_case *pinned);
void training_task_free(training_task *task);

// `tolerance` is relative.
void check_pinned_epoch(const pinned_case *pinned, const clnet_epoch *epoch, double tolerance);

#endif
