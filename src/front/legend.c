#include "front/legend.h"

#include "base/index.h"
#include "base/printable.h"

#include <string.h>

static clnet_status copy_names(cn_arena *arena, const cn_names *names, cn_names *copy) {
    CN_EACH (name, *names) {
        const char *text = cn_arena_string(arena, *name);
        CN_TRY(text ? CN_PUSH(arena, *copy, text) : CLNET_ERROR_MEMORY);
    }
    return CLNET_OK;
}

clnet_status cn_legend_copy(cn_arena *arena, const cn_legend *legend, cn_legend *copy) {
    cn_legend made = {.target = legend->target ? cn_arena_string(arena, legend->target) : NULL,
                      .target_place = legend->target_place};
    if (legend->target && !made.target)
        return CLNET_ERROR_MEMORY;
    CN_TRY(copy_names(arena, &legend->features, &made.features));
    CN_TRY(copy_names(arena, &legend->classes, &made.classes));
    *copy = made;
    return CLNET_OK;
}

cn_legend cn_legend_joined(const cn_legend *own, const cn_legend *other) {
    return (cn_legend){own->features.count > 0 ? own->features : other->features,
                       own->target ? own->target : other->target,
                       own->classes.count > 0 ? own->classes : other->classes,
                       own->target_place > 0 ? own->target_place : other->target_place};
}

static clnet_status check_class_name(const char *name, int number, cn_index *seen,
                                     cn_arena *arena) {
    size_t bytes = name != NULL;
    uint32_t code = 1;
    for (const char *at = name; bytes > 0 && code != 0; at += bytes)
        bytes = cn_utf8_character(at, &code);
    if (!name || bytes == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the name of class %d is not text in UTF-8", number);
    if (cn_index_find(seen, name, strlen(name)) >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "two classes are called \"%s\"",
                       cn_printable(name, 60).text);
    return cn_index_add(seen, arena, name, strlen(name), number);
}

clnet_status cn_class_names_check(const cn_names *classes) {
    cn_arena arena = {0};
    cn_index seen = {0};
    clnet_status status = CLNET_OK;
    for (int i = 0; i < classes->count && status == CLNET_OK; i++)
        status = check_class_name(classes->items[i], i, &seen, &arena);
    cn_arena_free(&arena);
    return status;
}
