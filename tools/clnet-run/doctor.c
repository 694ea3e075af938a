#include "commands.h"
#include "report.h"

// What is found, as JSON. The text is printed along the way.
typedef struct {
    bool as_text;
    const clnet_diagnosis *diagnosis;
    json_t *problems;
    json_t *devices;
} findings;

static clnet_status show_problem(findings *found, int index) {
    clnet_problem problem = {.size = sizeof problem};
    TRY(clnet_diagnosis_describe_problem(found->diagnosis, index, &problem));
    if (found->as_text) {
        printf("\n");
        print_field("problem", "%s", problem.message);
        print_field("fix", "%s", problem.fix);
    }
    json_t *item = json_pack("{ss so ss}", "kind", problem.kind, "message",
                             json_of_text(problem.message), "fix", problem.fix);
    return json_array_append_new(found->problems, item) == 0 ? CLNET_OK : OUT_OF_MEMORY();
}

static void print_health(const clnet_device_info *device, const clnet_device_health *health) {
    printf("platform %d, device %d: %s (%s; driver %s): %s\n", device->platform, device->index,
           device->name, clnet_device_type_name(device->type), device->driver_version,
           health->usable ? "computes correctly" : "NOT USABLE");
    // The last to be measured.
    if (health->flops_per_second > 0)
        printf("  %.1f us a launch (%.1f with a wait), memory %.4g GB/s, upload %.3g GB/s, "
               "%.*f GFLOP/s\n",
               1e6 * health->launch_seconds, 1e6 * health->round_trip_seconds,
               1e-9 * health->memory_bytes_per_second, 1e-9 * health->upload_bytes_per_second,
               health->flops_per_second < 1e10 ? 3 : 0, 1e-9 * health->flops_per_second);
}

static json_t *json_of_figure(double figure) {
    return figure > 0 ? json_of_number(figure) : json_null();
}

static clnet_status show_device(findings *found, int index) {
    clnet_device_health health = {.size = sizeof health};
    clnet_device_info info = {.size = sizeof info};
    TRY(clnet_diagnosis_describe_device(found->diagnosis, index, &health));
    TRY(clnet_platform_describe_device(health.platform, health.index, &info));
    if (found->as_text)
        print_health(&info, &health);
    json_t *device = json_of_device(&info);
    // clang-format off
    json_t *details = json_pack("{so so sb sb so so so so so}",
        "platform_name", json_of_text(info.platform_name),
        "driver_version", json_of_text(info.driver_version),
        "chosen", health.chosen,
        "usable", health.usable,
        "launch_seconds", json_of_figure(health.launch_seconds),
        "round_trip_seconds", json_of_figure(health.round_trip_seconds),
        "memory_bytes_per_second", json_of_figure(health.memory_bytes_per_second),
        "upload_bytes_per_second", json_of_figure(health.upload_bytes_per_second),
        "gflops", json_of_figure(1e-9 * health.flops_per_second));
    // clang-format on
    int failed = json_object_update_new(device, details);
    return json_array_append_new(found->devices, device) || failed ? OUT_OF_MEMORY() : CLNET_OK;
}

static clnet_status show_all(findings *found) {
    clnet_diagnosis_info info = {.size = sizeof info};
    TRY(clnet_diagnosis_describe(found->diagnosis, &info));
    if (found->as_text)
        printf("%s\n", info.verdict);
    for (int i = 0; i < info.problem_count; i++)
        TRY(show_problem(found, i));
    if (found->as_text && info.device_count > 0)
        printf("\n");
    for (int i = 0; i < info.device_count; i++)
        TRY(show_device(found, i));
    if (!found->as_text)
        TRY(print_json(json_pack("{sb so sO sO}", "usable", info.usable, "verdict",
                                 json_of_text(info.verdict), "problems", found->problems, "devices",
                                 found->devices)));
    return info.usable ? CLNET_OK
                       : FAIL(CLNET_ERROR_DEVICE, "the device that runs would use is not usable");
}

clnet_status run_doctor(run_state *run) {
    const run_options *options = run->options;
    // What the library would warn of is among the problems, which come after the verdict.
    clnet_set_warning_handler(NULL, NULL);
    clnet_diagnosis *diagnosis = NULL;
    TRY(clnet_diagnosis_create(options->platform, options->device, &diagnosis));
    findings found = {!options->json, diagnosis, json_array(), json_array()};
    clnet_status status = show_all(&found);
    json_decref(found.problems);
    json_decref(found.devices);
    clnet_diagnosis_destroy(diagnosis);
    return status;
}
