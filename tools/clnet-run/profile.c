#include "profile.h"

#include "report.h"

static clnet_profile *profile;

clnet_status profile_start(const run_options *options) {
    return options->profile || options->trace ? clnet_profile_create(&profile) : CLNET_OK;
}

clnet_profile *profile_of_run(void) {
    return profile;
}

static json_t *json_of_launch(const clnet_profile_launch *launch, double total_seconds) {
    json_t *names = json_array();
    for (int i = 0; i < launch->name_count; i++)
        names = appended(names, json_of_text(launch->names[i]));
    // clang-format off
    return json_pack("{si so si ss so sI sI sf so sf sf so so}",
                     "plan", launch->session,
                     "routine", json_of_text(launch->routine),
                     "index", launch->index,
                     "kind", launch->kind,
                     "nodes", names,
                     "groups", (json_int_t)launch->groups,
                     "calls", (json_int_t)launch->calls,
                     "seconds", launch->seconds,
                     "share", json_of_number(launch->seconds / total_seconds),
                     "flops", launch->flops,
                     "bytes", launch->bytes,
                     "gflops_per_second", json_of_number(1e-9 * launch->flops / launch->seconds),
                     "gigabytes_per_second", json_of_number(1e-9 * launch->bytes / launch->seconds));
    // clang-format on
}

clnet_status profile_add_to_json(const run_options *options, json_t *report) {
    static const char *const limits[] = {
        [CLNET_LIMIT_NONE] = "none",           [CLNET_LIMIT_KERNELS] = "kernels",
        [CLNET_LIMIT_OCCUPANCY] = "occupancy", [CLNET_LIMIT_LAUNCHES] = "launches",
        [CLNET_LIMIT_TRANSFERS] = "transfers", [CLNET_LIMIT_HOST] = "host"};
    if (!options->profile)
        return CLNET_OK;
    clnet_profile_totals all = {.size = sizeof all};
    TRY(clnet_profile_summarize(profile, &all));
    json_t *launches = json_array();
    for (int i = 0; i < all.launch_count; i++) {
        clnet_profile_launch launch = {.size = sizeof launch};
        bool described = clnet_profile_describe_launch(profile, i, &launch) == CLNET_OK;
        launches = appended(launches, described ? json_of_launch(&launch, all.seconds) : NULL);
    }
    // clang-format off
    json_t *value = json_pack("{so sf sf sf sf sf sf sf sI sI sI sI sI ss so}",
                              "launches", launches,
                              "seconds", all.seconds,
                              "kernel_seconds", all.kernel_seconds,
                              "upload_seconds", all.upload_seconds,
                              "download_seconds", all.download_seconds,
                              "gap_seconds", all.gap_seconds,
                              "host_seconds", all.host_seconds,
                              "setup_seconds", all.setup_seconds,
                              "setup_bytes", (json_int_t)all.setup_bytes,
                              "uploads", (json_int_t)all.uploads,
                              "downloads", (json_int_t)all.downloads,
                              "bytes_to_device", (json_int_t)all.bytes_to_device,
                              "bytes_from_device", (json_int_t)all.bytes_from_device,
                              "limit", limits[all.limit],
                              "verdict", json_of_text(all.verdict));
    // clang-format on
    return json_object_set_new(report, "profile", value) == 0 ? CLNET_OK : OUT_OF_MEMORY();
}

static clnet_status print_table(void) {
    char *text = NULL;
    TRY(clnet_profile_text(profile, &text));
    printf("\n%s", text);
    clnet_text_destroy(text);
    return CLNET_OK;
}

clnet_status profile_finish(const run_options *options) {
    // The table is shown even if the trace cannot be saved.
    clnet_status saved =
        options->trace ? clnet_profile_save_trace(profile, options->trace) : CLNET_OK;
    if (options->trace && saved == CLNET_OK && !options->json)
        print_field("trace", "%s; open it at ui.perfetto.dev", options->trace);
    if (options->profile && !options->json)
        TRY(print_table());
    return saved;
}

void profile_free(void) {
    clnet_profile_destroy(profile);
    profile = NULL;
}
