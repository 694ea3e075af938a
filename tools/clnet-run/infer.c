#include "commands.h"
#include "profile.h"
#include "progress.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>

enum { OUTPUTS_SHOWN = 8, VALUES_SHOWN = 6 };

clnet_status open_inference(run_state *run) {
    const run_options *options = run->options;
    const clnet_inference_options job = {.size = sizeof job,
                                         .seed = options->seed,
                                         .schedule = options->schedule,
                                         .profile = profile_of_run()};
    if (is_pipe(options->file) || !clnet_file_is_onnx(options->file)) {
        TRY(prepare_file(run, CLNET_FILE_MODEL));
        TRY(open_device(run));
        return clnet_inference_create(run->device, run->model, &job, &run->inference);
    }
    if (options->override_count > 0)
        return BAD_USAGE("%s: --set does not apply to an ONNX model", options->file);
    TRY(open_device(run));
    TRY(clnet_inference_load(run->device, options->file, &job, &run->inference));
    return check_outputs(run);
}

static double element_of(const clnet_array *array, int64_t index) {
    switch (array->type) {
    case CLNET_F32: return ((const float *)array->data)[index];
    case CLNET_F64: return ((const double *)array->data)[index];
    case CLNET_I32: return ((const int32_t *)array->data)[index];
    case CLNET_I64: return (double)((const int64_t *)array->data)[index];
    default: return ((const uint8_t *)array->data)[index];
    }
}

static int64_t elements_in(const clnet_array *array) {
    int64_t elements = 1;
    for (int axis = 0; axis < array->rank; axis++)
        if (__builtin_mul_overflow(elements, array->shape[axis], &elements))
            return 0; // only an empty array has such sizes
    return elements;
}

int64_t count_not_finite(const clnet_array *array) {
    int64_t elements = elements_in(array);
    int64_t count = 0;
    for (int64_t i = 0; i < elements; i++)
        count += !isfinite(element_of(array, i));
    return count;
}

static void print_output(const clnet_named_array *output) {
    const clnet_array *array = &output->array;
    int64_t elements = elements_in(array);
    printf("%-10s%s [", "output", output->name);
    for (int axis = 0; axis < array->rank; axis++)
        printf("%s%" PRId64, axis ? ", " : "", array->shape[axis]);
    printf("]%s", elements ? ":" : "");
    for (int64_t i = 0; i < elements && i < VALUES_SHOWN; i++)
        printf(" %g", element_of(array, i));
    printf("%s\n", elements > VALUES_SHOWN ? " ..." : "");
}

void print_outputs_field(const run_state *run) {
    print_file_field(run, "outputs", run->options->out, "not saved; --out saves them");
}

static clnet_status report_calls(const run_state *run, const clnet_named_array *outputs,
                                 bool interrupted) {
    clnet_report totals = {.size = sizeof totals};
    TRY(clnet_inference_report(run->inference, &totals));
    int count = clnet_inference_output_count(run->inference);
    int64_t not_finite = 0;
    const char *first = NULL;
    for (int i = 0; i < count; i++) {
        not_finite += count_not_finite(&outputs[i].array);
        first = first || not_finite == 0 ? first : outputs[i].name;
    }
    TRY(print_report(run, &totals, interrupted, json_pack("{sb}", "finite", not_finite == 0)));
    if (run->options->json)
        return CLNET_OK;
    if (totals.steps > 1)
        print_field("a call", "%.1f us", 1e6 * totals.run_seconds / (double)totals.steps);
    for (int i = 0; i < count && i < OUTPUTS_SHOWN; i++)
        print_output(&outputs[i]);
    if (count > OUTPUTS_SHOWN)
        print_field("", "and %d more", count - OUTPUTS_SHOWN);
    print_outputs_field(run);
    if (first)
        print_field("warning",
                    "NaN or infinite values in the outputs: %" PRId64
                    ", first in \"%s\"" NOT_FINITE_ADVICE,
                    not_finite, first);
    return CLNET_OK;
}

static clnet_status call_model(run_state *run) {
    const run_options *options = run->options;
    TRY(open_inference(run));
    int count = 0;
    const clnet_named_array *inputs = NULL;
    const clnet_named_array *outputs = NULL;
    clnet_port first = {.size = sizeof first};
    if (options->inputs)
        TRY(clnet_inference_read_inputs(run->inference, options->inputs, &count, &inputs));
    else if (clnet_inference_describe_input(run->inference, 0, &first) == CLNET_OK &&
             !first.optional)
        return BAD_USAGE("%s: input \"%s\" is missing; infer needs --inputs FILE or --data DATA",
                         options->file, first.name);
    int64_t calls = options->repeat ? options->repeat : 1;
    int64_t done = 0;
    do
        TRY(clnet_inference_run(run->inference, count, inputs, &outputs));
    while (progress_update(NULL, ++done, calls) && done < calls);
    clnet_status saved =
        options->out ? clnet_inference_save_outputs(run->inference, options->out) : CLNET_OK;
    if (saved == CLNET_ERROR_INPUT) // the path was good when the run began
        saved = CLNET_ERROR_IO;
    if (!has_results(defer_save_error(run, saved, true)))
        return saved;
    TRY(report_calls(run, outputs, done < calls));
    return done < calls ? CLNET_INTERRUPTED : CLNET_OK;
}

clnet_status check_needs_data(const run_options *options) {
    if (options->spiking_steps)
        return BAD_USAGE("--spiking-steps needs --data DATA");
    if (options->scale != 0 || options->crop)
        return BAD_USAGE("%s needs --data DATA", options->crop ? "--crop" : "--scale");
    return CLNET_OK;
}

clnet_status run_infer(run_state *run) {
    const run_options *options = run->options;
    if (options->data && (options->inputs || options->repeat))
        return BAD_USAGE("%s and --data exclude each other; leave one out",
                         options->inputs ? "--inputs" : "--repeat");
    if (options->data)
        return score_model(run);
    if (options->batch)
        return BAD_USAGE("--batch needs --data DATA");
    TRY(check_needs_data(options));
    return call_model(run);
}
