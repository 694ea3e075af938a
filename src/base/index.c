#include "base/index.h"

#include <string.h>
#include <xxhash.h>

struct cn_index_slot {
    const void *key; // NULL in an empty slot
    size_t bytes;
    uint64_t hash;
    int number;
};

// The slot that holds the key, or the empty one where it belongs.
static struct cn_index_slot *locate(const cn_index *index, const struct cn_index_slot *wanted) {
    for (size_t at = wanted->hash;; at++) {
        struct cn_index_slot *slot = &index->slots[at & (index->capacity - 1)];
        if (!slot->key || (slot->hash == wanted->hash && slot->bytes == wanted->bytes &&
                           memcmp(slot->key, wanted->key, slot->bytes) == 0))
            return slot;
    }
}

int cn_index_find(const cn_index *index, const void *key, size_t bytes) {
    if (index->count == 0)
        return -1;
    const struct cn_index_slot *slot =
        locate(index, &(struct cn_index_slot){key, bytes, XXH3_64bits(key, bytes), 0});
    return slot->key ? slot->number : -1;
}

static clnet_status grow(cn_index *index, cn_arena *arena) {
    cn_index larger = {.capacity = index->capacity ? 2 * index->capacity : 16,
                       .count = index->count};
    larger.slots = CN_NEW(arena, struct cn_index_slot, larger.capacity);
    if (!larger.slots)
        return CLNET_ERROR_MEMORY;
    for (size_t i = 0; i < index->capacity; i++)
        if (index->slots[i].key)
            *locate(&larger, &index->slots[i]) = index->slots[i];
    *index = larger;
    return CLNET_OK;
}

clnet_status cn_index_add(cn_index *index, cn_arena *arena, const void *key, size_t bytes,
                          int number) {
    if (2 * index->count >= index->capacity)
        CN_TRY(grow(index, arena));
    struct cn_index_slot slot = {cn_arena_copy(arena, key, bytes, 1), bytes,
                                 XXH3_64bits(key, bytes), number};
    if (!slot.key)
        return CLNET_ERROR_MEMORY;
    *locate(index, &slot) = slot;
    index->count++;
    return CLNET_OK;
}
