// What each device did in a job.
#include "base/sized.h"
#include "runtime/team_parts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct clnet_usage {
    cn_worker_record *records; // of those that had work
    int count;
    double run_seconds;
    char advice[sizeof((cn_worker_record){0}).advice];
};

clnet_status clnet_usage_create(clnet_usage **usage) {
    if (!usage)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_usage_create: `usage` is NULL");
    *usage = calloc(1, sizeof **usage);
    return *usage ? CLNET_OK : CN_OUT_OF_MEMORY();
}

void clnet_usage_destroy(clnet_usage *usage) {
    if (usage)
        free(usage->records);
    free(usage);
}

clnet_report cn_records_total(const cn_worker_record *records, int count) {
    clnet_report total = {.size = sizeof total};
    for (int i = 0; i < count; i++) {
        const clnet_report *own = &records[i].report;
        if (i == 0) {
            total.steps = own->steps;
            total.restored_steps = own->restored_steps;
        }
        total.launches += own->launches;
        total.bytes_to_device += own->bytes_to_device;
        total.bytes_from_device += own->bytes_from_device;
        total.device_bytes += own->device_bytes;
        total.compile_seconds = fmax(total.compile_seconds, own->compile_seconds);
        total.run_seconds = fmax(total.run_seconds, own->run_seconds);
    }
    return total;
}

clnet_status cn_usage_fill(clnet_usage *usage, const cn_worker_record *records, int count) {
    if (!usage)
        return CLNET_OK;
    free(usage->records);
    *usage = (clnet_usage){0};
    if (count == 0)
        return CLNET_OK;
    usage->records = calloc((size_t)count, sizeof *records);
    if (!usage->records)
        return CN_OUT_OF_MEMORY();
    for (int i = 0; i < count; i++)
        if (records[i].work_share > 0)
            usage->records[usage->count++] = records[i];
    usage->run_seconds = cn_records_total(records, count).run_seconds;
    memcpy(usage->advice, records[0].advice, sizeof usage->advice);
    return CLNET_OK;
}

int clnet_usage_count(const clnet_usage *usage) {
    return usage ? usage->count : 0;
}

clnet_status clnet_usage_describe(const clnet_usage *usage, int index, clnet_device_usage *device) {
    if (index < 0 || index >= clnet_usage_count(usage))
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_usage_describe: there is no device %d among %d",
                       index, clnet_usage_count(usage));
    const cn_worker_record *record = &usage->records[index];
    double busy = usage->run_seconds > 0 ? record->busy_seconds / usage->run_seconds : 0;
    clnet_device_usage full = {.size = sizeof full,
                               .rank = record->rank,
                               .platform = record->platform,
                               .index = record->index,
                               .name = record->name,
                               .type = record->type,
                               .work_share = record->work_share,
                               .busy_share = fmin(fmax(busy, 0), 1),
                               .bytes_exchanged = record->bytes_exchanged};
    return cn_sized_write(device, &full, sizeof full, "clnet_device_usage");
}

const char *clnet_usage_advice(const clnet_usage *usage) {
    return usage ? usage->advice : "";
}
