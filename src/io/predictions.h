// What a model gave for each example, as a table or as arrays. See docs/tables.md.
#ifndef CN_IO_PREDICTIONS_H
#define CN_IO_PREDICTIONS_H

#include "base/arena.h"

#include <stdint.h>

typedef enum {
    CN_OUTPUTS_PLAIN,
    CN_OUTPUTS_LOGITS, // whose softmax is the classes' probabilities
    CN_OUTPUTS_PROBABILITIES,
} cn_outputs_kind;

typedef struct {
    int64_t count;
    int64_t width;
    const float *outputs; // [count, width]
    cn_outputs_kind kind;
    const int32_t *classes; // by example, and -1 for none; NULL in a fit of numbers
    cn_names names;         // of the classes; may be empty
} cn_predictions;

// The place of the first largest output, or -1 if one is NaN.
int32_t cn_predicted_class(const float *outputs, int64_t width);

// A table if the path ends in .csv or .tsv, and else an .npz. On failure the earlier file stays.
clnet_status cn_predictions_write(const cn_predictions *predictions, const char *path);

#endif
