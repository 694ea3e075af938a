// clnet-run, the command line. It uses only the public API. See docs/command-line.md.
#include "commands.h"
#include "interrupt.h"
#include "profile.h"
#include "progress.h"
#include "ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// A file would otherwise take the number of a closed stream, and get its text among the results.
static void fill_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY);
}

static clnet_status dispatch(run_state *run) {
    static clnet_status (*const commands[COMMAND_COUNT])(run_state *) = {
        [SELF_CHECK] = run_self_check, [DEVICES] = run_devices, [DOCTOR] = run_doctor,
        [SIMULATE] = run_simulate,     [TRAIN] = run_train,     [SWEEP] = run_sweep,
        [INFER] = run_infer,           [PLAN] = run_plan,       [TUNE] = run_tune,
    };
    const run_options *options = run->options;
    if (options->help) {
        print_help(options->command);
        return CLNET_OK;
    }
    if (options->version) {
        printf("clnet-run %s\n", clnet_version());
        return CLNET_OK;
    }
    progress_start(options->quiet);
    TRY(profile_start(options));
    TRY(clnet_usage_create(&run->usage));
    clnet_status status = commands[options->command](run);
    clnet_status profiled = has_results(status) ? profile_finish(options) : CLNET_OK;
    status = profiled == CLNET_OK ? status : profiled;
    if (!run->save_error)
        return status;
    if (!has_results(status)) // the same full disk may have cost a plot too
        (void)fprintf(stderr, "clnet-run: %s\n", failure_message());
    return FAIL(CLNET_ERROR_IO, "%s", run->save_error);
}

static clnet_status conclude(clnet_status status) {
    progress_clear();
    if ((fflush(stdout) != 0 || ferror(stdout)) && has_results(status))
        status = FAIL(CLNET_ERROR_IO, "cannot write to standard output: %s", strerror(errno));
    // A script that is interrupted should stop, even if this run had just finished.
    if (status == CLNET_OK && interrupt_requested())
        status = CLNET_INTERRUPTED;
    status = ranks_conclude(status);
    if (status != CLNET_OK && ranks_is_first())
        (void)fprintf(stderr, "clnet-run: %s\n",
                      status == CLNET_INTERRUPTED ? "interrupted" : failure_message());
    return status;
}

int main(int count, char **words) {
    fill_closed_streams();
    run_options options = {0};
    run_state run = {.options = &options};
    clnet_status status = interrupt_watch();
    if (status == CLNET_OK)
        status = ranks_start();
    if (status == CLNET_OK)
        status = options_parse(count, words, &options);
    bool runs = false;
    if (status == CLNET_OK)
        status = ranks_divide(&options, &runs);
    if (status == CLNET_OK && runs)
        status = dispatch(&run);
    status = conclude(status);
    close_run(&run);
    profile_free();
    options_free(&options);
    ranks_stop(exit_status_for(status));
    return exit_status_for(status);
}
