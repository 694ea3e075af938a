#include "runtime/tune_store.h"

#include "base/numbers.h"
#include "base/plain_locale.h"
#include "base/printable.h"
#include "base/warning.h"
#include "io/file.h"
#include "runtime/program_cache.h"

#include <fcntl.h>
#include <jansson.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 4096 };

const cn_tunable_facts cn_tunables[CN_TUNABLE_COUNT] = {
    [CN_TILE_ROWS] = {"tile_rows", "rows of a product that a work-item holds", 1, 16, true},
    [CN_TILE_COLUMNS] = {"tile_columns", "its columns; in the CPU shape, vectors", 1, 16, true},
    [CN_LAUNCH_SECONDS] = {"launch_seconds", "one launch across the device", 1e-7, 0.1, false},
    [CN_BARRIER_SECONDS] = {"barrier_seconds", "one barrier within a launch", 0, 0.01, false},
    [CN_UNIT_RATE] = {"unit_rate", "operations a second on one compute unit", 1e5, 1e13, false},
    [CN_CLBLAST_FROM] = {"clblast_from", "multiplications from which CLBlast wins", 0, 0x1p50,
                         true},
};

double cn_tunable_value(const cn_target *target, cn_tunable which) {
    const double values[CN_TUNABLE_COUNT] = {[CN_TILE_ROWS] = cn_largest_tile(target).rows,
                                             [CN_TILE_COLUMNS] = cn_largest_tile(target).columns,
                                             [CN_LAUNCH_SECONDS] = target->launch_seconds,
                                             [CN_BARRIER_SECONDS] = target->barrier_seconds,
                                             [CN_UNIT_RATE] = target->unit_rate,
                                             [CN_CLBLAST_FROM] = (double)target->clblast_from};
    return values[which];
}

static bool is_same_tile(cn_product_tile a, cn_product_tile b) {
    return a.rows == b.rows && a.columns == b.columns;
}

int cn_tiles_to_try(const cn_target *target, cn_product_tile tiles[CN_MOST_TILES]) {
    // For 16 and for 32 registers, since the vectors' width does not always tell which a CPU has.
    static const cn_product_tile for_cpu[] = {{6, 2}, {4, 3}, {6, 4}, {8, 3}, {12, 2}, {4, 6}};
    // The largest takes 16 KiB of local memory, of the 32 that OpenCL promises.
    static const cn_product_tile for_gpu[] = {{2, 2}, {4, 4}, {8, 4}, {4, 8}, {8, 8}};
    bool on_cpu = target->shape == CN_CPU_SHAPE;
    const cn_product_tile *others = on_cpu ? for_cpu : for_gpu;
    int count = 0;
    tiles[count++] = cn_largest_tile(target);
    for (int i = 0; i < (on_cpu ? CN_COUNT(for_cpu) : CN_COUNT(for_gpu)); i++)
        if (!is_same_tile(others[i], tiles[0]))
            tiles[count++] = others[i];
    return count;
}

clnet_status cn_tuning_path(const char *identity, const cn_target *untuned, char **path) {
    // Another release counts work differently, and on other cores a launch pays at another size.
    cn_phrase planner =
        cn_phrase_of("%s %d %d %d %d", clnet_version(), (int)untuned->shape, untuned->compute_units,
                     untuned->vector_width, untuned->group_size);
    cn_cache_key key = cn_cache_key_of(identity, planner.text, "");
    clnet_status status = cn_cache_path(&key, ".tuning.json", path);
    if (status == CLNET_ERROR_IO)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s, so a tuning has no folder; set CLNET_CACHE_DIR",
                       clnet_last_error());
    return status;
}

// ---- Reading

static clnet_status read_value(const char *name, const json_t *json, double *values) {
    int which = 0;
    while (which < CN_TUNABLE_COUNT && strcmp(name, cn_tunables[which].name) != 0)
        which++;
    if (which == CN_TUNABLE_COUNT)
        return CN_FAIL(CLNET_ERROR_INPUT, "there is no constant \"%s\"",
                       cn_printable(name, 40).text);
    const cn_tunable_facts *facts = &cn_tunables[which];
    double value = json_is_number(json) ? json_number_value(json) : NAN;
    if (!(value >= facts->least && value <= facts->most) || (facts->whole && value != floor(value)))
        return CN_FAIL(CLNET_ERROR_INPUT, "%s must be a %snumber from %s to %s", name,
                       facts->whole ? "whole " : "", cn_digits_phrase(facts->least, 3).text,
                       cn_digits_phrase(facts->most, 3).text);
    values[which] = value;
    return CLNET_OK;
}

static clnet_status read_constants(json_t *constants, cn_target *target) {
    if (json_object_size(constants) == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has no \"constants\"");
    double values[CN_TUNABLE_COUNT];
    for (cn_tunable which = 0; which < CN_TUNABLE_COUNT; which++)
        values[which] = cn_tunable_value(target, which);
    for (void *at = json_object_iter(constants); at; at = json_object_iter_next(constants, at))
        CN_TRY(read_value(json_object_iter_key(at), json_object_iter_value(at), values));

    // Only these tiles are tested.
    cn_product_tile tile = {(int)values[CN_TILE_ROWS], (int)values[CN_TILE_COLUMNS]};
    cn_product_tile tiles[CN_MOST_TILES];
    bool is_known = false;
    for (int i = cn_tiles_to_try(target, tiles) - 1; i >= 0; i--)
        is_known |= is_same_tile(tile, tiles[i]);
    if (!is_known)
        return CN_FAIL(CLNET_ERROR_INPUT, "this kernel shape has no tile of %d by %d", tile.rows,
                       tile.columns);
    target->tile = tile;
    target->launch_seconds = values[CN_LAUNCH_SECONDS];
    target->barrier_seconds = values[CN_BARRIER_SECONDS];
    target->unit_rate = values[CN_UNIT_RATE];
    target->clblast_from = (int64_t)values[CN_CLBLAST_FROM];
    target->tuned = true;
    return CLNET_OK;
}

static clnet_status read_file(int descriptor, cn_target *target) {
    struct stat file;
    if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size > LARGEST_FILE)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is not a small plain file");
    char text[LARGEST_FILE];
    CN_TRY(cn_file_read_at(descriptor, 0, text, (size_t)file.st_size));
    const char *start = text;
    if (file.st_size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) // as some editors save it
        start += 3;
    locale_t own = (locale_t)0;
    CN_TRY(cn_plain_locale_begin(&own));
    json_error_t error;
    json_t *root =
        json_loadb(start, (size_t)(text + file.st_size - start), JSON_REJECT_DUPLICATES, &error);
    cn_plain_locale_end(own);
    if (!root)
        return CN_FAIL(CLNET_ERROR_INPUT, "line %d: %s", error.line,
                       cn_printable(error.text, 160).text);
    clnet_status status = read_constants(json_object_get(root, "constants"), target);
    json_decref(root);
    return status;
}

// One job describes its device many times.
static void warn_once(const char *path) {
    static _Atomic uint64_t latest;
    cn_cache_key key = cn_cache_key_of(path, clnet_last_error(), "");
    uint64_t mark = 0;
    memcpy(&mark, key.bytes, sizeof mark);
    if (atomic_exchange(&latest, mark) != mark)
        cn_warn("the tuning in %s cannot be used (%s), so the defaults are; clnet-run tune "
                "replaces it, and with --forget removes it",
                path, clnet_last_error());
}

void cn_tuning_apply(const char *identity, cn_target *target) {
    char *path = NULL;
    if (cn_cache_is_off() || cn_tuning_path(identity, target, &path) != CLNET_OK)
        return;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    clnet_status status = CLNET_OK;
    if (descriptor >= 0) {
        status = read_file(descriptor, target);
        (void)close(descriptor);
    } else if (access(path, F_OK) == 0) {
        status = CN_FAIL(CLNET_ERROR_IO, "it may not be read");
    }
    if (status != CLNET_OK)
        warn_once(path);
    free(path);
}

// ---- Writing

static clnet_status write_file(const char *path, const cn_target *untuned, const cn_target *tuned) {
    cn_text text = {0};
    int count = 0;
    cn_text_add(&text, "{\"constants\": {");
    for (cn_tunable which = 0; which < CN_TUNABLE_COUNT; which++) {
        double value = cn_tunable_value(tuned, which);
        if (value != cn_tunable_value(untuned, which))
            cn_text_add(&text, "%s\n  \"%s\": %s", count++ ? "," : "", cn_tunables[which].name,
                        cn_number_phrase(value).text);
    }
    cn_text_add(&text, "\n}}\n");
    char *bytes = NULL;
    CN_TRY(cn_text_finish(&text, &bytes));
    clnet_status status = CLNET_OK;
    if (count > 0)
        status = cn_output_replace(path, bytes, strlen(bytes));
    else if (unlink(path) != 0 && errno != ENOENT && errno != ENOTDIR)
        status =
            CN_FAIL(CLNET_ERROR_IO, "%s: cannot remove it: %s", path, cn_errno_phrase(errno).text);
    free(bytes);
    return status;
}

clnet_status cn_tuning_store(const char *identity, const cn_target *untuned,
                             const cn_target *tuned) {
    char *path = NULL;
    CN_TRY(cn_tuning_path(identity, untuned, &path));
    clnet_status status = write_file(path, untuned, tuned);
    free(path);
    return status;
}
