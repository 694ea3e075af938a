// The constants that may be measured on a device, and the file in the cache folder that keeps them.
#ifndef CN_RUNTIME_TUNE_STORE_H
#define CN_RUNTIME_TUNE_STORE_H

#include "base/error.h"
#include "plan/target.h"

typedef enum {
    CN_TILE_ROWS,
    CN_TILE_COLUMNS,
    CN_LAUNCH_SECONDS,
    CN_BARRIER_SECONDS,
    CN_UNIT_RATE,
    CN_CLBLAST_FROM,
    CN_TUNABLE_COUNT
} cn_tunable;

typedef struct {
    const char *name;
    const char *meaning;
    double least; // any value in range gives right results, if not quick ones
    double most;
    bool whole;
} cn_tunable_facts;

extern const cn_tunable_facts cn_tunables[CN_TUNABLE_COUNT];

double cn_tunable_value(const cn_target *target, cn_tunable which);

enum { CN_MOST_TILES = 8 };

// The tiles that may be chosen in the target's shape, the usual one first. Returns how many.
int cn_tiles_to_try(const cn_target *target, cn_product_tile tiles[CN_MOST_TILES]);

// Each of these takes a device's identity and its untuned target, which together are the key.

clnet_status cn_tuning_path(const char *identity, const cn_target *untuned, char **path);

// Changes the target to what is stored. A file that cannot be used is only a warning.
void cn_tuning_apply(const char *identity, cn_target *target);

// Stores the constants that differ, or removes the file if none does.
clnet_status cn_tuning_store(const char *identity, const cn_target *untuned,
                             const cn_target *tuned);

#endif
