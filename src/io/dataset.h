// Data sets in host memory.
#ifndef CN_IO_DATASET_H
#define CN_IO_DATASET_H

#include "front/legend.h"
#include "io/npz.h"

#include <clnet/data.h>

#define CN_DATA_KINDS "data is a CSV table, a folder of IDX files or CIFAR batches, or an .npz"

// The first axis of each array counts examples. Every value is finite.
typedef struct {
    int64_t count;
    cn_array x;          // u8 or f32
    cn_array y;          // f32; with no data in a table that lacks its targets
    const char *x_place; // where it came from, for messages
    const char *y_place;
} cn_examples;

struct clnet_data {
    cn_arena arena;
    cn_examples parts[CLNET_DATA_TEST + 1];
    cn_legend legend;
    bool is_table; // whose targets are plain numbers unless the legend has classes
    int header_row;
    int target_column; // as in clnet_data_info
};

// An array's shape without its first axis.
cn_shape cn_example_shape(const cn_array *array);

// The size of one example of an array.
int64_t cn_example_bytes(const cn_array *array);

// `count` examples from `first` on, which share the part's memory.
cn_examples cn_examples_slice(const cn_examples *part, int64_t first, int64_t count);

// The first example whose one target is no whole number from 0 to `classes` - 1, or -1.
int64_t cn_first_bad_class(const cn_examples *part, int64_t classes);

#endif
