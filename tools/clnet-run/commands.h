// The commands, one a file.
#ifndef RUN_COMMANDS_H
#define RUN_COMMANDS_H

#include "options.h"

// What a command has opened. main closes it, so a command may return at any point.
typedef struct {
    const run_options *options;
    clnet_device *device;
    clnet_usage *usage; // for a job's options; the report reads it
    clnet_network *network;
    clnet_model *model;
    clnet_data *data;
    clnet_inference *inference;
    char *save_error; // why a result was not written; main ends with it, after the report
} run_state;

clnet_status run_self_check(run_state *run);
clnet_status run_devices(run_state *run);
clnet_status run_doctor(run_state *run);
clnet_status run_simulate(run_state *run);
clnet_status run_train(run_state *run);
clnet_status run_sweep(run_state *run);
clnet_status run_infer(run_state *run);
clnet_status run_plan(run_state *run);
clnet_status run_tune(run_state *run);

// Opens the devices that the options name, and says which they are.
clnet_status open_device(run_state *run);

void close_run(run_state *run);

// A pipe can be read only once, so it cannot be identified before it is loaded.
bool is_pipe(const char *path);

// Checks that each file to be written can be, and is none of the run's inputs.
clnet_status check_outputs(const run_state *run);

// Loads --data, and says how a table was read. A table follows the model, if the run has one.
clnet_status load_data(run_state *run);

// For a run without --data: fails if an option was given that only acts on data.
clnet_status check_needs_data(const run_options *options);

// infer, with --data.
clnet_status score_model(run_state *run);

// The line of infer's report that says where the outputs went.
void print_outputs_field(const run_state *run);

// How many elements are NaN or infinite.
int64_t count_not_finite(const clnet_array *array);

#define NOT_FINITE_ADVICE "; check the inputs and their scale"

// Opens the device and the model to be called, and checks the outputs.
clnet_status open_inference(run_state *run);

// Loads the file, which must be of this kind, and checks the outputs.
clnet_status prepare_file(run_state *run, clnet_file_kind kind);

// Returns the status of a job or plan. A device's failure gains the file's name if it lacks it.
clnet_status with_file_name(const run_state *run, clnet_status status);

// If a job that has done some work could not write a file, the rest of its results must still be
// shown. This then keeps the error for later, and returns the status that the job would have had.
clnet_status defer_save_error(run_state *run, clnet_status status, bool has_worked);

// The options that training and its plan share.
clnet_train_options train_options_from(const run_options *options);

#endif
