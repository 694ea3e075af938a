// A hash table from keys of any bytes to numbers.
#ifndef CN_BASE_INDEX_H
#define CN_BASE_INDEX_H

#include "base/arena.h"

// Starts as {0}.
typedef struct {
    struct cn_index_slot *slots;
    size_t capacity;
    size_t count;
} cn_index;

// The number stored under the key, or -1.
int cn_index_find(const cn_index *index, const void *key, size_t bytes);

// Stores a number under a copy of a key that is not there yet.
clnet_status cn_index_add(cn_index *index, cn_arena *arena, const void *key, size_t bytes,
                          int number);

#endif
