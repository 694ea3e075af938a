#include "gnuplot.h"
#include "progress.h"
#include "ranking.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_RATES = 8, MOST_VALUES = 256, MOST_COLUMN_TICS = 24, MOST_ROW_TICS = 10 };
enum { MOST_WRITTEN_WIDTHS = 14, MOST_WRITTEN_DEPTHS = 8, MOST_TWO_LINE_DEPTHS = 4 };
enum { FEW_CLASSES = 12, MOST_WRITTEN_CLASSES = 26, MOST_NAMED_CLASSES = 40 };
enum { NAME_COLUMNS = 24, LEVEL_NAME_COLUMNS = 80 }; // of one name; of all, if not slanted

// The distinct values along one side of the grid.
typedef struct {
    double values[MOST_VALUES];
    int count;
    bool is_cut;
} side;

typedef struct {
    const sweep_results *results;
    side depths;
    side widths;
    side rates;
    int matrix_panels; // how many panels' height the confusion matrix takes
} picture;

// The networks that differ only in their seeds.
typedef struct {
    int scored;
    int diverged;
    double mean;
    double squares; // of the scores' distances from the mean
    bool has_best;
} cell;

// ---- The grid

// The networks come best first, so a side that is full has kept its best values.
static void side_add(side *along, double value, int most) {
    int place = 0;
    while (place < along->count && along->values[place] < value)
        place++;
    if (place < along->count && along->values[place] == value)
        return;
    along->is_cut |= along->count == most;
    if (along->count == most)
        return;
    memmove(along->values + place + 1, along->values + place,
            (size_t)(along->count++ - place) * sizeof value);
    along->values[place] = value;
}

// With no hidden layer there is no width, so such networks stand in every column.
static cell cell_at(const picture *plot, int rate, int row, int column) {
    const sweep_results *results = plot->results;
    cell found = {0};
    for (int place = 0; place < results->count; place++) {
        const clnet_sweep_member *member = &results->members[place];
        if (member->learning_rate != plot->rates.values[rate] ||
            (double)member->depth != plot->depths.values[row] ||
            (member->depth > 0 && (double)member->width != plot->widths.values[column]))
            continue;
        found.diverged += member->diverged;
        if (!has_scores(member))
            continue;
        double score =
            results->classes > 0 ? 100 * member->validation_accuracy : member->validation_loss;
        double distance = score - found.mean;
        found.mean += distance / ++found.scored;
        found.squares += distance * (score - found.mean);
        found.has_best |= place == 0;
    }
    return found;
}

// One scale of colours serves all the rates. Darker is better.
static void write_scale(FILE *script, const picture *plot) {
    double low = INFINITY;
    double high = -INFINITY;
    for (int rate = 0; rate < plot->rates.count; rate++) {
        for (int at = 0; at < plot->depths.count * plot->widths.count; at++) {
            cell one = cell_at(plot, rate, at / plot->widths.count, at % plot->widths.count);
            low = one.scored ? fmin(low, one.mean) : low;
            high = one.scored ? fmax(high, one.mean) : high;
        }
    }
    bool is_error = plot->results->classes == 0;
    if (is_error && low > 0 && high > 100 * low)
        gnuplot_add(script, "set logscale cb\n");
    // gnuplot refuses an empty range.
    gnuplot_add(script, "set cbrange [%.9g:%.9g]\nset palette %s\n", low,
                fmax(high, low > 0 ? 1.001 * low : 1e-9), is_error ? "negative" : "positive");
}

static void write_tics(FILE *script, char axis, const side *along, int most) {
    gnuplot_add(script, "set %crange [-0.5:%d.5]\nset %ctics scale 0 (", axis, along->count - 1,
                axis);
    for (int i = 0; i < along->count; i += (along->count - 1) / most + 1)
        gnuplot_add(script, "%s'%.0f' %d", i ? ", " : "", along->values[i], i);
    gnuplot_add(script, ")\n");
}

static void write_cell_text(FILE *script, const picture *plot, const cell *one) {
    const char *format = plot->results->classes > 0 ? "%.1f" : "%.3g";
    if (one->scored == 0) {
        gnuplot_add(script, "%s", one->diverged ? "diverged" : "not started");
        return;
    }
    gnuplot_add(script, format, one->mean);
    if (plot->depths.count > MOST_TWO_LINE_DEPTHS) {
        gnuplot_add(script, "%s", one->diverged ? "*" : "");
    } else if (one->diverged) {
        gnuplot_add(script, "\\n%d diverged", one->diverged);
    } else if (one->scored > 1) {
        gnuplot_add(script, "\\n± ");
        gnuplot_add(script, format, sqrt(one->squares / (one->scored - 1)));
    }
}

// A line of data, and a label and a frame, which gnuplot takes after the data.
static void write_cell(FILE *script, const picture *plot, int rate, int at, bool as_data) {
    int row = at / plot->widths.count;
    int column = at % plot->widths.count;
    int span = plot->depths.values[row] == 0 ? plot->widths.count : 1;
    if (column % span != 0)
        return;
    cell one = cell_at(plot, rate, row, column);
    double middle = column + (span - 1) / 2.0;
    if (as_data) {
        if (one.scored)
            gnuplot_add(script, "%g %d %g %.9g\n", middle, row, span / 2.0, one.mean);
        return;
    }
    if (one.has_best)
        gnuplot_add(script,
                    "set object rectangle center %g, %d size %d, 1 front fillstyle empty border "
                    "linecolor 'black' linewidth 2\n",
                    middle, row, span);
    if (plot->widths.count > MOST_WRITTEN_WIDTHS || plot->depths.count > MOST_WRITTEN_DEPTHS)
        return;
    bool two_lines =
        plot->depths.count <= MOST_TWO_LINE_DEPTHS && one.scored && one.scored + one.diverged > 1;
    gnuplot_add(script, "set label \"");
    write_cell_text(script, plot, &one);
    gnuplot_add(script, "\" at %g, %d center front noenhanced offset 0, %g\n", middle, row,
                two_lines ? 0.5 : 0);
}

// Each line of $cells is a box's x, y, half its width, and its colour.
static const char plot_cells[] = "plot $cells using 1:2:3:(0.5):4 with boxxyerror "
                                 "linecolor palette fillstyle solid noborder notitle";

static void write_grid(FILE *script, const picture *plot, int rate) {
    int cells = plot->depths.count * plot->widths.count;
    bool has_best_rate = plot->rates.values[rate] == plot->results->members->learning_rate;
    char title[160];
    (void)snprintf(title, sizeof title, "validation %s at learning rate %g, the mean over seeds%s",
                   plot->results->classes > 0 ? "accuracy (%)" : "MSE", plot->rates.values[rate],
                   has_best_rate ? "; the frame holds the best network" : "");
    gnuplot_title(script, title);
    // The first box has no width. It keeps a rate at which all diverged from being an empty plot.
    gnuplot_add(script, "$cells << END\n-0.5 0 0 0\n");
    for (int at = 0; at < cells; at++)
        write_cell(script, plot, rate, at, true);
    gnuplot_add(script, "END\n");
    for (int at = 0; at < cells; at++)
        write_cell(script, plot, rate, at, false);
    gnuplot_add(script, "%s\nunset label\nunset object\n", plot_cells);
}

// ---- The confusion matrix

// Not a tic's label, which gnuplot would read as a format.
static void write_name(FILE *script, const char *name) {
    char shown[4 * NAME_COLUMNS];
    size_t bytes = 0;
    // Characters of three bytes or more are mostly twice as wide.
    for (int columns = 0; name[bytes] && bytes + sizeof "..." < sizeof shown; bytes++) {
        unsigned char byte = (unsigned char)name[bytes];
        columns += ((byte & 0xc0) != 0x80) + (byte >= 0xe0);
        if (columns > NAME_COLUMNS)
            break;
    }
    gnuplot_add(script, "set label ");
    gnuplot_text(script, clnet_printable_name(name, shown, bytes + sizeof "..."));
}

// Also makes room for them, in characters.
static void write_names(FILE *script, const sweep_results *results) {
    double longest = 0;
    for (int i = 0; i < results->classes; i++)
        longest = fmax(longest, (double)strlen(clnet_ranking_class_name(results->ranking, i)));
    longest = fmin(longest, NAME_COLUMNS);
    bool slanted = longest * results->classes > LEVEL_NAME_COLUMNS;
    gnuplot_add(script, "unset xtics\nunset ytics\nset lmargin %.0f\nset bmargin %.0f\n",
                fmax(13, 6 + 1.1 * longest), slanted ? 4 + 0.33 * longest : 4);
    for (int i = 0; i < results->classes; i++) {
        const char *name = clnet_ranking_class_name(results->ranking, i);
        write_name(script, name);
        gnuplot_add(script, " at graph 0, first %d right offset -1, 0\n", i);
        write_name(script, name);
        gnuplot_add(script, " at first %d, graph 0 offset 0, -0.8 %s\n", i,
                    slanted ? "right rotate by 40" : "center");
    }
}

static void write_counts(FILE *script, const sweep_results *results) {
    gnuplot_add(script, "$cells << END\n-0.5 0 0 0\n");
    for (int actual = 0; actual < results->classes; actual++) {
        double total = (double)confusion_row_total(results, actual);
        for (int predicted = 0; predicted < results->classes; predicted++) {
            int64_t count = clnet_ranking_confusion(results->ranking, actual, predicted);
            if (count > 0)
                gnuplot_add(script, "%d %d 0.5 %.4g %" PRId64 "\n", predicted, actual,
                            100 * (double)count / total, count);
        }
    }
    gnuplot_add(script, "END\n");
}

static void write_matrix(FILE *script, const picture *plot) {
    const sweep_results *results = plot->results;
    double panel = 1.0 / (plot->rates.count + plot->matrix_panels);
    if (results->classes <= MOST_NAMED_CLASSES)
        write_names(script, results);
    else
        gnuplot_add(script, "set xtics autofreq\nset ytics autofreq\nset bmargin 4\n");
    gnuplot_title(script, "the best network on the test part");
    gnuplot_add(script,
                "set origin 0, 0\nset size 1, %.9g\n"
                "set xrange [-0.5:%d.5]\nset yrange [%d.5:-0.5]\n"
                "unset xlabel\nunset ylabel\n"
                "set label 'predicted' at graph 0.5, character 1 center\n"
                "set label 'class' at character 2, graph 0.5 center rotate\n"
                "unset logscale cb\nset palette positive\nset cbrange [0:100]\n"
                "set cblabel '%% of the class'\n",
                plot->matrix_panels * panel, results->classes - 1, results->classes - 1);
    write_counts(script, results);
    gnuplot_add(script, "%s", plot_cells);
    if (results->classes <= MOST_WRITTEN_CLASSES)
        gnuplot_add(script, ", $cells every ::1 using 1:2:5 with labels notitle");
    gnuplot_add(script, "\n");
}

static void write_picture(FILE *script, const void *context) {
    const picture *plot = context;
    if (!plot->results->ranking) {
        gnuplot_empty_panel(script);
        return;
    }
    // Black text can be read on every one of these colours.
    gnuplot_add(script, "set palette defined (0 '#eef4fa', 1 '#4f9bd0')\nset border 15\n"
                        "set xlabel 'width'\nset ylabel 'hidden layers'\n");
    write_scale(script, plot);
    write_tics(script, 'x', &plot->widths, MOST_COLUMN_TICS);
    write_tics(script, 'y', &plot->depths, MOST_ROW_TICS);
    for (int rate = 0; rate < plot->rates.count; rate++)
        write_grid(script, plot, rate);
    if (plot->matrix_panels > 0)
        write_matrix(script, plot);
}

clnet_status ranking_plot_draw(const sweep_results *results, const char *path) {
    picture plot = {.results = results};
    for (int place = 0; place < results->count; place++) {
        const clnet_sweep_member *member = &results->members[place];
        side_add(&plot.rates, member->learning_rate, MOST_RATES);
        side_add(&plot.depths, (double)member->depth, MOST_VALUES);
        if (member->depth > 0)
            side_add(&plot.widths, (double)member->width, MOST_VALUES);
    }
    if (plot.widths.count == 0)
        side_add(&plot.widths, 0, MOST_VALUES);
    if (plot.rates.is_cut || plot.depths.is_cut || plot.widths.is_cut)
        progress_note("the plot shows only the best %d learning rates, and %d depths and widths",
                      MOST_RATES, MOST_VALUES);
    if (results->classes > 0)
        plot.matrix_panels = results->classes <= FEW_CLASSES ? 2 : 3;
    return gnuplot_draw(path, results->ranking ? plot.rates.count + plot.matrix_panels : 1,
                        write_picture, &plot);
}
