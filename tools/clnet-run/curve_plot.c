#include "curve_plot.h"

#include "gnuplot.h"

#include <math.h>

enum { MOST_MARKED = 50, MOST_TICKS = 20 };

typedef struct {
    const clnet_epoch *epochs;
    size_t count;
    bool has_test;
    bool has_accuracy;
} curves;

// The test part's figures are in the column after those of the training part.
static void write_panel(FILE *script, const curves *plot, const char *title, int column) {
    const char *style = plot->count <= MOST_MARKED ? "linespoints pointtype 7" : "lines";
    gnuplot_title(script, title);
    if (plot->count == 0) {
        gnuplot_empty_panel(script);
        return;
    }
    gnuplot_add(script, "plot $epochs using 1:%d with %s title 'training'", column, style);
    if (plot->has_test)
        gnuplot_add(script, ", $epochs using 1:%d with %s title 'test'", column + 1, style);
    gnuplot_add(script, "\n");
}

static void write_curves(FILE *script, const void *context) {
    const curves *plot = context;
    gnuplot_add(script, "$epochs << END\n");
    for (size_t i = 0; i < plot->count; i++) {
        const clnet_epoch *epoch = &plot->epochs[i];
        const double columns[] = {(double)epoch->number, epoch->loss, epoch->test_loss,
                                  100 * epoch->accuracy, 100 * epoch->test_accuracy};
        for (int column = 0; column < COUNT(columns); column++)
            gnuplot_number(script, columns[column]);
        gnuplot_add(script, "\n");
    }
    gnuplot_add(script, "END\nset xlabel 'epoch'\nset xrange [0.4:%zu.6]\n", plot->count);
    if (plot->count <= MOST_TICKS)
        gnuplot_add(script, "set xtics 1\n");
    write_panel(script, plot, "loss", 2);
    if (plot->has_accuracy)
        write_panel(script, plot, "accuracy (%)", 4);
}

clnet_status curve_plot_draw(const clnet_epoch *epochs, size_t count, const char *path) {
    const curves plot = {epochs, count, count > 0 && !isnan(epochs->test_loss),
                         count > 0 && !isnan(epochs->accuracy)};
    return gnuplot_draw(path, 1 + plot.has_accuracy, write_curves, &plot);
}
