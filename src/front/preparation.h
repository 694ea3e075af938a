// How a model wants the examples of a data set. It is saved with the model.
#ifndef CN_FRONT_PREPARATION_H
#define CN_FRONT_PREPARATION_H

#include "graph/shape.h"

typedef struct {
    bool crop;        // larger images are cut to the input: at random, or when evaluating centred
    int64_t pad;      // in training, zeros on each side of an image before it is cut
    bool flip;        // in training, half of the images are mirrored
    bool standardize; // training measures the figures below, if there are none yet

    // cn_model_apply starts with (x - mean) / deviation, unless they are NULL. They lie in the
    // model's arena, and their shape broadcasts to that of its input, as [3, 1, 1] does.
    cn_shape shape;
    const float *mean;
    const float *deviation;

    bool standardises_itself; // an imported graph that was saved with those two operations
} cn_preparation;

#endif
