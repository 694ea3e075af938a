#include "curve_plot.h"

#include "gnuplot.h"

#include <math.h>

enum { MOST_MARKED = 50, MOST_TICKS = 20 };

typedef struct {
    const clnet_epoch *epochs;
    size_t count;
    bool has_validation;
    bool has_test;
    bool has_accuracy;
    bool rate_varies;
} curves;

// With `by_part`, the test's figures and the validation's are in the next two columns.
static void write_panel(FILE *script, const curves *plot, const char *title, int column,
                        bool by_part) {
    const char *style = plot->count <= MOST_MARKED ? "linespoints pointtype 7" : "lines";
    gnuplot_title(script, title);
    if (plot->count == 0) {
        gnuplot_empty_panel(script);
        return;
    }
    gnuplot_add(script, "plot $epochs using 1:%d with %s title '%s'", column, style,
                by_part ? "training" : "");
    if (by_part && plot->has_test)
        gnuplot_add(script, ", $epochs using 1:%d with %s title 'test'", column + 1, style);
    if (by_part && plot->has_validation)
        gnuplot_add(script, ", $epochs using 1:%d with %s title 'validation'", column + 2, style);
    gnuplot_add(script, "\n");
}

static void write_curves(FILE *script, const void *context) {
    const curves *plot = context;
    gnuplot_add(script, "$epochs << END\n");
    for (size_t i = 0; i < plot->count; i++) {
        const clnet_epoch *epoch = &plot->epochs[i];
        const double columns[] = {(double)epoch->number,
                                  epoch->loss,
                                  epoch->test_loss,
                                  epoch->validation_loss,
                                  100 * epoch->accuracy,
                                  100 * epoch->test_accuracy,
                                  100 * epoch->validation_accuracy,
                                  epoch->learning_rate};
        for (int column = 0; column < COUNT(columns); column++)
            gnuplot_number(script, columns[column]);
        gnuplot_add(script, "\n");
    }
    gnuplot_add(script, "END\nset xlabel 'epoch'\nset xrange [0.4:%zu.6]\n", plot->count);
    if (plot->count <= MOST_TICKS)
        gnuplot_add(script, "set xtics 1\n");
    write_panel(script, plot, "loss", 2, true);
    if (plot->has_accuracy)
        write_panel(script, plot, "accuracy (%)", 5, true);
    if (plot->rate_varies)
        write_panel(script, plot, "learning rate", 8, false);
}

clnet_status curve_plot_draw(const clnet_epoch *epochs, size_t count, const char *path) {
    curves plot = {.epochs = epochs, .count = count};
    for (size_t i = 0; i < count; i++) {
        plot.has_validation |= !isnan(epochs[i].validation_loss);
        plot.has_test |= !isnan(epochs[i].test_loss);
        plot.has_accuracy |= !isnan(epochs[i].accuracy);
        plot.rate_varies |= epochs[i].learning_rate != epochs->learning_rate;
    }
    return gnuplot_draw(path, 1 + plot.has_accuracy + plot.rate_varies, write_curves, &plot);
}
