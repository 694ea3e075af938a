// Changes one field of a protocol buffer, and then the lengths of the messages around it.
#include "fuzz/mutators.h"

#include "io/onnx_tensor.h"

#include <string.h>

enum { LONGEST_PAYLOAD = 1024, MOST_FIELDS = 256, DEEPEST = 12 };

typedef struct {
    uint64_t tag;
    fuzz_bytes whole;
    fuzz_bytes payload; // without its length
} field;

typedef struct {
    uint8_t *data;
    size_t size; // past `room` once something has not fitted
    size_t room;
} output;

static bool take_varint(const uint8_t **at, const uint8_t *end, uint64_t *number) {
    *number = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        *number |= (uint64_t)(**at & 0x7F) << shift;
        if (*(*at)++ < 0x80)
            return true;
    }
    return false;
}

static size_t list_fields(fuzz_bytes message, field fields[MOST_FIELDS]) {
    size_t count = 0;
    const uint8_t *end = message.data + message.size;
    for (const uint8_t *at = message.data; at < end && count < MOST_FIELDS; count++) {
        const uint8_t *start = at;
        uint64_t tag = 0;
        uint64_t length = 0;
        if (!take_varint(&at, end, &tag))
            break;
        if ((tag & 7) == PROTOBUF_C_WIRE_TYPE_32BIT)
            length = 4;
        else if ((tag & 7) == PROTOBUF_C_WIRE_TYPE_64BIT)
            length = 8;
        else if (!take_varint(&at, end, &length))
            break;
        length = (tag & 7) == PROTOBUF_C_WIRE_TYPE_VARINT ? 0 : length;
        if (length > (uint64_t)(end - at))
            break;
        fields[count] = (field){tag, {start, (size_t)(at - start) + length}, {at, length}};
        at += length;
    }
    return count;
}

static void put(output *out, const void *data, size_t size) {
    if (out->size + size <= out->room && size > 0)
        memcpy(out->data + out->size, data, size);
    out->size += size;
}

static void put_varint(output *out, uint64_t number) {
    for (bool more = true; more; number >>= 7) {
        more = number >= 0x80;
        put(out, &(uint8_t){(uint8_t)(number & 0x7F) | (more ? 0x80 : 0)}, 1);
    }
}

// Puts the length of all that was written from `start` on in front of it.
static void insert_length(output *out, size_t start) {
    uint8_t digits[10];
    output length = {digits, 0, sizeof digits};
    put_varint(&length, out->size - start);
    if (out->size + length.size <= out->room) {
        memmove(out->data + start + length.size, out->data + start, out->size - start);
        memcpy(out->data + start, digits, length.size);
    }
    out->size += length.size;
}

static void put_changed_bytes(output *out, fuzz_bytes old, bool is_text) {
    uint8_t bytes[LONGEST_PAYLOAD] = {0};
    size_t size = (size_t)cn_min((int64_t)old.size, LONGEST_PAYLOAD);
    memcpy(bytes, old.data, size);
    int64_t number = fuzz_integer();
    if (is_text)
        size = LLVMFuzzerMutate(bytes, size, LONGEST_PAYLOAD);
    else if (size >= sizeof number && fuzz_below(4))
        memcpy(bytes + fuzz_below(size / sizeof number) * sizeof number, &number, sizeof number);
    else if (size > 0)
        (void)LLVMFuzzerMutate(bytes, size, size);
    put(out, bytes, size);
}

// One of the fields with that tag, or an empty one.
static field any_with_tag(fuzz_bytes message, uint64_t tag) {
    field fields[MOST_FIELDS];
    field found = {.payload = {message.data, 0}};
    for (size_t i = 0, met = 0, count = list_fields(message, fields); i < count; i++)
        if (fields[i].tag == tag && fuzz_below(++met) == 0)
            found = fields[i];
    return found;
}

static const ProtobufCMessageDescriptor *message_type(const ProtobufCMessageDescriptor *outer,
                                                      uint64_t tag) {
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(outer, (unsigned)(tag >> 3));
    return known && known->type == PROTOBUF_C_TYPE_MESSAGE ? known->descriptor : NULL;
}

static void put_message(output *out, const ProtobufCMessageDescriptor *type, fuzz_bytes message,
                        fuzz_bytes donor, int depth);

static void put_changed_field(output *out, const ProtobufCMessageDescriptor *type, field old,
                              fuzz_bytes donor, int depth) {
    put_varint(out, old.tag);
    size_t start = out->size;
    bool has_length = (old.tag & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(type, (unsigned)(old.tag >> 3));
    if ((old.tag & 7) == PROTOBUF_C_WIRE_TYPE_VARINT)
        put_varint(out, (uint64_t)fuzz_integer());
    else if (has_length && message_type(type, old.tag) && depth < DEEPEST)
        put_message(out, message_type(type, old.tag), old.payload,
                    any_with_tag(donor, old.tag).payload, depth + 1);
    else
        put_changed_bytes(out, old.payload,
                          has_length && known && known->type == PROTOBUF_C_TYPE_STRING);
    if (has_length)
        insert_length(out, start);
}

static void put_message(output *out, const ProtobufCMessageDescriptor *type, fuzz_bytes message,
                        fuzz_bytes donor, int depth) {
    field fields[MOST_FIELDS];
    size_t count = list_fields(donor, fields);
    fuzz_bytes added = count ? fields[fuzz_below(count)].whole : (fuzz_bytes){0};
    count = list_fields(message, fields);
    field chosen = count ? fields[fuzz_below(count)] : (field){.whole = message};
    // Most of the meaning lies in the inner messages, and little in their names.
    for (int tries = depth ? 1 : 8; count && tries > 0 && !message_type(type, chosen.tag); tries--)
        chosen = fields[fuzz_below(count)];
    const uint8_t *after = chosen.whole.data + chosen.whole.size;
    put(out, message.data, (size_t)(chosen.whole.data - message.data));
    size_t action = count ? fuzz_below(message_type(type, chosen.tag) ? 24 : 7) : 1;
    if (action == 1) {
        put(out, chosen.whole.data, chosen.whole.size);
        put(out, added.data, added.size);
    } else if (action == 2) {
        fuzz_bytes other = any_with_tag(donor, chosen.tag).whole;
        put(out, other.data, other.size);
    } else if (action > 2) {
        put_changed_field(out, type, chosen, donor, depth);
    }
    put(out, after, (size_t)(message.data + message.size - after));
}

size_t fuzz_mutate_onnx(fuzz_bytes input, fuzz_bytes donor, uint8_t *out, size_t room) {
    output written = {.room = room};
    written.data = out;
    put_message(&written, &onnx__model_proto__descriptor, input, donor, 0);
    return written.size <= room ? written.size : 0;
}
