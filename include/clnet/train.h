// Training a model on a data set, with both held on the device. See docs/training.md.
#ifndef CLNET_TRAIN_H
#define CLNET_TRAIN_H

#include <clnet/data.h>
#include <clnet/model.h>
#include <clnet/session.h>

typedef enum clnet_optimizer {
    CLNET_OPTIMIZER_ADAM = 0,
    CLNET_OPTIMIZER_SGD = 1,
    CLNET_OPTIMIZER_RMSPROP = 2,
} clnet_optimizer;

// The result of one epoch, valid during the callback.
typedef struct clnet_epoch {
    int64_t number;             // from 1
    int64_t epochs;             // how many the run is to have
    double loss;                // the mean over the training examples, as each was met
    double accuracy;            // likewise, from 0 to 1; NaN when fitting numbers, not classes
    double test_loss;           // after the epoch; NaN without a test part
    double test_accuracy;       // likewise, and NaN when fitting numbers
    double examples_per_second; // of training alone
} clnet_epoch;

// Returning false stops the run with CLNET_INTERRUPTED.
typedef bool (*clnet_epoch_callback)(void *context, const clnet_epoch *epoch);

typedef struct clnet_train_options {
    size_t size;
    int64_t epochs; // default 1
    int64_t batch;  // default 64; the last batch of an epoch may be shorter
    clnet_optimizer optimizer;
    clnet_loss loss;
    double learning_rate; // default 0.001, and 0.01 for RMSprop
    double momentum;      // for SGD and RMSprop; default none
    double scale;         // what inputs are multiplied by; default the model's
    uint64_t seed;        // of the first weights and of the order of the examples
    clnet_schedule schedule;
    bool no_shuffle;
    const char *out; // an .npz for the weights: checked first, and written even if interrupted
    clnet_progress_callback on_progress; // counts optimizer steps over all epochs
    clnet_epoch_callback on_epoch;
    void *context;
} clnet_train_options;

// Reads "sgd", "rmsprop" or "adam".
CLNET_API clnet_status clnet_optimizer_from_name(const char *name, clnet_optimizer *optimizer);

// Trains from the model's weights, and leaves the new ones in it. `report` may be NULL; its steps
// are optimizer steps. On CLNET_INTERRUPTED the weights and the report are those so far. A loss
// that is not finite gives CLNET_ERROR_RUN, and leaves the model as it was.
CLNET_API clnet_status clnet_train(clnet_device *device, clnet_model *model, const clnet_data *data,
                                   const clnet_train_options *options, clnet_report *report);

// Plans what clnet_train would run, without compiling. With NULL `data` it plans for one batch of
// 8-bit examples. Free the text with clnet_text_destroy.
CLNET_API clnet_status clnet_train_plan(clnet_device *device, const clnet_model *model,
                                        const clnet_data *data, const clnet_train_options *options,
                                        clnet_plan_format format, char **text);

#endif
