#include "fuzz/mutators.h"

#include "base/numbers.h"

#include <jansson.h>
#include <string.h>

enum { LONGEST_TEXT = 1024 };

// A member of an object or a list.
typedef struct {
    const char *key; // NULL in a list
    size_t index;
    json_t *value; // NULL if there are no members
} member;

static member any_member(json_t *json) {
    if (json_array_size(json) > 0) {
        size_t index = fuzz_below(json_array_size(json));
        return (member){NULL, index, json_array_get(json, index)};
    }
    void *at = json_object_iter(json);
    for (size_t skipped = fuzz_below(json_object_size(json)); skipped > 0; skipped--)
        at = json_object_iter_next(json, at);
    return (member){json_object_iter_key(at), 0, json_object_iter_value(at)};
}

static json_t *any_value_in(json_t *json) {
    for (json_t *inner; fuzz_below(8) && (inner = any_member(json).value);)
        json = inner;
    return json_deep_copy(json);
}

static json_t *changed(json_t *value, json_t *root) {
    static const double reals[] = {0.5, -0.5, 1e-3, 1e-9, 1e-40, 5e-324, 1e30, 1e39, 1e308, -1e308};
    if (fuzz_below(6) == 0)
        return fuzz_below(8) ? any_value_in(root) : json_null();
    if (json_is_boolean(value))
        return json_boolean(json_is_false(value));
    if (!json_is_string(value))
        return fuzz_below(3) ? json_integer(fuzz_integer())
                             : json_real(reals[fuzz_below(CN_COUNT(reals))]);
    uint8_t text[LONGEST_TEXT];
    size_t length = (size_t)cn_min((int64_t)json_string_length(value), LONGEST_TEXT);
    memcpy(text, json_string_value(value), length);
    return json_stringn((char *)text, LLVMFuzzerMutate(text, length, LONGEST_TEXT));
}

static void put(json_t *json, member place, json_t *value) {
    if (place.key)
        (void)json_object_set_new(json, place.key, value);
    else
        (void)json_array_set_new(json, place.index, value);
}

static void change(json_t *json, json_t *root) {
    member place = any_member(json);
    if (!place.value)
        return;
    if (any_member(place.value).value && fuzz_below(10))
        change(place.value, root);
    else if (fuzz_below(6))
        put(json, place, changed(place.value, root));
    else if (place.key)
        (void)json_object_del(json, place.key);
    else if (fuzz_below(2))
        (void)json_array_remove(json, place.index);
    else
        (void)json_array_append_new(json, json_deep_copy(place.value));
}

// Goes down both alike, so that a layer lands among layers, and its key in a layer.
static void graft(json_t *json, json_t *donor) {
    member given = any_member(donor);
    json_t *own = given.key ? json_object_get(json, given.key) : any_member(json).value;
    if (own && any_member(given.value).value && json_typeof(own) == json_typeof(given.value) &&
        fuzz_below(4))
        graft(own, given.value);
    else if (given.key)
        put(json, given, json_deep_copy(given.value));
    else
        (void)json_array_insert_new(json, fuzz_below(json_array_size(json) + 1),
                                    json_deep_copy(given.value));
}

size_t fuzz_mutate_json(fuzz_bytes input, fuzz_bytes donor, uint8_t *out, size_t room) {
    json_t *root = json_loadb((const char *)input.data, input.size, 0, NULL);
    if (!root)
        return 0;
    if (donor.data == input.data) {
        change(root, root);
    } else {
        json_t *other = json_loadb((const char *)donor.data, donor.size, 0, NULL);
        graft(root, other);
        json_decref(other);
    }
    size_t size = json_dumpb(root, (char *)out, room, JSON_COMPACT);
    json_decref(root);
    return size <= room ? size : 0;
}
