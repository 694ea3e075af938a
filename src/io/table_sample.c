// The first rows of a table, and what its columns hold in them.
#include "io/table_reader.h"

#include <string.h>

static clnet_status keep_row(cn_arena *arena, cn_sample *sample, cn_row row) {
    cn_cell *cells = cn_arena_copy(arena, row.cells, (size_t)row.count, sizeof *cells);
    for (int i = 0; cells && i < row.count; i++) {
        cells[i].text = cn_arena_string(arena, cells[i].text);
        if (!cells[i].text)
            return CLNET_ERROR_MEMORY;
    }
    row.cells = cells;
    return cells ? CN_PUSH(arena, sample->rows, row) : CLNET_ERROR_MEMORY;
}

static bool has_number(const cn_row *row) {
    for (int i = 0; i < row->count; i++)
        if (row->cells[i].kind != CN_CELL_TEXT && row->cells[i].kind != CN_CELL_EMPTY)
            return true;
    return false;
}

// The rows that most likely are examples: those of the commonest width, with numbers if any have.
static clnet_status pick_typical(cn_arena *arena, cn_sample *sample, cn_sample *typical) {
    cn_sample likely = {0};
    CN_EACH (row, sample->rows)
        if (!row->fault && has_number(row))
            CN_TRY(CN_PUSH(arena, likely.rows, *row));
    if (likely.rows.count == 0)
        likely = *sample;
    int most = 0;
    CN_EACH (row, likely.rows) {
        int alike = 0;
        CN_EACH (other, likely.rows)
            alike += other->count == row->count;
        if (alike > most || (alike == most && row->count > sample->width)) {
            most = alike;
            sample->width = row->count;
        }
    }
    CN_EACH (row, likely.rows)
        if (row->count == sample->width)
            CN_TRY(CN_PUSH(arena, typical->rows, *row));
    return CLNET_OK;
}

static cn_column_survey survey(const cn_sample *typical, int column) {
    int numbers = 0;
    int texts = 0;
    bool has_fractions = false;
    CN_EACH (row, typical->rows) {
        const cn_cell *cell = &row->cells[column];
        texts += cell->kind == CN_CELL_TEXT;
        numbers += cell->kind != CN_CELL_TEXT && cell->kind != CN_CELL_EMPTY;
        has_fractions = has_fractions || (cell->kind == CN_CELL_NUMBER && !cn_cell_is_whole(cell));
    }
    return (cn_column_survey){numbers > 0 && numbers >= texts, texts > numbers, has_fractions};
}

static int count_distinct(const cn_sample *typical, int column) {
    int distinct = 0;
    CN_EACH (row, typical->rows) {
        const cn_row *same = typical->rows.items;
        while (strcmp(same->cells[column].text, row->cells[column].text) != 0)
            same++;
        distinct += same == row;
    }
    return distinct;
}

// Leaves out the first row, which may be a header of numbers.
static bool counts_rows(const cn_sample *typical, int column) {
    const cn_row *rows = typical->rows.items;
    for (int i = 2; i < typical->rows.count; i++)
        if (rows[i].cells[column].number != rows[i - 1].cells[column].number + 1)
            return false;
    return typical->rows.count > 2;
}

static void survey_columns(cn_sample *sample, const cn_sample *typical) {
    sample->labels = CN_NO_COLUMN;
    int last_text = CN_NO_COLUMN;
    for (int i = 0; i < sample->width; i++) {
        sample->columns[i] = survey(typical, i);
        sample->used += sample->columns[i].holds_numbers || sample->columns[i].holds_text;
        sample->margin += sample->used == 0;
        last_text = sample->columns[i].holds_text ? i : last_text;
    }
    if (last_text != CN_NO_COLUMN &&
        2 * count_distinct(typical, last_text) <= typical->rows.count + 1)
        sample->labels = last_text;
    if (sample->used > 1)
        sample->has_row_names = sample->columns[sample->margin].holds_text
                                    ? count_distinct(typical, sample->margin) == typical->rows.count
                                    : counts_rows(typical, sample->margin);
}

clnet_status cn_table_sample(cn_table *table, cn_sample *sample) {
    *sample = (cn_sample){0};
    for (int64_t cells = 0; !cn_sample_is_full(sample->rows.count, cells);) {
        cn_row row;
        CN_TRY(cn_rows_next(&table->rows, &row));
        if (row.line == 0)
            break;
        cells += row.count;
        CN_TRY(keep_row(&table->arena, sample, row));
    }
    if (sample->rows.count == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is empty (" CN_DATA_KINDS ")");
    cn_sample typical = {0};
    CN_TRY(pick_typical(&table->arena, sample, &typical));
    sample->columns = CN_NEW(&table->arena, cn_column_survey, sample->width);
    if (!sample->columns)
        return CLNET_ERROR_MEMORY;
    survey_columns(sample, &typical);
    return CLNET_OK;
}
