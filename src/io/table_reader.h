// A table while it is read, for the files that share the work. Each step fills its own part.
#ifndef CN_IO_TABLE_READER_H
#define CN_IO_TABLE_READER_H

#include "base/index.h"
#include "base/printable.h"
#include "front/model.h"
#include "io/table.h"
#include "io/table_cells.h"

#include <locale.h>

enum { CN_NO_COLUMN = -1 };

#define CN_MAY_BE_HEADER "if this row is the header, give --target the target's name"

typedef enum {
    CN_COLUMN_EMPTY,   // a margin or a gap, which must stay empty
    CN_COLUMN_SKIPPED, // the rows' names, or what the model does not take
    CN_COLUMN_FEATURE,
    CN_COLUMN_TARGET,
} cn_column_role;

// A cell and where it was first seen. The line is 0 for none.
typedef struct {
    int line;
    int column;
    cn_cell cell;
} cn_sighting;

typedef struct {
    const char *name; // NULL without one
    cn_column_role role;
    bool holds_text; // mostly, in the first rows
    int input;       // of a feature: its place in an example
    bool has_whole_numbers;
    bool has_doubtful_marks; // numbers such as 1,234
} cn_column;

// One of the distinct texts of the target column.
typedef struct {
    cn_sighting first;
    int rows;
    const char *name; // of its class
    float value;      // its class number, or itself
} cn_label;

typedef struct {
    cn_arena arena;
    const char *path;
    clnet_data_options options;
    cn_legend known;  // the model's
    locale_t letters; // for folding letter case; 0 on a system without C.UTF-8
    cn_rows rows;

    int header_line; // 0 without a header
    cn_row body;     // only its start and line
    int column_count;
    cn_column *columns;

    int target; // a column, or CN_NO_COLUMN
    int feature_count;

    CN_LIST(cn_label) labels; // in the order that they are met
    cn_index label_index;
    int row_count;

    cn_sighting marks[2][2]; // by whether the mark is a comma, and whether it is in doubt
} cn_table;

// ---- table_delimiter.c

// Sets the delimiter of `rows`, and leaves them at the first.
clnet_status cn_table_find_delimiter(cn_table *table);

// Whether enough of the first rows have been seen to judge the whole table by them.
static inline bool cn_sample_is_full(int rows, int64_t cells) {
    return rows >= 200 || (rows >= 8 && cells > CN_MOST_COLUMNS);
}

// ---- table_sample.c

// What a column holds in the first rows.
typedef struct {
    bool holds_numbers; // mostly; if neither this nor the next is so, it is empty
    bool holds_text;
    bool has_fractions;
} cn_column_survey;

typedef struct {
    CN_LIST(cn_row) rows;
    int width; // that most of them have
    cn_column_survey *columns;
    int margin;         // the empty columns at the left
    int used;           // the columns that are not empty
    int labels;         // the last column whose texts recur, or CN_NO_COLUMN
    bool has_row_names; // the first column counts the rows, or has another text in each
} cn_sample;

// Reads and surveys the first rows, of which there must be one.
clnet_status cn_table_sample(cn_table *table, cn_sample *sample);

// ---- table_header.c

// Tells the titles, the header and the body apart, and lists the columns.
clnet_status cn_table_find_header(cn_table *table);

// ---- table_columns.c

// What the `target` option says.
typedef struct {
    const char *name; // NULL if it can only be a number
    int64_t number;   // -1 if it can only be a name
} cn_column_choice;

cn_column_choice cn_column_choice_of(const char *text);

// Whether two names differ at most in letter case.
bool cn_table_names_match(const cn_table *table, const char *a, const char *b);

// Whether the row has the name of each of the model's features.
clnet_status cn_table_row_has_features(cn_table *table, const cn_row *row, bool *has_all);

// Chooses the target and the features.
clnet_status cn_table_choose_columns(cn_table *table);

// ---- table_numbers.c

// As `row 7, column 3 ("width")`.
cn_phrase cn_table_place(const cn_table *table, int line, int column);

// A name or a cell's text, printable and cut short.
static inline cn_phrase cn_shown(const char *text) {
    return cn_printable(text, 60);
}

// Fails with CLNET_ERROR_INPUT at that cell.
#define CN_CELL_FAIL(table, at, ...)                                                               \
    (cn_error_set(__VA_ARGS__),                                                                    \
     CN_FAIL(CLNET_ERROR_INPUT, "%s: %s", cn_table_place(table, (at)->line, (at)->column).text,    \
             clnet_last_error()))

// Fails for a value that is missing, infinite or has thousands separators.
clnet_status cn_table_check_value(const cn_table *table, const cn_sighting *at);

// Takes a cell that holds a number, and notes its decimal mark.
clnet_status cn_table_number(cn_table *table, const cn_sighting *at, float *number);

// Fails unless the marks of all those numbers were surely decimal.
clnet_status cn_table_check_marks(const cn_table *table);

// ---- table_targets.c

// Gives the number of the cell's label, which it adds if it is new.
clnet_status cn_table_add_label(cn_table *table, const cn_sighting *at, int *label);

// Sets each label's value, and lists the classes if that is what they are.
clnet_status cn_table_settle_labels(cn_table *table, cn_names *classes);

#endif
