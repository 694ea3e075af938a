// Cells as numbers. Each point or comma is read as a decimal mark, and at the end the table as a
// whole must bear that out.
#include "io/table_reader.h"

#include <float.h>
#include <math.h>

#define PLAIN_NUMBERS "save the numbers without thousands separators"

cn_phrase cn_table_place(const cn_table *table, int line, int column) {
    const char *name = column < table->column_count ? table->columns[column].name : NULL;
    return name ? cn_phrase_of("row %d, column %d (\"%s\")", line, column + 1, cn_shown(name).text)
                : cn_phrase_of("row %d, column %d", line, column + 1);
}

clnet_status cn_table_check_value(const cn_table *table, const cn_sighting *at) {
    const char *text = at->cell.text;
    switch (at->cell.kind) {
    case CN_CELL_EMPTY:
        return CN_CELL_FAIL(table, at, "the value is missing; fill it in, or remove the row");
    case CN_CELL_MISSING:
        return CN_CELL_FAIL(
            table, at, "\"%s\" stands for a missing value; fill it in, or remove the row", text);
    case CN_CELL_INFINITE:
        return CN_CELL_FAIL(table, at, "\"%s\" is not finite; replace it, or remove the row", text);
    case CN_CELL_GROUPED:
        return CN_CELL_FAIL(table, at, "\"%s\" has its digits in groups; " PLAIN_NUMBERS,
                            cn_shown(text).text);
    default: return CLNET_OK;
    }
}

clnet_status cn_table_number(cn_table *table, const cn_sighting *at, float *number) {
    const cn_cell *cell = &at->cell;
    // From halfway past the largest float, numbers round to infinity.
    if (fabs(cell->number) >= FLT_MAX + 0x1p103)
        return CN_CELL_FAIL(table, at, "%s is too large for a 32-bit float; use a larger unit",
                            cn_shown(cell->text).text);
    *number = (float)cell->number;
    cn_column *column = &table->columns[at->column];
    column->has_whole_numbers = column->has_whole_numbers || !cell->mark;
    column->has_doubtful_marks = column->has_doubtful_marks || cell->may_be_grouped;
    cn_sighting *first = &table->marks[cell->mark == ','][cell->may_be_grouped];
    if (!cell->mark || first->line > 0)
        return CLNET_OK;
    *first = *at;
    first->cell.text = cn_arena_string(&table->arena, cell->text);
    return first->cell.text ? CLNET_OK : CLNET_ERROR_MEMORY;
}

// A sure one if there is any, or NULL if the mark was never seen.
static const cn_sighting *witness(const cn_table *table, bool of_comma) {
    const cn_sighting *seen = table->marks[of_comma];
    return seen[0].line > 0 ? &seen[0] : seen[1].line > 0 ? &seen[1] : NULL;
}

static clnet_status refuse_two_marks(const cn_table *table, const cn_sighting *point,
                                     const cn_sighting *comma) {
    bool blames_point = point->cell.may_be_grouped != comma->cell.may_be_grouped
                            ? point->cell.may_be_grouped
                            : point->line > comma->line;
    const cn_sighting *odd = blames_point ? point : comma;
    const cn_sighting *other = blames_point ? comma : point;
    return CN_CELL_FAIL(table, odd,
                        "\"%s\" has a %s, but row %d, column %d has \"%s\"; use one decimal mark "
                        "throughout, and " PLAIN_NUMBERS,
                        cn_shown(odd->cell.text).text, blames_point ? "point" : "comma",
                        other->line, other->column + 1, cn_shown(other->cell.text).text);
}

// For a table in which each mark has just three digits after it.
static bool is_surely_decimal(const cn_table *table, char mark) {
    char delimiter = table->rows.delimiter;
    if ((mark == ',') != (delimiter == ';'))
        return false;
    // Spreadsheets of any country write these two, and put no separator into a number under 1000.
    for (int i = 0; (delimiter == ';' || delimiter == '\t') && i < table->column_count; i++)
        if (table->columns[i].has_whole_numbers && table->columns[i].has_doubtful_marks)
            return false;
    return true;
}

clnet_status cn_table_check_marks(const cn_table *table) {
    const cn_sighting *point = witness(table, false);
    const cn_sighting *comma = witness(table, true);
    if (point && comma)
        return refuse_two_marks(table, point, comma);
    const cn_sighting *only = point ? point : comma;
    if (!only || !only->cell.may_be_grouped || is_surely_decimal(table, only->cell.mark))
        return CLNET_OK;
    return CN_CELL_FAIL(table, only,
                        "\"%s\" is ambiguous, since its %s may separate thousands; " PLAIN_NUMBERS
                        ", or if it is a decimal mark, write \"%s0\" here",
                        only->cell.text, point ? "point" : "comma", only->cell.text);
}
