// A table's text, as rows of cells.
#ifndef CN_IO_TABLE_CELLS_H
#define CN_IO_TABLE_CELLS_H

#include "io/encoding.h"

#include <csv.h>
#include <stdio.h>

enum { CN_MOST_TABLE_BYTES = 1 << 30, CN_MOST_COLUMNS = 1 << 20 };

// ---- table_text.c

// Reads to the end of the stream. The text is UTF-8 with no NUL inside, and a line feed ends each
// of its lines.
clnet_status cn_table_text(FILE *stream, cn_arena *arena, cn_bytes *text);

// ---- table_cells.c

typedef enum {
    CN_CELL_EMPTY,
    CN_CELL_MISSING, // NA and the like
    CN_CELL_INFINITE,
    CN_CELL_GROUPED, // a number that surely has thousands separators
    CN_CELL_TRUTH,   // TRUE or FALSE, which a feature takes as 1 or 0
    CN_CELL_NUMBER,
    CN_CELL_TEXT,
} cn_cell_kind;

typedef struct {
    const char *text; // with no spaces round it
    double number;    // infinite if it is too large
    cn_cell_kind kind;
    char mark;           // its decimal mark, or 0
    bool may_be_grouped; // that mark could also separate thousands, as in 1,234
} cn_cell;

// Works out what a cell holds. It trims the text in place.
cn_cell cn_cell_of(char *text);

static inline bool cn_cell_is_missing(const cn_cell *cell) {
    return cell->kind == CN_CELL_EMPTY || cell->kind == CN_CELL_MISSING;
}

bool cn_cell_is_whole(const cn_cell *cell);

// ---- table_rows.c

typedef struct {
    int line;          // where it starts, from 1; 0 past the last row
    const char *start; // in the text
    int count;         // up to its last cell that is not empty
    const cn_cell *cells;
    const char *fault; // why the cell after those could not be read, or NULL
    bool follows_blank;
} cn_row;

// An empty cell past the row's end.
const cn_cell *cn_row_cell(const cn_row *row, int column);

// Starts as {0}. The delimiter ' ' stands for any run of spaces, and '\0' for a single column.
typedef struct {
    cn_arena arena;
    struct csv_parser parser;
    char delimiter;
    const char *next;
    const char *end;
    int line;

    char *texts; // of the cells of the latest row
    size_t used;
    CN_LIST(cn_cell) cells;
    bool row_has_ended;
    clnet_status status;
} cn_rows;

clnet_status cn_rows_open(cn_rows *rows, const cn_bytes *text);
void cn_rows_close(cn_rows *rows);

// The next row will be the one at this `start` and `line`.
void cn_rows_seek(cn_rows *rows, const cn_row *from);

// Skips blank rows. The cells last until the next call.
clnet_status cn_rows_next(cn_rows *rows, cn_row *row);

#endif
