// The public face of tuning.
#include "runtime/tune.h"

#include "base/sized.h"
#include "base/warning.h"
#include "runtime/device.h"
#include "runtime/program_cache.h"
#include "runtime/target.h"

#include <clnet/team.h>
#include <stdlib.h>

struct clnet_tuning {
    int count;
    clnet_tuned_constant constants[CN_TUNABLE_COUNT + 1];
};

static void list_constants(const cn_findings *found, clnet_tuning *tuning) {
    for (cn_tunable which = 0; which < CN_TUNABLE_COUNT; which++) {
        if (which == CN_BARRIER_SECONDS && found->usual.shape == CN_CPU_SHAPE)
            continue;
        tuning->constants[tuning->count++] =
            (clnet_tuned_constant){.name = cn_tunables[which].name,
                                   .meaning = cn_tunables[which].meaning,
                                   .default_value = cn_tunable_value(&found->usual, which),
                                   .measured = cn_tunable_value(&found->measured, which),
                                   .chosen = cn_tunable_value(&found->chosen, which),
                                   .speedup = found->speedups[which]};
        if (which == CN_UNIT_RATE) // the last of the costs, from which this follows
            tuning->constants[tuning->count++] =
                (clnet_tuned_constant){.name = "wide_from",
                                       .meaning = "a layer's weights from which wide wins",
                                       .default_value = found->usual_wide_from,
                                       .measured = found->measured_wide_from,
                                       .chosen = found->chosen_wide_from,
                                       .speedup = found->speedups[which]};
    }
}

// The untuned target of a device that can be tuned.
static clnet_status describe(const clnet_device *device, cn_target *usual) {
    if (!device)
        return CN_FAIL(CLNET_ERROR_INPUT, "the device is NULL");
    if (clnet_device_member_count(device) > 1)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "a tuning is for one device, and %d were named; name one. Devices of the "
                       "same kind share it",
                       clnet_device_member_count(device));
    CN_TRY(cn_describe_untuned_target(device, usual));
    if (cn_named_card())
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "CLNET_TARGET=%s plans for a card that is only described, which has no "
                       "tuning; unset it",
                       cn_named_card());
    return CLNET_OK;
}

static clnet_status check_cache(void) {
    if (cn_cache_is_off())
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "CLNET_CACHE is off, so no tuning can be stored; unset it, or ask for a dry "
                       "run");
    clnet_status status = cn_cache_check();
    if (status == CLNET_OK || status == CLNET_ERROR_MEMORY)
        return status;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "the cache cannot be written (%s), so no tuning can be stored; set "
                   "CLNET_CACHE_DIR to a writable folder",
                   clnet_last_error());
}

static clnet_status tune(clnet_device *device, const clnet_tune_options *options,
                         clnet_tuning *tuning) {
    cn_stopwatch watch = {.race = cn_race_on_device, .device = device};
    CN_TRY(cn_sized_read(&watch.options, sizeof watch.options, options, "clnet_tune_options"));
    cn_target usual;
    CN_TRY(describe(device, &usual));
    cn_target earlier; // as every run asks for, which finds a variable that is misspelt
    CN_TRY(cn_describe_target(device, &earlier));
    if (!watch.options.dry_run)
        CN_TRY(check_cache());
    cn_findings found;
    CN_TRY(cn_search_constants(&watch, &usual, &found));
    if (watch.options.on_progress) // too late to stop
        (void)watch.options.on_progress(watch.options.context, watch.total, watch.total);
    if (4 * watch.unsteady > watch.timed)
        cn_warn("times varied widely, so the device seems busy; tune again when it is idle");
    list_constants(&found, tuning);
    if (watch.options.dry_run)
        return CLNET_OK;
    return cn_tuning_store(cn_device_identity(device), &usual, &found.chosen);
}

clnet_status clnet_tune(clnet_device *device, const clnet_tune_options *options,
                        clnet_tuning **tuning) {
    if (tuning)
        *tuning = NULL;
    clnet_tuning *made = calloc(1, sizeof *made);
    if (!made)
        return CN_OUT_OF_MEMORY();
    clnet_status status = tune(device, options, made);
    if (tuning && (status == CLNET_OK || (status == CLNET_ERROR_IO && made->count > 0)))
        *tuning = made;
    else
        free(made);
    return status;
}

void clnet_tuning_destroy(clnet_tuning *tuning) {
    free(tuning);
}

int clnet_tuning_constant_count(const clnet_tuning *tuning) {
    return tuning ? tuning->count : 0;
}

clnet_status clnet_tuning_describe_constant(const clnet_tuning *tuning, int index,
                                            clnet_tuned_constant *constant) {
    if (index < 0 || index >= clnet_tuning_constant_count(tuning))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "clnet_tuning_describe_constant: there is no constant %d among %d", index,
                       clnet_tuning_constant_count(tuning));
    return cn_sized_write(constant, &tuning->constants[index], sizeof *constant,
                          "clnet_tuned_constant");
}

bool clnet_device_is_tuned(const clnet_device *device) {
    // A report may ask after a failure, whose message the caller has yet to read.
    cn_first_error earlier = {0};
    (void)cn_first_error_keep(&earlier, CLNET_ERROR_RUN);
    bool tuned = false;
    for (int i = 0; i < clnet_device_member_count(device) && !tuned; i++) {
        cn_target target;
        tuned =
            cn_describe_target(cn_device_member((clnet_device *)device, i), &target) == CLNET_OK &&
            target.tuned;
    }
    (void)cn_first_error_raise(&earlier);
    return tuned;
}

clnet_status clnet_device_tuning_path(const clnet_device *device, char **path) {
    if (!path)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_device_tuning_path: `path` is NULL");
    *path = NULL;
    cn_target usual;
    CN_TRY(describe(device, &usual));
    return cn_tuning_path(cn_device_identity(device), &usual, path);
}

clnet_status clnet_device_forget_tuning(const clnet_device *device) {
    cn_target usual;
    CN_TRY(describe(device, &usual));
    return cn_tuning_store(cn_device_identity(device), &usual, &usual);
}
