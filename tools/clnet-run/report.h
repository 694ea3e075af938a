// What goes to standard output when a command ends, as text or as one JSON object.
#ifndef RUN_REPORT_H
#define RUN_REPORT_H

#include "commands.h"

#include <jansson.h>

// NULL when out of memory.
json_t *json_of_device(const clnet_device_info *device);

// As json_string, for text that may not be UTF-8, such as a path or a driver's name.
json_t *json_of_text(const char *text);

// As json_real, but null for what is not finite.
json_t *json_of_number(double number);

// Frees the list and gives NULL when out of memory.
json_t *appended(json_t *list, json_t *item);

// Adds "save_error" if there was one. Frees the object and gives NULL when out of memory.
json_t *with_save_error(const run_state *run, json_t *object);

// Prints the object and frees it. NULL stands for being out of memory.
clnet_status print_json(json_t *object);

// Prints a run's report, with the keys of `more` added in JSON. It frees `more`, which may be NULL
// for being out of memory. In text, the caller prints any further lines with print_field.
clnet_status print_report(const run_state *run, const clnet_report *totals, bool interrupted,
                          json_t *more);

// One line of a report in text.
void print_field(const char *label, const char *format, ...) PRINTF(2);

// The line that says where a job wrote something, unless it may have failed to. For a NULL `path`
// it says `otherwise`, if that is set.
void print_file_field(const run_state *run, const char *label, const char *path,
                      const char *otherwise);

#endif
