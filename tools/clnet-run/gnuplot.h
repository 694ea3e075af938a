// Drawing through gnuplot. It runs without a shell, and never sees a path or a user's raw text.
#ifndef RUN_GNUPLOT_H
#define RUN_GNUPLOT_H

#include "failure.h"

#include <stdio.h>

// Call before the work: fails unless gnuplot is installed and can draw this kind of file.
clnet_status gnuplot_check(const char *path);

// Writes the commands of a picture, one `plot` for each panel.
typedef void (*script_writer)(FILE *script, const void *context);

// Draws panels one above the other, and saves them as PNG or SVG, by the path's ending.
clnet_status gnuplot_draw(const char *path, int panels, script_writer write, const void *context);

// Any text, as the string of a title or label. Not for tics, whose strings are formats.
void gnuplot_text(FILE *script, const char *text);

// Sets the next panel's title, which may be any text.
void gnuplot_title(FILE *script, const char *title);

// A space and a number of a data line. What is not finite leaves a gap in the plot.
void gnuplot_number(FILE *script, double number);

// A panel for which there is no data.
void gnuplot_empty_panel(FILE *script);

// Adds to the script. A failure stays in the stream, where gnuplot_draw finds it.
void gnuplot_add(FILE *script, const char *format, ...) PRINTF(2);

#endif
