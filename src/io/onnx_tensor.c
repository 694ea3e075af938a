// ONNX's element types, and the several ways in which a file holds an array.
#include "io/onnx_tensor.h"

#include "base/half.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "raw data is used as the file has it");

// No machine has the memory, and the graph takes no more.
#define MOST_ELEMENTS (INT64_C(1) << 48)

// In the order of their codes. The later ones are newer than the schema that is compiled in.
static const cn_onnx_element elements[] = {
    {.name = "undefined"},
    {"float", 4, CLNET_F32, 0, 0},
    {"uint8", 1, CLNET_U8, 0, UINT8_MAX},
    {"int8", 1, CLNET_I32, INT8_MIN, INT8_MAX},
    {"uint16", 2, CLNET_I32, 0, UINT16_MAX},
    {"int16", 2, CLNET_I32, INT16_MIN, INT16_MAX},
    {"int32", 4, CLNET_I32, INT32_MIN, INT32_MAX},
    {"int64", 8, CLNET_I64, -0x1p63, 0x1p63},
    {.name = "string"},
    {"bool", 1, CLNET_BOOL, 0, 1},
    {"float16", 2, CLNET_F32, 0, 0},
    {"double", 8, CLNET_F64, 0, 0},
    {"uint32", 4, CLNET_I64, 0, UINT32_MAX},
    {"uint64", 8, CLNET_I64, 0, 0x1p63},
    {.name = "complex64"},
    {.name = "complex128"},
    {"bfloat16", 2, CLNET_F32, 0, 0},
    {.name = "float8e4m3fn"},
    {.name = "float8e4m3fnuz"},
    {.name = "float8e5m2"},
    {.name = "float8e5m2fnuz"},
    {.name = "uint4"},
    {.name = "int4"},
    {.name = "float4e2m1"},
    {.name = "float8e8m0"},
    {.name = "uint2"},
    {.name = "int2"},
    {.name = "float6e2m3"},
    {.name = "float6e3m2"},
};

clnet_status cn_onnx_check_element(int64_t code) {
    if (code < 0 || code >= CN_COUNT(elements))
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet lacks the element type number %" PRId64, code);
    if (elements[code].bytes == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet lacks the element type %s", elements[code].name);
    return CLNET_OK;
}

const cn_onnx_element *cn_onnx_element_of(int code) {
    return &elements[code];
}

int cn_onnx_element_named(const char *name) {
    for (int code = 0; code < CN_COUNT(elements); code++)
        if (cn_same_but_for_case(name, elements[code].name))
            return code;
    return 0;
}

static clnet_status read_shape(size_t rank, const int64_t *dims, cn_shape *shape) {
    if (rank > CLNET_MAX_RANK)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has %zu axes, and clnet takes %d", rank,
                       CLNET_MAX_RANK);
    *shape = (cn_shape){.rank = (int)rank};
    int64_t span = 1;
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "axis %zu has the size %" PRId64, axis, dims[axis]);
        shape->dims[axis] = dims[axis];
        span = cn_size_product(span, cn_max(dims[axis], 1));
    }
    if (span > MOST_ELEMENTS)
        return CN_FAIL(CLNET_ERROR_INPUT, "its size overflows: the shape %s is too large",
                       cn_shape_phrase(shape).text);
    return CLNET_OK;
}

double cn_onnx_tensor_bytes(int32_t element, size_t rank, const int64_t *dims) {
    cn_shape shape;
    if (cn_onnx_check_element(element) != CLNET_OK || read_shape(rank, dims, &shape) != CLNET_OK)
        return 0;
    return (double)cn_shape_elements(&shape) * (double)cn_type_size(elements[element].type);
}

// Each element is the low bytes of an item.
typedef struct {
    const void *items;
    size_t count;
    size_t item_bytes;
} item_list;

static item_list items_of(const Onnx__TensorProto *t) {
    size_t bytes = (size_t)elements[t->data_type].bytes;
    if (t->raw_data.len > 0)
        return (item_list){t->raw_data.data, t->raw_data.len / bytes, bytes};
    switch (t->data_type) {
    case CN_ONNX_TYPE(FLOAT): return (item_list){t->float_data, t->n_float_data, 4};
    case CN_ONNX_TYPE(DOUBLE): return (item_list){t->double_data, t->n_double_data, 8};
    case CN_ONNX_TYPE(INT64): return (item_list){t->int64_data, t->n_int64_data, 8};
    case CN_ONNX_TYPE(UINT32):
    case CN_ONNX_TYPE(UINT64): return (item_list){t->uint64_data, t->n_uint64_data, 8};
    default: return (item_list){t->int32_data, t->n_int32_data, 4};
    }
}

// Both arguments and the result are bit patterns.
static uint64_t widened(int element, uint64_t bits) {
    switch (element) {
    case CN_ONNX_TYPE(BOOL): return bits != 0;
    case CN_ONNX_TYPE(INT8): return (bits ^ 0x80) - 0x80;
    case CN_ONNX_TYPE(INT16): return (bits ^ 0x8000) - 0x8000;
    case CN_ONNX_TYPE(BFLOAT16): return bits << 16;
    case CN_ONNX_TYPE(FLOAT16): {
        float number = (float)cn_from_half((uint16_t)bits);
        memcpy(&bits, &number, sizeof number);
        return bits;
    }
    default: return bits;
    }
}

static clnet_status convert(cn_arena *arena, item_list list, cn_onnx_array *array) {
    size_t from = (size_t)elements[array->element].bytes;
    size_t to = (size_t)cn_type_size(elements[array->element].type);
    array->data = list.items;
    if (list.count > 0 && from == to && list.item_bytes == to &&
        array->element != CN_ONNX_TYPE(BOOL))
        return CLNET_OK;
    char *data = cn_arena_allocate(arena, list.count, to);
    array->data = data;
    for (size_t i = 0; data && i < list.count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)list.items + i * list.item_bytes, from);
        bits = widened(array->element, bits);
        memcpy(data + i * to, &bits, to);
    }
    return data ? CLNET_OK : CLNET_ERROR_MEMORY;
}

clnet_status cn_onnx_read_tensor(cn_arena *arena, cn_onnx_files *files, Onnx__TensorProto *tensor,
                                 cn_onnx_array *array) {
    CN_TRY(cn_onnx_check_element(tensor->data_type));
    CN_TRY(read_shape(tensor->n_dims, tensor->dims, &array->shape));
    array->element = tensor->data_type;
    int64_t count = cn_shape_elements(&array->shape);
    int64_t bytes = count * elements[array->element].bytes;
    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        CN_TRY(cn_onnx_read_external(arena, files, tensor, bytes));
    item_list list = items_of(tensor);
    if (list.count != (size_t)count ||
        (tensor->raw_data.len && tensor->raw_data.len != (size_t)bytes))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "its shape %s takes %" PRId64 " bytes of %s, but it holds %zu",
                       cn_shape_phrase(&array->shape).text, bytes, elements[array->element].name,
                       tensor->raw_data.len ? tensor->raw_data.len
                                            : list.count * (size_t)elements[array->element].bytes);
    CN_TRY(convert(arena, list, array));
    for (int64_t i = 0; array->element == CN_ONNX_TYPE(UINT64) && i < count; i++)
        if (((const int64_t *)array->data)[i] < 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "clnet takes uint64 values only below 2^63");
    return CLNET_OK;
}

// From one index into the flattened array, or one for each axis. Negative if out of range.
static int64_t sparse_position(const cn_shape *shape, const cn_onnx_array *indices, int64_t entry) {
    const int64_t *all = indices->data;
    if (indices->shape.rank == 1)
        return all[entry] < cn_shape_elements(shape) ? all[entry] : -1;
    int64_t position = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t index = all[entry * shape->rank + axis];
        if (index < 0 || index >= shape->dims[axis])
            return -1;
        position = position * shape->dims[axis] + index;
    }
    return position;
}

clnet_status cn_onnx_read_sparse(cn_arena *arena, cn_onnx_files *files,
                                 const Onnx__SparseTensorProto *sparse, cn_onnx_array *array) {
    cn_onnx_array values = {0};
    static const int64_t none[1];
    cn_onnx_array indices = {CN_ONNX_TYPE(INT64), CN_SHAPE(0), none};
    if (!sparse->values)
        return CN_FAIL(CLNET_ERROR_INPUT, "a sparse tensor needs values");
    CN_TRY(read_shape(sparse->n_dims, sparse->dims, &array->shape));
    CN_TRY(cn_onnx_read_tensor(arena, files, sparse->values, &values));
    if (sparse->indices)
        CN_TRY(cn_onnx_read_tensor(arena, files, sparse->indices, &indices));
    int64_t count = cn_shape_elements(&values.shape);
    if (indices.element != CN_ONNX_TYPE(INT64) ||
        !(cn_shape_equal(&indices.shape, &CN_SHAPE(count)) ||
          cn_shape_equal(&indices.shape, &CN_SHAPE(count, array->shape.rank))))
        return CN_FAIL(CLNET_ERROR_INPUT, "a sparse tensor needs int64 indices for each value");
    int64_t size = cn_type_size(elements[values.element].type);
    char *dense = cn_arena_allocate(arena, (size_t)cn_shape_elements(&array->shape), (size_t)size);
    array->element = values.element;
    array->data = dense;
    for (int64_t i = 0; dense && i < count; i++) {
        int64_t position = sparse_position(&array->shape, &indices, i);
        if (position < 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "sparse index %" PRId64 " is outside the shape %s", i,
                           cn_shape_phrase(&array->shape).text);
        memcpy(dense + position * size, (const char *)values.data + i * size, (size_t)size);
    }
    return dense ? CLNET_OK : CLNET_ERROR_MEMORY;
}

// The bit pattern of a finite number, rounded to the nearest. False if it is out of range.
static bool narrowed(int element, float number, uint64_t *bits) {
    double wide = number;
    if (element == CN_ONNX_TYPE(DOUBLE)) {
        memcpy(bits, &wide, sizeof wide);
        return true;
    }
    int fraction_bits = element == CN_ONNX_TYPE(FLOAT16) ? 10 : 7;
    int least_exponent = element == CN_ONNX_TYPE(FLOAT16) ? -14 : -126;
    int exponent = (int)cn_max(number == 0 ? least_exponent : ilogb(wide), least_exponent);
    // The leading one, or a carry out of the fraction, adds to the exponent's field.
    uint64_t size = ((uint64_t)(exponent - least_exponent) << fraction_bits) +
                    (uint64_t)nearbyint(ldexp(fabs(wide), fraction_bits - exponent));
    *bits = size | (signbit(number) ? 0x8000 : 0);
    return size < 0x8000U - (1U << fraction_bits);
}

clnet_status cn_onnx_write_tensor(cn_arena *arena, Onnx__TensorProto *tensor, const float *values,
                                  int64_t count) {
    size_t bytes = (size_t)elements[tensor->data_type].bytes;
    tensor->n_float_data = tensor->n_double_data = tensor->n_int32_data = 0;
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){(size_t)count * bytes, (uint8_t *)values};
    if (tensor->data_type == CN_ONNX_TYPE(FLOAT))
        return CLNET_OK;
    uint8_t *data = cn_arena_allocate(arena, (size_t)count, bytes);
    tensor->raw_data.data = data;
    for (size_t i = 0; data && i < (size_t)count; i++) {
        uint64_t bits = 0;
        if (!isfinite(values[i]) || !narrowed(tensor->data_type, values[i], &bits))
            return CN_FAIL(CLNET_ERROR_RUN, "the value %g does not fit %s", values[i],
                           elements[tensor->data_type].name);
        memcpy(data + i * bytes, &bits, bytes);
    }
    return data ? CLNET_OK : CLNET_ERROR_MEMORY;
}
