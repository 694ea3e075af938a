#include "commands.h"
#include "report.h"

static clnet_status plan_network(run_state *run, clnet_plan_format format, char **text) {
    const run_options *options = run->options;
    const clnet_build_options build = {.size = sizeof build,
                                       .seed = options->seed,
                                       .replicas = options->replicas,
                                       .shapes_only = true};
    const clnet_session_options session = {
        .size = sizeof session, .seed = options->seed, .schedule = options->schedule};
    clnet_graph *graph = NULL;
    TRY(clnet_network_build(run->network, &build, &graph));
    clnet_status status = clnet_graph_plan(run->device, graph, &session, format, text);
    clnet_graph_destroy(graph);
    return status;
}

static clnet_status plan_model(run_state *run, clnet_plan_format format, char **text) {
    if (run->options->data)
        TRY(clnet_data_load(run->options->data, &run->data));
    const clnet_train_options train = train_options_from(run->options);
    return clnet_train_plan(run->device, run->model, run->data, &train, format, text);
}

static clnet_status print_plan(const run_state *run, const char *text) {
    const run_options *options = run->options;
    clnet_device_info info = {.size = sizeof info};
    TRY(clnet_device_describe(run->device, &info));
    if (options->json)
        return print_json(json_pack("{s[o] ss so}", "devices", json_of_device(&info),
                                    "device_reason", info.reason,
                                    options->source ? "source" : "plan", json_of_text(text)));
    if (options->source)
        printf("// For %s\n", info.name);
    else
        print_device_field(&info);
    printf("\n%s", text);
    return CLNET_OK;
}

clnet_status run_plan(run_state *run) {
    clnet_file_kind kind = CLNET_FILE_NETWORK;
    if (is_pipe(run->options->file))
        return BAD_USAGE("%s: plan cannot read a pipe; save it as a file", run->options->file);
    TRY(clnet_file_identify(run->options->file, &kind));
    TRY(prepare_file(run, kind));
    TRY(options_check_for_kind(run->options, kind));
    TRY(open_device(run));
    clnet_plan_format format = run->options->source ? CLNET_PLAN_SOURCE : CLNET_PLAN_SUMMARY;
    char *text = NULL;
    TRY(with_file_name(run, (run->model ? plan_model : plan_network)(run, format, &text)));
    clnet_status status = print_plan(run, text);
    clnet_text_destroy(text);
    return status;
}
