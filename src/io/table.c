// Reads a table: its delimiter, header and columns from the first rows, and then every row.
#include "base/host_memory.h"
#include "base/warning.h"
#include "io/table_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { LEAST_COUNTED_ROWS = 10 };

// ---- Rows

static clnet_status refuse_stray(const cn_table *table, const cn_sighting *at) {
    cn_phrase cause = cn_phrase_of("the other rows have nothing in this column");
    if (table->header_line > 0)
        cause =
            cn_phrase_of("the header, in row %d, has no name for this column", table->header_line);
    return CN_CELL_FAIL(table, at, "it holds \"%s\", but %s; %s%s", cn_shown(at->cell.text).text,
                        cause.text,
                        table->header_line > 0 ? "name or remove the column, or else " : "",
                        table->rows.delimiter == ','
                            ? "a cell with a comma in it, such as a decimal one, needs quotes"
                            : "a cell with the delimiter in it needs quotes");
}

static clnet_status refuse_text(const cn_table *table, const cn_sighting *at) {
    cn_phrase advice = cn_phrase_of("correct it");
    if (table->columns[at->column].holds_text)
        advice = cn_phrase_of("remove the column or write it as numbers, or if it has the labels, "
                              "choose it with --target %d",
                              at->column + 1);
    else if (at->line == table->body.line)
        advice = table->header_line
                     ? cn_phrase_of("the header is row %d, so correct this row or remove it",
                                    table->header_line)
                     : cn_phrase_of(CN_MAY_BE_HEADER);
    return CN_CELL_FAIL(table, at, "\"%s\" is text, but a feature must be a number; %s",
                        cn_shown(at->cell.text).text, advice.text);
}

// Two stray quotes make one cell of all that lies between them.
static bool swallows_rows(const cn_table *table, const char *text) {
    bool has_number_at_break = false;
    int delimiters = 0;
    for (const char *at = text; *at; at++) {
        delimiters += *at == table->rows.delimiter;
        if (*at == '\n' && at > text && at[1])
            has_number_at_break = has_number_at_break || strchr("0123456789", at[-1]) ||
                                  strchr("0123456789-.", at[1]);
    }
    return has_number_at_break && delimiters >= table->column_count - 1;
}

static clnet_status read_cell(cn_table *table, const cn_sighting *at, float *example, int *label) {
    static const cn_column beyond = {.role = CN_COLUMN_EMPTY};
    const cn_column *column =
        at->column < table->column_count ? &table->columns[at->column] : &beyond;
    if (at->cell.kind == CN_CELL_TEXT && swallows_rows(table, at->cell.text))
        return CN_CELL_FAIL(table, at,
                            "its quotes enclose what seem to be further rows; remove the stray "
                            "quote");
    switch (column->role) {
    case CN_COLUMN_EMPTY:
        return at->cell.kind == CN_CELL_EMPTY ? CLNET_OK : refuse_stray(table, at);
    case CN_COLUMN_SKIPPED: return CLNET_OK;
    case CN_COLUMN_TARGET: return cn_table_add_label(table, at, label);
    case CN_COLUMN_FEATURE: break;
    }
    if (at->cell.kind == CN_CELL_TEXT)
        return refuse_text(table, at);
    CN_TRY(cn_table_check_value(table, at));
    return cn_table_number(table, at, &example[column->input]);
}

// A row that is too long has its cells in the wrong columns, so that is said first.
static clnet_status read_row(cn_table *table, const cn_row *row, float *example, int *label) {
    if (row->fault)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: %s",
                       cn_table_place(table, row->line, row->count).text, row->fault);
    for (int i = table->column_count; i < row->count; i++)
        CN_TRY(read_cell(table, &(cn_sighting){row->line, i, row->cells[i]}, example, label));
    for (int i = 0; i < table->column_count; i++)
        CN_TRY(
            read_cell(table, &(cn_sighting){row->line, i, *cn_row_cell(row, i)}, example, label));
    return CLNET_OK;
}

// A row takes a line, and two bytes for each feature. One more may be begun and found wanting.
static int64_t most_rows(const cn_table *table) {
    int64_t lines = 0;
    for (const char *at = table->body.start; (at = strchr(at, '\n')); at++)
        lines++;
    return cn_min(lines, (table->rows.end - table->body.start) / 2 / table->feature_count + 1);
}

static clnet_status read_body(cn_table *table, float *x, int *labels) {
    cn_rows_seek(&table->rows, &table->body);
    for (;; table->row_count++, x += table->feature_count) {
        cn_row row;
        CN_TRY(cn_rows_next(&table->rows, &row));
        if (row.line == 0)
            return CLNET_OK;
        CN_TRY(read_row(table, &row, x, &labels[table->row_count]));
    }
}

// ---- The data

static clnet_status check_feature_count(const cn_table *table) {
    const clnet_model *model = table->options.model;
    if (!model || cn_shape_elements(&model->input) == table->feature_count)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "its rows have %d feature%s besides column %d, the target, but the model takes "
                   "%" PRId64,
                   table->feature_count, table->feature_count == 1 ? "" : "s", table->target + 1,
                   cn_shape_elements(&model->input));
}

// In a table that is sorted by class, the rows' numbers give the classes away.
static void warn_of_row_numbers(const cn_table *table, const float *x) {
    if (table->feature_count < 2 || table->row_count < LEAST_COUNTED_ROWS || table->options.model)
        return;
    for (int64_t row = 1; row < table->row_count; row++)
        if (x[row * table->feature_count] != x[0] + (float)row)
            return;
    int first = 0;
    while (table->columns[first].role != CN_COLUMN_FEATURE)
        first++;
    cn_warn("%s: %s counts the rows, but is used as a feature; remove it unless it is one",
            table->path, cn_table_place(table, table->body.line, first).text);
}

// A table to predict for may keep the column, with nothing in it yet.
static bool has_targets(const cn_table *table) {
    CN_EACH (label, table->labels)
        if (!cn_cell_is_missing(&label->first.cell) || table->options.part != CLNET_DATA_TEST)
            return true;
    return false;
}

// The model's own names stay as they are.
static clnet_status name_columns(cn_table *table, cn_legend *legend) {
    bool names_features = table->header_line > 0 && legend->features.count == 0;
    int passed = 0;
    for (cn_column *own = table->columns; own < table->columns + table->column_count; own++) {
        passed += own->role == CN_COLUMN_FEATURE;
        if (own->role == CN_COLUMN_FEATURE && names_features)
            CN_TRY(CN_PUSH(&table->arena, legend->features, own->name));
        if (own->role == CN_COLUMN_TARGET) {
            legend->target = own->name ? own->name : legend->target;
            legend->target_place = passed + 1;
        }
    }
    return CLNET_OK;
}

static clnet_status add_targets(cn_table *table, const int *labels, clnet_data *data,
                                cn_names *classes) {
    cn_examples *part = &data->parts[table->options.part];
    CN_TRY(cn_table_settle_labels(table, classes));
    float *y = CN_NEW(&data->arena, float, table->row_count);
    part->y.data = y;
    part->y_place = cn_arena_format(&data->arena, "%s: column %d", table->path, table->target + 1);
    if (!y || !part->y_place)
        return CLNET_ERROR_MEMORY;
    for (int row = 0; row < table->row_count; row++)
        y[row] = table->labels.items[labels[row]].value;
    data->target_column = table->target + 1;
    return CLNET_OK;
}

static clnet_status fill(cn_table *table, clnet_data *data) {
    int64_t most = most_rows(table);
    int64_t bytes = most * (table->feature_count + 2) * (int64_t)sizeof(float);
    bytes += table->rows.end - table->body.start;
    CN_TRY(cn_host_memory_check((double)bytes, "its text and its numbers need"));
    float *x = CN_NEW(&data->arena, float, most * table->feature_count);
    int *labels = CN_NEW(&table->arena, int, most);
    const char *place = cn_arena_string(&data->arena, table->path);
    if (!x || !labels || !place)
        return CLNET_ERROR_MEMORY;
    CN_TRY(read_body(table, x, labels));
    CN_TRY(check_feature_count(table));
    data->is_table = true;
    data->header_row = table->header_line;
    data->parts[table->options.part] =
        (cn_examples){table->row_count,
                      {CLNET_F32, CN_SHAPE(table->row_count, table->feature_count), x},
                      {CLNET_F32, CN_SHAPE(table->row_count), NULL},
                      place,
                      place};
    cn_legend legend = table->known;
    if (has_targets(table))
        CN_TRY(add_targets(table, labels, data, &legend.classes));
    CN_TRY(cn_table_check_marks(table));
    warn_of_row_numbers(table, x);
    CN_TRY(name_columns(table, &legend));
    return cn_legend_copy(&data->arena, &legend, &data->legend);
}

static clnet_status read_table(cn_table *table, FILE *stream, clnet_data *data) {
    cn_bytes text;
    CN_TRY(cn_table_text(stream, &table->arena, &text));
    CN_TRY(cn_rows_open(&table->rows, &text));
    CN_TRY(cn_table_find_delimiter(table));
    CN_TRY(cn_table_find_header(table));
    CN_TRY(cn_table_choose_columns(table));
    return fill(table, data);
}

clnet_status cn_table_read(FILE *stream, const char *path, const clnet_data_options *options,
                           clnet_data *data) {
    cn_table table = {.path = path,
                      .options = *options,
                      .letters = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0)};
    if (!table.letters && errno == ENOMEM)
        return CN_OUT_OF_MEMORY();
    if (options->model)
        table.known = options->model->legend;
    clnet_status status = read_table(&table, stream, data);
    if (table.letters)
        freelocale(table.letters);
    cn_rows_close(&table.rows);
    cn_arena_free(&table.arena);
    return cn_error_at(status, "%s", path);
}
