#include "commands.h"
#include "report.h"

// What is listed, as JSON. The text is printed along the way.
typedef struct {
    bool as_text;
    const clnet_device *chosen; // NULL if none could be opened
    json_t *platforms;
    json_t *devices;
} listing;

// Why runs use this device, or NULL if they do not.
static const char *reason_to_use(const listing *list, int platform, int index) {
    clnet_device_info info = {.size = sizeof info};
    for (int i = 0; i < clnet_device_member_count(list->chosen); i++)
        if (clnet_device_describe_member(list->chosen, i, &info) == CLNET_OK &&
            info.platform == platform && info.index == index)
            return info.reason;
    return NULL;
}

static clnet_status list_device(listing *list, int platform, int index) {
    clnet_device_info info = {.size = sizeof info};
    TRY(clnet_platform_describe_device(platform, index, &info));
    const char *reason = reason_to_use(list, platform, index);
    if (list->as_text) {
        printf("  device %d: %s (%s; %d compute units, %.1f GiB, driver %s)\n", index, info.name,
               clnet_device_type_name(info.type), info.compute_units,
               (double)info.memory_bytes / (1 << 30), info.driver_version);
        if (reason)
            printf("    runs use this one: %s\n", reason);
    }
    json_t *device = json_of_device(&info);
    json_t *details = json_pack("{si sI so sb}", "compute_units", info.compute_units,
                                "memory_bytes", (json_int_t)info.memory_bytes, "driver_version",
                                json_of_text(info.driver_version), "chosen", reason != NULL);
    int failed = json_object_update_new(device, details);
    return json_array_append_new(list->devices, device) || failed ? OUT_OF_MEMORY() : CLNET_OK;
}

static clnet_status list_platform(listing *list, int platform) {
    clnet_platform_info info = {.size = sizeof info};
    TRY(clnet_platform_describe(platform, &info));
    if (list->as_text) {
        printf("platform %d: %s%s\n", platform, info.name,
               info.device_count ? "" : " (no devices)");
        if (*info.problem)
            printf("  %s\n", info.problem);
    }
    json_t *item = json_pack("{si so so si so}", "index", platform, "name", json_of_text(info.name),
                             "version", json_of_text(info.version), "device_count",
                             info.device_count, "problem", json_of_text(info.problem));
    if (json_array_append_new(list->platforms, item) != 0)
        return OUT_OF_MEMORY();
    for (int index = 0; index < info.device_count; index++)
        TRY(list_device(list, platform, index));
    return CLNET_OK;
}

static clnet_status list_all(listing *list) {
    int count = 0;
    TRY(clnet_platform_count(&count));
    for (int platform = 0; platform < count; platform++)
        TRY(list_platform(list, platform));
    if (list->as_text)
        return CLNET_OK;
    return print_json(json_pack("{sO sO}", "platforms", list->platforms, "devices", list->devices));
}

// The list is printed even if the device that a run would use is missing. That is then the error.
clnet_status run_devices(run_state *run) {
    const run_options *options = run->options;
    clnet_status choice = clnet_device_create(options->platform, options->device, &run->device);
    listing list = {!options->json, run->device, json_array(), json_array()};
    clnet_status status = list_all(&list);
    json_decref(list.platforms);
    json_decref(list.devices);
    return status == CLNET_OK ? choice : status;
}
