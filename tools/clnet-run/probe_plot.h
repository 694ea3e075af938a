// The picture of a simulation: a panel for each probe, of the first replica. Its memory is fixed,
// however long the run, because samples are merged until they are about a pixel wide.
#ifndef RUN_PROBE_PLOT_H
#define RUN_PROBE_PLOT_H

#include "failure.h"

typedef struct probe_plot probe_plot;

clnet_status probe_plot_create(clnet_network *network, probe_plot **plot);
void probe_plot_destroy(probe_plot *plot);

// A clnet_samples_callback, whose context is the plot.
clnet_status probe_plot_add(void *context, const clnet_samples *samples);

clnet_status probe_plot_draw(const probe_plot *plot, const char *path);

#endif
