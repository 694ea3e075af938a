#include "io/idx.h"

#include "io/file.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { CHUNK_BYTES = 1 << 14, DEFLATE_BEST_RATIO = 1032 };

// The third byte of the magic number.
enum { IDX_U8 = 0x08, IDX_I8 = 0x09, IDX_I16 = 0x0B, IDX_I32, IDX_F32, IDX_F64 };

typedef struct {
    gzFile file;
    int code;
    int element_bytes;
    cn_shape shape;
} reader;

// The length of an IDX file's name without any ".gz", or 0 for other files.
static size_t stem_length(const char *name) {
    size_t length = strlen(name);
    if (length > 3 && strcmp(name + length - 3, ".gz") == 0)
        length -= 3;
    const char *idx = strstr(name, "idx");
    bool is_idx = name[0] != '.' && idx && !memchr(idx, '.', length - (size_t)(idx - name));
    return is_idx ? length : 0;
}

static clnet_status find_name(DIR *listing, const char *const phrases[2], cn_phrase *found) {
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        size_t stem = stem_length(name);
        if (stem == 0 || (!strstr(name, phrases[0]) && !strstr(name, phrases[1])))
            continue;
        if (*found->text &&
            (stem != stem_length(found->text) || strncmp(name, found->text, stem) != 0))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "it holds both %s and %s; keep one data set in a folder", found->text,
                           name);
        // Of a file and its gzipped twin, the plain one is quicker.
        if (!*found->text || name[stem] == '\0')
            *found = cn_phrase_of("%s", name);
    }
    return CLNET_OK;
}

clnet_status cn_idx_find(const char *folder, const char *const phrases[2], cn_arena *arena,
                         const char **path) {
    DIR *listing = opendir(folder);
    if (!listing)
        return CN_FAIL(cn_errno_status(CLNET_ERROR_INPUT), "%s: %s", folder,
                       cn_errno_phrase(errno).text);
    cn_phrase name = {""};
    clnet_status status = find_name(listing, phrases, &name);
    (void)closedir(listing);
    CN_TRY(cn_error_at(status, "%s", folder));
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    *path = *name.text ? cn_arena_format(arena, "%s%s%s", folder, slash, name.text) : NULL;
    return *name.text && !*path ? CLNET_ERROR_MEMORY : CLNET_OK;
}

// Why a read gave too few bytes.
static clnet_status read_failure(const reader *idx) {
    int code = Z_OK;
    (void)gzerror(idx->file, &code);
    if (code == Z_MEM_ERROR)
        return CN_OUT_OF_MEMORY();
    if (code == Z_ERRNO)
        return CN_FAIL(CLNET_ERROR_INPUT, "cannot read it: %s", cn_errno_phrase(errno).text);
    return CN_FAIL(CLNET_ERROR_INPUT, "the file is %s after %lld %sbytes; fetch it again",
                   code == Z_DATA_ERROR ? "damaged" : "truncated", (long long)gztell(idx->file),
                   gzdirect(idx->file) ? "" : "unpacked ");
}

static clnet_status read_bytes(const reader *idx, unsigned char *bytes, int count) {
    return gzread(idx->file, bytes, (unsigned)count) == count ? CLNET_OK : read_failure(idx);
}

static uint64_t big_endian(const unsigned char *bytes, int count) {
    uint64_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

static clnet_status read_header(reader *idx, int64_t file_bytes) {
    static const int sizes[IDX_F64 + 1] = {
        [IDX_U8] = 1, [IDX_I8] = 1, [IDX_I16] = 2, [IDX_I32] = 4, [IDX_F32] = 4, [IDX_F64] = 8};
    unsigned char word[4];
    CN_TRY(read_bytes(idx, word, 4));
    if (word[0] || word[1] || word[2] > IDX_F64 || !sizes[word[2]] || word[3] < 1 ||
        word[3] > CLNET_MAX_RANK)
        return CN_FAIL(CLNET_ERROR_INPUT, "this is no IDX file: its magic number is 0x%08" PRIX64,
                       big_endian(word, 4));
    idx->code = word[2];
    idx->element_bytes = sizes[idx->code];
    idx->shape.rank = word[3];
    for (int axis = 0; axis < idx->shape.rank; axis++) {
        CN_TRY(read_bytes(idx, word, 4));
        idx->shape.dims[axis] = (int64_t)big_endian(word, 4);
    }
    int64_t bytes = cn_size_product(cn_shape_elements(&idx->shape), idx->element_bytes);
    if (bytes > cn_size_product(file_bytes, gzdirect(idx->file) ? 1 : DEFLATE_BEST_RATIO))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the file is truncated: its %" PRId64
                       " bytes cannot hold the shape %s; fetch it again",
                       file_bytes, cn_shape_phrase(&idx->shape).text);
    return CLNET_OK;
}

static clnet_status open_reader(const char *path, reader *idx) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s", cn_errno_phrase(errno).text);
    if (!S_ISREG(facts.st_mode))
        return CN_FAIL(CLNET_ERROR_INPUT, "this is not a regular file");
    idx->file = gzopen(path, "rbe");
    if (!idx->file)
        return CN_FAIL(cn_errno_status(CLNET_ERROR_INPUT), "cannot open it: %s",
                       cn_errno_phrase(errno).text);
    return read_header(idx, facts.st_size);
}

static clnet_status close_reader(const reader *idx, const char *path, clnet_status status) {
    if (idx->file)
        (void)gzclose(idx->file);
    return cn_error_at(status, "%s", path);
}

clnet_status cn_idx_describe(const char *path, cn_array *array) {
    reader idx = {0};
    clnet_status status = open_reader(path, &idx);
    *array = (cn_array){idx.code == IDX_U8 ? CLNET_U8 : CLNET_F32, idx.shape, NULL};
    return close_reader(&idx, path, status);
}

static float number_from(int code, uint64_t bits) {
    switch (code) {
    case IDX_I8: return (int8_t)bits;
    case IDX_I16: return (int16_t)bits;
    case IDX_I32: return (float)(int32_t)bits;
    case IDX_F32:
        return (union {
                   uint32_t bits;
                   float number;
               }){(uint32_t)bits}
            .number;
    case IDX_F64:
        return (float)(union {
                   uint64_t bits;
                   double number;
               }){bits}
            .number;
    default: return (float)bits;
    }
}

// Reading up to the end also makes zlib check its sum.
static clnet_status check_end(const reader *idx) {
    unsigned char extra = 0;
    if (gzread(idx->file, &extra, 1) > 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the file holds more data than its shape %s allows",
                       cn_shape_phrase(&idx->shape).text);
    int code = Z_OK;
    (void)gzerror(idx->file, &code);
    return code == Z_OK ? CLNET_OK : read_failure(idx);
}

static clnet_status read_data(const reader *idx, cn_arena *arena, cn_array *array) {
    if (!cn_shape_equal(&idx->shape, &array->shape) ||
        (array->type == CLNET_U8 && idx->code != IDX_U8))
        return CN_FAIL(CLNET_ERROR_INPUT, "the file changed while it was being read");
    int64_t total = cn_shape_elements(&array->shape);
    CN_TRY(cn_array_allocate(array, arena));
    unsigned char chunk[CHUNK_BYTES];
    for (int64_t done = 0; done < total;) {
        int64_t count = cn_min(total - done, CHUNK_BYTES / idx->element_bytes);
        unsigned char *into = array->type == CLNET_U8 ? (unsigned char *)array->data + done : chunk;
        CN_TRY(read_bytes(idx, into, (int)count * idx->element_bytes));
        for (int64_t i = 0; array->type == CLNET_F32 && i < count; i++)
            ((float *)array->data)[done + i] = number_from(
                idx->code, big_endian(chunk + i * idx->element_bytes, idx->element_bytes));
        done += count;
    }
    return check_end(idx);
}

clnet_status cn_idx_read(const char *path, cn_arena *arena, cn_array *array) {
    reader idx = {0};
    clnet_status status = open_reader(path, &idx);
    return close_reader(&idx, path, status == CLNET_OK ? read_data(&idx, arena, array) : status);
}
