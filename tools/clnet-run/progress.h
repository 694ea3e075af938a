// What goes to standard error during a run: a bar on a terminal, and sparse lines otherwise.
#ifndef RUN_PROGRESS_H
#define RUN_PROGRESS_H

#include "failure.h"

// Also has the library's warnings printed, which `quiet` does not hide.
void progress_start(bool quiet);

// Prints a line, unless quiet.
void progress_note(const char *format, ...) PRINTF(1);

// Has the rate shown in a larger unit than "steps".
void progress_count_in(const char *unit, int64_t steps_in_one);

// A clnet_progress_callback. It also stops the run after an interrupt.
bool progress_update(void *unused, int64_t steps_done, int64_t steps_total);

// Seconds on a clock that never runs backwards.
double progress_clock(void);

// Takes the bar off the screen, so that other text can follow.
void progress_clear(void);

#endif
