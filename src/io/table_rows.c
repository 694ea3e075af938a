// Rows, through libcsv. It gets a line at a time, so that each row knows its place.
#include "io/table_cells.h"

#include <string.h>

enum { STRICT = CSV_STRICT | CSV_REPALL_NL, BUFFER_STEP = 1 << 20 };

const cn_cell *cn_row_cell(const cn_row *row, int column) {
    static const cn_cell empty = {.text = "", .kind = CN_CELL_EMPTY};
    return column < row->count ? &row->cells[column] : &empty;
}

clnet_status cn_rows_open(cn_rows *rows, const cn_bytes *text) {
    rows->next = text->bytes;
    rows->end = text->bytes + text->length;
    rows->line = 1;
    // Each cell's NUL takes the place of its delimiter.
    rows->texts = CN_NEW(&rows->arena, char, text->length);
    if (!rows->texts || csv_init(&rows->parser, STRICT) != 0)
        return CN_OUT_OF_MEMORY();
    csv_set_blk_size(&rows->parser, BUFFER_STEP);
    return CLNET_OK;
}

void cn_rows_close(cn_rows *rows) {
    csv_free(&rows->parser);
    cn_arena_free(&rows->arena);
}

void cn_rows_seek(cn_rows *rows, const cn_row *from) {
    rows->next = from->start;
    rows->line = from->line;
}

static void take_cell(void *bytes, size_t length, void *context) {
    cn_rows *rows = context;
    if ((length == 0 && rows->delimiter == ' ') || rows->cells.count > CN_MOST_COLUMNS ||
        rows->status != CLNET_OK)
        return;
    char *text = rows->texts + rows->used;
    memcpy(text, bytes, length);
    text[length] = '\0';
    rows->used += length + 1;
    rows->status = CN_PUSH(&rows->arena, rows->cells, cn_cell_of(text));
}

static void end_row(int byte, void *context) {
    (void)byte;
    ((cn_rows *)context)->row_has_ended = true;
}

// False for text after a closing quote. A quote within a bare cell, as in 5" disk, is only a mark.
static bool parse_line(cn_rows *rows, const char *at, const char *end) {
    struct csv_parser *parser = &rows->parser;
    for (;;) {
        at += csv_parse(parser, at, (size_t)(end - at), take_cell, end_row, rows);
        if (at < end && csv_error(parser) != CSV_EPARSE)
            rows->status = CN_OUT_OF_MEMORY();
        if (at == end || parser->quoted || rows->status != CLNET_OK)
            return at == end;
        (void)csv_set_opts(parser, CSV_REPALL_NL);
        at += csv_parse(parser, at, 1, take_cell, end_row, rows);
        (void)csv_set_opts(parser, STRICT);
    }
}

static const char *after_line(const cn_rows *rows, const char *at) {
    return (const char *)memchr(at, '\n', (size_t)(rows->end - at)) + 1;
}

// After a fault, the next row is the next line.
static void read_row(cn_rows *rows, cn_row *row) {
    *row = (cn_row){.line = rows->line, .start = rows->next};
    rows->used = 0;
    rows->cells.count = 0;
    rows->row_has_ended = false;
    csv_set_delim(&rows->parser, (unsigned char)rows->delimiter);
    for (bool is_sound = true; is_sound && !rows->row_has_ended && rows->next < rows->end;) {
        const char *line = rows->next;
        rows->next = after_line(rows, line);
        rows->line++;
        is_sound = parse_line(rows, line, rows->next);
    }
    row->cells = rows->cells.items;
    row->count = rows->cells.count;
    if (!rows->row_has_ended) {
        row->fault = "its opening quote has no closing one at the cell's end; a quote within "
                     "quotes is written twice";
        (void)csv_fini(&rows->parser, NULL, NULL, NULL);
        cn_rows_seek(rows, &(cn_row){row->line + 1, .start = after_line(rows, row->start)});
    } else if (row->count > CN_MOST_COLUMNS) {
        row->count = CN_MOST_COLUMNS;
        row->fault = "a table may have at most 2^20 columns; save the arrays as an .npz";
    }
    while (!row->fault && row->count > 0 && row->cells[row->count - 1].kind == CN_CELL_EMPTY)
        row->count--;
}

clnet_status cn_rows_next(cn_rows *rows, cn_row *row) {
    for (bool skipped = false; rows->next < rows->end; skipped = true) {
        read_row(rows, row);
        row->follows_blank = skipped;
        if (row->count > 0 || row->fault || rows->status != CLNET_OK)
            return rows->status;
    }
    *row = (cn_row){.start = rows->end};
    return CLNET_OK;
}
