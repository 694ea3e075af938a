// Training a whole grid of small dense networks at once. See docs/sweeps.md.
#ifndef CLNET_SWEEP_H
#define CLNET_SWEEP_H

#include <clnet/team.h>
#include <clnet/train.h>

// The trained networks of a sweep, best first.
typedef struct clnet_ranking clnet_ranking;

// As `patience`: every network trains for all the epochs, and keeps its last weights.
#define CLNET_PATIENCE_OFF (-1)

// The grid has a network for each depth, width, learning rate and seed.
typedef struct clnet_sweep_options {
    size_t size;
    int depth_count;
    const int64_t *depths; // how many tanh layers there are, from 0; default 1
    int width_count;
    const int64_t *widths; // of each of those; default 10
    int learning_rate_count;
    const double *learning_rates; // Adam's; default 0.001
    int64_t seeds;                // default 1
    uint64_t seed;                // the first, for weights and the order of the examples
    uint64_t split_seed;          // of which examples are for training, validation and testing

    int64_t epochs;   // at most; default 1000
    int64_t batch;    // default 32
    int64_t patience; // epochs with no lower validation loss before a network stops; default 6
    clnet_loss loss;  // default: cross-entropy for classes, and else the squared error
    double scale;     // as in clnet_train_options
    // CLNET_SCHEDULE_WIDE or _NO_BATCH trains one network at a time across the whole device.
    clnet_schedule schedule;

    const char *out; // for clnet_model_save of the best: checked first, written even if interrupted
    clnet_progress_callback on_progress; // counts networks' epochs; one that stops has had them all
    void *context;
    clnet_profile *profile;
    clnet_usage *usage; // if set, gets what each device did
} clnet_sweep_options;

typedef enum clnet_sweep_part {
    CLNET_SWEEP_TRAIN = 0,
    CLNET_SWEEP_VALIDATION = 1,
    CLNET_SWEEP_TEST = 2,
} clnet_sweep_part;

// One network. The caller sets `size`. Scores are those of the weights that it kept. They are NaN
// if it kept none, and so are accuracies in a fit of numbers.
typedef struct clnet_sweep_member {
    size_t size;
    int64_t depth;
    int64_t width; // 0 at depth 0
    double learning_rate;
    uint64_t seed;
    int64_t parameters;
    int64_t epochs;         // that it trained for
    int64_t best_epoch;     // whose weights it kept, or 0 for none
    bool diverged;          // it may still have kept an earlier epoch's weights
    double validation_loss; // a squared error is in the targets' own units
    double validation_accuracy;
    double test_loss;
    double test_accuracy;
} clnet_sweep_member;

// Ranks by validation accuracy, then validation loss, then size. `report` may be NULL; its steps
// are the optimizer steps of all networks. On CLNET_INTERRUPTED `ranking` holds what there is so
// far, or is NULL if no network had an epoch. It is also given if only the saving of `out` failed.
// If all diverge and keep no weights, the status is CLNET_ERROR_RUN. The caller destroys the
// ranking.
CLNET_API clnet_status clnet_sweep(clnet_device *device, const clnet_data *data,
                                   const clnet_sweep_options *options, clnet_ranking **ranking,
                                   clnet_report *report);

CLNET_API void clnet_ranking_destroy(clnet_ranking *ranking);

// 0 for NULL.
CLNET_API int clnet_ranking_count(const clnet_ranking *ranking);

// `place` is 0 for the best.
CLNET_API clnet_status clnet_ranking_describe(const clnet_ranking *ranking, int place,
                                              clnet_sweep_member *member);

// A new model with that network's weights, and the scaling and class names that go with them. The
// caller destroys it.
CLNET_API clnet_status clnet_ranking_model(const clnet_ranking *ranking, int place,
                                           clnet_model **model);

// 0 in a fit of numbers.
CLNET_API int clnet_ranking_class_count(const clnet_ranking *ranking);

// The class's label, or its number as text. NULL if there is no such class.
CLNET_API const char *clnet_ranking_class_name(const clnet_ranking *ranking, int index);

// How many test examples of the class `actual` the best network took for `predicted`.
CLNET_API int64_t clnet_ranking_confusion(const clnet_ranking *ranking, int actual, int predicted);

// The examples of a part, by their numbers in the data, whose own test part counts on from its
// training part. Returns how many there are. `rows` may be NULL, and lasts as long as the ranking.
CLNET_API int64_t clnet_ranking_rows(const clnet_ranking *ranking, clnet_sweep_part part,
                                     const int64_t **rows);

#endif
