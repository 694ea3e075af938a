// The picture of a training run: loss, accuracy and learning rate by epoch.
#ifndef RUN_CURVE_PLOT_H
#define RUN_CURVE_PLOT_H

#include "failure.h"

clnet_status curve_plot_draw(const clnet_epoch *epochs, size_t count, const char *path);

#endif
