// A profile as a timeline in Chrome's trace format. Times are whole nanoseconds, written as
// microseconds, so that neither rounding nor the locale can make slices overlap or break the JSON.
#include "runtime/profile.h"

#include "base/printable.h"
#include "io/file.h"

#include <inttypes.h>
#include <math.h>

enum { NAMES_BYTES = 80, FLUSH_BYTES = 1 << 16 };

// The kinds of command have the first tracks.
enum { HOST_TRACK = CN_COMMAND_KINDS, NOTE_TRACK, TRACK_COUNT };

typedef struct {
    const clnet_profile *profile;
    cn_output output;
    cn_text text;
    double origin;
    int64_t track_ends[TRACK_COUNT];
} tracer;

static cn_phrase microseconds(int64_t nanoseconds) {
    return cn_phrase_of("%" PRId64 ".%03" PRId64, nanoseconds / 1000, nanoseconds % 1000);
}

// Leaves the slice's arguments open. Perfetto drops slices of one track that overlap.
static void begin_slice(tracer *trace, int track, const char *name, double start, double end) {
    int64_t first = cn_max(llround(1e9 * (start - trace->origin)), trace->track_ends[track]);
    trace->track_ends[track] = cn_max(llround(1e9 * (end - trace->origin)), first);
    cn_text_add(&trace->text,
                ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"ts\":%s,\"dur\":%s,\"name\":\"", track + 1,
                microseconds(first).text, microseconds(trace->track_ends[track] - first).text);
    cn_text_add_escaped(&trace->text, name);
    cn_text_add(&trace->text, "\",\"args\":{");
}

static void add_command(tracer *trace, const cn_command *command) {
    if (command->host_idle > 0) {
        double since = command->start - command->idle;
        begin_slice(trace, HOST_TRACK, "waiting on the host", since, since + command->host_idle);
        cn_text_add(&trace->text, "}}");
    }
    if (command->kind != CN_KERNEL) {
        begin_slice(trace, (int)command->kind, command->kind == CN_UPLOAD ? "upload" : "download",
                    command->start, command->end);
        cn_text_add(&trace->text, "\"bytes\":%" PRId64 "}}", command->amount);
        return;
    }
    const cn_profile_row *row = &trace->profile->rows.items[command->row];
    cn_phrase launch = cn_profile_row_phrase(trace->profile, row);
    cn_phrase names = cn_names_phrase(row->launch.name_count, row->launch.names, NAMES_BYTES);
    begin_slice(trace, CN_KERNEL, *names.text ? names.text : launch.text, command->start,
                command->end);
    cn_text_add(&trace->text, "\"launch\":\"");
    cn_text_add_escaped(&trace->text, launch.text);
    cn_text_add(&trace->text, "\",\"steps\":%" PRId64 "}}", command->amount);
}

static clnet_status flush(tracer *trace) {
    if (trace->text.failed)
        return CN_OUT_OF_MEMORY();
    size_t bytes = trace->text.length;
    trace->text.length = 0;
    return cn_output_write(&trace->output, trace->text.bytes, bytes);
}

static void name_tracks(tracer *trace) {
    static const char *const names[TRACK_COUNT] = {"launches", "uploads", "downloads", "host",
                                                   "left out"};
    cn_text_add(&trace->text,
                "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"clnet\"}}");
    for (int track = 0; track < TRACK_COUNT; track++)
        cn_text_add(&trace->text,
                    ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%d,\"name\":\"thread_name\","
                    "\"args\":{\"name\":\"%s\"}}",
                    track + 1, names[track]);
}

static clnet_status write_trace(tracer *trace) {
    const clnet_profile *profile = trace->profile;
    int64_t kept = cn_min(profile->command_count, INT64_C(2) * CN_TRACE_HALF);
    trace->origin = profile->kept[0].queued;
    cn_text_add(&trace->text, "{\"traceEvents\":[\n");
    name_tracks(trace);
    for (int64_t i = 0; i < kept; i++) {
        const cn_command *command = cn_profile_kept(profile, i);
        if (i == CN_TRACE_HALF && kept < profile->command_count) {
            begin_slice(trace, NOTE_TRACK, "commands left out",
                        cn_profile_kept(profile, i - 1)->end, command->start);
            cn_text_add(&trace->text, "\"commands\":%" PRId64 "}}", profile->command_count - kept);
        }
        add_command(trace, command);
        if (trace->text.length > FLUSH_BYTES)
            CN_TRY(flush(trace));
    }
    cn_text_add(&trace->text, "\n]}\n");
    CN_TRY(flush(trace));
    return cn_output_commit(&trace->output);
}

clnet_status clnet_profile_save_trace(clnet_profile *profile, const char *path) {
    CN_TRY(cn_profile_settle(profile));
    tracer trace = {.profile = profile};
    CN_TRY(cn_output_open(&trace.output, path));
    clnet_status status = write_trace(&trace);
    cn_output_abandon(&trace.output);
    cn_text_free(&trace.text);
    return status;
}
