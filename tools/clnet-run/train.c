#include "commands.h"
#include "curve_plot.h"
#include "interrupt.h"
#include "profile.h"
#include "progress.h"
#include "ranks.h"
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
    char text[256];
} words;

static words score(const char *part, double loss, double accuracy) {
    words said = {""};
    if (!isnan(accuracy))
        (void)snprintf(said.text, sizeof said.text, ", %s accuracy %.2f%%", part, 100 * accuracy);
    else if (!isnan(loss))
        (void)snprintf(said.text, sizeof said.text, ", %s loss %.4g", part, loss);
    return said;
}

static words summarise(const clnet_epoch *epoch) {
    words said;
    (void)snprintf(said.text, sizeof said.text,
                   "%" PRId64 " of %" PRId64 ": loss %.4g%.50s%.50s, %.0f examples/s",
                   epoch->number, epoch->epochs, epoch->loss,
                   score("validation", epoch->validation_loss, epoch->validation_accuracy).text,
                   score("test", epoch->test_loss, epoch->test_accuracy).text,
                   epoch->examples_per_second);
    return said;
}

static bool record_epoch(void *context, const clnet_epoch *epoch) {
    history *past = context;
    if (past->count == past->capacity) {
        size_t capacity = 2 * past->capacity + 16;
        clnet_epoch *epochs = realloc(past->epochs, capacity * sizeof *epochs);
        past->out_of_memory |= !epochs;
        if (!epochs) // only the report is lost, so the training goes on
            return !interrupt_requested();
        past->epochs = epochs;
        past->capacity = capacity;
    }
    past->epochs[past->count++] = *epoch;
    if (!epoch->restored && epoch->number % ((epoch->epochs - 1) / EPOCH_LINES + 1) == 0)
        progress_note("epoch %s", summarise(epoch).text);
    return !interrupt_requested();
}

static json_t *json_of_run(const history *past, const clnet_train_summary *summary) {
    json_t *list = json_array();
    for (size_t i = 0; i < past->count; i++) {
        const clnet_epoch *epoch = &past->epochs[i];
        // clang-format off
        json_t *item = json_pack("{so so so so so so so so}",
                                 "loss", json_of_number(epoch->loss),
                                 "accuracy", json_of_number(epoch->accuracy),
                                 "validation_loss", json_of_number(epoch->validation_loss),
                                 "validation_accuracy", json_of_number(epoch->validation_accuracy),
                                 "test_loss", json_of_number(epoch->test_loss),
                                 "test_accuracy", json_of_number(epoch->test_accuracy),
                                 "learning_rate", json_of_number(epoch->learning_rate),
                                 "examples_per_second", json_of_number(epoch->examples_per_second));
        // clang-format on
        if (json_array_append_new(list, item) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    // clang-format off
    return json_pack("{so so sb sb sf sf}",
                     "epochs", list,
                     "best_epoch", summary->best_epoch ? json_integer(summary->best_epoch) : json_null(),
                     "stopped_early", summary->stopped_early,
                     "streamed", summary->streamed,
                     "data_wait_seconds", summary->data_wait_seconds,
                     "data_wait_share", summary->data_wait_share);
    // clang-format on
}

static void print_run(const run_state *run, const history *past,
                      const clnet_train_summary *summary) {
    print_field("data", "%s; %.1f%% of the time was spent waiting for it",
                summary->streamed ? "streamed" : "held on the device",
                100 * summary->data_wait_share);
    if (past->count > 0)
        print_field("epoch", "%s%s", summarise(&past->epochs[past->count - 1]).text,
                    summary->stopped_early ? "; stopped early" : "");
    // A checkpoint that fails ends the run before its epoch is announced.
    if (summary->best_epoch > 0 && (size_t)summary->best_epoch <= past->count)
        print_field("kept", "epoch %s", summarise(&past->epochs[summary->best_epoch - 1]).text);
    print_file_field(run, "weights", run->options->out, "not saved; --out saves them");
    print_file_field(run, "log", run->options->log, NULL);
}

// AdamW has a decay by default, and with none it is Adam.
static clnet_optimizer optimizer_of(const run_options *options) {
    bool no_decay = options->weight_decay == 0 && option_was_given(options, "--weight-decay");
    return options->optimizer == CLNET_OPTIMIZER_ADAMW && no_decay ? CLNET_OPTIMIZER_ADAM
                                                                   : options->optimizer;
}

clnet_train_options train_options_from(const run_options *options) {
    return (clnet_train_options){.size = sizeof(clnet_train_options),
                                 .epochs = options->epochs,
                                 .batch = options->batch,
                                 .optimizer = optimizer_of(options),
                                 .loss = options->loss,
                                 .learning_rate = options->learning_rate,
                                 .momentum = options->momentum,
                                 .scale = options->scale,
                                 .seed = options->seed,
                                 .schedule = options->schedule,
                                 .no_shuffle = options->no_shuffle,
                                 .out = options->out,
                                 .rate_schedule = options->rate_schedule,
                                 .rate_decay = options->rate_decay,
                                 .rate_period = options->rate_period,
                                 .warmup_steps = options->warmup_steps,
                                 .weight_decay = options->weight_decay,
                                 .clip_norm = options->clip_norm,
                                 .freeze_count = options->freeze_count,
                                 .freeze = options->freeze,
                                 .validation = options->validation,
                                 .patience = options->patience,
                                 .crop = options->crop,
                                 .flip = options->flip,
                                 .standardize = options->standardize,
                                 .pad = options->pad,
                                 .stream = options->stream,
                                 .data_limit =
                                     (int64_t)ceil(fmin(options->data_limit * 0x1p20, 0x1p62)),
                                 .log = options->log,
                                 .checkpoint = options->checkpoint,
                                 .resume = options->resume,
                                 .checkpoint_seconds = options->checkpoint_every};
}

static clnet_status train(run_state *run, history *past) {
    const run_options *options = run->options;
    clnet_train_options job = train_options_from(options);
    job.on_progress = progress_update;
    job.on_epoch = record_epoch;
    job.context = past;
    job.profile = profile_of_run();
    job.usage = run->usage;
    clnet_train_summary summary = {.size = sizeof summary};
    job.summary = &summary;
    clnet_report totals = {.size = sizeof totals};
    TRY(ranks_meet());
    clnet_status status = clnet_train(run->device, run->model, run->data, &job, &totals);
    status = defer_save_error(run, status, totals.steps + totals.restored_steps > 0);
    if (!has_results(status))
        return with_file_name(run, status);
    if (past->out_of_memory)
        return OUT_OF_MEMORY();
    TRY(print_report(run, &totals, status == CLNET_INTERRUPTED, json_of_run(past, &summary)));
    if (!options->json)
        print_run(run, past, &summary);
    if (options->plot)
        TRY(curve_plot_draw(past->epochs, past->count, options->plot));
    if (options->plot && !options->json)
        print_field("plot", "%s", options->plot);
    return status;
}

clnet_status run_train(run_state *run) {
    TRY(prepare_file(run, CLNET_FILE_MODEL));
    TRY(open_device(run));
    TRY(load_data(run));
    history past = {0};
    clnet_status status = train(run, &past);
    free(past.epochs);
    return status;
}
