#include "commands.h"
#include "progress.h"
#include "report.h"
#include "report_devices.h"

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
    const clnet_train_options train = train_options_from(run->options);
    return clnet_train_plan(run->device, run->model, run->data, &train, format, text);
}

// Arrays with no data, in which each free first axis has the size `batch`.
static clnet_status plan_for_batch(const run_state *run, clnet_named_array *inputs,
                                   clnet_plan_format format, char **text) {
    int count = 0;
    for (int i = 0; i < clnet_inference_input_count(run->inference); i++) {
        clnet_port port = {.size = sizeof port};
        TRY(clnet_inference_describe_input(run->inference, i, &port));
        if (port.optional || port.rank < 1 || port.shape[0] != CLNET_FREE_SIZE)
            continue;
        clnet_array array = {port.type, port.rank, {run->options->batch}, NULL};
        for (int axis = 1; axis < port.rank; axis++)
            array.shape[axis] = port.shape[axis] == CLNET_FREE_SIZE ? 1 : port.shape[axis];
        inputs[count++] = (clnet_named_array){port.name, array};
    }
    if (count == 0)
        return BAD_USAGE("%s: --batch does not apply, since no input has a free first axis",
                         run->options->file);
    return clnet_inference_plan(run->inference, count, inputs, format, text);
}

static clnet_status plan_call(run_state *run, clnet_plan_format format, char **text) {
    int count = 0;
    const clnet_named_array *inputs = NULL;
    if (run->options->inputs)
        TRY(clnet_inference_read_inputs(run->inference, run->options->inputs, &count, &inputs));
    if (!run->options->batch)
        return clnet_inference_plan(run->inference, count, inputs, format, text);
    clnet_named_array *room =
        calloc((size_t)clnet_inference_input_count(run->inference) + 1, sizeof *room);
    clnet_status status = room ? plan_for_batch(run, room, format, text) : OUT_OF_MEMORY();
    free(room);
    return status;
}

static clnet_status open_call(run_state *run) {
    const run_options *options = run->options;
    TRY(options_check_as(options, INFER, "the plan of a call; --data plans training"));
    if (options->inputs && (options->data || options->batch))
        return BAD_USAGE("--inputs gives the shapes, so leave out %s",
                         options->data ? "--data" : "--batch");
    TRY(check_needs_data(options));
    return open_inference(run);
}

static clnet_status open_file(run_state *run) {
    const run_options *options = run->options;
    if (is_pipe(options->file))
        return BAD_USAGE("%s: plan cannot read a pipe; save it as a file", options->file);
    if (options->inputs || (!options->data && clnet_file_is_onnx(options->file)))
        return open_call(run);
    clnet_file_kind kind = CLNET_FILE_NETWORK;
    TRY(clnet_file_identify(options->file, &kind));
    TRY(prepare_file(run, kind));
    TRY(run->model ? options_check_as(options, TRAIN, "a model of layers")
                   : options_check_as(options, SIMULATE, "a spiking network"));
    TRY(open_device(run));
    return options->data ? load_data(run) : CLNET_OK;
}

static clnet_status make_plan(run_state *run, clnet_plan_format format, char **text) {
    if (run->inference)
        return plan_call(run, format, text);
    return with_file_name(run, (run->model ? plan_model : plan_network)(run, format, text));
}

static clnet_status print_plan(const run_state *run, clnet_plan_format format, const char *text,
                               double seconds) {
    static const char *const keys[] = {
        [CLNET_PLAN_SUMMARY] = "plan", [CLNET_PLAN_SOURCE] = "source", [CLNET_PLAN_DOT] = "dot"};
    clnet_device_info info = {.size = sizeof info};
    TRY(clnet_device_describe(run->device, &info));
    if (run->options->json)
        return print_json(json_pack("{s[o] ss sb sf so}", "devices", json_of_device(&info),
                                    "device_reason", info.reason, "tuned",
                                    clnet_device_is_tuned(run->device), "plan_seconds", seconds,
                                    keys[format], json_of_text(text)));
    if (format == CLNET_PLAN_SOURCE)
        printf("// For %s\n", info.name);
    if (format == CLNET_PLAN_SUMMARY) {
        print_device_field(&info, "");
        print_field("why", "%s", info.reason);
    }
    printf("%s%s", format == CLNET_PLAN_DOT ? "" : "\n", text);
    return CLNET_OK;
}

clnet_status run_plan(run_state *run) {
    const run_options *options = run->options;
    if (options->dot && options->source)
        return BAD_USAGE("--dot and --source exclude each other; leave one out");
    clnet_plan_format format = options->source ? CLNET_PLAN_SOURCE : CLNET_PLAN_SUMMARY;
    if (options->dot)
        format = CLNET_PLAN_DOT;
    char *text = NULL;
    TRY(open_file(run));
    if (clnet_device_member_count(run->device) > 1)
        progress_note("the plan is for the first of these devices");
    double began = progress_clock();
    TRY(make_plan(run, format, &text));
    clnet_status status = print_plan(run, format, text, progress_clock() - began);
    clnet_text_destroy(text);
    return status;
}
