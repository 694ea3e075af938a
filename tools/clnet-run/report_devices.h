// The part of a report that says which devices did the work, on every rank.
#ifndef RUN_REPORT_DEVICES_H
#define RUN_REPORT_DEVICES_H

#include "report.h"

// A list; NULL when out of memory.
json_t *json_of_workers(const run_state *run);

void print_workers(const run_state *run);

// `more` ends the line.
void print_device_field(const clnet_device_info *device, const char *more);

#endif
