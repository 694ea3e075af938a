#include "io/predictions.h"

#include "io/file.h"
#include "io/npz.h"
#include "io/table_cells.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FLOAT_DIGITS = 9, PROBABILITY_DIGITS = 7 };

int32_t cn_predicted_class(const float *outputs, int64_t width) {
    int32_t best = 0;
    for (int32_t i = 0; i < width; i++) {
        if (isnan(outputs[i]))
            return -1;
        best = outputs[i] > outputs[best] ? i : best;
    }
    return best;
}

// ---- Cells

typedef struct {
    cn_arena arena;
    const cn_predictions *predictions;
    cn_output output;
    char delimiter[2];
    const char **labels; // by class, as cells
} writer;

// Some spreadsheets drop leading spaces, and some take the wide forms of East Asian text.
static bool starts_formula(const char *text) {
    static const char *const signs[] = {"=",  "+",  "-",  "@",  "\t", "\r",
                                        "\n", "＝", "＋", "－", "＠"};
    text += strspn(text, " ");
    for (int i = 0; i < CN_COUNT(signs); i++)
        if (strncmp(text, signs[i], strlen(signs[i])) == 0)
            return true;
    return false;
}

// NULL when out of memory.
static const char *quoted(writer *self, const char *text) {
    if (!text || !text[strcspn(text, ",;\t\r\n\"")])
        return text;
    size_t bytes = csv_write(NULL, 0, text, strlen(text));
    char *cell = CN_NEW(&self->arena, char, bytes + 1);
    if (cell)
        (void)csv_write(cell, bytes, text, strlen(text));
    return cell;
}

static const char *class_name(writer *self, int64_t number) {
    const cn_names *names = &self->predictions->names;
    return number < names->count ? names->items[number]
                                 : cn_arena_format(&self->arena, "%" PRId64, number);
}

// An apostrophe makes a spreadsheet take the rest for text.
static const char *label_cell(writer *self, const char *name) {
    char *trial = name ? cn_arena_string(&self->arena, name) : NULL;
    if (!trial)
        return NULL;
    cn_cell cell = cn_cell_of(trial);
    bool is_number = cell.kind == CN_CELL_NUMBER && strcmp(cell.text, name) == 0;
    return quoted(self, starts_formula(name) && !is_number
                            ? cn_arena_format(&self->arena, "'%s", name)
                            : name);
}

// A spreadsheet that expects another delimiter heeds no quote within a line, so a title holds none.
static const char *title_cell(writer *self, const char *name) {
    const char *word = self->predictions->kind == CN_OUTPUTS_PLAIN ? "output" : "P";
    char *title = name ? cn_arena_format(&self->arena, "%s(%s)", word, name) : NULL;
    for (char *at = title; at && (at = strpbrk(at, ",;\t\r\n"));)
        *at = ' ';
    return quoted(self, title);
}

// ---- The table

static clnet_status put(writer *self, const char *text) {
    return text ? cn_output_write(&self->output, text, strlen(text)) : CLNET_ERROR_MEMORY;
}

// Without the mark, Excel would read such a file in the system's own encoding.
static bool needs_byte_order_mark(const cn_names *names) {
    CN_EACH (name, *names)
        for (const char *at = *name; *at; at++)
            if ((unsigned char)*at >= 0x80)
                return true;
    return false;
}

static clnet_status put_header(writer *self) {
    const cn_predictions *predictions = self->predictions;
    if (needs_byte_order_mark(&predictions->names))
        CN_TRY(put(self, "\xEF\xBB\xBF"));
    if (predictions->classes || predictions->width == 1)
        CN_TRY(put(self, "prediction"));
    for (int64_t i = 0; predictions->width > 1 && i < predictions->width; i++) {
        CN_TRY(put(self, predictions->classes || i > 0 ? self->delimiter : ""));
        CN_TRY(put(self, title_cell(self, class_name(self, i))));
    }
    return put(self, "\n");
}

static clnet_status put_row(writer *self, int64_t row) {
    const cn_predictions *predictions = self->predictions;
    const float *outputs = predictions->outputs + row * predictions->width;
    int32_t best = predictions->classes ? predictions->classes[row] : -1;
    bool are_logits = predictions->kind == CN_OUTPUTS_LOGITS && best >= 0;
    double sum = 0;
    for (int64_t i = 0; are_logits && i < predictions->width; i++)
        sum += exp((double)outputs[i] - outputs[best]);
    if (best >= 0)
        CN_TRY(put(self, self->labels[best]));
    int digits = predictions->kind == CN_OUTPUTS_PLAIN ? FLOAT_DIGITS : PROBABILITY_DIGITS;
    for (int64_t i = 0; i < predictions->width; i++) {
        double value = are_logits ? exp((double)outputs[i] - outputs[best]) / sum : outputs[i];
        CN_TRY(put(self, predictions->classes || i > 0 ? self->delimiter : ""));
        // A spreadsheet would take -nan or -inf for a formula.
        CN_TRY(put(self, isfinite(value) ? cn_digits_phrase(value, digits).text : "NaN"));
    }
    return put(self, "\n");
}

static clnet_status write_table(writer *self, const char *path) {
    const cn_predictions *predictions = self->predictions;
    self->labels = CN_NEW(&self->arena, const char *, predictions->width);
    if (!self->labels)
        return CLNET_ERROR_MEMORY;
    for (int64_t i = 0; predictions->classes && i < predictions->width; i++) {
        self->labels[i] = label_cell(self, class_name(self, i));
        if (!self->labels[i])
            return CLNET_ERROR_MEMORY;
    }
    CN_TRY(cn_output_open(&self->output, path));
    CN_TRY(put_header(self));
    for (int64_t row = 0; row < predictions->count; row++)
        CN_TRY(put_row(self, row));
    return cn_output_commit(&self->output);
}

static clnet_status write_arrays(const cn_predictions *predictions, const char *path) {
    const cn_npz_entry entries[] = {
        {"y", CLNET_F32, CN_SHAPE(predictions->count, predictions->width),
         .data = predictions->outputs},
        {"classes", CLNET_I32, CN_SHAPE(predictions->count), .data = predictions->classes}};
    return cn_npz_write(path, predictions->classes && predictions->names.count > 0 ? 2 : 1,
                        entries);
}

clnet_status cn_predictions_write(const cn_predictions *predictions, const char *path) {
    bool has_tabs = cn_path_ends_with(path, ".tsv");
    if (!has_tabs && !cn_path_ends_with(path, ".csv"))
        return write_arrays(predictions, path);
    writer self = {.predictions = predictions, .delimiter = {has_tabs ? '\t' : ','}};
    clnet_status status = write_table(&self, path);
    cn_output_abandon(&self.output);
    cn_arena_free(&self.arena);
    return status;
}
