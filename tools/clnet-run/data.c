// Loading --data, for every command that takes it.
#include "commands.h"
#include "progress.h"

#include <inttypes.h>
#include <stdio.h>

enum { NAME_BYTES = 64, PHRASE_BYTES = 192 };

static void describe_target(const run_state *run, const clnet_data_info *info,
                            char phrase[PHRASE_BYTES]) {
    char name[NAME_BYTES];
    char kind[NAME_BYTES] = "numbers to fit";
    int classes = clnet_data_class_count(run->data);
    if (classes > 0)
        (void)snprintf(kind, sizeof kind, "%d classes", classes);
    (void)snprintf(phrase, PHRASE_BYTES, "the target is column %d%s%s%s, with %s%s",
                   info->target_column, info->target ? " (\"" : "",
                   clnet_printable_name(info->target, name, sizeof name), info->target ? "\")" : "",
                   kind, run->options->target ? "" : "; --target chooses another");
}

clnet_status load_data(run_state *run) {
    const run_options *options = run->options;
    const clnet_data_options reading = {.size = sizeof reading,
                                        .target = options->target,
                                        .loss = options->loss,
                                        .model = run->model,
                                        .part = options->command == INFER ? CLNET_DATA_TEST
                                                                          : CLNET_DATA_TRAIN};
    TRY(clnet_data_load(options->data, &reading, &run->data));
    clnet_data_info info = {.size = sizeof info};
    TRY(clnet_data_describe(run->data, &info));
    if (!info.is_table)
        return CLNET_OK;
    char target[PHRASE_BYTES] = "there is no target to score against";
    if (info.target_column > 0)
        describe_target(run, &info, target);
    int64_t rows = clnet_data_count(run->data, reading.part);
    progress_note("%s: %" PRId64 " row%s of %" PRId64 " feature%s, %s; %s", options->data, rows,
                  rows == 1 ? "" : "s", info.features, info.features == 1 ? "" : "s",
                  info.header_row ? "under a header" : "with no header", target);
    return CLNET_OK;
}
