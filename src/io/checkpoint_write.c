// Writing a checkpoint, in one pass.
#include "io/checkpoint_format.h"
#include "io/file.h"

#include <string.h>
#include <zlib.h>

struct cn_checkpoint_writer {
    cn_arena arena;
    cn_output output;
    unsigned long checksum;
    cn_index names[CN_RECORD_ARRAY + 1]; // by kind of record
    unsigned char *chunk;
};

static clnet_status put(cn_checkpoint_writer *writer, const void *data, size_t bytes) {
    if (bytes > 0) // zlib starts again when it is given NULL
        writer->checksum = crc32_z(writer->checksum, data, bytes);
    return cn_output_write(&writer->output, data, bytes);
}

static clnet_status put_number(cn_checkpoint_writer *writer, int64_t number) {
    return put(writer, &number, sizeof number);
}

static clnet_status put_text(cn_checkpoint_writer *writer, const char *text) {
    CN_TRY(put_number(writer, (int64_t)strlen(text)));
    return put(writer, text, strlen(text));
}

static clnet_status begin_record(cn_checkpoint_writer *writer, int kind, const char *name) {
    if (cn_index_find(&writer->names[kind], name, strlen(name)) >= 0)
        return CN_FAIL(CLNET_ERROR_INTERNAL, "a checkpoint would hold \"%s\" twice", name);
    CN_TRY(cn_index_add(&writer->names[kind], &writer->arena, name, strlen(name), 0));
    CN_TRY(put_number(writer, kind));
    return put_text(writer, name);
}

clnet_status cn_checkpoint_add(cn_checkpoint_writer *writer, const cn_npz_entry *array) {
    CN_TRY(begin_record(writer, CN_RECORD_ARRAY, array->name));
    CN_TRY(put_text(writer, cn_type_name(array->type)));
    CN_TRY(put_number(writer, array->shape.rank));
    for (int axis = 0; axis < array->shape.rank; axis++)
        CN_TRY(put_number(writer, array->shape.dims[axis]));
    int64_t bytes = cn_saved_bytes(array->type, &array->shape);
    if (!array->fill)
        return put(writer, array->data, (size_t)bytes);
    if (!writer->chunk)
        writer->chunk = CN_NEW(&writer->arena, unsigned char, CN_NPZ_CHUNK_BYTES);
    if (!writer->chunk)
        return CLNET_ERROR_MEMORY;
    for (int64_t done = 0; done < bytes; done += CN_NPZ_CHUNK_BYTES) {
        size_t part = (size_t)cn_min(bytes - done, CN_NPZ_CHUNK_BYTES);
        CN_TRY(array->fill(array->context, done, writer->chunk, part));
        CN_TRY(put(writer, writer->chunk, part));
    }
    return CLNET_OK;
}

static clnet_status put_all(cn_checkpoint_writer *writer, const cn_settings *settings,
                            cn_checkpoint_contents contents, void *context) {
    CN_TRY(put(writer, CN_CHECKPOINT_START, CN_CHECKPOINT_WORD));
    CN_TRY(put_number(writer, CN_CHECKPOINT_VERSION));
    for (int i = 0; settings && i < settings->list.count; i++) {
        CN_TRY(begin_record(writer, CN_RECORD_SETTING, settings->list.items[i].name));
        CN_TRY(put_text(writer, settings->list.items[i].value));
    }
    CN_TRY(contents(context, writer));
    CN_TRY(put(writer, CN_CHECKPOINT_END, CN_CHECKPOINT_WORD));
    CN_TRY(put_number(writer, (int64_t)writer->checksum));
    return cn_output_commit(&writer->output);
}

clnet_status cn_checkpoint_write(const char *path, const cn_settings *settings,
                                 cn_checkpoint_contents contents, void *context) {
    CN_TRY(cn_checkpoint_check_byte_order());
    if (settings && settings->failed)
        return CN_OUT_OF_MEMORY();
    cn_checkpoint_writer writer = {0};
    CN_TRY(cn_output_open(&writer.output, path));
    clnet_status status = put_all(&writer, settings, contents, context);
    cn_output_abandon(&writer.output);
    cn_arena_free(&writer.arena);
    return status;
}
