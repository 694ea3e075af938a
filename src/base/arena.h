// Memory that is owned by a parent and freed all at once, and lists that grow in it.
#ifndef CN_BASE_ARENA_H
#define CN_BASE_ARENA_H

#include "base/error.h"

// Starts as {0}.
typedef struct {
    struct cn_arena_block *blocks;
} cn_arena;

// Zeroed memory. On failure these return NULL with the error set; the status is CLNET_ERROR_MEMORY.
void *cn_arena_allocate(cn_arena *arena, size_t count, size_t size);
void *cn_arena_copy(cn_arena *arena, const void *data, size_t count, size_t size);
char *cn_arena_string(cn_arena *arena, const char *text);
char *cn_arena_format(cn_arena *arena, const char *format, ...) CN_PRINTF(2);
char *cn_arena_format_list(cn_arena *arena, const char *format, va_list arguments);

void cn_arena_free(cn_arena *arena);

#define CN_NEW(arena, type, count) ((type *)cn_arena_allocate(arena, (size_t)(count), sizeof(type)))

// A list starts as {0}. Pushing may move its items.
#define CN_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        int count;                                                                                 \
        int capacity;                                                                              \
    }

typedef CN_LIST(int) cn_ints;
typedef CN_LIST(const char *) cn_names;

// Appends an item, and yields a status.
#define CN_PUSH(arena, list, ...)                                                                  \
    (cn_list_reserve(arena, &(list).items, (list).count, &(list).capacity,                         \
                     sizeof(__typeof__(*(list).items)))                                            \
         ? ((list).items[(list).count] = (__VA_ARGS__), (list).count++, CLNET_OK)                  \
         : CLNET_ERROR_MEMORY)

// Loops over a list, with `item` pointing at each in turn.
#define CN_EACH(item, list)                                                                        \
    for (__typeof__(*(list).items) *(item) = (list).items;                                         \
         (item) && (item) < (list).items + (list).count; (item)++)

bool cn_list_reserve(cn_arena *arena, void *items_address, int count, int *capacity, size_t size);

#endif
