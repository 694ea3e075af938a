// Which column is the target, and which are the features.
#include "base/warning.h"
#include "io/table_reader.h"

#include <inttypes.h>
#include <string.h>
#include <wctype.h>

#define NAME_PREFIX "name:"
#define NUMBER_PREFIX "column:"

enum { SHARP_S = 0xdf, LIST_BYTES = 160 };

// ---- Names

// Reads a name a letter at a time, in one letter case. Starts as {.at = name}.
typedef struct {
    const char *at;
    bool owes_s; // the capitals of "ß" are "SS"
} folding;

static uint32_t next_letter(const cn_table *table, folding *name) {
    if (name->owes_s) {
        name->owes_s = false;
        return 's';
    }
    uint32_t code = 0;
    size_t bytes = cn_utf8_character(name->at, &code);
    if (bytes == 0)
        return (unsigned char)*name->at++;
    name->at += code ? bytes : 0;
    if (code >= 0x80 && table->letters)
        code = towlower_l(towupper_l(code, table->letters), table->letters);
    name->owes_s = code == SHARP_S;
    return name->owes_s ? 's' : code + (code >= 'A' && code <= 'Z' ? 'a' - 'A' : 0);
}

bool cn_table_names_match(const cn_table *table, const char *a, const char *b) {
    folding first = {.at = a};
    folding second = {.at = b};
    for (uint32_t letter = 1; letter;) {
        letter = next_letter(table, &first);
        if (letter != next_letter(table, &second))
            return false;
    }
    return true;
}

// The same for names that match.
static uint64_t folded_hash(const cn_table *table, const char *name) {
    folding letters = {.at = name};
    uint64_t hash = 0;
    for (uint32_t letter = 0; (letter = next_letter(table, &letters));)
        hash = (hash ^ hash >> 29 ^ letter) * UINT64_C(0x9E3779B97F4A7C15);
    return hash;
}

// Chains the columns whose names may match, so that a wide table is not searched for each name.
typedef struct {
    cn_index last; // by hash
    int *earlier;  // by column
} name_index;

static clnet_status index_columns(cn_table *table, name_index *names) {
    names->earlier = CN_NEW(&table->arena, int, table->column_count);
    if (!names->earlier)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < table->column_count; i++) {
        if (!table->columns[i].name)
            continue;
        uint64_t hash = folded_hash(table, table->columns[i].name);
        int head = cn_index_find(&names->last, &hash, sizeof hash);
        names->earlier[i] = head < 0 ? CN_NO_COLUMN : names->earlier[head];
        if (head >= 0)
            names->earlier[head] = i;
        else
            CN_TRY(cn_index_add(&names->last, &table->arena, &hash, sizeof hash, i));
    }
    return CLNET_OK;
}

clnet_status cn_table_row_has_features(cn_table *table, const cn_row *row, bool *has_all) {
    *has_all = table->known.features.count > 0 && row->count >= table->known.features.count;
    cn_arena arena = {0};
    cn_index present = {0};
    clnet_status status = CLNET_OK;
    for (int i = 0; *has_all && status == CLNET_OK && i < row->count; i++) {
        uint64_t hash = folded_hash(table, row->cells[i].text);
        if (cn_index_find(&present, &hash, sizeof hash) < 0)
            status = cn_index_add(&present, &arena, &hash, sizeof hash, i);
    }
    for (int i = 0; *has_all && i < table->known.features.count; i++) {
        uint64_t hash = folded_hash(table, table->known.features.items[i]);
        *has_all = cn_index_find(&present, &hash, sizeof hash) >= 0;
    }
    cn_arena_free(&arena);
    return status;
}

// The name as it is written wins over the same in another letter case.
static clnet_status find_column(const cn_table *table, const name_index *names, const char *name,
                                int *column) {
    uint64_t hash = folded_hash(table, name);
    int best = 0;
    int rival = CN_NO_COLUMN;
    *column = CN_NO_COLUMN;
    for (int i = cn_index_find(&names->last, &hash, sizeof hash); i >= 0; i = names->earlier[i]) {
        const char *own = table->columns[i].name;
        int likeness = cn_table_names_match(table, own, name) + (strcmp(own, name) == 0);
        if (likeness > 0 && likeness >= best) {
            rival = likeness == best ? *column : CN_NO_COLUMN;
            *column = i;
            best = likeness;
        }
    }
    if (rival == CN_NO_COLUMN)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "row %d: columns %d and %d are both called \"%s\"; rename one",
                   table->header_line, (int)cn_min(rival, *column) + 1,
                   (int)cn_max(rival, *column) + 1, cn_shown(name).text);
}

// The names of the columns that have the role.
static clnet_status list_names(cn_table *table, cn_column_role role, cn_names *names) {
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].role == role && table->columns[i].name)
            CN_TRY(CN_PUSH(&table->arena, *names, table->columns[i].name));
    return CLNET_OK;
}

static clnet_status refuse_name(cn_table *table, const char *name, const char *why) {
    cn_names names = {0};
    CN_TRY(list_names(table, CN_COLUMN_FEATURE, &names));
    cn_suggestion suggestion = {.given = name};
    CN_EACH (known, names)
        cn_suggestion_consider(&suggestion, *known);
    return CN_FAIL(CLNET_ERROR_INPUT, "row %d has no column \"%s\"%s%s; it has %s",
                   table->header_line, cn_shown(name).text, why,
                   cn_printable(cn_suggestion_phrase(&suggestion).text, LIST_BYTES).text,
                   cn_names_phrase(names.count, names.items, LIST_BYTES).text);
}

// ---- The target

static int64_t number_of(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && !text[digits] ? strtoll(text, NULL, 10) : -1;
}

cn_column_choice cn_column_choice_of(const char *text) {
    if (strncmp(text, NAME_PREFIX, strlen(NAME_PREFIX)) == 0)
        return (cn_column_choice){text + strlen(NAME_PREFIX), -1};
    if (strncmp(text, NUMBER_PREFIX, strlen(NUMBER_PREFIX)) == 0 &&
        number_of(text + strlen(NUMBER_PREFIX)) >= 0)
        return (cn_column_choice){NULL, number_of(text + strlen(NUMBER_PREFIX))};
    return (cn_column_choice){text, number_of(text)};
}

static int count_features(const cn_table *table) {
    int count = 0;
    for (int i = 0; i < table->column_count; i++)
        count += table->columns[i].role == CN_COLUMN_FEATURE;
    return count;
}

static int64_t model_inputs(const cn_table *table) {
    return cn_shape_elements(&table->options.model->input);
}

static bool is_for_predicting(const cn_table *table) {
    return table->options.model && table->options.part == CLNET_DATA_TEST;
}

static bool has_only_inputs(const cn_table *table) {
    return is_for_predicting(table) && count_features(table) == model_inputs(table);
}

static bool matches_by_name(const cn_table *table) {
    return table->header_line > 0 && table->known.features.count > 0;
}

static clnet_status refuse_target(cn_table *table, cn_column_choice wanted) {
    if (wanted.number >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the target cannot be column %" PRId64
                       "; columns count from 1, and the last "
                       "is %d",
                       wanted.number, table->column_count);
    if (table->header_line > 0)
        return refuse_name(table, wanted.name, " for the target");
    return CN_FAIL(
        CLNET_ERROR_INPUT,
        "there is no header above row %d, so no column \"%s\"; give the target's number, "
        "from 1 to %d",
        table->body.line, cn_shown(wanted.name).text, table->column_count);
}

static clnet_status find_given_target(cn_table *table, const name_index *names) {
    cn_column_choice wanted = cn_column_choice_of(table->options.target);
    if (wanted.name)
        CN_TRY(find_column(table, names, wanted.name, &table->target));
    bool is_number = wanted.number >= 1 && wanted.number <= table->column_count;
    if (is_number && table->target != CN_NO_COLUMN && table->target != wanted.number - 1)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "row %d, column %d is called \"%s\", so that target is ambiguous; write "
                       "" NAME_PREFIX "%s or " NUMBER_PREFIX "%s",
                       table->header_line, table->target + 1, wanted.name, wanted.name,
                       wanted.name);
    if (is_number)
        table->target = (int)wanted.number - 1;
    if (table->target != CN_NO_COLUMN)
        return CLNET_OK;
    if (!has_only_inputs(table))
        return refuse_target(table, wanted);
    cn_warn("%s has no column \"%s\", so there is nothing to score against", table->path,
            cn_shown(table->options.target).text);
    return CLNET_OK;
}

// The one that is so far along among the candidates, from 1, or else the last.
static int candidate_at(const cn_table *table, int64_t place) {
    int found = CN_NO_COLUMN;
    for (int i = 0, seen = 0; i < table->column_count && (place == 0 || seen < place); i++)
        if (table->columns[i].role == CN_COLUMN_FEATURE) {
            found = i;
            seen++;
        }
    return found;
}

static clnet_status find_usual_target(cn_table *table, const name_index *names) {
    const cn_legend *known = &table->known;
    if (known->target)
        CN_TRY(find_column(table, names, known->target, &table->target));
    if (table->target != CN_NO_COLUMN || has_only_inputs(table) ||
        (is_for_predicting(table) && matches_by_name(table)))
        return CLNET_OK;
    if (known->target && matches_by_name(table))
        return refuse_name(table, known->target, ", which the model was trained to predict");
    if (is_for_predicting(table) && count_features(table) < model_inputs(table))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "row %d has %d column%s, but the model takes %" PRId64 " features",
                       table->body.line, count_features(table),
                       count_features(table) == 1 ? "" : "s", model_inputs(table));
    table->target = candidate_at(table, known->target_place);
    // With a model of one input, 1,5 is as likely to be that input as an input and a target.
    if (is_for_predicting(table) && model_inputs(table) == 1 && table->header_line == 0 &&
        table->rows.delimiter == ',' && !table->columns[table->target].holds_text)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "row %d, column 2 may be a target, or the decimals after a comma; give the "
                       "target, as with --target 2, or write decimal points",
                       table->body.line);
    return CLNET_OK;
}

// ---- The features

static bool has_features_in_order(const cn_table *table) {
    const cn_names *known = &table->known.features;
    int next = 0;
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].role == CN_COLUMN_FEATURE &&
            (next == known->count || strcmp(table->columns[i].name, known->items[next++]) != 0))
            return false;
    return next == known->count;
}

static clnet_status match_feature(cn_table *table, const name_index *names, int input) {
    const char *name = table->known.features.items[input];
    int found = CN_NO_COLUMN;
    CN_TRY(find_column(table, names, name, &found));
    if (found == CN_NO_COLUMN)
        return refuse_name(table, name, ", which the model takes");
    cn_column *column = &table->columns[found];
    if (column->role == CN_COLUMN_TARGET)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the model takes this column as an input, so it cannot be the target",
                       cn_table_place(table, table->header_line, found).text);
    if (column->input >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the model has two inputs of this name, so the columns must have the "
                       "names and the order that it was trained with",
                       cn_table_place(table, table->header_line, found).text);
    column->role = CN_COLUMN_FEATURE;
    column->input = input;
    return CLNET_OK;
}

static clnet_status match_features(cn_table *table, const name_index *names) {
    for (int i = 0; i < table->column_count; i++)
        table->columns[i].input = -1;
    table->feature_count = table->known.features.count;
    for (int input = 0; input < table->feature_count; input++)
        CN_TRY(match_feature(table, names, input));
    cn_names spare = {0};
    for (cn_column *own = table->columns; own < table->columns + table->column_count; own++) {
        if (own->role != CN_COLUMN_FEATURE || own->input >= 0)
            continue;
        own->role = CN_COLUMN_SKIPPED;
        CN_TRY(CN_PUSH(&table->arena, spare, own->name));
    }
    if (spare.count > 0)
        cn_warn("%s: the model has no use for the column%s %s", table->path,
                spare.count > 1 ? "s" : "",
                cn_names_phrase(spare.count, spare.items, LIST_BYTES).text);
    return CLNET_OK;
}

static clnet_status take_features_in_order(cn_table *table) {
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].role == CN_COLUMN_FEATURE)
            table->columns[i].input = table->feature_count++;
    if (table->feature_count == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "row %d has only one column, but needs features and a target, with commas, "
                       "semicolons or tabs between them",
                       table->body.line);
    return CLNET_OK;
}

clnet_status cn_table_choose_columns(cn_table *table) {
    name_index names = {0};
    CN_TRY(index_columns(table, &names));
    table->target = CN_NO_COLUMN;
    if (count_features(table) > 0)
        CN_TRY((table->options.target ? find_given_target : find_usual_target)(table, &names));
    if (table->target != CN_NO_COLUMN)
        table->columns[table->target].role = CN_COLUMN_TARGET;
    return matches_by_name(table) && !has_features_in_order(table) ? match_features(table, &names)
                                                                   : take_features_in_order(table);
}
