// What the commands share.
#include "commands.h"
#include "gnuplot.h"
#include "interrupt.h"
#include "progress.h"
#include "ranks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

clnet_status open_device(run_state *run) {
    TRY(ranks_open_device(run->options, &run->device));
    clnet_device_info info = {.size = sizeof info};
    for (int i = 0; i < clnet_device_member_count(run->device); i++) {
        TRY(clnet_device_describe_member(run->device, i, &info));
        if (clnet_device_member_count(run->device) > 1)
            progress_note("using device %d, %s (%s)", info.index, info.name, info.reason);
        else
            progress_note("using %s (%s)", info.name, info.reason);
    }
    return CLNET_OK;
}

void close_run(run_state *run) {
    free(run->save_error);
    clnet_inference_destroy(run->inference);
    clnet_data_destroy(run->data);
    clnet_model_destroy(run->model);
    clnet_network_destroy(run->network);
    clnet_usage_destroy(run->usage);
    clnet_device_destroy(run->device);
}

static clnet_status check_output(const run_state *run, const char *option, const char *path) {
    const run_options *options = run->options;
    if (!path)
        return CLNET_OK;
    TRY(clnet_file_check_writable(path));
    if (clnet_file_is_same(path, options->file) || clnet_file_is_same(path, options->data) ||
        clnet_file_is_same(path, options->inputs))
        return BAD_USAGE("%s: %s would replace this run's own input; name another file", path,
                         option);
    bool renews_weights = options->command == TRAIN && path == options->out;
    if (!renews_weights &&
        (clnet_model_has_file(run->model, path) || clnet_inference_has_file(run->inference, path)))
        return BAD_USAGE("%s: %s would replace the model's weights; name another file", path,
                         option);
    return CLNET_OK;
}

clnet_status check_outputs(const run_state *run) {
    if (!ranks_is_first())
        return CLNET_OK;
    const run_options *options = run->options;
    const struct {
        const char *option;
        const char *path;
    } outputs[] = {{"--out", options->out},
                   {"--plot", options->plot},
                   {"--log", options->log},
                   {"--checkpoint", options->checkpoint},
                   {"--trace", options->trace}};
    for (int i = 0; i < COUNT(outputs); i++) {
        TRY(check_output(run, outputs[i].option, outputs[i].path));
        for (int earlier = 0; earlier < i; earlier++)
            if (clnet_file_is_same(outputs[earlier].path, outputs[i].path))
                return BAD_USAGE("%s: %s and %s name the same file", outputs[i].path,
                                 outputs[earlier].option, outputs[i].option);
    }
    return options->plot ? gnuplot_check(options->plot) : CLNET_OK;
}

bool is_pipe(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISFIFO(facts.st_mode);
}

clnet_status prepare_file(run_state *run, clnet_file_kind kind) {
    const run_options *options = run->options;
    clnet_file_kind found = kind;
    if (kind == CLNET_FILE_NETWORK && !is_pipe(options->file) && clnet_file_is_onnx(options->file))
        return BAD_USAGE("%s holds an ONNX model, which is for clnet-run infer or train",
                         options->file);
    if (!is_pipe(options->file))
        TRY(clnet_file_identify(options->file, &found));
    TRY(found == CLNET_FILE_MODEL ? clnet_model_load(options->file, options->override_count,
                                                     options->overrides, &run->model)
                                  : clnet_network_load(options->file, options->override_count,
                                                       options->overrides, &run->network));
    if (found != kind)
        return BAD_USAGE("%s holds %s", options->file,
                         found == CLNET_FILE_MODEL
                             ? "a model of layers, which is for clnet-run train or infer"
                             : "a spiking network, which is for clnet-run simulate");
    return check_outputs(run);
}

clnet_status with_file_name(const run_state *run, clnet_status status) {
    if (status == CLNET_ERROR_DEVICE && !strstr(clnet_last_error(), run->options->file))
        failure_set("%s: %s", run->options->file, clnet_last_error());
    return status;
}

clnet_status defer_save_error(run_state *run, clnet_status status, bool has_worked) {
    if (status != CLNET_ERROR_IO || !has_worked)
        return status;
    run->save_error = strdup(clnet_last_error());
    if (!run->save_error)
        return status;
    return interrupt_requested() ? CLNET_INTERRUPTED : CLNET_OK;
}
