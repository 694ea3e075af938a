// Which delimiter a table has: the one under which most of its first rows' bytes are numbers. A
// count of numbers would not do, since 1,5;2,5 has as many between its commas.
#include "io/table_reader.h"

#include <string.h>

typedef struct {
    int64_t number_bytes;
    int split_rows;
} score;

static clnet_status measure(cn_rows *rows, score *found) {
    int64_t cells = 0;
    for (int seen = 0; !cn_sample_is_full(seen, cells); seen++) {
        cn_row row;
        CN_TRY(cn_rows_next(rows, &row));
        if (row.line == 0)
            break;
        cells += rows->cells.count;
        if (rows->cells.count < 2 && rows->delimiter != '\0')
            continue;
        found->split_rows++;
        for (const cn_cell *cell = row.cells; cell && cell < row.cells + row.count; cell++)
            if (cell->kind != CN_CELL_TEXT)
                found->number_bytes += (int64_t)strlen(cell->text);
    }
    return CLNET_OK;
}

// Excel's way to name the delimiter, as a first line such as sep=;
static bool read_declaration(cn_rows *rows) {
    const char *at = rows->next + (*rows->next == '"');
    if (!cn_same_but_for_case(cn_phrase_of("%.4s", at).text, "sep="))
        return false;
    at += strlen("sep=");
    if (!*at || !strchr(",;\t| :", *at))
        return false;
    rows->delimiter = *at;
    cn_rows_seek(rows, &(cn_row){2, .start = strchr(at, '\n') + 1});
    return true;
}

clnet_status cn_table_find_delimiter(cn_table *table) {
    // The earlier wins a tie. The last two also split other tables, so they must do far better.
    static const char delimiters[] = {'\t', ';', '|', ',', '\0', ' '};
    cn_rows *rows = &table->rows;
    if (read_declaration(rows))
        return CLNET_OK;
    const cn_row first = {rows->line, .start = rows->next};
    score best = {0};
    char chosen = ',';
    for (int i = 0; i < CN_COUNT(delimiters); i++) {
        score found = {0};
        rows->delimiter = delimiters[i];
        CN_TRY(measure(rows, &found));
        cn_rows_seek(rows, &first);
        bool is_loose = delimiters[i] == '\0' || delimiters[i] == ' ';
        if (found.number_bytes > (is_loose ? 2 : 1) * best.number_bytes ||
            (!is_loose && best.number_bytes == 0 && found.split_rows > best.split_rows)) {
            best = found;
            chosen = delimiters[i];
        }
    }
    rows->delimiter = chosen;
    return CLNET_OK;
}
