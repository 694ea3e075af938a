#include "progress.h"

#include "interrupt.h"
#include "ranks.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, LINE_BYTES = 128 };

static const double bar_interval = 0.1; // seconds
static const double first_line_interval = 2;
static const double last_line_interval = 300;

static struct {
    bool quiet;
    bool on_terminal;
    atomic_bool bar_shown; // a warning may come on any device's thread
    int64_t first_steps;   // the rate is measured from the first steps done, so after compiling
    double first_time;
    double last_shown;
    double interval;
    const char *unit;
    double steps_in_unit;
} progress = {.unit = "steps", .steps_in_unit = 1};

double progress_clock(void) {
    struct timespec time = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void progress_clear(void) {
    if (atomic_exchange(&progress.bar_shown, false))
        (void)fputs("\r\033[K", stderr);
}

// Each of several devices may meet the same problem.
static void print_warning(void *unused, const char *message) {
    (void)unused;
    static char latest[1024];
    if (strcmp(message, latest) == 0)
        return;
    (void)snprintf(latest, sizeof latest, "%s", message);
    progress_clear();
    (void)fprintf(stderr, "clnet-run: warning: %s\n", message);
}

void progress_start(bool quiet) {
    progress.quiet = quiet;
    progress.on_terminal = isatty(STDERR_FILENO);
    clnet_set_warning_handler(ranks_is_first() ? print_warning : NULL, NULL);
}

void progress_count_in(const char *unit, int64_t steps_in_one) {
    progress.unit = unit;
    progress.steps_in_unit = (double)steps_in_one;
}

void progress_note(const char *format, ...) {
    if (progress.quiet)
        return;
    progress_clear();
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
}

// A line that wraps could not be drawn over, so it is cut to the terminal's width.
static void draw_bar(double fraction, const char *figures) {
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < fraction * BAR_WIDTH - 0.5 ? '#' : '-';
    char line[2 * LINE_BYTES];
    (void)snprintf(line, sizeof line, "[%s] %s", bar, figures);
    struct winsize window = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
    (void)fprintf(stderr, "\r%.*s\033[K", columns > 0 ? columns - 1 : 79, line);
    progress.bar_shown = true;
}

static void show(int64_t done, int64_t total, double time) {
    double fraction = (double)done / (double)total;
    double rate = (double)(done - progress.first_steps) / (time - progress.first_time);
    double left = (double)(total - done) / rate;
    long seconds = left < 1e9 ? (long)(left + 0.5) : 1000000000;
    double shown_rate = rate / progress.steps_in_unit;
    char figures[LINE_BYTES];
    (void)snprintf(figures, sizeof figures, "%3d%%, %.*f %s/s, %ld:%02ld:%02ld left",
                   (int)(100 * fraction), shown_rate < 1 ? 3 : shown_rate < 100, shown_rate,
                   progress.unit, seconds / 3600, seconds / 60 % 60, seconds % 60);
    progress.last_shown = time;
    if (progress.on_terminal) {
        draw_bar(fraction, figures);
        return;
    }
    progress_note("%s", figures);
    if (progress.interval < last_line_interval)
        progress.interval *= 2;
}

bool progress_update(void *unused, int64_t steps_done, int64_t steps_total) {
    (void)unused;
    double time = progress_clock();
    if (steps_done > 0)
        interrupt_defer();
    if (progress.first_steps == 0 || steps_done == 0) {
        progress.first_steps = steps_done;
        progress.first_time = progress.last_shown = time;
        progress.interval = progress.on_terminal ? bar_interval : first_line_interval;
    }
    if (!progress.quiet && steps_done > progress.first_steps &&
        time - progress.last_shown >= progress.interval)
        show(steps_done, steps_total, time);
    return !interrupt_requested();
}
