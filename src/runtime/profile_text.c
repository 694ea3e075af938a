// A profile as a table for people.
#include "runtime/profile.h"

#include "base/printable.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 100, NAMES_BYTES = 56, LEAST_WIDTH = 21 };

typedef struct {
    cn_text text;
    double seconds; // that shares are of
    int width;      // of the first column
} table;

static cn_phrase rate_phrase(double amount, double seconds) {
    if (!(amount > 0 && seconds > 0))
        return (cn_phrase){"-"};
    double rate = 1e-9 * amount / seconds;
    return cn_phrase_of("%.*f", rate < 1 ? 3 : rate < 100 ? 1 : 0, rate);
}

static void add_time(table *out, const char *what, const char *calls, double seconds) {
    cn_text_add(&out->text, "%-*s %9s %11.3f %5.1f%%", out->width, what, calls, 1e3 * seconds,
                out->seconds > 0 ? 100 * seconds / out->seconds : 0);
}

static void add_line(table *out, const char *what, const clnet_profile_launch *sums,
                     const char *note) {
    add_time(out, what, cn_phrase_of("%" PRId64, sums->calls).text, sums->seconds);
    cn_text_add(&out->text, " %8s %7s%s\n", rate_phrase(sums->flops, sums->seconds).text,
                rate_phrase(sums->bytes, sums->seconds).text, note);
}

static cn_phrase note_on(const clnet_profile_launch *launch) {
    return cn_phrase_of(" %6s%s%s",
                        launch->groups ? cn_phrase_of("%" PRId64, launch->groups).text : "-",
                        launch->name_count ? "  " : "",
                        cn_names_phrase(launch->name_count, launch->names, NAMES_BYTES).text);
}

static void add_to(clnet_profile_launch *sums, const clnet_profile_launch *launch) {
    sums->calls += launch->calls;
    sums->seconds += launch->seconds;
    sums->flops += launch->flops;
    sums->bytes += launch->bytes;
}

static int longest_first(const void *first, const void *second) {
    const cn_profile_row *a = *(const cn_profile_row *const *)first;
    const cn_profile_row *b = *(const cn_profile_row *const *)second;
    if (a->launch.seconds != b->launch.seconds)
        return a->launch.seconds < b->launch.seconds ? 1 : -1;
    return a < b ? -1 : a > b;
}

static void add_launches(table *out, const clnet_profile *profile, const cn_profile_row **rows) {
    clnet_profile_launch all = {0};
    clnet_profile_launch rest = {0};
    for (int i = 0; i < profile->rows.count; i++) {
        const clnet_profile_launch *launch = &rows[i]->launch;
        add_to(&all, launch);
        if (i >= MOST_ROWS)
            add_to(&rest, launch);
        else
            add_line(out, cn_profile_row_phrase(profile, rows[i]).text, launch,
                     note_on(launch).text);
    }
    if (profile->rows.count > MOST_ROWS)
        add_line(out, cn_phrase_of("%d others", profile->rows.count - MOST_ROWS).text, &rest, "");
    cn_text_add(&out->text, "\n");
    add_line(out, "all launches", &all, "");
}

static void add_transfers(table *out, const char *what, int64_t count, int64_t bytes,
                          double seconds) {
    add_time(out, what, cn_phrase_of("%" PRId64, count).text, seconds);
    cn_text_add(&out->text, "%26s%s\n", "", cn_bytes_phrase((double)bytes).text);
}

static void add_rest(table *out, const clnet_profile_totals *totals) {
    add_transfers(out, "uploads", totals->uploads, totals->bytes_to_device, totals->upload_seconds);
    add_transfers(out, "downloads", totals->downloads, totals->bytes_from_device,
                  totals->download_seconds);
    add_time(out, "between commands", "", totals->gap_seconds);
    cn_text_add(&out->text, "\n");
    add_time(out, "waiting on the host", "", totals->host_seconds);
    cn_text_add(&out->text, "\n%-*s %9s %11.3f%33s%s uploaded\n\n%s\n", out->width,
                "before the first step", "", 1e3 * totals->setup_seconds, "",
                cn_bytes_phrase((double)totals->setup_bytes).text, totals->verdict);
}

clnet_status clnet_profile_text(clnet_profile *profile, char **text) {
    if (!text)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_profile_text: `text` is NULL");
    *text = NULL;
    clnet_profile_totals totals = {.size = sizeof totals};
    CN_TRY(clnet_profile_summarize(profile, &totals));
    size_t count = (size_t)profile->rows.count;
    const cn_profile_row **rows = (const cn_profile_row **)calloc(count + 1, sizeof(void *));
    if (!rows)
        return CN_OUT_OF_MEMORY();
    table out = {.seconds = totals.seconds, .width = LEAST_WIDTH};
    for (size_t i = 0; i < count; i++) {
        rows[i] = &profile->rows.items[i];
        out.width =
            (int)cn_max(out.width, (int64_t)strlen(cn_profile_row_phrase(profile, rows[i]).text));
    }
    qsort((void *)rows, count, sizeof(void *), longest_first);
    cn_text_add(&out.text, "%-*s %9s %11s %6s %8s %7s %6s  %s\n", out.width, "launch", "calls",
                "ms", "share", "GFLOP/s", "GB/s", "groups", "nodes");
    add_launches(&out, profile, rows);
    add_rest(&out, &totals);
    free((void *)rows);
    return cn_text_finish(&out.text, text);
}
