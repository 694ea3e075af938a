#include "graph/shape.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    const char *name;
    int size;
} types[CN_TYPE_COUNT] = {
    [CLNET_F32] = {"f32", 4}, [CLNET_F64] = {"f64", 8}, [CLNET_I32] = {"i32", 4},
    [CLNET_I64] = {"i64", 8}, [CLNET_U8] = {"u8", 1},   [CLNET_BOOL] = {"bool", 1},
};

int64_t cn_type_size(clnet_type type) {
    return types[type].size;
}

const char *cn_type_name(clnet_type type) {
    return types[type].name;
}

int64_t cn_shape_elements(const cn_shape *shape) {
    int64_t elements = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        elements = cn_size_product(elements, shape->dims[axis]);
    return elements;
}

bool cn_shape_equal(const cn_shape *a, const cn_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

static int64_t size_from_end(const cn_shape *shape, int from_end) {
    return from_end <= shape->rank ? shape->dims[shape->rank - from_end] : 1;
}

bool cn_shape_widen(cn_shape *shape, const cn_shape *other) {
    cn_shape wide = {.rank = shape->rank > other->rank ? shape->rank : other->rank};
    for (int from_end = 1; from_end <= wide.rank; from_end++) {
        int64_t a = size_from_end(shape, from_end);
        int64_t b = size_from_end(other, from_end);
        if (a != b && a != 1 && b != 1)
            return false;
        wide.dims[wide.rank - from_end] = a == 1 ? b : a;
    }
    *shape = wide;
    return true;
}

cn_shape cn_shape_squeezed(const cn_shape *shape) {
    cn_shape squeezed = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            squeezed.dims[squeezed.rank++] = shape->dims[axis];
    return squeezed;
}

cn_phrase cn_shape_phrase(const cn_shape *shape) {
    cn_phrase dims = {""};
    for (int axis = 0; axis < shape->rank; axis++)
        dims = cn_phrase_of("%s%s%" PRId64, dims.text, axis ? ", " : "", shape->dims[axis]);
    return cn_phrase_of("[%s]", dims.text);
}
