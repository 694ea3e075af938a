// What the commands share.
#include "commands.h"
#include "gnuplot.h"
#include "progress.h"

#include <string.h>
#include <sys/stat.h>

clnet_status open_device(run_state *run) {
    TRY(clnet_device_create(run->options->platform, run->options->device, &run->device));
    clnet_device_info info = {.size = sizeof info};
    TRY(clnet_device_describe(run->device, &info));
    progress_note("using %s (%s)", info.name, info.reason);
    return CLNET_OK;
}

static bool same_file(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    if (!a || !b)
        return false;
    return strcmp(a, b) == 0 || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                 first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

static clnet_status check_output(const run_options *options, const char *option, const char *path) {
    if (!path)
        return CLNET_OK;
    TRY(clnet_output_check(path));
    if (same_file(path, options->file) || same_file(path, options->data))
        return BAD_USAGE("%s: %s would replace this run's own input; name another file", path,
                         option);
    return CLNET_OK;
}

static clnet_status check_outputs(const run_options *options) {
    TRY(check_output(options, "--out", options->out));
    TRY(check_output(options, "--plot", options->plot));
    if (same_file(options->out, options->plot))
        return BAD_USAGE("%s: --out and --plot name the same file", options->out);
    return options->plot ? gnuplot_check(options->plot) : CLNET_OK;
}

bool is_pipe(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISFIFO(facts.st_mode);
}

clnet_status prepare_file(run_state *run, clnet_file_kind kind) {
    const run_options *options = run->options;
    clnet_file_kind found = kind;
    if (!is_pipe(options->file))
        TRY(clnet_file_identify(options->file, &found));
    TRY(found == CLNET_FILE_MODEL ? clnet_model_load(options->file, options->override_count,
                                                     options->overrides, &run->model)
                                  : clnet_network_load(options->file, options->override_count,
                                                       options->overrides, &run->network));
    if (found != kind)
        return BAD_USAGE("%s holds %s", options->file,
                         found == CLNET_FILE_MODEL
                             ? "a model of layers, which is for clnet-run train"
                             : "a spiking network, which is for clnet-run simulate");
    return check_outputs(options);
}

clnet_status with_file_name(const run_state *run, clnet_status status) {
    if (status == CLNET_ERROR_DEVICE && !strstr(clnet_last_error(), run->options->file))
        failure_set("%s: %s", run->options->file, clnet_last_error());
    return status;
}
