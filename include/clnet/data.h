// Data sets: examples and their targets, in a training part, a test part, or both.
#ifndef CLNET_DATA_H
#define CLNET_DATA_H

#include <clnet/graph.h>

typedef struct clnet_data clnet_data;

typedef enum clnet_data_part {
    CLNET_DATA_TRAIN = 0,
    CLNET_DATA_TEST = 1,
} clnet_data_part;

// A row-major array in the caller's memory.
typedef struct clnet_array {
    clnet_type type;
    int rank;
    int64_t shape[CLNET_MAX_RANK];
    const void *data;
} clnet_array;

// Reads a folder of MNIST-style IDX files, gzipped or not, a folder of CIFAR-10 or CIFAR-100 binary
// batches, or an .npz with the arrays x_train and y_train, x_test and y_test, or all four.
CLNET_API clnet_status clnet_data_load(const char *path, clnet_data **data);

// Copies arrays whose first axis counts examples. A target is a class number from 0, or one number
// for each of the model's outputs. Both arrays of one part may be NULL.
CLNET_API clnet_status clnet_data_create(const clnet_array *x_train, const clnet_array *y_train,
                                         const clnet_array *x_test, const clnet_array *y_test,
                                         clnet_data **data);

CLNET_API void clnet_data_destroy(clnet_data *data);

// The number of examples in a part, which is 0 if the data has none.
CLNET_API int64_t clnet_data_count(const clnet_data *data, clnet_data_part part);

#endif
