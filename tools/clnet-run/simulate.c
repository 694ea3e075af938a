#include "commands.h"
#include "probe_plot.h"
#include "profile.h"
#include "progress.h"
#include "ranks.h"
#include "report.h"

static clnet_status simulate(run_state *run, probe_plot *plot) {
    const run_options *options = run->options;
    const clnet_simulate_options job = {.size = sizeof job,
                                        .seed = options->seed,
                                        .replicas = options->replicas,
                                        .schedule = options->schedule,
                                        .out = options->out,
                                        .on_samples = plot ? probe_plot_add : NULL,
                                        .on_progress = progress_update,
                                        .context = plot,
                                        .profile = profile_of_run(),
                                        .checkpoint = options->checkpoint,
                                        .checkpoint_seconds = options->checkpoint_every,
                                        .resume = options->resume,
                                        .usage = run->usage};
    clnet_report totals = {.size = sizeof totals};
    TRY(ranks_meet());
    clnet_status status =
        clnet_simulate(run->device, run->network, options->seconds, &job, &totals);
    status = defer_save_error(run, status, totals.steps + totals.restored_steps > 0);
    if (!has_results(status))
        return status;
    double seconds =
        (double)(totals.restored_steps + totals.steps) * clnet_network_dt(run->network);
    TRY(print_report(run, &totals, status == CLNET_INTERRUPTED,
                     json_pack("{sf}", "simulated_seconds", seconds)));
    if (!options->json) {
        print_field("simulated", "%.10g s", seconds);
        print_file_field(run, "probes", options->out, "not saved; --out saves them");
        if (options->checkpoint && !run->save_error)
            print_field("state", "%s; --resume goes on from it", options->checkpoint);
    }
    if (plot)
        TRY(probe_plot_draw(plot, options->plot));
    if (plot && !options->json)
        print_field("plot", "%s", options->plot);
    return status;
}

clnet_status run_simulate(run_state *run) {
    TRY(prepare_file(run, CLNET_FILE_NETWORK));
    if (run->options->plot && clnet_network_probe_count(run->network) == 0)
        return BAD_USAGE("%s: --plot has nothing to draw; add a probe", run->options->file);
    TRY(open_device(run));
    probe_plot *plot = NULL;
    clnet_status status = run->options->plot ? probe_plot_create(run->network, &plot) : CLNET_OK;
    if (status == CLNET_OK)
        status = simulate(run, plot);
    probe_plot_destroy(plot);
    return status;
}
