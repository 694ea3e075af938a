// What jobs share: the settings that a resumed run must keep, how it starts, and when it saves.
#include "base/clock.h"
#include "base/warning.h"
#include "io/checkpoint_format.h"
#include "io/file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#define DIGEST "digest:"

static const double default_seconds_between_saves = 60;
static const double least_runs_for_each_save = 20; // so that saving takes at most 5% of the time

void cn_settings_add(cn_settings *settings, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cn_setting added = {cn_arena_string(&settings->arena, name),
                        cn_arena_format_list(&settings->arena, format, arguments)};
    va_end(arguments);
    if (!added.name || !added.value || CN_PUSH(&settings->arena, settings->list, added) != CLNET_OK)
        settings->failed = true;
}

void cn_settings_add_number(cn_settings *settings, const char *name, double number) {
    // The caller's locale must not decide whether a run can go on.
    cn_settings_add(settings, name, "%s", cn_number_phrase(number).text);
}

void cn_settings_add_digest(cn_settings *settings, const char *name, uint64_t digest) {
    cn_settings_add(settings, name, DIGEST "%016" PRIx64, digest);
}

uint64_t cn_digest(uint64_t so_far, const void *data, size_t bytes) {
    return XXH3_64bits_withSeed(data, bytes, so_far);
}

void cn_settings_free(cn_settings *settings) {
    cn_arena_free(&settings->arena);
    *settings = (cn_settings){0};
}

static bool is_digest(const char *value) {
    return value && strncmp(value, DIGEST, strlen(DIGEST)) == 0;
}

// Either value may be NULL, for a setting that one side lacks.
static clnet_status refuse(const char *name, const char *saved, const char *now) {
    if (is_digest(saved) || is_digest(now))
        cn_error_set("%s %s", name,
                     !saved ? "has been added"
                     : now  ? "has changed"
                            : "has been removed");
    else
        cn_error_set("%s was %s and is now %s", name, saved ? saved : "not set",
                     now ? now : "not set");
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "cannot resume, since %s; undo that, or start afresh without resuming",
                   clnet_last_error());
}

// Names the first difference, so jobs put first the settings that explain most.
static clnet_status compare(cn_checkpoint *file, const cn_settings *settings) {
    cn_index names = {0};
    bool *met = CN_NEW(&file->arena, bool, file->settings.count + 1);
    if (!met)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < file->settings.count; i++) {
        const char *name = file->settings.items[i].name;
        if (cn_index_find(&names, name, strlen(name)) < 0)
            CN_TRY(cn_index_add(&names, &file->arena, name, strlen(name), i));
    }
    CN_EACH (now, settings->list) {
        int index = cn_index_find(&names, now->name, strlen(now->name));
        const char *saved = index < 0 ? NULL : file->settings.items[index].value;
        if (!saved || strcmp(saved, now->value) != 0)
            return refuse(now->name, saved, now->value);
        met[index] = true;
    }
    for (int i = 0; i < file->settings.count; i++)
        if (!met[i])
            return refuse(file->settings.items[i].name, file->settings.items[i].value, NULL);
    return CLNET_OK;
}

clnet_status cn_checkpoint_prepare(const char *path, bool resume, const cn_settings *settings,
                                   cn_checkpoint **checkpoint) {
    *checkpoint = NULL;
    if (!path)
        return resume ? CN_FAIL(CLNET_ERROR_INPUT, "resuming needs the path of a checkpoint")
                      : CLNET_OK;
    if (settings->failed)
        return CN_OUT_OF_MEMORY();
    CN_TRY(cn_checkpoint_check_byte_order());
    CN_TRY(cn_output_check(path));
    struct stat facts;
    bool exists = stat(path, &facts) == 0;
    if (resume && !exists)
        cn_warn("%s: there is no checkpoint yet, so the run starts from the beginning", path);
    if (!resume && exists && facts.st_size > 0)
        cn_warn("%s: this run does not resume, so its first checkpoint will replace the file",
                path);
    if (!resume || !exists)
        return CLNET_OK;
    cn_checkpoint *file = NULL;
    CN_TRY(cn_checkpoint_open(path, &file));
    clnet_status status = cn_error_at(compare(file, settings), "%s", path);
    if (status == CLNET_OK)
        *checkpoint = file;
    else
        cn_checkpoint_close(file);
    return status;
}

void cn_checkpoint_schedule(cn_checkpoint_timer *timer, double every, double save_seconds) {
    timer->due = cn_clock_seconds() + (every > 0 ? every
                                                 : fmax(default_seconds_between_saves,
                                                        least_runs_for_each_save * save_seconds));
}

bool cn_checkpoint_is_due(const cn_checkpoint_timer *timer) {
    return cn_clock_seconds() >= timer->due;
}
