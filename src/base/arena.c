#include "base/arena.h"

#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Under AddressSanitizer each allocation is its own block, so that overruns are caught.
#if defined(__SANITIZE_ADDRESS__) || defined(CN_ARENA_SEPARATE_BLOCKS)
enum { BLOCK_BYTES = 0, ALIGNMENT = 1 };
#else
enum { BLOCK_BYTES = 64 * 1024, ALIGNMENT = alignof(max_align_t) };
#endif

struct cn_arena_block {
    struct cn_arena_block *next;
    size_t used;
    size_t capacity;
    alignas(max_align_t) unsigned char bytes[];
};

static struct cn_arena_block *add_block(cn_arena *arena, size_t bytes) {
    bool own_block = bytes > BLOCK_BYTES / 4;
    size_t capacity = own_block ? bytes : BLOCK_BYTES;
    struct cn_arena_block *block = calloc(1, sizeof *block + capacity);
    if (!block)
        return NULL;
    block->capacity = capacity;
    // A block that is full at once goes behind the first, which still has room.
    struct cn_arena_block **link =
        own_block && arena->blocks ? &arena->blocks->next : &arena->blocks;
    block->next = *link;
    *link = block;
    return block;
}

void *cn_arena_allocate(cn_arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    struct cn_arena_block *block = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX / 2) {
        bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        block = arena->blocks;
        if (!block || block->capacity - block->used < bytes)
            block = add_block(arena, bytes);
    }
    if (!block) {
        cn_error_set("out of host memory for %zu items of %zu bytes", count, size);
        return NULL;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

void *cn_arena_copy(cn_arena *arena, const void *data, size_t count, size_t size) {
    void *copy = cn_arena_allocate(arena, count, size);
    if (copy && count > 0)
        memcpy(copy, data, count * size);
    return copy;
}

char *cn_arena_string(cn_arena *arena, const char *text) {
    return cn_arena_copy(arena, text, strlen(text) + 1, 1);
}

char *cn_arena_format_list(cn_arena *arena, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    size_t bytes = length < 0 ? SIZE_MAX : (size_t)length + 1;
    char *text = cn_arena_allocate(arena, bytes, 1);
    if (text)
        (void)vsnprintf(text, bytes, format, arguments);
    return text;
}

char *cn_arena_format(cn_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = cn_arena_format_list(arena, format, arguments);
    va_end(arguments);
    return text;
}

void cn_arena_free(cn_arena *arena) {
    while (arena->blocks) {
        struct cn_arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}

bool cn_list_reserve(cn_arena *arena, void *items_address, int count, int *capacity, size_t size) {
    if (count < *capacity)
        return true;
    if (count > INT_MAX / 2) {
        cn_error_set("a list has grown past %d items", count);
        return false;
    }
    int larger = count ? 2 * count : 4;
    void *moved = cn_arena_allocate(arena, (size_t)larger, size);
    if (!moved)
        return false;
    void *items = NULL;
    memcpy(&items, items_address, sizeof items);
    if (count > 0)
        memcpy(moved, items, (size_t)count * size);
    memcpy(items_address, &moved, sizeof moved);
    *capacity = larger;
    return true;
}
