// Weights in a file beside the model. A model may come from anyone, so it reads no other folder.
#include "io/onnx_tensor.h"

#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LFS_POINTER_BYTES = 200 };

static const char *entry_of(const Onnx__TensorProto *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(cn_onnx_text(tensor->external_data[i]->key), key) == 0)
            return cn_onnx_text(tensor->external_data[i]->value);
    return NULL;
}

// Leaves `number` as it is where there is no such entry.
static clnet_status read_entry(const Onnx__TensorProto *tensor, const char *key, int64_t *number) {
    const char *text = entry_of(tensor, key);
    if (!text)
        return CLNET_OK;
    char *end = NULL;
    *number = strtoll(text, &end, 10);
    if (end == text || *end || *number < 0 || *number >= CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INPUT, "the %s \"%s\" is no count of bytes", key, text);
    return CLNET_OK;
}

static bool climbs_out(const char *location) {
    int depth = 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0)
            depth--;
        else if (length != 1 || *part != '.')
            depth++;
        part += length;
    }
    return *location == '/' || depth < 0;
}

// Neither path has links in it.
static bool lies_in(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (length == 1 || path[length] == '/');
}

// The model's folder is that of its name or, as in download caches, of the file that this links to.
static clnet_status resolve(const char *model_path, const char *location, char *found) {
    char path[PATH_MAX];
    char folder[PATH_MAX];
    if (!climbs_out(location)) {
        (void)snprintf(path, sizeof path, "%s", model_path);
        if (!realpath(dirname(path), folder))
            return CN_FAIL(CLNET_ERROR_INPUT, "cannot find the model's folder: %s",
                           cn_errno_phrase(errno).text);
        if (snprintf(path, sizeof path, "%s/%s", folder, location) >= (int)sizeof path)
            return CN_FAIL(CLNET_ERROR_INPUT, "the path is too long");
        if (!realpath(path, found))
            return CN_FAIL(CLNET_ERROR_INPUT, "cannot open it: %s; keep it beside the model",
                           cn_errno_phrase(errno).text);
        if (lies_in(found, folder) || (realpath(model_path, path) && lies_in(found, dirname(path))))
            return CLNET_OK;
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "it must be a relative path, and neither it nor a link may "
                                      "lead outside the model's folder");
}

static clnet_status read_part(cn_arena *arena, int descriptor, int64_t offset,
                              ProtobufCBinaryData *part) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode))
        return CN_FAIL(CLNET_ERROR_INPUT, "it is not a plain file");
    int64_t end = offset + (int64_t)part->len;
    if (end > facts.st_size)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it is truncated%s: it has %" PRId64 " bytes, not %" PRId64,
                       facts.st_size < LFS_POINTER_BYTES ? " or a Git LFS pointer" : "",
                       (int64_t)facts.st_size, end);
    part->data = cn_arena_allocate(arena, part->len, 1);
    if (!part->data)
        return CLNET_ERROR_MEMORY;
    return cn_file_read_at(descriptor, offset, part->data, part->len) == CLNET_OK
               ? CLNET_OK
               : CLNET_ERROR_INPUT;
}

static clnet_status read_from(cn_arena *arena, cn_onnx_files *files, const char *location,
                              Onnx__TensorProto *tensor, int64_t bytes) {
    int64_t offset = 0;
    int64_t length = bytes;
    char path[PATH_MAX];
    CN_TRY(read_entry(tensor, "offset", &offset));
    CN_TRY(read_entry(tensor, "length", &length));
    if (length != bytes)
        return CN_FAIL(CLNET_ERROR_INPUT, "the length is %" PRId64 ", but the shape takes %" PRId64,
                       length, bytes);
    CN_TRY(resolve(files->model, location, path));
    CN_TRY(cn_paths_add(&files->data, arena, path));
    // Opening a pipe would otherwise wait for a writer.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "cannot open it: %s", cn_errno_phrase(errno).text);
    tensor->raw_data.len = (size_t)bytes;
    clnet_status status = read_part(arena, descriptor, offset, &tensor->raw_data);
    (void)close(descriptor);
    return status;
}

clnet_status cn_onnx_read_external(cn_arena *arena, cn_onnx_files *files, Onnx__TensorProto *tensor,
                                   int64_t bytes) {
    const char *location = entry_of(tensor, "location");
    if (!location || !*location)
        return CN_FAIL(CLNET_ERROR_INPUT, "its external data has no location");
    CN_TRY(cn_error_at(read_from(arena, files, location, tensor, bytes), "external data \"%s\"",
                       location));
    tensor->has_raw_data = true;
    tensor->has_data_location = false;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__DEFAULT;
    tensor->n_external_data = 0;
    return CLNET_OK;
}
