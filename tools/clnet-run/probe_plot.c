#include "probe_plot.h"

#include "gnuplot.h"
#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { COLUMNS = 1024, MOST_LINES = 16, MOST_NEURONS = 128, MOST_PANELS = 24 };
enum { MOST_NAMED_LINES = 8, MOST_MARKED_SAMPLES = 50 };

// The samples of one element that share a column of the picture.
typedef struct {
    float low;
    float high;
    float spikes;
} cell;

typedef struct {
    clnet_probe_info probe;
    double period; // seconds between samples
    int rows;      // how many elements are drawn; they are spread evenly
    int64_t samples;
    int64_t samples_per_column;
    cell cells[COLUMNS][MOST_NEURONS];
} panel;

struct probe_plot {
    int64_t replicas;
    int count;
    panel panels[];
};

clnet_status probe_plot_create(clnet_network *network, probe_plot **plot) {
    int probes = clnet_network_probe_count(network);
    int count = probes < MOST_PANELS ? probes : MOST_PANELS;
    if (count < probes)
        progress_note("the plot will show the first %d of %d probes", count, probes);
    *plot = calloc(1, sizeof **plot + (size_t)count * sizeof(panel));
    if (!*plot)
        return OUT_OF_MEMORY();
    (*plot)->count = count;
    for (int i = 0; i < count; i++) {
        panel *drawn = &(*plot)->panels[i];
        drawn->probe.size = sizeof drawn->probe;
        TRY(clnet_network_describe_probe(network, i, &drawn->probe));
        int most = drawn->probe.spikes ? MOST_NEURONS : MOST_LINES;
        drawn->rows = drawn->probe.elements < most ? (int)drawn->probe.elements : most;
        drawn->period = (double)drawn->probe.period * clnet_network_dt(network);
        drawn->samples_per_column = 1;
    }
    return CLNET_OK;
}

void probe_plot_destroy(probe_plot *plot) {
    free(plot);
}

static int64_t element_of(const panel *drawn, int row) {
    return drawn->rows > 1 ? row * (drawn->probe.elements - 1) / (drawn->rows - 1) : 0;
}

static cell merged(cell a, cell b) {
    return (cell){fminf(a.low, b.low), fmaxf(a.high, b.high), a.spikes + b.spikes};
}

static void halve(panel *drawn) {
    for (size_t column = 0; column < COLUMNS / 2; column++)
        for (int row = 0; row < drawn->rows; row++)
            drawn->cells[column][row] =
                merged(drawn->cells[2 * column][row], drawn->cells[2 * column + 1][row]);
    drawn->samples_per_column *= 2;
}

static void add_sample(panel *drawn, const float *values) {
    if (drawn->samples == COLUMNS * drawn->samples_per_column)
        halve(drawn);
    cell *column = drawn->cells[drawn->samples / drawn->samples_per_column];
    bool starts_column = drawn->samples++ % drawn->samples_per_column == 0;
    for (int row = 0; row < drawn->rows; row++) {
        float value = values[element_of(drawn, row)];
        cell alone = {value, value, value != 0 ? 1.0F : 0.0F};
        column[row] = starts_column ? alone : merged(column[row], alone);
    }
}

clnet_status probe_plot_add(void *context, const clnet_samples *samples) {
    probe_plot *plot = context;
    const float *values = samples->data;
    plot->replicas = samples->replicas;
    for (int64_t i = 0; samples->probe < plot->count && i < samples->count; i++)
        add_sample(&plot->panels[samples->probe],
                   values + i * samples->replicas * samples->elements);
    return CLNET_OK;
}

static int64_t columns_used(const panel *drawn) {
    return (drawn->samples + drawn->samples_per_column - 1) / drawn->samples_per_column;
}

// The middle of the samples that the column holds.
static double time_of(const panel *drawn, int64_t column) {
    double first = (double)(column * drawn->samples_per_column + 1);
    double last = fmin(first + (double)drawn->samples_per_column - 1, (double)drawn->samples);
    return (first + last) / 2 * drawn->period;
}

// A line goes through both extremes of each column, so that no peak is lost.
static void write_lines(FILE *script, const panel *drawn) {
    bool any_finite = false;
    gnuplot_add(script, "$data << END\n");
    for (int64_t point = 0; point < 2 * columns_used(drawn); point++) {
        const cell *column = drawn->cells[point / 2];
        gnuplot_number(script, time_of(drawn, point / 2));
        for (int row = 0; row < drawn->rows; row++) {
            float value = point % 2 ? column[row].high : column[row].low;
            any_finite = any_finite || isfinite(value);
            gnuplot_number(script, value);
        }
        gnuplot_add(script, "\n");
    }
    gnuplot_add(script, "END\nset ylabel 'value'\nset autoscale y\nset ytics autofreq\n");
    if (!any_finite) {
        gnuplot_empty_panel(script);
        return;
    }
    for (int row = 0; row < drawn->rows; row++) {
        gnuplot_add(script, "%s $data using 1:%d with %s ", row ? "," : "plot", row + 2,
                    drawn->samples <= MOST_MARKED_SAMPLES ? "linespoints pointtype 7" : "lines");
        if (drawn->rows > 1 && drawn->rows <= MOST_NAMED_LINES)
            gnuplot_add(script, "title '%" PRId64 "'", element_of(drawn, row));
        else
            gnuplot_add(script, "notitle");
    }
    gnuplot_add(script, "\n");
}

// A stroke for each column with spikes: the more it holds, the darker.
static void write_raster(FILE *script, const panel *drawn) {
    float most = 1;
    double height = 0.8 * (double)drawn->probe.elements / drawn->rows;
    // The first stroke has no length. It keeps a silent population from being an empty plot.
    gnuplot_add(script, "$data << END\n0 0 0 0\n");
    for (int64_t column = 0; column < columns_used(drawn); column++) {
        for (int row = 0; row < drawn->rows; row++) {
            float spikes = drawn->cells[column][row].spikes;
            most = fmaxf(most, spikes);
            if (spikes > 0)
                gnuplot_add(script, "%.9g %.9g %.9g %.0f\n", time_of(drawn, column),
                            (double)element_of(drawn, row) - height / 2, height, spikes);
        }
    }
    gnuplot_add(script,
                "END\nset ylabel 'neuron'\nset yrange [%.9g:%.9g]\nset ytics %s\n"
                "unset colorbox\nset palette defined (0 '#c8c8c8', 1 'black')\n"
                "set cbrange [0:%.0f]\n"
                "plot $data using 1:2:(0):3:4 with vectors nohead linecolor palette notitle\n",
                -height, (double)drawn->probe.elements - 1 + height,
                drawn->probe.elements <= MOST_NAMED_LINES ? "1" : "autofreq", most);
}

static void write_title(FILE *script, const panel *drawn, int64_t replicas) {
    char share[64] = "";
    if (drawn->rows < drawn->probe.elements)
        (void)snprintf(share, sizeof share, " (%d of %" PRId64 " %s)", drawn->rows,
                       drawn->probe.elements, drawn->probe.spikes ? "neurons" : "elements");
    char title[512];
    (void)snprintf(title, sizeof title, "%.400s%s%s", drawn->probe.name, share,
                   replicas > 1 ? ", first replica" : "");
    gnuplot_title(script, title);
}

static void write_panels(FILE *script, const void *context) {
    const probe_plot *plot = context;
    double end = 0;
    for (const panel *drawn = plot->panels; drawn < plot->panels + plot->count; drawn++)
        end = fmax(end, (double)drawn->samples * drawn->period);
    gnuplot_add(script, "set xlabel 'time (s)'\nset xrange [0:%.9g]\n", end > 0 ? end : 1);
    for (const panel *drawn = plot->panels; drawn < plot->panels + plot->count; drawn++) {
        write_title(script, drawn, plot->replicas);
        if (drawn->probe.spikes)
            write_raster(script, drawn);
        else
            write_lines(script, drawn);
    }
}

clnet_status probe_plot_draw(const probe_plot *plot, const char *path) {
    return gnuplot_draw(path, plot->count, write_panels, plot);
}
