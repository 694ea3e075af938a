#include "report.h"

#include "profile.h"
#include "progress.h"
#include "report_devices.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

json_t *json_of_text(const char *text) {
    errno = 0;
    json_t *string = json_string(text);
    char *plain = string || errno == ENOMEM ? NULL : strdup(text);
    if (!plain)
        return string;
    for (char *at = plain; *at; at++)
        if ((unsigned char)*at > 127)
            *at = '?';
    string = json_string(plain);
    free(plain);
    return string;
}

json_t *json_of_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *appended(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

json_t *json_of_device(const clnet_device_info *device) {
    return json_pack("{si si so ss}", "platform", device->platform, "index", device->index, "name",
                     json_of_text(device->name), "type", clnet_device_type_name(device->type));
}

json_t *with_save_error(const run_state *run, json_t *object) {
    if (!run->save_error ||
        json_object_set_new(object, "save_error", json_of_text(run->save_error)) == 0)
        return object;
    json_decref(object);
    return NULL;
}

clnet_status print_json(json_t *object) {
    // Escapes keep a label's control characters, of which some are not ASCII, from a terminal.
    const size_t flags = JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10);
    // Not json_dumps, which leaves a key out if it has no memory for it.
    size_t length = json_dumpb(object, NULL, 0, flags);
    char *text = length > 0 ? calloc(length + 1, 1) : NULL;
    bool is_whole = text && json_dumpb(object, text, length, flags) == length;
    if (is_whole)
        printf("%s\n", text);
    free(text);
    json_decref(object);
    return is_whole ? CLNET_OK : OUT_OF_MEMORY();
}

void print_field(const char *label, const char *format, ...) {
    printf("%-10s", label);
    va_list arguments;
    va_start(arguments, format);
    (void)vprintf(format, arguments);
    va_end(arguments);
    printf("\n");
}

void print_file_field(const run_state *run, const char *label, const char *path,
                      const char *otherwise) {
    if (path ? !run->save_error : otherwise != NULL)
        print_field(label, "%s", path ? path : otherwise);
}

static double mebibytes(int64_t bytes) {
    return (double)bytes / (1024 * 1024);
}

static void print_totals(const clnet_report *totals, bool interrupted) {
    print_field("steps", "%" PRId64 " in %" PRId64 " launch%s%s", totals->steps, totals->launches,
                totals->launches == 1 ? "" : "es", interrupted ? ", then interrupted" : "");
    if (totals->restored_steps > 0)
        print_field("resumed", "after %" PRId64 " earlier steps", totals->restored_steps);
    print_field("memory", "%.2f MiB on the device; %.2f MiB copied to it and %.2f MiB back",
                mebibytes(totals->device_bytes), mebibytes(totals->bytes_to_device),
                mebibytes(totals->bytes_from_device));
    print_field("time", "%.3f s compiling, %.3f s running", totals->compile_seconds,
                totals->run_seconds);
}

static json_t *json_of_totals(const run_state *run, const char *reason, const clnet_report *totals,
                              bool interrupted) {
    const char *advice = clnet_usage_advice(run->usage);
    // clang-format off
    return json_pack("{so ss sb so sI sI sI sI sI sI sf sf sb}",
                     "devices", json_of_workers(run),
                     "device_reason", reason,
                     "tuned", clnet_device_is_tuned(run->device),
                     "advice", *advice ? json_of_text(advice) : json_null(),
                     "steps", (json_int_t)totals->steps,
                     "restored_steps", (json_int_t)totals->restored_steps,
                     "launches", (json_int_t)totals->launches,
                     "bytes_to_device", (json_int_t)totals->bytes_to_device,
                     "bytes_from_device", (json_int_t)totals->bytes_from_device,
                     "device_bytes", (json_int_t)totals->device_bytes,
                     "compile_seconds", totals->compile_seconds,
                     "run_seconds", totals->run_seconds,
                     "interrupted", interrupted);
    // clang-format on
}

clnet_status print_report(const run_state *run, const clnet_report *totals, bool interrupted,
                          json_t *more) {
    const run_options *options = run->options;
    progress_clear();
    clnet_device_info info = {.size = sizeof info};
    clnet_status status = clnet_device_describe(run->device, &info);
    if (status == CLNET_OK && options->json) {
        json_t *object =
            with_save_error(run, json_of_totals(run, info.reason, totals, interrupted));
        if (json_object_update(object, more) != 0) {
            json_decref(object);
            object = NULL;
        }
        status = profile_add_to_json(options, object);
        if (status == CLNET_OK)
            status = print_json(object);
        else
            json_decref(object);
    } else if (status == CLNET_OK) {
        print_workers(run);
        print_field("why", "%s", info.reason);
        if (clnet_device_is_tuned(run->device))
            print_field("tuning", "in use; CLNET_TUNING=off ignores it");
        print_totals(totals, interrupted);
        if (*clnet_usage_advice(run->usage))
            print_field("advice", "%s", clnet_usage_advice(run->usage));
        if (run->save_error)
            print_field("not saved", "%s", run->save_error);
    }
    json_decref(more);
    return status;
}
