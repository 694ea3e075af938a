// Element types and static shapes.
#ifndef CN_GRAPH_SHAPE_H
#define CN_GRAPH_SHAPE_H

#include "base/numbers.h"
#include "base/text.h"

#include <clnet/graph.h>

enum { CN_TYPE_COUNT = CLNET_BOOL + 1 };

// Users and front ends keep to CLNET_MAX_RANK. A lowered 3-D convolution takes this many axes.
enum { CN_MAX_RANK = 13 };

// Dimensions past the rank are zero.
typedef struct {
    int rank;
    int64_t dims[CN_MAX_RANK];
} cn_shape;

#define CN_SCALAR_SHAPE ((cn_shape){0})
#define CN_SHAPE(...) ((cn_shape){CN_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

int64_t cn_type_size(clnet_type type);
const char *cn_type_name(clnet_type type);

static inline bool cn_type_is_float(clnet_type type) {
    return type == CLNET_F32 || type == CLNET_F64;
}

// An element of an array of any type.
static inline double cn_element_real(clnet_type type, const void *data, int64_t index) {
    switch (type) {
    case CLNET_F32: return ((const float *)data)[index];
    case CLNET_F64: return ((const double *)data)[index];
    case CLNET_I32: return ((const int32_t *)data)[index];
    case CLNET_I64: return (double)((const int64_t *)data)[index];
    default: return ((const uint8_t *)data)[index];
    }
}

// At most CN_TOO_LARGE.
int64_t cn_shape_elements(const cn_shape *shape);
bool cn_shape_equal(const cn_shape *a, const cn_shape *b);

// Widens `shape` so that `other` broadcasts to it. False if they clash.
bool cn_shape_widen(cn_shape *shape, const cn_shape *other);

// Without its axes of size 1.
cn_shape cn_shape_squeezed(const cn_shape *shape);

// As "[3, 100]".
cn_phrase cn_shape_phrase(const cn_shape *shape);

#endif
