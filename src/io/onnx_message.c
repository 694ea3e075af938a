// Reads a protocol buffer. protobuf-c recurses and gives no cause for a failure, so the bytes are
// walked first.
#include "io/onnx.h"

#include "io/file.h"
#include "io/onnx_tensor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define LFS_POINTER "version https://git-lfs"

typedef struct {
    uint8_t *data;
    size_t count;
} file_bytes;

static clnet_status fail_too_long(void) {
    return CN_FAIL(CLNET_ERROR_INPUT, "it is over 2 GiB, which no ONNX file can be; export the "
                                      "weights as external data");
}

// The size is only a first guess, since a pipe has none.
static clnet_status read_stream(FILE *stream, file_bytes *bytes) {
    struct stat facts;
    size_t room = fstat(fileno(stream), &facts) == 0 ? (size_t)facts.st_size : 0;
    while (room <= CN_ONNX_MOST_BYTES) {
        room = (size_t)cn_min(cn_max((int64_t)room, 2 * (int64_t)bytes->count), INT32_MAX) + 1;
        uint8_t *larger = realloc(bytes->data, room);
        if (!larger)
            return CN_OUT_OF_MEMORY();
        bytes->data = larger;
        bytes->count += fread(larger + bytes->count, 1, room - bytes->count, stream);
        if (ferror(stream))
            return CN_FAIL(CLNET_ERROR_INPUT, "cannot read it: %s", cn_errno_phrase(errno).text);
        if (bytes->count < room)
            return CLNET_OK;
    }
    return fail_too_long();
}

// Each of these leaves `at` past `end` if the bytes run out.
static uint64_t take_varint(const uint8_t *data, size_t *at, size_t end) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = data[(*at)++];
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    *at = end + 1;
    return 0;
}

// The length of what follows a field's head, or UINT64_MAX for no known wire type.
static uint64_t take_length(const uint8_t *data, size_t *at, size_t end, uint64_t tag) {
    switch (tag >> 3 == 0 || tag > UINT32_MAX ? UINT64_MAX : tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT: (void)take_varint(data, at, end); return 0;
    case PROTOBUF_C_WIRE_TYPE_64BIT: return 8;
    case PROTOBUF_C_WIRE_TYPE_32BIT: return 4;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED: return take_varint(data, at, end);
    default: return UINT64_MAX;
    }
}

static clnet_status walk(const file_bytes *bytes, const ProtobufCMessageDescriptor *root) {
    struct {
        const ProtobufCMessageDescriptor *descriptor;
        size_t end;
    } open[CN_ONNX_MOST_NESTING] = {{root, bytes->count}};
    int depth = 0;
    int messages = 0;
    for (size_t at = 0; at < bytes->count;) {
        while (depth > 0 && at == open[depth].end)
            depth--;
        size_t start = at;
        size_t end = open[depth].end;
        uint64_t tag = take_varint(bytes->data, &at, end);
        uint64_t length = at > end ? 0 : take_length(bytes->data, &at, end, tag);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(open[depth].descriptor, (unsigned)(tag >> 3));
        bool overruns = at > end || length > end - at;
        if (overruns && depth == 0 && length != UINT64_MAX && (field || at > end))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "it is truncated, or is not ONNX: it ends after %zu bytes, inside the "
                           "field that starts at byte %zu",
                           end, start);
        if (overruns)
            return CN_FAIL(CLNET_ERROR_INPUT, "it is not ONNX, or is damaged at byte %zu", start);
        if (!field || field->type != PROTOBUF_C_TYPE_MESSAGE ||
            (tag & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
            at += length;
            continue;
        }
        if (++depth == CN_ONNX_MOST_NESTING)
            return CN_FAIL(CLNET_ERROR_INPUT, "its messages nest more than %d deep, at byte %zu",
                           CN_ONNX_MOST_NESTING, start);
        // An empty one takes two bytes here, and hundreds in memory.
        if (++messages > CN_ONNX_MOST_MESSAGES)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "it has more than %d messages, such as nodes and attributes",
                           CN_ONNX_MOST_MESSAGES);
        open[depth].descriptor = field->descriptor;
        open[depth].end = at + length;
    }
    return CLNET_OK;
}

typedef struct {
    cn_arena *arena;
    bool ran_out;
} memory_source;

static void *allocate(void *context, size_t bytes) {
    memory_source *source = context;
    void *memory = cn_arena_allocate(source->arena, bytes, 1);
    source->ran_out = source->ran_out || !memory;
    return memory;
}

static void leave_to_arena(void *context, void *memory) {
    (void)context;
    (void)memory;
}

static clnet_status unpack(cn_arena *arena, const file_bytes *bytes,
                           const ProtobufCMessageDescriptor *descriptor, void *message) {
    if (bytes->count == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is empty");
    if (bytes->count >= strlen(LFS_POINTER) &&
        memcmp(bytes->data, LFS_POINTER, strlen(LFS_POINTER)) == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it is a Git LFS pointer, not the model; fetch that with `git lfs pull`");
    CN_TRY(walk(bytes, descriptor));
    memory_source source = {arena, false};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &source};
    void *unpacked = protobuf_c_message_unpack(descriptor, &allocator, bytes->count, bytes->data);
    memcpy(message, &unpacked, sizeof unpacked);
    if (source.ran_out)
        return CLNET_ERROR_MEMORY;
    return unpacked ? CLNET_OK
                    : CN_FAIL(CLNET_ERROR_INPUT,
                              "it is not ONNX, or is damaged: a field has the wrong encoding");
}

clnet_status cn_onnx_read_message(cn_arena *arena, const char *path,
                                  const ProtobufCMessageDescriptor *descriptor, void *message) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return CN_FAIL(cn_errno_status(CLNET_ERROR_INPUT), "cannot open it: %s",
                       cn_errno_phrase(errno).text);
    file_bytes bytes = {0};
    clnet_status status = read_stream(stream, &bytes);
    (void)fclose(stream);
    if (status == CLNET_OK)
        status = unpack(arena, &bytes, descriptor, message);
    free(bytes.data);
    return status;
}

bool cn_onnx_recognise(const char *path) {
    const char *extension = path ? strrchr(path, '.') : NULL;
    if (extension && cn_same_but_for_case(extension, ".onnx"))
        return true;
    // A look into a pipe would take its bytes away.
    struct stat facts;
    FILE *stream =
        path && stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "rbe") : NULL;
    if (!stream)
        return false;
    // Every writer starts with field 1, the IR version, and no text starts with that byte.
    bool starts_with_version = fgetc(stream) == (1 << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
    (void)fclose(stream);
    return starts_with_version;
}
