// Checkpoint files: named settings and named arrays. docs/checkpoints.md has the format.
#ifndef CN_IO_CHECKPOINT_H
#define CN_IO_CHECKPOINT_H

#include "io/npz.h"

// ---- Settings: what a run must keep the same to go on from a checkpoint

typedef struct {
    const char *name; // as messages say it: "the learning rate"
    const char *value;
} cn_setting;

// Starts as {0}. A failed allocation is kept, and whatever takes the settings reports it.
typedef struct {
    cn_arena arena;
    CN_LIST(cn_setting) list;
    bool failed;
} cn_settings;

// Names are unique, and permanent. A setting that only one side has is a difference, so leave out
// one that a later release adds while it has its default.
void cn_settings_add(cn_settings *settings, const char *name, const char *format, ...) CN_PRINTF(3);

// With the fewest digits that tell it from every other number.
void cn_settings_add_number(cn_settings *settings, const char *name, double number);

// For what is too long to show, such as a data set: a message says only that it has changed.
// Chain pieces with cn_digest, from 0.
void cn_settings_add_digest(cn_settings *settings, const char *name, uint64_t digest);
uint64_t cn_digest(uint64_t so_far, const void *data, size_t bytes);

void cn_settings_free(cn_settings *settings);

// ---- Writing

typedef struct cn_checkpoint_writer cn_checkpoint_writer;

// Adds arrays with cn_checkpoint_add.
typedef clnet_status (*cn_checkpoint_contents)(void *context, cn_checkpoint_writer *writer);

// Writes a whole checkpoint or, on any failure, leaves the earlier file. `settings` may be NULL.
clnet_status cn_checkpoint_write(const char *path, const cn_settings *settings,
                                 cn_checkpoint_contents contents, void *context);

// Writes the array at once, and keeps nothing of it. Names are unique.
clnet_status cn_checkpoint_add(cn_checkpoint_writer *writer, const cn_npz_entry *array);

// ---- Reading. Bad files give CLNET_ERROR_INPUT, with a message that starts with the path.

typedef struct cn_checkpoint cn_checkpoint;

// Checks the whole file, in constant memory.
clnet_status cn_checkpoint_open(const char *path, cn_checkpoint **checkpoint);
void cn_checkpoint_close(cn_checkpoint *checkpoint);

// How a job starts. Checks that `path` can be written, and with `resume` opens it and refuses it
// unless its settings are these. `*checkpoint` is NULL where the run starts from the beginning:
// without `resume`, or with no file yet, so that one command serves a run's every start.
clnet_status cn_checkpoint_prepare(const char *path, bool resume, const cn_settings *settings,
                                   cn_checkpoint **checkpoint);

const char *cn_checkpoint_path(const cn_checkpoint *checkpoint);
int cn_checkpoint_count(const cn_checkpoint *checkpoint);
const char *cn_checkpoint_name(const cn_checkpoint *checkpoint, int index);

// The type and shape of an array, with NULL data. NULL if there is none of that name.
const cn_array *cn_checkpoint_find(const cn_checkpoint *checkpoint, const char *name);

// Fails, naming the difference, unless there is an array of that name, type and shape.
clnet_status cn_checkpoint_expect(const cn_checkpoint *checkpoint, const char *name,
                                  clnet_type type, const cn_shape *shape);

// As cn_checkpoint_expect, and then reads it into `array->data`.
clnet_status cn_checkpoint_read(const cn_checkpoint *checkpoint, const char *name,
                                const cn_array *array);

// Reads some of an array's bytes.
clnet_status cn_checkpoint_read_part(const cn_checkpoint *checkpoint, const char *name,
                                     int64_t offset, void *data, size_t bytes);

// ---- When to save

// Starts as {0}, and is set with cn_checkpoint_schedule.
typedef struct {
    double due; // by cn_clock_seconds
} cn_checkpoint_timer;

// Call at the start, and after each save with how long that took. `every` is the user's choice in
// seconds, or 0 for a minute or twenty times the save, whichever is longer.
void cn_checkpoint_schedule(cn_checkpoint_timer *timer, double every, double save_seconds);
bool cn_checkpoint_is_due(const cn_checkpoint_timer *timer);

#endif
