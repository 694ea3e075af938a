// Training a model on a data set. See docs/training.md.
#ifndef CLNET_TRAIN_H
#define CLNET_TRAIN_H

#include <clnet/data.h>
#include <clnet/model.h>
#include <clnet/session.h>
#include <clnet/team.h>

typedef enum clnet_optimizer {
    CLNET_OPTIMIZER_ADAM = 0,
    CLNET_OPTIMIZER_SGD = 1,
    CLNET_OPTIMIZER_RMSPROP = 2,
    CLNET_OPTIMIZER_ADAMW = 3, // Adam, whose weight decay shrinks the weights directly
} clnet_optimizer;

// How the learning rate falls.
typedef enum clnet_rate_schedule {
    CLNET_RATE_CONSTANT = 0,
    CLNET_RATE_STEP = 1,        // times `rate_decay` after every `rate_period` epochs
    CLNET_RATE_EXPONENTIAL = 2, // times `rate_decay` after every epoch
    CLNET_RATE_COSINE = 3,      // step by step to 0, from the warm-up's end to the run's
    CLNET_RATE_LINEAR = 4,      // likewise
} clnet_rate_schedule;

// The result of one epoch, valid during the callback. The library sets `size`.
typedef struct clnet_epoch {
    size_t size;
    int64_t number;             // from 1
    int64_t epochs;             // how many the run is to have
    double loss;                // the mean over the training examples, as each was met
    double accuracy;            // likewise, from 0 to 1; NaN when fitting numbers, not classes
    double test_loss;           // after the epoch; NaN without a test part
    double test_accuracy;       // likewise, and NaN when fitting numbers
    double examples_per_second; // of training alone
    double validation_loss;     // as the two of the test part
    double validation_accuracy;
    double learning_rate; // of the epoch's last step
    bool restored;        // it ran before a resume, and comes from the checkpoint
} clnet_epoch;

// How a run went, beyond its clnet_report. The caller sets `size`.
typedef struct clnet_train_summary {
    size_t size;
    int64_t best_epoch; // with patience, the one whose weights were kept; else 0
    bool stopped_early;
    bool streamed;
    double data_wait_seconds; // for streamed data
    double data_wait_share;   // the same, of the time that the epochs took, from 0 to 1
} clnet_train_summary;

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
    const char *out; // for clnet_model_save: checked first; a stop after any step writes it too
    clnet_progress_callback on_progress; // counts optimizer steps over all epochs
    clnet_epoch_callback on_epoch;
    void *context;

    clnet_rate_schedule rate_schedule;
    double rate_decay;    // default 0.1 for steps, and 0.95 for the exponential schedule
    int64_t rate_period;  // default 10
    int64_t warmup_steps; // over which the rate first rises in a line
    double weight_decay; // times the weights, added to the gradient; AdamW's own is 0.01 by default
    double clip_norm;    // the gradients are scaled down together to this L2 norm
    int freeze_count;
    const char *const *freeze; // names of parameters or layers, or patterns as in a shell

    double validation; // the share of the training examples, from their end, that is held out
    int64_t patience;  // stop after so many epochs with no lower validation loss, and keep the best

    // These four add to what the model itself asks for.
    bool crop;        // cut larger images to the model's input, at random in training
    bool flip;        // mirror half of the images, left to right
    bool standardize; // give each channel mean 0 and deviation 1; the model keeps the figures
    int64_t pad;      // shift images at random by up to this many pixels, filling with zeros

    bool stream;        // stream the data from the host, even if it fits the device
    int64_t data_limit; // stream data of more bytes than this; default what the device can spare

    const char *log;           // a CSV file, with a row for each epoch
    const char *checkpoint;    // written during the run, when it is interrupted, and at its end
    bool resume;               // go on from the checkpoint, if there is one yet
    double checkpoint_seconds; // between checkpoints; by default at epochs' ends and every minute
    clnet_profile *profile;
    clnet_train_summary *summary; // if set, with its `size`, filled in when the run returns
    clnet_usage *usage;           // likewise, with what each device did
} clnet_train_options;

// Reads "sgd", "rmsprop", "adam" or "adamw".
CLNET_API clnet_status clnet_optimizer_from_name(const char *name, clnet_optimizer *optimizer);

// Reads "constant", "step", "exponential", "cosine" or "linear".
CLNET_API clnet_status clnet_rate_schedule_from_name(const char *name,
                                                     clnet_rate_schedule *schedule);

// Trains from the model's weights, and leaves the new ones in it, with the scale, crop and
// standardisation that they need. `report` may be NULL; its steps are optimizer steps. On
// CLNET_INTERRUPTED the weights and the report are those so far. A loss that is not finite gives
// CLNET_ERROR_RUN, and leaves the model and the last checkpoint as they were.
CLNET_API clnet_status clnet_train(clnet_device *device, clnet_model *model, const clnet_data *data,
                                   const clnet_train_options *options, clnet_report *report);

// Plans what clnet_train would run, without compiling. With NULL `data` it plans for one batch of
// 8-bit examples. Free the text with clnet_text_destroy.
CLNET_API clnet_status clnet_train_plan(clnet_device *device, const clnet_model *model,
                                        const clnet_data *data, const clnet_train_options *options,
                                        clnet_plan_format format, char **text);

#endif
