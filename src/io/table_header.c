// Titles, header and body. Only rows above the first sound example can be titles or the header. In
// doubt a row goes to the body, where whatever is wrong with it gets a message.
#include "base/warning.h"
#include "io/table_reader.h"

#include <string.h>

enum { NO_ROW = -1, LEAST_NUMBER_NAME = 100 }; // a smaller target is a column's number gone wrong

typedef struct {
    cn_table *table;
    cn_sample sample;
    const cn_row *rows;
    int example;         // the first row with a number in each column of numbers, or the count
    clnet_status status; // of the questions below that can run out of memory
} search;

// What a row has in the columns that hold numbers.
typedef struct {
    int numbers;
    int texts;
    int gaps;
} tally;

static tally tally_of(const cn_sample *sample, const cn_row *row) {
    tally sum = {0};
    for (int i = 0; i < sample->width; i++) {
        cn_cell_kind kind = cn_row_cell(row, i)->kind;
        if (sample->columns[i].holds_numbers)
            ++*(kind == CN_CELL_TEXT    ? &sum.texts
                : kind == CN_CELL_EMPTY ? &sum.gaps
                                        : &sum.numbers);
    }
    return sum;
}

static int count_filled(const cn_row *row) {
    int filled = 0;
    for (int i = 0; i < row->count; i++)
        filled += row->cells[i].kind != CN_CELL_EMPTY;
    return filled;
}

static bool is_example(const cn_sample *sample, const cn_row *row) {
    tally sum = tally_of(sample, row);
    return !row->fault && row->count >= sample->width && sum.numbers > 0 &&
           sum.texts + sum.gaps == 0;
}

// ---- Evidence

// Whether the cell is a class of the model's, or comes again in its column among the first rows.
static bool recurs_soon(const search *self, const cn_row *row, int column) {
    const char *text = cn_row_cell(row, column)->text;
    CN_EACH (name, self->table->known.classes)
        if (strcmp(*name, text) == 0)
            return true;
    for (const cn_row *other = row + 1; other < self->rows + self->sample.rows.count; other++)
        if (strcmp(cn_row_cell(other, column)->text, text) == 0)
            return true;
    return false;
}

// The same, however far down.
static bool recurs(search *self, const cn_row *row, int column) {
    if (recurs_soon(self, row, column))
        return true;
    cn_rows_seek(&self->table->rows, row);
    for (cn_row other = *row; other.line > 0 && self->status == CLNET_OK;) {
        self->status = cn_rows_next(&self->table->rows, &other);
        if (other.line > row->line &&
            strcmp(cn_row_cell(&other, column)->text, row->cells[column].text) == 0)
            return true;
    }
    return false;
}

static bool has_label_cell(const search *self, const cn_row *row) {
    int column = self->sample.labels;
    return column != CN_NO_COLUMN && cn_row_cell(row, column)->kind == CN_CELL_TEXT;
}

static bool has_common_label(const search *self, const cn_row *row) {
    return has_label_cell(self, row) && recurs_soon(self, row, self->sample.labels);
}

static bool has_lone_label(search *self, const cn_row *row) {
    return has_label_cell(self, row) && !recurs(self, row, self->sample.labels);
}

static bool has_spaced_delimiter(const search *self, const cn_row *row) {
    for (const char *at = row->start; *at != '\n'; at++)
        if (at[0] == self->table->rows.delimiter && at[1] == ' ')
            return true;
    return false;
}

// A sentence has spaces after its commas. So have the examples of some tables.
static bool is_prose(const search *self, const cn_row *row) {
    return has_spaced_delimiter(self, row) &&
           !has_spaced_delimiter(self, &self->rows[self->sample.rows.count - 1]);
}

// R and pandas leave the corner above the rows' names empty.
static bool has_empty_corner(const search *self, const cn_row *row) {
    return row->count >= self->sample.width &&
           cn_row_cell(row, self->sample.margin)->kind == CN_CELL_EMPTY;
}

// They count the rows from 0 or 1, unless the rows have names.
static bool is_above_row_names(const search *self, const cn_row *row) {
    return self->sample.has_row_names && has_empty_corner(self, row) &&
           row + 1 < self->rows + self->sample.rows.count &&
           cn_row_cell(row + 1, self->sample.margin)->number <= 1;
}

// Unquoted decimal commas make the examples up to twice as wide as their header.
static bool is_wide(const search *self, const cn_row *row) {
    int filled = count_filled(row);
    if (filled == self->sample.used || has_empty_corner(self, row))
        return 2 * filled >= self->sample.used;
    return filled > 1 && 2 * filled >= self->sample.used && !is_prose(self, row);
}

static bool has_target_name(search *self, const cn_row *row) {
    const cn_table *table = self->table;
    cn_column_choice wanted = {table->known.target, 0};
    if (table->options.target)
        wanted = cn_column_choice_of(table->options.target);
    bool may_be_number =
        table->options.target &&
        (wanted.number < 0 || wanted.number >= cn_max(LEAST_NUMBER_NAME, self->sample.width + 1));
    for (int i = 0; wanted.name && i < row->count; i++)
        if (cn_table_names_match(table, row->cells[i].text, wanted.name))
            return row->cells[i].kind != CN_CELL_TEXT
                       ? may_be_number
                       : tally_of(&self->sample, row).numbers == 0 || !recurs(self, row, i);
    return false;
}

// Whether the caller or the model knows the row for a header.
static bool is_named(search *self, const cn_row *row) {
    if (row->fault || (count_filled(row) == 1 && self->sample.used > 2))
        return false;
    bool has_features = false;
    if (self->status == CLNET_OK)
        self->status = cn_table_row_has_features(self->table, row, &has_features);
    return has_features || has_target_name(self, row);
}

// Whether its numbers are 0, 1, 2 and so on, as pandas calls columns that have no names.
static bool numbers_the_columns(const cn_sample *sample, const cn_row *row) {
    int counted = 0;
    for (int i = 0; i < sample->width; i++) {
        const cn_cell *cell = cn_row_cell(row, i);
        if (sample->columns[i].holds_numbers && cell->kind != CN_CELL_TEXT &&
            strcmp(cell->text, cn_phrase_of("%d", counted++).text) != 0)
            return false;
    }
    return counted > 1;
}

static bool is_word(const cn_cell *cell) {
    char first = *cell->text;
    return cell->kind == CN_CELL_TEXT &&
           ((first >= 'a' && first <= 'z') || (first >= 'A' && first <= 'Z') ||
            (unsigned char)first >= 0x80);
}

// A spoilt example has one filler throughout, or such texts as "5 cm" and "<0.1".
static bool names_the_columns(const cn_sample *sample, const cn_row *row) {
    const char *last = NULL;
    for (int i = 0; i < sample->width; i++) {
        const cn_cell *cell = cn_row_cell(row, i);
        if (!sample->columns[i].holds_numbers)
            continue;
        if (!is_word(cell) || (last && cn_same_but_for_case(last, cell->text)))
            return false;
        last = cell->text;
    }
    return tally_of(sample, row).texts > 1;
}

static bool looks_like_header(search *self, const cn_row *row) {
    if (row->fault || !is_wide(self, row))
        return false;
    // The target may be called as one of its classes, such as "spam".
    if (has_common_label(self, row))
        return names_the_columns(&self->sample, row);
    tally sum = tally_of(&self->sample, row);
    return sum.texts > sum.numbers || is_above_row_names(self, row) ||
           (sum.texts > 0 && sum.numbers > 2 && numbers_the_columns(&self->sample, row)) ||
           (sum.texts > 0 && has_lone_label(self, row));
}

// ---- The header

static int named_header(search *self) {
    for (int i = self->example - 1; i >= 0; i--)
        if (is_named(self, &self->rows[i]))
            return i;
    return NO_ROW;
}

// Of several full rows of text it is the first, since the others may be spoilt examples.
static int likely_header(search *self) {
    int header = self->example - 1;
    while (header >= 0 && !looks_like_header(self, &self->rows[header]))
        header--;
    for (; header > 0 && !self->rows[header].follows_blank; header--) {
        const cn_row *above = &self->rows[header - 1];
        if (count_filled(above) != self->sample.used || is_prose(self, above) ||
            !looks_like_header(self, above))
            break;
    }
    return header;
}

// A header of numbers looks just like the first example.
static clnet_status weigh_first_example(search *self, bool *is_header) {
    const cn_sample *sample = &self->sample;
    const cn_row *row = &self->rows[self->example];
    *is_header = is_above_row_names(self, row) || is_named(self, row);
    if (*is_header)
        return CLNET_OK;
    *is_header = numbers_the_columns(sample, row);
    bool is_lone = has_lone_label(self, row);
    if (is_lone && !*is_header)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "row %d, column %d: no other row has \"%s\" there, so this row may be the "
                       "header or an example; give --target the target's name, or add a header",
                       row->line, sample->labels + 1,
                       cn_shown(row->cells[sample->labels].text).text);
    if (is_lone || !*is_header)
        return CLNET_OK;
    bool has_fractions = false;
    for (int i = 0; i < sample->width; i++) {
        has_fractions = has_fractions || sample->columns[i].has_fractions;
        *is_header = *is_header && !sample->columns[i].holds_text;
    }
    if (!*is_header)
        return CLNET_OK;
    *is_header = sample->used > (has_fractions ? 2 : 4);
    cn_warn("%s: row %d counts from 0, as a header from pandas does, and is taken for %s; a header "
            "of names would leave no doubt",
            self->table->path, row->line, *is_header ? "the header" : "an example");
    return CLNET_OK;
}

static clnet_status find_header(search *self, int *header) {
    const cn_sample *sample = &self->sample;
    while (self->example < sample->rows.count && !is_example(sample, &self->rows[self->example]))
        self->example++;
    *header = named_header(self);
    tally any = tally_of(sample, self->rows);
    if (*header == NO_ROW && any.numbers + any.texts + any.gaps == 0)
        for (*header = 0; self->rows[*header].count != sample->width;)
            ++*header;
    if (*header == NO_ROW)
        *header = likely_header(self);
    if (self->example == sample->rows.count)
        return self->status;
    const cn_row *first = &self->rows[self->example];
    bool is_header = false;
    if (*header == NO_ROW)
        CN_TRY(weigh_first_example(self, &is_header));
    else if (!is_named(self, &self->rows[*header])) // it may be a title above a header of numbers
        is_header = is_named(self, first) && has_lone_label(self, first);
    *header = is_header ? self->example : *header;
    return self->status;
}

// ---- The columns

static clnet_status add_columns(cn_table *table, const cn_sample *sample, int count) {
    table->column_count = count;
    table->columns = CN_NEW(&table->arena, cn_column, count);
    for (int i = 0; table->columns && i < cn_min(count, sample->width); i++)
        table->columns[i].holds_text = sample->columns[i].holds_text;
    return table->columns ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static bool is_title(const search *self, const cn_row *row) {
    return !row->fault && (tally_of(&self->sample, row).numbers == 0 || is_prose(self, row)) &&
           count_filled(row) != self->sample.used && !has_common_label(self, row);
}

static clnet_status go_without_header(search *self) {
    cn_table *table = self->table;
    int first = 0;
    while (first < self->sample.rows.count - 1 && is_title(self, &self->rows[first]))
        first++;
    table->body = self->rows[first];
    if (first > 0)
        cn_warn("%s: the table has no header, and what is above row %d is taken for a title",
                table->path, table->body.line);
    CN_TRY(add_columns(table, &self->sample, self->sample.width));
    for (int i = self->sample.margin; i < table->column_count; i++)
        table->columns[i].role = CN_COLUMN_FEATURE;
    return self->status;
}

static clnet_status skip_row_names(cn_table *table, const cn_sample *sample) {
    if (sample->used == 0 || sample->margin >= table->column_count ||
        table->columns[sample->margin].name)
        return CLNET_OK;
    table->columns[sample->margin].role = CN_COLUMN_SKIPPED;
    if (!sample->columns[sample->margin].has_fractions)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "row %d, column %d: the column has no name, as the rows' own numbers have none, "
                   "but it holds fractions; name it or remove it",
                   table->header_line, sample->margin + 1);
}

// R's write.table has no cell at all above the rows' names, which it quotes, unlike numbers.
static bool lacks_corner(const cn_sample *sample, const cn_row *header) {
    const cn_row *first = header + 1;
    if (header->count != sample->width - 1 || *header->start != '"' || *first->start != '"' ||
        first->fault)
        return false;
    const char *closing = strchr(first->start + 1, '"');
    return sample->has_row_names || (closing && closing[1] != '\n' && closing[2] != '"');
}

// The rows' names are "Row" to MATLAB, and "Unnamed: 0" once pandas has read them back.
static void name_column(const cn_sample *sample, cn_column *column, const char *name) {
    column->name = *name ? name : NULL;
    column->role = *name ? CN_COLUMN_FEATURE : CN_COLUMN_EMPTY;
    if (strcmp(name, "Unnamed: 0") == 0 ||
        (strcmp(name, "Row") == 0 && column->holds_text && sample->has_row_names))
        column->role = CN_COLUMN_SKIPPED;
}

static clnet_status take_header(search *self, const cn_row *header) {
    cn_table *table = self->table;
    const cn_sample *sample = &self->sample;
    if (header == &self->rows[sample->rows.count - 1])
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "there are no rows of numbers under row %d (" CN_DATA_KINDS ")",
                       header->line);
    table->header_line = header->line;
    table->body = header[1];
    int shift = lacks_corner(sample, header);
    if (table->rows.delimiter == ' ' && strcmp(header->cells->text, "#") == 0)
        shift = -1; // numpy.savetxt puts "# " before its header
    CN_TRY(add_columns(table, sample, header->count + shift));
    for (int i = shift < 0; i < header->count; i++) {
        const char *name = header->cells[i].text;
        name_column(sample, &table->columns[i + shift],
                    i == 0 && strncmp(name, "# ", 2) == 0 ? name + 2 : name);
    }
    return skip_row_names(table, sample);
}

clnet_status cn_table_find_header(cn_table *table) {
    search self = {.table = table};
    CN_TRY(cn_table_sample(table, &self.sample));
    self.rows = self.sample.rows.items;
    int header = NO_ROW;
    CN_TRY(find_header(&self, &header));
    return header == NO_ROW || self.rows[header].fault ? go_without_header(&self)
                                                       : take_header(&self, &self.rows[header]);
}
