#include "commands.h"
#include "curve_plot.h"
#include "interrupt.h"
#include "progress.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>

enum { EPOCH_LINES = 100 }; // at most, however many epochs there are

typedef struct {
    clnet_epoch *epochs;
    size_t count;
    size_t capacity;
    bool out_of_memory;
} history;

typedef struct {
    char text[160];
} epoch_summary;

static epoch_summary summarise(const clnet_epoch *epoch) {
    char test[64] = "";
    if (!isnan(epoch->test_accuracy))
        (void)snprintf(test, sizeof test, ", test accuracy %.2f%%", 100 * epoch->test_accuracy);
    else if (!isnan(epoch->test_loss))
        (void)snprintf(test, sizeof test, ", test loss %.4g", epoch->test_loss);
    epoch_summary summary;
    (void)snprintf(summary.text, sizeof summary.text,
                   "%" PRId64 " of %" PRId64 ": loss %.4g%s, %.0f examples/s", epoch->number,
                   epoch->epochs, epoch->loss, test, epoch->examples_per_second);
    return summary;
}

static bool record_epoch(void *context, const clnet_epoch *epoch) {
    history *past = context;
    if (past->count == past->capacity) {
        size_t capacity = 2 * past->capacity + 16;
        clnet_epoch *epochs = realloc(past->epochs, capacity * sizeof *epochs);
        past->out_of_memory = !epochs;
        if (!epochs)
            return false;
        past->epochs = epochs;
        past->capacity = capacity;
    }
    past->epochs[past->count++] = *epoch;
    if (epoch->number % ((epoch->epochs - 1) / EPOCH_LINES + 1) == 0)
        progress_note("epoch %s", summarise(epoch).text);
    return !interrupt_requested();
}

static json_t *json_of_history(const history *past) {
    json_t *list = json_array();
    for (size_t i = 0; i < past->count; i++) {
        const clnet_epoch *epoch = &past->epochs[i];
        // clang-format off
        json_t *item = json_pack("{so so so so so}",
                                 "loss", json_of_number(epoch->loss),
                                 "accuracy", json_of_number(epoch->accuracy),
                                 "test_loss", json_of_number(epoch->test_loss),
                                 "test_accuracy", json_of_number(epoch->test_accuracy),
                                 "examples_per_second", json_of_number(epoch->examples_per_second));
        // clang-format on
        if (json_array_append_new(list, item) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return json_pack("{so}", "epochs", list);
}

clnet_train_options train_options_from(const run_options *options) {
    return (clnet_train_options){.size = sizeof(clnet_train_options),
                                 .epochs = options->epochs,
                                 .batch = options->batch,
                                 .optimizer = options->optimizer,
                                 .learning_rate = options->learning_rate,
                                 .momentum = options->momentum,
                                 .scale = options->scale,
                                 .seed = options->seed,
                                 .schedule = options->schedule,
                                 .no_shuffle = options->no_shuffle,
                                 .out = options->out};
}

static clnet_status train(run_state *run, history *past) {
    const run_options *options = run->options;
    clnet_train_options job = train_options_from(options);
    job.on_progress = progress_update;
    job.on_epoch = record_epoch;
    job.context = past;
    clnet_report totals = {.size = sizeof totals};
    clnet_status status = clnet_train(run->device, run->model, run->data, &job, &totals);
    if (!has_results(status))
        return with_file_name(run, status);
    if (past->out_of_memory)
        return OUT_OF_MEMORY();
    TRY(print_report(options, run->device, &totals, status == CLNET_INTERRUPTED,
                     json_of_history(past)));
    if (!options->json && past->count > 0)
        print_field("epoch", "%s", summarise(&past->epochs[past->count - 1]).text);
    if (!options->json)
        print_field("weights", "%s", options->out ? options->out : "not saved; --out saves them");
    if (options->plot)
        TRY(curve_plot_draw(past->epochs, past->count, options->plot));
    if (options->plot && !options->json)
        print_field("plot", "%s", options->plot);
    return status;
}

clnet_status run_train(run_state *run) {
    TRY(prepare_file(run, CLNET_FILE_MODEL));
    TRY(open_device(run));
    TRY(clnet_data_load(run->options->data, &run->data));
    history past = {0};
    clnet_status status = train(run, &past);
    free(past.epochs);
    return status;
}
