// infer --data: scores a model, and shows what it predicts for each row of a table.
#include "commands.h"
#include "profile.h"
#include "progress.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>

enum { ROWS_SHOWN_IF_SAVED = 10, NAME_BYTES = 254 };

// Both arrays are NULL unless the data is a table.
typedef struct {
    int64_t width;
    float *outputs;
    int32_t *classes;
} predictions;

// The class's name, or its number if it has none, or the outputs themselves.
static json_t *json_of_prediction(const run_state *run, const predictions *all, int64_t row) {
    const float *outputs = all->outputs + row * all->width;
    const char *name = clnet_data_class_name(run->data, all->classes[row]);
    if (all->classes[row] >= 0)
        return name ? json_of_text(name) : json_integer(all->classes[row]);
    if (all->width == 1)
        return json_of_number(*outputs);
    json_t *list = json_array();
    for (int64_t i = 0; i < all->width; i++)
        list = appended(list, json_of_number(outputs[i]));
    return list;
}

static json_t *json_of_score(const run_state *run, const clnet_score *score, const predictions *all,
                             bool finite) {
    json_t *object = json_pack("{sI so so sb}", "examples", (json_int_t)score->examples, "accuracy",
                               json_of_number(score->accuracy), "loss", json_of_number(score->loss),
                               "finite", finite);
    if (!all->outputs || !run->options->json)
        return object;
    json_t *list = json_array();
    for (int64_t row = 0; row < score->examples; row++)
        list = appended(list, json_of_prediction(run, all, row));
    if (json_object_set_new(object, "predictions", list) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static void print_prediction(const run_state *run, const predictions *all, int64_t row) {
    char shown[NAME_BYTES];
    const char *name = clnet_data_class_name(run->data, all->classes[row]);
    printf("%-9" PRId64, row + 1);
    if (name)
        printf(" %s", clnet_printable_name(name, shown, sizeof shown));
    else if (all->classes[row] >= 0)
        printf(" %" PRId32, all->classes[row]);
    for (int64_t i = 0; all->classes[row] < 0 && i < all->width; i++)
        printf(" %.7g", (double)all->outputs[row * all->width + i]);
    printf("\n");
}

// They come before the report, which a long list would push out of sight.
static void print_predictions(const run_state *run, const predictions *all, int64_t count) {
    int64_t shown = run->options->out && !run->save_error && count > ROWS_SHOWN_IF_SAVED
                        ? ROWS_SHOWN_IF_SAVED
                        : count;
    progress_clear();
    print_field("example", "prediction");
    for (int64_t row = 0; row < shown; row++)
        print_prediction(run, all, row);
    if (shown < count)
        print_field("", "and %" PRId64 " more", count - shown);
    printf("\n");
}

static clnet_status evaluate(run_state *run, const predictions *all, bool has_targets) {
    const run_options *options = run->options;
    const clnet_evaluate_options job = {.size = sizeof job,
                                        .batch = options->batch,
                                        .spiking_steps = options->spiking_steps,
                                        .crop = options->crop,
                                        .scale = options->scale,
                                        .seed = options->seed,
                                        .schedule = options->schedule,
                                        .out = options->out,
                                        .on_progress = progress_update,
                                        .profile = profile_of_run(),
                                        .outputs = all->outputs,
                                        .classes = all->classes};
    clnet_score score = {.size = sizeof score};
    clnet_report totals = {.size = sizeof totals};
    clnet_status status = clnet_evaluate(run->device, run->model, run->data, &job, &score, &totals);
    status = defer_save_error(run, status, score.examples > 0);
    if (!has_results(status))
        return status;
    if (all->outputs && !options->json)
        print_predictions(run, all, score.examples);
    // Only a table's outputs are fetched. Otherwise it is the loss that tells.
    int64_t not_finite = count_not_finite(&(clnet_array){
        CLNET_F32, 2, {all->outputs ? score.examples : 0, all->width}, all->outputs});
    bool finite = not_finite == 0 && (!has_targets || score.examples == 0 || isfinite(score.loss));
    TRY(print_report(run, &totals, status == CLNET_INTERRUPTED,
                     json_of_score(run, &score, all, finite)));
    if (options->json)
        return status;
    if (has_targets)
        print_field("loss", "%.4g on %" PRId64 " test examples", score.loss, score.examples);
    if (!isnan(score.accuracy))
        print_field("accuracy", "%.2f%%", 100 * score.accuracy);
    print_outputs_field(run);
    if (not_finite > 0)
        print_field("warning", "NaN or infinite values in the outputs: %" PRId64 NOT_FINITE_ADVICE,
                    not_finite);
    else if (!finite)
        print_field("warning", "the loss is NaN or infinite" NOT_FINITE_ADVICE);
    return status;
}

clnet_status score_model(run_state *run) {
    TRY(prepare_file(run, CLNET_FILE_MODEL));
    TRY(open_device(run));
    TRY(load_data(run));
    clnet_data_info info = {.size = sizeof info};
    TRY(clnet_data_describe(run->data, &info));
    predictions all = {.width = clnet_model_output_elements(run->model)};
    if (!info.is_table)
        return evaluate(run, &all, true);
    size_t rows = (size_t)clnet_data_count(run->data, CLNET_DATA_TEST);
    all.outputs = calloc((size_t)all.width, rows * sizeof *all.outputs);
    all.classes = calloc(rows, sizeof *all.classes);
    clnet_status status =
        all.outputs && all.classes ? evaluate(run, &all, info.target_column > 0) : OUT_OF_MEMORY();
    free(all.outputs);
    free(all.classes);
    return status;
}
