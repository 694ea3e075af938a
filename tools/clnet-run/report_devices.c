// A job that shares its work leaves a usage. Other commands use all the devices that they opened.
#include "report_devices.h"

typedef struct {
    clnet_device_info info;
    clnet_device_usage usage;
} worker;

static int count_workers(const run_state *run) {
    int count = clnet_usage_count(run->usage);
    return count > 0 ? count : clnet_device_member_count(run->device);
}

// Neither call can fail for an index below count_workers.
static worker worker_at(const run_state *run, int index) {
    worker found = {.info.size = sizeof found.info, .usage.size = sizeof found.usage};
    if (clnet_usage_count(run->usage) == 0) {
        (void)clnet_device_describe_member(run->device, index, &found.info);
        return found;
    }
    (void)clnet_usage_describe(run->usage, index, &found.usage);
    found.info.platform = found.usage.platform;
    found.info.index = found.usage.index;
    found.info.name = found.usage.name;
    found.info.type = found.usage.type;
    return found;
}

static json_t *json_of_worker(const worker *one) {
    json_t *object = json_of_device(&one->info);
    if (one->usage.work_share == 0)
        return object;
    json_t *shares = json_pack("{si sf sf sI}", "rank", one->usage.rank, "work_share",
                               one->usage.work_share, "busy_share", one->usage.busy_share,
                               "bytes_exchanged", (json_int_t)one->usage.bytes_exchanged);
    if (json_object_update_new(object, shares) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *json_of_workers(const run_state *run) {
    json_t *list = json_array();
    for (int i = 0; i < count_workers(run); i++) {
        worker one = worker_at(run, i);
        list = appended(list, json_of_worker(&one));
    }
    return list;
}

void print_device_field(const clnet_device_info *device, const char *more) {
    print_field("device", "%s (%s; platform %d, device %d)%s", device->name,
                clnet_device_type_name(device->type), device->platform, device->index, more);
}

void print_workers(const run_state *run) {
    int count = count_workers(run);
    bool has_ranks = worker_at(run, count - 1).usage.rank > 0;
    for (int i = 0; i < count; i++) {
        worker one = worker_at(run, i);
        char rank[32] = "";
        char shares[128] = "";
        if (has_ranks)
            (void)snprintf(rank, sizeof rank, " on rank %d", one.usage.rank);
        if (count > 1 && one.usage.work_share > 0)
            (void)snprintf(shares, sizeof shares, "%s: %.0f%% of the work, %.0f%% busy", rank,
                           100 * one.usage.work_share, 100 * one.usage.busy_share);
        print_device_field(&one.info, shares);
    }
}
