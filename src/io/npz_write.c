// Writing an .npz. libzip pulls each array from one callback and pushes the archive into another.
#include "io/file.h"
#include "io/npy.h"

#include <errno.h>
#include <string.h>
#include <zip.h>

typedef struct {
    cn_arena arena;
    cn_output output;
    const char *comment;
    unsigned char *chunk; // shared, since arrays are written one after another
    clnet_status status;  // a callback's failure, whose message says more than libzip's
    zip_error_t error;
} archive_writer;

typedef struct {
    archive_writer *writer;
    const cn_npz_entry *entry;
    char header[CN_NPY_WRITTEN_HEADER_BYTES];
    size_t header_bytes;
    int64_t data_bytes;
    int64_t fetched;              // bytes of data that have been made pending
    const unsigned char *pending; // the next bytes for libzip
    size_t pending_bytes;
} array_writer;

static zip_int64_t keep(archive_writer *writer, clnet_status status, zip_int64_t result) {
    if (status == CLNET_OK)
        return result;
    writer->status = status;
    zip_error_set(&writer->error, ZIP_ER_WRITE, EIO);
    return -1;
}

static clnet_status fetch(array_writer *array) {
    const cn_npz_entry *entry = array->entry;
    size_t bytes = (size_t)cn_min(array->data_bytes - array->fetched, CN_NPZ_CHUNK_BYTES);
    if (entry->fill)
        CN_TRY(entry->fill(entry->context, array->fetched, array->writer->chunk, bytes));
    array->pending =
        entry->fill ? array->writer->chunk : (const unsigned char *)entry->data + array->fetched;
    array->pending_bytes = bytes;
    array->fetched += (int64_t)bytes;
    return CLNET_OK;
}

static zip_int64_t read_array(array_writer *array, void *buffer, size_t room) {
    if (array->pending_bytes == 0 && array->fetched < array->data_bytes &&
        keep(array->writer, fetch(array), 0) < 0)
        return -1;
    size_t bytes = array->pending_bytes < room ? array->pending_bytes : room;
    memcpy(buffer, array->pending, bytes);
    array->pending += bytes;
    array->pending_bytes -= bytes;
    return (zip_int64_t)bytes;
}

// With the size known beforehand, libzip uses zip64 exactly where it is needed.
static zip_int64_t describe_array(const array_writer *array, zip_stat_t *member) {
    zip_stat_init(member);
    member->size = array->header_bytes + (uint64_t)array->data_bytes;
    member->valid = ZIP_STAT_SIZE;
    return sizeof *member;
}

static zip_int64_t serve_array(void *context, void *data, zip_uint64_t bytes,
                               zip_source_cmd_t command) {
    array_writer *array = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT: return describe_array(array, data);
    case ZIP_SOURCE_OPEN:
        array->fetched = 0;
        array->pending = (const unsigned char *)array->header;
        array->pending_bytes = array->header_bytes;
        return 0;
    case ZIP_SOURCE_READ: return read_array(array, data, bytes);
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&array->writer->error, data, bytes);
    default: return 0;
    }
}

static clnet_status seek_archive(cn_output *output, const zip_source_args_seek_t *seek) {
    if (fseeko(output->stream, seek->offset, seek->whence) == 0)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_IO, "%s: cannot write: %s", output->path,
                   cn_errno_phrase(errno).text);
}

// libzip removes an archive with no members, where NumPy expects the record that ends one.
static clnet_status write_empty_archive(archive_writer *writer) {
    size_t bytes = strlen(writer->comment);
    unsigned char end_record[22] = "PK\5\6";
    end_record[20] = (unsigned char)bytes;
    end_record[21] = (unsigned char)(bytes >> 8);
    CN_TRY(cn_output_write(&writer->output, end_record, sizeof end_record));
    return cn_output_write(&writer->output, writer->comment, bytes);
}

// The archive as libzip sees it: empty to read, and written to the cn_output.
static zip_int64_t serve_archive(void *context, void *data, zip_uint64_t bytes,
                                 zip_source_cmd_t command) {
    archive_writer *writer = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: zip_stat_init(data); return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE:
        return keep(writer, cn_output_write(&writer->output, data, bytes), (zip_int64_t)bytes);
    case ZIP_SOURCE_SEEK_WRITE: return keep(writer, seek_archive(&writer->output, data), 0);
    case ZIP_SOURCE_TELL_WRITE: return ftello(writer->output.stream);
    case ZIP_SOURCE_REMOVE: return keep(writer, write_empty_archive(writer), 0);
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&writer->error, data, bytes);
    default: return 0;
    }
}

static clnet_status libzip_failure(const archive_writer *writer, zip_error_t *error) {
    if (writer->status != CLNET_OK)
        return writer->status;
    return CN_FAIL(CLNET_ERROR_IO, "%s: cannot write: %s", writer->output.path,
                   zip_error_strerror(error));
}

static clnet_status add_array(archive_writer *writer, zip_t *archive, const cn_npz_entry *entry) {
    array_writer *array = CN_NEW(&writer->arena, array_writer, 1);
    const char *member = cn_arena_format(&writer->arena, "%s.npy", entry->name);
    if (!array || !member)
        return CLNET_ERROR_MEMORY;
    array->writer = writer;
    array->entry = entry;
    array->header_bytes = cn_npy_write_header(entry->type, &entry->shape, array->header);
    array->data_bytes =
        cn_size_product(cn_shape_elements(&entry->shape), cn_type_size(entry->type));
    if (zip_name_locate(archive, member, 0) >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: two arrays are named \"%s\"; rename one",
                       writer->output.path, entry->name);
    zip_source_t *source = zip_source_function(archive, serve_array, array);
    zip_int64_t index = source ? zip_file_add(archive, member, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0)
        zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0)
        return libzip_failure(writer, zip_get_error(archive));
    return CLNET_OK;
}

static clnet_status add_comment(const archive_writer *writer, zip_t *archive) {
    size_t bytes = strlen(writer->comment);
    if (bytes > UINT16_MAX)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: an .npz has room for %d bytes of text, not %zu",
                       writer->output.path, UINT16_MAX, bytes);
    if (bytes > 0 && zip_set_archive_comment(archive, writer->comment, (zip_uint16_t)bytes) != 0)
        return libzip_failure(writer, zip_get_error(archive));
    return CLNET_OK;
}

static clnet_status write_archive(archive_writer *writer, int count, const cn_npz_entry *entries) {
    writer->chunk = CN_NEW(&writer->arena, unsigned char, CN_NPZ_CHUNK_BYTES);
    char *buffer = CN_NEW(&writer->arena, char, CN_NPZ_CHUNK_BYTES);
    if (!writer->chunk || !buffer)
        return CLNET_ERROR_MEMORY;
    // libzip writes 8 KiB at a time.
    (void)setvbuf(writer->output.stream, buffer, _IOFBF, CN_NPZ_CHUNK_BYTES);
    zip_source_t *sink = zip_source_function_create(serve_archive, writer, &writer->error);
    zip_t *archive =
        sink ? zip_open_from_source(sink, ZIP_CREATE | ZIP_TRUNCATE, &writer->error) : NULL;
    if (!archive) {
        zip_source_free(sink);
        return libzip_failure(writer, &writer->error);
    }
    clnet_status status = add_comment(writer, archive);
    for (int i = 0; i < count && status == CLNET_OK; i++)
        status = add_array(writer, archive, &entries[i]);
    if (status == CLNET_OK && zip_close(archive) != 0)
        status = libzip_failure(writer, zip_get_error(archive));
    if (status != CLNET_OK)
        zip_discard(archive);
    return status == CLNET_OK ? writer->status : status;
}

clnet_status cn_npz_write(const char *path, int count, const cn_npz_entry *entries) {
    return cn_npz_write_commented(path, count, entries, NULL);
}

clnet_status cn_npz_write_commented(const char *path, int count, const cn_npz_entry *entries,
                                    const char *comment) {
    archive_writer writer = {.comment = comment ? comment : ""};
    CN_TRY(cn_output_open(&writer.output, path));
    zip_error_init(&writer.error);
    clnet_status status = write_archive(&writer, count, entries);
    if (status == CLNET_OK)
        status = cn_output_commit(&writer.output);
    cn_output_abandon(&writer.output);
    zip_error_fini(&writer.error);
    cn_arena_free(&writer.arena);
    return status;
}
