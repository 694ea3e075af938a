// Converting the elements of an .npy array to a type, byte order and axis order of our own.
#include "io/npy.h"

#include "base/half.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { CHUNK_BYTES = 32 * 1024 };

// A double alone would round large 64-bit integers.
typedef struct {
    double real;
    int64_t whole;
    bool is_whole;
} number;

typedef union {
    unsigned char bytes[sizeof(long double)];
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
    long double extended;
} stored_element;

clnet_type cn_npy_natural_type(const cn_npy_header *header) {
    int bytes = header->element_bytes;
    switch (header->kind) {
    case 'b': return CLNET_BOOL;
    case 'f': return bytes <= 4 ? CLNET_F32 : CLNET_F64;
    case 'i': return bytes <= 4 ? CLNET_I32 : CLNET_I64;
    default:
        if (bytes == 1)
            return CLNET_U8;
        return bytes == 2 ? CLNET_I32 : CLNET_I64;
    }
}

static number from_whole(int64_t value) {
    return (number){(double)value, value, true};
}

static number from_real(double value) {
    bool is_whole = value >= -0x1p63 && value < 0x1p63 && (double)(int64_t)value == value;
    return (number){value, is_whole ? (int64_t)value : 0, is_whole};
}

static number decode_float(const stored_element *element, int bytes) {
    switch (bytes) {
    case 2: return from_real(cn_from_half(element->u16));
    case 4: return from_real(element->f32);
    case 8: return from_real(element->f64);
    default: return from_real((double)element->extended);
    }
}

static number decode_integer(const stored_element *element, int bytes, bool is_signed) {
    switch (bytes) {
    case 1: return from_whole(element->bytes[0] - (is_signed && element->bytes[0] > 127 ? 256 : 0));
    case 2: return from_whole(is_signed ? element->i16 : element->u16);
    case 4: return from_whole(is_signed ? element->i32 : (int64_t)element->u32);
    default:
        return is_signed || element->i64 >= 0 ? from_whole(element->i64)
                                              : from_real((double)element->u64);
    }
}

static number decode(const unsigned char *bytes, const cn_npy_header *header) {
    stored_element element = {{0}};
    int count = header->element_bytes;
    for (int i = 0; i < count; i++)
        element.bytes[i] = bytes[header->swapped ? count - 1 - i : i];
    if (header->kind == 'b')
        return from_whole(element.bytes[0] != 0);
    return header->kind == 'f' ? decode_float(&element, count)
                               : decode_integer(&element, count, header->kind == 'i');
}

// False if the array's type cannot hold the value.
static bool store(const cn_array *array, int64_t index, number value) {
    switch (array->type) {
    case CLNET_F32:
        ((float *)array->data)[index] = (float)value.real;
        return !isfinite(value.real) || fabs(value.real) <= FLT_MAX;
    case CLNET_F64: ((double *)array->data)[index] = value.real; return true;
    case CLNET_I32:
        ((int32_t *)array->data)[index] = (int32_t)value.whole;
        return value.is_whole && value.whole >= INT32_MIN && value.whole <= INT32_MAX;
    case CLNET_I64: ((int64_t *)array->data)[index] = value.whole; return value.is_whole;
    default:
        ((uint8_t *)array->data)[index] = (uint8_t)value.whole;
        return value.is_whole && value.whole >= 0 &&
               value.whole <= (array->type == CLNET_BOOL ? 1 : UINT8_MAX);
    }
}

// The row-major index of the element that is stored at `position`.
static int64_t index_of(const cn_npy_header *header, int64_t position) {
    if (!header->fortran_order)
        return position;
    int64_t index = 0;
    for (int axis = 0; axis < header->shape.rank; axis++) {
        index = index * header->shape.dims[axis] + position % header->shape.dims[axis];
        position /= header->shape.dims[axis];
    }
    return index;
}

static bool is_stored_as(const cn_npy_header *header, clnet_type type) {
    bool same_kind = header->kind == 'u' ? type == CLNET_U8 : header->kind != 'b';
    return same_kind && cn_npy_natural_type(header) == type &&
           cn_npy_stride(header) == cn_type_size(type) && !header->swapped &&
           !header->fortran_order;
}

clnet_status cn_npy_read_elements(cn_npy_source *source, const cn_npy_header *header,
                                  const cn_array *array) {
    int64_t elements = cn_shape_elements(&header->shape);
    int64_t width = cn_npy_stride(header);
    source->bytes_left -= elements * width;
    if (is_stored_as(header, array->type))
        return source->read(source->context, array->data, (size_t)(elements * width));
    unsigned char chunk[CHUNK_BYTES];
    for (int64_t first = 0; first < elements; first += CHUNK_BYTES / width) {
        int64_t count = cn_min(CHUNK_BYTES / width, elements - first);
        CN_TRY(source->read(source->context, chunk, (size_t)(count * width)));
        for (int64_t i = 0; i < count; i++) {
            number value = decode(chunk + i * width, header);
            int64_t index = index_of(header, first + i);
            if (header->is_complex && decode(chunk + i * width + width / 2, header).real != 0)
                return CN_FAIL(CLNET_ERROR_INPUT,
                               "element %" PRId64 " is complex, and clnet has only real numbers",
                               index);
            if (!store(array, index, value))
                return CN_FAIL(CLNET_ERROR_INPUT, "element %" PRId64 " is %g, which %s cannot hold",
                               index, value.real, cn_type_name(array->type));
        }
    }
    return CLNET_OK;
}
