// --profile and --trace, for every command that runs a job. The job's options get profile_of_run().
#ifndef RUN_PROFILE_H
#define RUN_PROFILE_H

#include "options.h"

#include <jansson.h>

clnet_status profile_start(const run_options *options);

// NULL unless one of the options was given.
clnet_profile *profile_of_run(void);

// With --profile, adds the key "profile" to a report.
clnet_status profile_add_to_json(const run_options *options, json_t *report);

// After a command's report: prints the table, and saves the trace.
clnet_status profile_finish(const run_options *options);

void profile_free(void);

#endif
