// Data sets: examples and their targets, in a training part, a test part, or both.
//
// Jobs only read the data, so threads may share it once nothing changes it.
#ifndef CLNET_DATA_H
#define CLNET_DATA_H

#include <clnet/model.h>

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

// How to read a table. See docs/tables.md.
typedef struct clnet_data_options {
    size_t size;
    const char *target; // a column's name in any case, or its number from 1; default the last
    clnet_loss loss;    // cross-entropy makes the targets classes, and the squared error numbers
    const clnet_model *model; // whose inputs, classes and target the table is to follow
    clnet_data_part part;     // that the table becomes; a model's test part may lack the target
} clnet_data_options;

// The caller sets `size`.
typedef struct clnet_data_info {
    size_t size;
    int64_t features; // the elements of one example
    bool is_table;
    int header_row;     // from 1; 0 for none
    int target_column;  // from 1; 0 for a table with no targets, and for other data
    const char *target; // that column's name, or NULL; it lasts as long as the data
} clnet_data_info;

// Reads a table, a folder of MNIST-style IDX files, gzipped or not, a folder of CIFAR-10 or
// CIFAR-100 binary batches, or an .npz with the arrays x_train and y_train, x_test and y_test, or
// all four. The options are for a table. Other data refuses a `target`, and uses a `model` only to
// refuse large arrays that do not suit it before they are unpacked.
CLNET_API clnet_status clnet_data_load(const char *path, const clnet_data_options *options,
                                       clnet_data **data);

// Copies arrays whose first axis counts examples. A target is a class number from 0, or one number
// for each of the model's outputs. Both arrays of one part may be NULL.
CLNET_API clnet_status clnet_data_create(const clnet_array *x_train, const clnet_array *y_train,
                                         const clnet_array *x_test, const clnet_array *y_test,
                                         clnet_data **data);

CLNET_API void clnet_data_destroy(clnet_data *data);

// The number of examples in a part, which is 0 if the data has none.
CLNET_API int64_t clnet_data_count(const clnet_data *data, clnet_data_part part);

CLNET_API clnet_status clnet_data_describe(const clnet_data *data, clnet_data_info *info);

// 0 unless the classes have names, as a table's do.
CLNET_API int clnet_data_class_count(const clnet_data *data);

// UTF-8 that lasts as long as the data, or NULL if there is no such class.
CLNET_API const char *clnet_data_class_name(const clnet_data *data, int index);

// Copies distinct names in UTF-8 for the class numbers 0 to `count` - 1, which the targets must be.
// A model that is trained on the data keeps them.
CLNET_API clnet_status clnet_data_set_class_names(clnet_data *data, int count,
                                                  const char *const *names);

#endif
