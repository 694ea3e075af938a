// What a table's columns and classes are called. A model keeps that of the data it was trained on.
#ifndef CN_FRONT_LEGEND_H
#define CN_FRONT_LEGEND_H

#include "base/arena.h"

// All texts are UTF-8. Starts as {0}, which names nothing.
typedef struct {
    cn_names features;    // by input; none for a table with no header
    const char *target;   // or NULL
    cn_names classes;     // by class number; none for targets that are plain numbers
    int64_t target_place; // among the features, from 1, for a table with no header; 0 if unknown
} cn_legend;

clnet_status cn_legend_copy(cn_arena *arena, const cn_legend *legend, cn_legend *copy);

// NULL if there is no such class.
static inline const char *cn_legend_class(const cn_legend *legend, int index) {
    return index >= 0 && index < legend->classes.count ? legend->classes.items[index] : NULL;
}

// `own`, with whatever it lacks from `other`. It shares their memory.
cn_legend cn_legend_joined(const cn_legend *own, const cn_legend *other);

// Fails unless the names are UTF-8 and distinct.
clnet_status cn_class_names_check(const cn_names *classes);

#endif
