#include "commands.h"
#include "interrupt.h"
#include "progress.h"
#include "report.h"
#include "report_devices.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    char text[24];
} cell;

static cell cell_of(const clnet_tuned_constant *constant, double value) {
    cell said;
    if (value == 0 && strstr(constant->name, "_from"))
        (void)snprintf(said.text, sizeof said.text, "never");
    else if (strstr(constant->name, "_seconds"))
        (void)snprintf(said.text, sizeof said.text, "%.3g us", 1e6 * value);
    else
        (void)snprintf(said.text, sizeof said.text, "%.3g", value);
    return said;
}

static json_t *json_of_constant(const clnet_tuned_constant *constant) {
    return json_pack("{ss ss so so so so}", "name", constant->name, "meaning", constant->meaning,
                     "default", json_of_number(constant->default_value), "measured",
                     json_of_number(constant->measured), "chosen", json_of_number(constant->chosen),
                     "speedup", json_of_number(constant->speedup));
}

static clnet_tuned_constant constant_at(const clnet_tuning *tuning, int index) {
    clnet_tuned_constant constant = {.size = sizeof constant};
    (void)clnet_tuning_describe_constant(tuning, index, &constant); // the index is in range
    return constant;
}

// Returns whether any constant differs from its default.
static bool print_table(const clnet_tuning *tuning) {
    bool changed = false;
    printf("%-16s%10s%10s%9s%10s\n", "constant", "default", "measured", "speed-up", "chosen");
    for (int i = 0; i < clnet_tuning_constant_count(tuning); i++) {
        clnet_tuned_constant one = constant_at(tuning, i);
        printf("%-16s%10s%10s%9.2f%10s  %s\n", one.name, cell_of(&one, one.default_value).text,
               cell_of(&one, one.measured).text, one.speedup, cell_of(&one, one.chosen).text,
               one.meaning);
        changed |= one.chosen != one.default_value;
    }
    printf("\n");
    return changed;
}

// `tuning` is NULL after --forget.
static clnet_status print_as_json(const run_state *run, const clnet_tuning *tuning,
                                  const char *path) {
    json_t *constants = json_array();
    for (int i = 0; i < clnet_tuning_constant_count(tuning); i++) {
        clnet_tuned_constant one = constant_at(tuning, i);
        constants = appended(constants, json_of_constant(&one));
    }
    return print_json(with_save_error(
        run, json_pack("{so sb so so}", "devices", json_of_workers(run), "tuned",
                       clnet_device_is_tuned(run->device), "file",
                       path ? json_of_text(path) : json_null(), "constants", constants)));
}

static clnet_status forget(const run_state *run, const char *path) {
    bool was_there = access(path, F_OK) == 0;
    TRY(clnet_device_forget_tuning(run->device));
    if (run->options->json)
        return print_as_json(run, NULL, path);
    print_workers(run);
    print_field("tuning", "%s, so the defaults hold", was_there ? "removed" : "none was stored");
    return CLNET_OK;
}

static clnet_status show(const run_state *run, const clnet_tuning *tuning, const char *path) {
    progress_clear();
    if (run->options->json)
        return print_as_json(run, tuning, path);
    bool changed = print_table(tuning);
    print_workers(run);
    if (run->save_error)
        print_field("not saved", "%s", run->save_error);
    else if (!path)
        print_field("tuning", "not stored, since this was a dry run");
    else if (!changed)
        print_field("tuning", "none is stored, since nothing beat the defaults beyond noise");
    else if (clnet_device_is_tuned(run->device))
        print_field("tuning", "%s; tune --forget removes it", path);
    else
        print_field("tuning", "%s; it is ignored while CLNET_TUNING is off", path);
    return CLNET_OK;
}

static clnet_status measure(run_state *run, const char *path) {
    // Half a tuning is worth nothing, so an interrupt need not wait for a compiler.
    interrupt_always_ends("clnet-run: interrupted, so the stored tuning is as it was\n");
    progress_count_in("programs", 1);
    const clnet_tune_options job = {
        .size = sizeof job, .dry_run = run->options->dry_run, .on_progress = progress_update};
    clnet_tuning *tuning = NULL;
    clnet_status status = clnet_tune(run->device, &job, &tuning);
    status = defer_save_error(run, status, tuning != NULL);
    if (status == CLNET_OK)
        status = show(run, tuning, path);
    clnet_tuning_destroy(tuning);
    return status;
}

clnet_status run_tune(run_state *run) {
    const run_options *options = run->options;
    if (options->forget && options->dry_run)
        return BAD_USAGE("--forget and --dry-run exclude each other; leave one out");
    TRY(open_device(run));
    char *path = NULL;
    if (!options->dry_run)
        TRY(clnet_device_tuning_path(run->device, &path));
    clnet_status status = options->forget ? forget(run, path) : measure(run, path);
    clnet_text_destroy(path);
    return status;
}
