// The header of an .npy array: a Python dictionary with the keys descr, fortran_order and shape.
#include "io/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_HEADER = 10000, // NumPy's own limit
    PREFIX_BYTES = CN_NPY_MAGIC_BYTES + 4,
    HEADER_ALIGNMENT = 64,
};

static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

static clnet_status malformed(void) {
    return CN_FAIL(CLNET_ERROR_INPUT, "its header is damaged; save the array again");
}

// Skips spaces, and then `word` if it comes next.
static bool take(const char **at, const char *word) {
    *at += strspn(*at, " \t\n");
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool take_string(const char **at, cn_phrase *string) {
    if (!take(at, "'") && !take(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end)
        return false;
    *string = cn_phrase_of("%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static bool take_size(const char **at, int64_t *size) {
    (void)take(at, "");
    const char *start = *at;
    for (*size = 0; **at >= '0' && **at <= '9'; ++*at)
        *size = cn_size_sum(cn_size_product(*size, 10), **at - '0');
    bool found = *at > start;
    (void)take(at, "L"); // Python 2 wrote this
    return found;
}

static const char *contents_of_kind(char kind) {
    switch (kind) {
    case 'O': return "Python objects (an object array)";
    case 'S':
    case 'U': return "text";
    case 'M':
    case 'm': return "dates or durations";
    default: return "elements of an unknown type";
    }
}

static bool is_numeric(char kind, int64_t bytes) {
    bool wide = bytes == 2 || bytes == 4 || bytes == 8;
    if (kind == 'f')
        return wide || bytes == sizeof(long double);
    return kind == 'i' || kind == 'u' ? wide || bytes == 1 : kind == 'b' && bytes == 1;
}

static clnet_status parse_type(const char **at, cn_npy_header *header) {
    if (take(at, "["))
        return CN_FAIL(CLNET_ERROR_INPUT, "it holds records; save each field as its own array");
    cn_phrase descr;
    if (!take_string(at, &descr) || strlen(descr.text) < 2 || !strchr("<>|=", descr.text[0]))
        return malformed();
    const char *digits = descr.text + 2;
    int64_t bytes = 0;
    bool has_size = take_size(&digits, &bytes) && !*digits;
    header->is_complex = descr.text[1] == 'c' && bytes % 8 == 0;
    header->kind = descr.text[1];
    if (header->is_complex) {
        header->kind = 'f';
        bytes /= 2;
    }
    if (!has_size || !is_numeric(header->kind, bytes))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it holds %s, dtype \"%.16s\"; save it with a real numeric dtype",
                       contents_of_kind(header->kind), descr.text);
    header->element_bytes = (int)bytes;
    header->swapped = strchr("<>", descr.text[0]) && descr.text[0] != native_order;
    return CLNET_OK;
}

static clnet_status parse_order(const char **at, cn_npy_header *header) {
    header->fortran_order = take(at, "True");
    return header->fortran_order || take(at, "False") ? CLNET_OK : malformed();
}

static clnet_status parse_shape(const char **at, cn_npy_header *header) {
    cn_shape *shape = &header->shape;
    *shape = CN_SCALAR_SHAPE;
    if (!take(at, "("))
        return malformed();
    for (bool separated = true; !take(at, ")"); separated = take(at, ",")) {
        int64_t size = 0;
        if (!separated || !take_size(at, &size))
            return malformed();
        if (shape->rank == CLNET_MAX_RANK)
            return CN_FAIL(CLNET_ERROR_INPUT, "it has more than %d axes; reshape it",
                           CLNET_MAX_RANK);
        shape->dims[shape->rank++] = size;
    }
    return CLNET_OK;
}

static clnet_status parse_dictionary(const char *at, cn_npy_header *header) {
    static const struct {
        const char *key;
        clnet_status (*parse)(const char **at, cn_npy_header *header);
    } fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    unsigned seen = 0;
    if (!take(&at, "{"))
        return malformed();
    for (; !take(&at, "}"); (void)take(&at, ",")) {
        cn_phrase key;
        if (!take_string(&at, &key) || !take(&at, ":"))
            return malformed();
        int field = 0;
        while (field < CN_COUNT(fields) && strcmp(key.text, fields[field].key) != 0)
            field++;
        if (field == CN_COUNT(fields))
            return malformed();
        CN_TRY(fields[field].parse(&at, header));
        seen |= 1U << field;
    }
    return seen == (1U << CN_COUNT(fields)) - 1 ? CLNET_OK : malformed();
}

static clnet_status read_header_bytes(cn_npy_source *source, void *buffer, size_t bytes) {
    if ((int64_t)bytes > source->bytes_left)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is truncated within its header; save it again");
    source->bytes_left -= (int64_t)bytes;
    return source->read(source->context, buffer, bytes);
}

static clnet_status read_header_length(cn_npy_source *source, size_t *length) {
    unsigned char start[CN_NPY_MAGIC_BYTES + 2];
    CN_TRY(read_header_bytes(source, start, sizeof start));
    if (memcmp(start, CN_NPY_MAGIC, CN_NPY_MAGIC_BYTES) != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is not a NumPy array; write it with numpy.savez");
    int version = start[CN_NPY_MAGIC_BYTES];
    if (version < 1 || version > 3)
        return CN_FAIL(CLNET_ERROR_INPUT, "its format has version %d; clnet reads 1 to 3", version);
    unsigned char digits[4] = {0};
    CN_TRY(read_header_bytes(source, digits, version == 1 ? 2 : 4));
    *length = 0;
    for (int i = 3; i >= 0; i--)
        *length = *length << 8 | digits[i];
    return *length <= LONGEST_HEADER ? CLNET_OK : malformed();
}

clnet_status cn_npy_read_header(cn_npy_source *source, cn_npy_header *header) {
    size_t length = 0;
    char text[LONGEST_HEADER + 1] = "";
    *header = (cn_npy_header){0};
    CN_TRY(read_header_length(source, &length));
    CN_TRY(read_header_bytes(source, text, length));
    CN_TRY(parse_dictionary(text, header));
    int64_t needed = cn_size_product(cn_shape_elements(&header->shape), cn_npy_stride(header));
    if (needed > source->bytes_left)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it is truncated: the shape %s needs %" PRId64 " bytes, but only %" PRId64
                       " follow; save or copy it again",
                       cn_shape_phrase(&header->shape).text, needed, source->bytes_left);
    return CLNET_OK;
}

size_t cn_npy_write_header(clnet_type type, const cn_shape *shape,
                           char header[CN_NPY_WRITTEN_HEADER_BYTES]) {
    static const char kinds[CN_TYPE_COUNT] = {
        [CLNET_F32] = 'f', [CLNET_F64] = 'f', [CLNET_I32] = 'i',
        [CLNET_I64] = 'i', [CLNET_U8] = 'u',  [CLNET_BOOL] = 'b'};
    // Eight sizes of 19 digits leave room to spare.
    cn_phrase sizes = {""};
    for (int axis = 0; axis < shape->rank; axis++)
        sizes = cn_phrase_of("%s%" PRId64 ",", sizes.text, shape->dims[axis]);
    int64_t element_bytes = cn_type_size(type);
    cn_phrase text = cn_phrase_of("{'descr': '%c%c%d', 'fortran_order': False, 'shape': (%s)}",
                                  element_bytes == 1 ? '|' : native_order, kinds[type],
                                  (int)element_bytes, sizes.text);
    size_t used = strlen(text.text);
    size_t length = (size_t)cn_round_up(PREFIX_BYTES + (int64_t)used + 1, HEADER_ALIGNMENT);
    const char version_and_length[] = {1, 0, (char)(length - PREFIX_BYTES), 0};
    memset(header, ' ', length);
    memcpy(header, CN_NPY_MAGIC, CN_NPY_MAGIC_BYTES);
    memcpy(header + CN_NPY_MAGIC_BYTES, version_and_length, sizeof version_and_length);
    memcpy(header + PREFIX_BYTES, text.text, used);
    header[length - 1] = '\n';
    return length;
}
