// Reading a checkpoint. Opening checks the checksum and lists the records, and arrays are then read
// straight to where they are wanted.
#include "io/checkpoint_format.h"
#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { WORD = CN_CHECKPOINT_WORD, HEAD_BYTES = 2 * WORD, TAIL_BYTES = 2 * WORD };

#define DAMAGED(cause) CN_FAIL(CLNET_ERROR_INPUT, "the checkpoint is damaged: " cause)

typedef struct {
    cn_checkpoint *file;
    int64_t at;
    int64_t end; // of the records
} cursor;

static clnet_status read_at(const cn_checkpoint *file, int64_t offset, void *data, size_t bytes) {
    return cn_file_read_at(file->descriptor, offset, data, bytes) == CLNET_OK ? CLNET_OK
                                                                              : CLNET_ERROR_INPUT;
}

static clnet_status check_room(const cursor *from, int64_t bytes) {
    return bytes >= 0 && bytes <= from->end - from->at ? CLNET_OK
                                                       : DAMAGED("a record runs past its end");
}

static clnet_status take(cursor *from, void *data, int64_t bytes) {
    CN_TRY(check_room(from, bytes));
    from->at += bytes;
    return read_at(from->file, from->at - bytes, data, (size_t)bytes);
}

static clnet_status take_text(cursor *from, const char **text) {
    int64_t length = 0;
    CN_TRY(take(from, &length, WORD));
    CN_TRY(check_room(from, length));
    char *bytes = CN_NEW(&from->file->arena, char, length + 1);
    *text = bytes;
    return bytes ? take(from, bytes, length) : CLNET_ERROR_MEMORY;
}

static clnet_status take_layout(cursor *from, cn_array *array) {
    const char *type = NULL;
    CN_TRY(take_text(from, &type));
    while ((int)array->type < CN_TYPE_COUNT && strcmp(cn_type_name(array->type), type) != 0)
        array->type++;
    int64_t rank = 0;
    CN_TRY(take(from, &rank, WORD));
    if ((int)array->type == CN_TYPE_COUNT || rank < 0 || rank > CN_MAX_RANK)
        return DAMAGED("an array has an unknown type or too many axes");
    array->shape.rank = (int)rank;
    CN_TRY(take(from, array->shape.dims, rank * WORD));
    for (int axis = 0; axis < rank; axis++)
        if (array->shape.dims[axis] < 0)
            return DAMAGED("an array has a negative size");
    return CLNET_OK;
}

static clnet_status take_array(cursor *from, const char *name) {
    cn_checkpoint *file = from->file;
    cn_saved_array saved = {.name = name};
    CN_TRY(take_layout(from, &saved.array));
    int64_t bytes = cn_saved_bytes(saved.array.type, &saved.array.shape);
    CN_TRY(check_room(from, bytes));
    saved.offset = from->at;
    from->at += bytes;
    if (cn_checkpoint_find(file, name))
        return DAMAGED("two arrays have one name");
    CN_TRY(cn_index_add(&file->array_names, &file->arena, name, strlen(name), file->arrays.count));
    return CN_PUSH(&file->arena, file->arrays, saved);
}

static clnet_status take_record(cursor *from) {
    int64_t kind = 0;
    cn_setting record = {0};
    CN_TRY(take(from, &kind, WORD));
    if (kind != CN_RECORD_SETTING && kind != CN_RECORD_ARRAY)
        return DAMAGED("a record is of an unknown kind");
    CN_TRY(take_text(from, &record.name));
    if (kind == CN_RECORD_ARRAY)
        return take_array(from, record.name);
    CN_TRY(take_text(from, &record.value));
    return CN_PUSH(&from->file->arena, from->file->settings, record);
}

static clnet_status check_marks(const cn_checkpoint *file, int64_t size) {
    char mark[WORD];
    size_t present = (size_t)cn_min(size, WORD);
    CN_TRY(read_at(file, 0, mark, present));
    if (size == 0 || memcmp(mark, CN_CHECKPOINT_START, present) != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is %s",
                       size ? "not a clnet checkpoint, or its start is damaged"
                            : "empty, and not a clnet checkpoint");
    if (size >= HEAD_BYTES + TAIL_BYTES)
        CN_TRY(read_at(file, size - TAIL_BYTES, mark, WORD));
    if (size < HEAD_BYTES + TAIL_BYTES || memcmp(mark, CN_CHECKPOINT_END, WORD) != 0)
        return DAMAGED("its end is missing, as if it was cut short");
    return CLNET_OK;
}

static clnet_status check_checksum(const cn_checkpoint *file, int64_t size) {
    unsigned char chunk[1 << 15];
    unsigned long checksum = 0;
    for (int64_t done = 0; done < size - WORD; done += (int64_t)sizeof chunk) {
        size_t part = (size_t)cn_min(size - WORD - done, sizeof chunk);
        CN_TRY(read_at(file, done, chunk, part));
        checksum = crc32_z(checksum, chunk, part);
    }
    uint64_t stored = 0;
    CN_TRY(read_at(file, size - WORD, &stored, WORD));
    return stored == checksum ? CLNET_OK : DAMAGED("its checksum does not match");
}

static clnet_status load(cn_checkpoint *file, const char *path) {
    CN_TRY(cn_checkpoint_check_byte_order());
    file->path = cn_arena_string(&file->arena, path);
    if (!file->path)
        return CLNET_ERROR_MEMORY;
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe must not hang it
    struct stat facts;
    if (file->descriptor < 0 || fstat(file->descriptor, &facts) != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "cannot open: %s", cn_errno_phrase(errno).text);
    if (!S_ISREG(facts.st_mode))
        return CN_FAIL(CLNET_ERROR_INPUT, "it is not a plain file");
    CN_TRY(check_marks(file, facts.st_size));
    // Every version ends the same way, so a damaged number is not taken for a newer format.
    CN_TRY(check_checksum(file, facts.st_size));
    cursor from = {file, WORD, facts.st_size - TAIL_BYTES};
    int64_t version = 0;
    CN_TRY(take(&from, &version, WORD));
    if (version != CN_CHECKPOINT_VERSION)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the checkpoint has format version %" PRId64 ", and clnet %s reads version "
                       "%d; use a newer clnet",
                       version, clnet_version(), CN_CHECKPOINT_VERSION);
    while (from.at < from.end)
        CN_TRY(take_record(&from));
    return CLNET_OK;
}

clnet_status cn_checkpoint_open(const char *path, cn_checkpoint **checkpoint) {
    *checkpoint = NULL;
    if (!path || !*path)
        return CN_FAIL(CLNET_ERROR_INPUT, "the path of the checkpoint is empty");
    cn_checkpoint *file = calloc(1, sizeof *file);
    if (!file)
        return CN_OUT_OF_MEMORY();
    file->descriptor = -1;
    clnet_status status = load(file, path);
    if (status == CLNET_OK)
        *checkpoint = file;
    else
        cn_checkpoint_close(file);
    return cn_error_at(status, "%s", path);
}

void cn_checkpoint_close(cn_checkpoint *checkpoint) {
    if (!checkpoint)
        return;
    if (checkpoint->descriptor >= 0)
        (void)close(checkpoint->descriptor);
    cn_arena_free(&checkpoint->arena);
    free(checkpoint);
}

const char *cn_checkpoint_path(const cn_checkpoint *checkpoint) {
    return checkpoint->path;
}

int cn_checkpoint_count(const cn_checkpoint *checkpoint) {
    return checkpoint->arrays.count;
}

const char *cn_checkpoint_name(const cn_checkpoint *checkpoint, int index) {
    return checkpoint->arrays.items[index].name;
}

static const cn_saved_array *find(const cn_checkpoint *checkpoint, const char *name) {
    int index = cn_index_find(&checkpoint->array_names, name, strlen(name));
    return index < 0 ? NULL : &checkpoint->arrays.items[index];
}

const cn_array *cn_checkpoint_find(const cn_checkpoint *checkpoint, const char *name) {
    const cn_saved_array *saved = find(checkpoint, name);
    return saved ? &saved->array : NULL;
}

clnet_status cn_checkpoint_expect(const cn_checkpoint *checkpoint, const char *name,
                                  clnet_type type, const cn_shape *shape) {
    const cn_array *saved = cn_checkpoint_find(checkpoint, name);
    if (!saved)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: the checkpoint lacks \"%s\", which this run has",
                       checkpoint->path, name);
    if (saved->type == type && cn_shape_equal(&saved->shape, shape))
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "%s: \"%s\" is %s%s in the checkpoint, but %s%s in this run",
                   checkpoint->path, name, cn_type_name(saved->type),
                   cn_shape_phrase(&saved->shape).text, cn_type_name(type),
                   cn_shape_phrase(shape).text);
}

clnet_status cn_checkpoint_read(const cn_checkpoint *checkpoint, const char *name,
                                const cn_array *array) {
    CN_TRY(cn_checkpoint_expect(checkpoint, name, array->type, &array->shape));
    return cn_checkpoint_read_part(checkpoint, name, 0, array->data,
                                   (size_t)cn_saved_bytes(array->type, &array->shape));
}

clnet_status cn_checkpoint_read_part(const cn_checkpoint *checkpoint, const char *name,
                                     int64_t offset, void *data, size_t bytes) {
    const cn_saved_array *saved = find(checkpoint, name);
    if (!saved || offset < 0 ||
        offset + (int64_t)bytes > cn_saved_bytes(saved->array.type, &saved->array.shape))
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: the checkpoint lacks some or all of \"%s\"",
                       checkpoint->path, name);
    return cn_error_at(read_at(checkpoint, saved->offset + offset, data, bytes), "%s",
                       checkpoint->path);
}
