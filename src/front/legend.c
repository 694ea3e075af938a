#include "front/legend.h"

static clnet_status copy_names(cn_arena *arena, const cn_names *names, cn_names *copy) {
    CN_EACH (name, *names) {
        const char *text = cn_arena_string(arena, *name);
        CN_TRY(text ? CN_PUSH(arena, *copy, text) : CLNET_ERROR_MEMORY);
    }
    return CLNET_OK;
}

clnet_status cn_legend_copy(cn_arena *arena, const cn_legend *legend, cn_legend *copy) {
    cn_legend made = {.target = legend->target ? cn_arena_string(arena, legend->target) : NULL};
    if (legend->target && !made.target)
        return CLNET_ERROR_MEMORY;
    CN_TRY(copy_names(arena, &legend->features, &made.features));
    CN_TRY(copy_names(arena, &legend->classes, &made.classes));
    *copy = made;
    return CLNET_OK;
}
