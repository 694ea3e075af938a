#include "gnuplot.h"

#include "child.h"
#include "fonts.h"
#include "progress.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { WIDTH = 1280, PANEL_HEIGHT = 280 }; // pixels

// gnuplot's standard streams, by descriptor.
enum { SCRIPT, PICTURE, COMPLAINTS, STREAMS };

static struct {
    bool is_png;
    bool lacks_font;
} drawing;

void gnuplot_add(FILE *script, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(script, format, arguments);
    va_end(arguments);
}

// Returns the bytes of the character that `text` starts with.
static int decode(const char *text, uint32_t *character) {
    const unsigned char *bytes = (const unsigned char *)text;
    int count = 1;
    while (*bytes >= 0xc0 && count < 4 && (bytes[count] & 0xc0) == 0x80)
        count++;
    *character = count == 1 ? *bytes : *bytes & 0x7fU >> count;
    for (int i = 1; i < count; i++)
        *character = *character << 6 | (bytes[i] & 0x3fU);
    return count;
}

static bool can_show(uint32_t character) {
    if (!drawing.is_png)
        return character != 0xfffe && character != 0xffff; // XML forbids these
    bool has_glyph = fonts_have(character);
    drawing.lacks_font |= !has_glyph;
    return has_glyph;
}

// gnuplot expands escapes only after it has looked for quotes, backquotes and line ends, so with
// every byte escaped no text can become a command.
void gnuplot_text(FILE *script, const char *text) {
    gnuplot_add(script, "\"");
    for (const char *at = text; *at;) {
        uint32_t character = 0;
        int bytes = decode(at, &character);
        if (character < ' ' || !can_show(character))
            gnuplot_add(script, character < ' ' ? " " : "?");
        else
            for (int i = 0; i < bytes; i++)
                gnuplot_add(script, "\\%03o", (unsigned char)at[i]);
        // gnuplot would copy these into an SVG file as markup. A space of no width parts them.
        if (!drawing.is_png && (strncmp(at, "&#x", 3) == 0 || strncmp(at, "]]>", 3) == 0))
            gnuplot_add(script, "\u200b");
        at += bytes;
    }
    gnuplot_add(script, "\" noenhanced");
}

void gnuplot_title(FILE *script, const char *title) {
    gnuplot_add(script, "set title ");
    gnuplot_text(script, title);
    gnuplot_add(script, "\n");
}

void gnuplot_number(FILE *script, double number) {
    if (isfinite(number))
        gnuplot_add(script, " %.9g", number);
    else
        gnuplot_add(script, " NaN");
}

void gnuplot_empty_panel(FILE *script) {
    gnuplot_add(script, "set label 1 'no data' at graph 0.5, 0.5 center\n"
                        "plot [][0:1] 2 notitle\n"
                        "unset label 1\n");
}

static const char *terminal_for(const char *path) {
    const char *ending = strrchr(path, '.');
    if (ending && strcasecmp(ending, ".png") == 0)
        return "pngcairo";
    return ending && strcasecmp(ending, ".svg") == 0 ? "svg" : NULL;
}

static clnet_status run(const char *path, FILE *const streams[STREAMS]) {
    if (fseek(streams[SCRIPT], 0, SEEK_SET) != 0 || ferror(streams[SCRIPT]))
        return FAIL(CLNET_ERROR_IO, "%s: cannot write a temporary file: %s", path, strerror(errno));
    static char program[] = "gnuplot";
    static char no_start_up_files[] = "--default-settings";
    int outcome = 0;
    int code = child_run((char *[]){program, no_start_up_files, NULL}, streams, &outcome);
    if (code != 0)
        return FAIL(CLNET_ERROR_IO,
                    "%s: cannot run gnuplot: %s; install it (gnuplot-nox on Debian), or leave out "
                    "--plot",
                    path, strerror(code));
    if (outcome == 0)
        return CLNET_OK;
    char complaints[1024] = "";
    if (fseek(streams[COMPLAINTS], 0, SEEK_SET) == 0)
        complaints[fread(complaints, 1, sizeof complaints - 1, streams[COMPLAINTS])] = '\0';
    return FAIL(CLNET_ERROR_IO, "%s: gnuplot failed: %s", path, complaints);
}

static clnet_status save(const char *path, FILE *picture) {
    long length = fseek(picture, 0, SEEK_END) == 0 ? ftell(picture) : 0;
    if (length <= 0 || fseek(picture, 0, SEEK_SET) != 0)
        return FAIL(CLNET_ERROR_IO, "%s: gnuplot drew nothing", path);
    char *bytes = malloc((size_t)length);
    if (!bytes)
        return OUT_OF_MEMORY();
    clnet_status status = fread(bytes, 1, (size_t)length, picture) == (size_t)length
                              ? clnet_file_write(path, bytes, (size_t)length)
                              : FAIL(CLNET_ERROR_IO, "%s: cannot read what gnuplot drew", path);
    free(bytes);
    return status;
}

// With no `write`, only tries gnuplot and its terminal.
static clnet_status draw_with(FILE *const streams[STREAMS], const char *path, int panels,
                              script_writer write, const void *context) {
    FILE *script = streams[SCRIPT];
    gnuplot_add(script, "set terminal %s size %d,%d font 'sans,11' background 'white'\n",
                terminal_for(path), WIDTH, panels * PANEL_HEIGHT);
    if (!write)
        return run(path, streams);
    gnuplot_add(script,
                "set encoding utf8\n"
                "set border 3 linecolor '#555555'\n"
                "set tics out nomirror\n"
                "set lmargin 13\n"
                "set rmargin 14\n"
                "set key at graph 1.01, 1 left top Left reverse samplen 1.5\n"
                "set multiplot layout %d,1\n",
                panels);
    drawing.is_png = strcmp(terminal_for(path), "svg") != 0;
    write(script, context);
    if (drawing.lacks_font)
        progress_note("%s shows \"?\" for letters that no font here has; an .svg keeps them", path);
    gnuplot_add(script, "unset multiplot\n");
    TRY(run(path, streams));
    return save(path, streams[PICTURE]);
}

clnet_status gnuplot_draw(const char *path, int panels, script_writer write, const void *context) {
    FILE *const streams[STREAMS] = {tmpfile(), tmpfile(), tmpfile()};
    clnet_status status =
        streams[SCRIPT] && streams[PICTURE] && streams[COMPLAINTS]
            ? draw_with(streams, path, panels, write, context)
            : FAIL(CLNET_ERROR_IO, "%s: cannot make a temporary file: %s", path, strerror(errno));
    for (int i = 0; i < STREAMS; i++)
        if (streams[i])
            (void)fclose(streams[i]);
    return status;
}

clnet_status gnuplot_check(const char *path) {
    if (!terminal_for(path))
        return BAD_USAGE("%s: the name of a plot must end in .png or .svg", path);
    return gnuplot_draw(path, 1, NULL, NULL) == CLNET_OK ? CLNET_OK : CLNET_ERROR_INPUT;
}
