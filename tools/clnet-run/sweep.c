#include "commands.h"
#include "profile.h"
#include "progress.h"
#include "ranking.h"
#include "ranks.h"
#include "report.h"

enum { DEFAULT_EPOCHS = 1000 };

static clnet_sweep_options sweep_options_from(const run_options *options) {
    bool never_stops = options->patience == 0 && option_was_given(options, "--patience");
    return (clnet_sweep_options){.size = sizeof(clnet_sweep_options),
                                 .depth_count = options->depths.count,
                                 .depths = options->depths.wholes,
                                 .width_count = options->widths.count,
                                 .widths = options->widths.wholes,
                                 .learning_rate_count = options->rates.count,
                                 .learning_rates = options->rates.reals,
                                 .seeds = options->seeds,
                                 .seed = options->seed,
                                 .split_seed = options->split_seed,
                                 .epochs = options->epochs ? options->epochs : DEFAULT_EPOCHS,
                                 .batch = options->batch,
                                 .patience = never_stops ? CLNET_PATIENCE_OFF : options->patience,
                                 .loss = options->loss,
                                 .scale = options->scale,
                                 .schedule = options->schedule,
                                 .out = options->out,
                                 .on_progress = progress_update,
                                 .profile = profile_of_run()};
}

static clnet_status read_ranking(sweep_results *results) {
    results->count = clnet_ranking_count(results->ranking);
    if (results->count == 0)
        return CLNET_OK;
    results->classes = clnet_ranking_class_count(results->ranking);
    results->members = calloc((size_t)results->count, sizeof *results->members);
    if (!results->members)
        return OUT_OF_MEMORY();
    for (int place = 0; place < results->count; place++) {
        results->members[place].size = sizeof *results->members;
        TRY(clnet_ranking_describe(results->ranking, place, &results->members[place]));
    }
    return CLNET_OK;
}

static void print_fate_of_best(const run_state *run, const sweep_results *results) {
    if (results->ranking)
        print_file_field(run, "model", run->options->out,
                         "not saved; --out saves the best network");
    else
        print_field("model", "not saved, since no network had a result yet");
}

static clnet_status sweep(run_state *run, sweep_results *results) {
    const run_options *options = run->options;
    clnet_sweep_options job = sweep_options_from(options);
    job.usage = run->usage;
    // One that stops early counts as having had all its epochs, so a rate of epochs would mislead.
    progress_count_in("networks", job.epochs);
    clnet_report totals = {.size = sizeof totals};
    TRY(ranks_meet());
    clnet_status status = clnet_sweep(run->device, run->data, &job, &results->ranking, &totals);
    status = defer_save_error(run, status, results->ranking != NULL);
    if (!has_results(status))
        return status;
    TRY(read_ranking(results));
    progress_clear();
    if (!options->json)
        ranking_print(results);
    TRY(print_report(run, &totals, status == CLNET_INTERRUPTED,
                     options->json ? json_of_ranking(results) : NULL));
    if (!options->json)
        print_fate_of_best(run, results);
    if (options->plot)
        TRY(ranking_plot_draw(results, options->plot));
    if (options->plot && !options->json)
        print_field("plot", "%s", options->plot);
    return status;
}

clnet_status run_sweep(run_state *run) {
    TRY(check_outputs(run));
    TRY(open_device(run));
    TRY(load_data(run));
    sweep_results results = {0};
    clnet_status status = sweep(run, &results);
    free(results.members);
    clnet_ranking_destroy(results.ranking);
    return status;
}
