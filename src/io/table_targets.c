// The target column: classes or plain numbers, and each row's value.
#include "base/warning.h"
#include "io/table_reader.h"

#include <inttypes.h>
#include <string.h>

#define AS_CLASSES "to take each value for a class, choose the loss cross_entropy"

enum {
    FEW = 32,             // distinct whole numbers, which are then classes
    LEAST_ODD_TEXTS = 10, // fewer labels may all differ just because the table is short
    ROWS_OF_A_COMMON_CLASS = 4,
    MOST_CLASSES = 1 << 16,
    LIST_BYTES = 160,
};

clnet_status cn_table_add_label(cn_table *table, const cn_sighting *at, int *label) {
    size_t bytes = strlen(at->cell.text) + 1;
    *label = cn_index_find(&table->label_index, at->cell.text, bytes);
    if (*label < 0) {
        cn_label added = {.first = *at};
        added.first.cell.text = cn_arena_string(&table->arena, at->cell.text);
        if (!added.first.cell.text)
            return CLNET_ERROR_MEMORY;
        *label = table->labels.count;
        CN_TRY(cn_index_add(&table->label_index, &table->arena, at->cell.text, bytes, *label));
        CN_TRY(CN_PUSH(&table->arena, table->labels, added));
    }
    table->labels.items[*label].rows++;
    return CLNET_OK;
}

static bool is_number(const cn_label *label) {
    return label->first.cell.kind == CN_CELL_NUMBER;
}

// 1, 1.0 and 1,0 are one class, and so are 0 and -0.
static cn_phrase value_name(const cn_label *label) {
    return cn_number_phrase(label->first.cell.number + 0.0);
}

// ---- A model's own classes

static clnet_status follow_classes(cn_table *table, const cn_names *classes) {
    cn_index numbers = {0};
    for (int i = 0; i < classes->count; i++)
        CN_TRY(
            cn_index_add(&numbers, &table->arena, classes->items[i], strlen(classes->items[i]), i));
    CN_EACH (label, table->labels) {
        const char *text = label->first.cell.text;
        int found = cn_index_find(&numbers, text, strlen(text));
        if (found < 0 && is_number(label)) {
            cn_phrase name = value_name(label);
            found = cn_index_find(&numbers, name.text, strlen(name.text));
        }
        if (found < 0) {
            CN_TRY(cn_table_check_value(table, &label->first));
            return CN_CELL_FAIL(table, &label->first,
                                "the model has no class \"%s\"; its classes are %s",
                                cn_shown(text).text,
                                cn_names_phrase(classes->count, classes->items, LIST_BYTES).text);
        }
        label->value = (float)found;
    }
    return CLNET_OK;
}

static bool are_class_numbers(const cn_table *table, int64_t outputs) {
    CN_EACH (label, table->labels) {
        const cn_cell *cell = &label->first.cell;
        if (!cn_cell_is_whole(cell) || cell->number < 0 || cell->number >= (double)outputs)
            return false;
    }
    return outputs <= MOST_CLASSES;
}

// A model with no class names has learnt class numbers, of which a table may hold only some.
static clnet_status number_the_classes(cn_table *table, int64_t outputs, cn_names *classes) {
    for (int i = 0; i < outputs; i++) {
        const char *name = cn_arena_format(&table->arena, "%d", i);
        CN_TRY(name ? CN_PUSH(&table->arena, *classes, name) : CLNET_ERROR_MEMORY);
    }
    return CLNET_OK;
}

// ---- The table's own classes

static int by_name(const void *a, const void *b) {
    return strcmp((*(cn_label *const *)a)->name, (*(cn_label *const *)b)->name);
}

static int by_number(const void *a, const void *b) {
    double first = (*(cn_label *const *)a)->first.cell.number;
    double second = (*(cn_label *const *)b)->first.cell.number;
    return (first > second) - (first < second);
}

static clnet_status sort_into_classes(cn_table *table, bool has_text, cn_names *classes) {
    size_t count = (size_t)table->labels.count;
    if (count > MOST_CLASSES)
        return CN_CELL_FAIL(table, &table->labels.items[MOST_CLASSES].first,
                            "a table may have at most %d classes; is this the right target?",
                            MOST_CLASSES);
    cn_label **sorted = CN_NEW(&table->arena, cn_label *, count);
    if (!sorted)
        return CLNET_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        cn_label *label = sorted[i] = &table->labels.items[i];
        label->name = has_text ? label->first.cell.text
                               : cn_arena_string(&table->arena, value_name(label).text);
        if (!label->name)
            return CLNET_ERROR_MEMORY;
    }
    qsort((void *)sorted, count, sizeof(cn_label *), has_text ? by_name : by_number);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || strcmp(sorted[i]->name, sorted[i - 1]->name) != 0)
            CN_TRY(CN_PUSH(&table->arena, *classes, sorted[i]->name));
        sorted[i]->value = (float)(classes->count - 1);
    }
    return CLNET_OK;
}

// Counts values, since one may have several spellings.
static bool are_few_numbers(const cn_table *table, bool must_be_whole) {
    double seen[FEW];
    int count = 0;
    CN_EACH (label, table->labels) {
        if (!is_number(label))
            continue;
        int at = 0;
        while (at < count && seen[at] != label->first.cell.number)
            at++;
        if (at == FEW || (must_be_whole && !cn_cell_is_whole(&label->first.cell)))
            return false;
        seen[at] = label->first.cell.number;
        count += at == count;
    }
    return 2 * count <= table->row_count && (count > 1 || !must_be_whole);
}

// Text may also be a slip among numbers, or a column of names.
static clnet_status check_text_is_classes(const cn_table *table) {
    int number_rows = 0;
    CN_EACH (label, table->labels)
        number_rows += is_number(label) ? label->rows : 0;
    bool are_few = are_few_numbers(table, false);
    CN_EACH (label, table->labels)
        if (!is_number(label) && 2 * number_rows >= table->row_count &&
            (!are_few || label->rows == 1))
            return CN_CELL_FAIL(table, &label->first,
                                "\"%s\" is text, among targets that are numbers; correct it, or %s",
                                cn_shown(label->first.cell.text).text,
                                !table->header_line && label->first.line == table->body.line
                                    ? CN_MAY_BE_HEADER
                                    : AS_CLASSES);
    if (table->labels.count >= LEAST_ODD_TEXTS && 2 * table->labels.count > table->row_count)
        return CN_CELL_FAIL(table, &table->labels.items->first,
                            "the target has %d texts such as \"%s\" in %d rows, which seem to be "
                            "neither numbers nor classes; choose another target, or " AS_CLASSES,
                            table->labels.count,
                            cn_shown(table->labels.items->first.cell.text).text, table->row_count);
    return CLNET_OK;
}

// One warning is enough to send the user to the column.
static void warn_of_slips(const cn_table *table) {
    int count = table->labels.count;
    for (int i = 0; count <= FEW && i < count; i++) {
        const cn_label *label = &table->labels.items[i];
        cn_phrase place = cn_table_place(table, label->first.line, label->first.column);
        for (const cn_label *other = table->labels.items; other < label; other++)
            if (other->value != label->value &&
                cn_table_names_match(table, other->name, label->name)) {
                cn_warn("%s: %s: \"%s\" and \"%s\", in row %d, are taken for two classes",
                        table->path, place.text, cn_shown(label->name).text,
                        cn_shown(other->name).text, other->first.line);
                return;
            }
        if (label->rows == 1 && !is_number(label) &&
            table->row_count >= ROWS_OF_A_COMMON_CLASS * count) {
            cn_warn("%s: %s: no other row has the class \"%s\"", table->path, place.text,
                    cn_shown(label->name).text);
            return;
        }
    }
}

static clnet_status check_class_count(const cn_table *table, const cn_names *classes) {
    const clnet_model *model = table->options.model;
    cn_phrase list = cn_names_phrase(classes->count, classes->items, LIST_BYTES);
    if (!model && classes->count == 1)
        return CN_CELL_FAIL(table, &table->labels.items->first,
                            "every row has the target \"%s\", so there is nothing to learn",
                            list.text);
    if (model && model->outputs != classes->count)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "column %d has %d distinct targets (%s), but the model has %" PRId64
                       " outputs; it needs one for each class, or one to fit a number",
                       table->target + 1, classes->count, list.text, model->outputs);
    if (model && table->options.part == CLNET_DATA_TEST)
        cn_warn("%s: the model has no class names, so its outputs are taken for %s, in that order",
                table->path, list.text);
    return CLNET_OK;
}

// ---- Classes or numbers

static clnet_status refuse_text(const cn_table *table, const cn_label *label) {
    return CN_CELL_FAIL(table, &label->first, "\"%s\" is not a number, but %s",
                        cn_shown(label->first.cell.text).text,
                        table->options.model
                            ? "the model has 1 output, to fit one; classes need an output each"
                            : "the loss squared_error fits numbers; leave it out for classes");
}

static bool are_classes(const cn_table *table, bool has_text) {
    const clnet_data_options *options = &table->options;
    if (options->model)
        return options->model->outputs > 1;
    if (options->loss != CLNET_LOSS_DEFAULT)
        return options->loss == CLNET_LOSS_CROSS_ENTROPY;
    return has_text || are_few_numbers(table, true);
}

clnet_status cn_table_settle_labels(cn_table *table, cn_names *classes) {
    const clnet_model *model = table->options.model;
    *classes = table->known.classes;
    if (classes->count > 0)
        return follow_classes(table, classes);
    const cn_label *text = NULL;
    CN_EACH (label, table->labels) {
        CN_TRY(cn_table_check_value(table, &label->first));
        text = text || is_number(label) ? text : label;
    }
    CN_EACH (label, table->labels)
        if (!text)
            CN_TRY(cn_table_number(table, &label->first, &label->value));
    if (!are_classes(table, text != NULL))
        return text ? refuse_text(table, text) : CLNET_OK;
    if (model && are_class_numbers(table, model->outputs))
        return number_the_classes(table, model->outputs, classes);
    if (text && table->options.loss != CLNET_LOSS_CROSS_ENTROPY &&
        !(model && model->outputs == table->labels.count))
        CN_TRY(check_text_is_classes(table));
    CN_TRY(sort_into_classes(table, text != NULL, classes));
    warn_of_slips(table);
    return check_class_count(table, classes);
}
