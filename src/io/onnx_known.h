// Works out, while a graph is built, the values that follow from shapes and constants alone.
#ifndef CN_IO_ONNX_KNOWN_H
#define CN_IO_ONNX_KNOWN_H

#include "graph/build.h"

typedef struct {
    bool is_fixed;
    const void *data; // of the node's type; NULL until it is asked for
} cn_known_value;

// Starts as {.graph = graph}. Free `arena` when done.
typedef struct {
    clnet_graph *graph;
    cn_arena arena;
    CN_LIST(cn_known_value) values; // by id
    cn_ints pending;
    int64_t work; // elements of large arrays that have been computed or reduced
} cn_known;

// The elements of x, in its type, or NULL if they are only known in a run, or are too many.
const void *cn_known_data(cn_known *self, clnet_value x);

// Whether cn_known_data would work them out, while the model's total allows.
bool cn_known_has(cn_known *self, clnet_value x);

// An element of an array of any type. A float is cut to the nearest that an i64 holds, towards 0.
int64_t cn_known_whole(clnet_type type, const void *data, int64_t index);

#endif
