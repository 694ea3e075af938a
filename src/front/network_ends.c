// The names of a network's parts, and the text that refers to them: NAME.ATTRIBUTE[SELECTION].
#include "front/network_lowering.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LONGEST_NAME = 200 };

clnet_status cn_check_name(const char *name) {
    if (!name || !*name)
        return CN_FAIL(CLNET_ERROR_INPUT, "it needs a name");
    if (strlen(name) > LONGEST_NAME)
        return CN_FAIL(CLNET_ERROR_INPUT, "a name has at most %d bytes", LONGEST_NAME);
    for (const char *next = name; *next; next++)
        if ((unsigned char)*next < ' ' || strchr(".[]/\\", *next))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "the name \"%s\" may not hold . [ ] / \\ or a control character", name);
    return CLNET_OK;
}

clnet_status cn_claim_name(cn_lowering *lowering, cn_index *names, const char *name, int index) {
    CN_TRY(cn_check_name(name));
    int unit = cn_index_find(&lowering->unit_names, name, strlen(name));
    int connection = cn_index_find(&lowering->connection_names, name, strlen(name));
    if (unit >= 0 || connection >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s already has the name \"%s\"",
                       unit >= 0 ? lowering->units.items[unit].place
                                 : lowering->connections.items[connection].place,
                       name);
    return cn_index_add(names, &lowering->arena, name, strlen(name), index);
}

// ---- Finding

static clnet_status refuse_name(const cn_lowering *lowering, const char *name) {
    static const char *const kinds[] = {"input", "node", "population"};
    cn_suggestion suggestion = {.given = name};
    const char *kind = "population, input, node or connection";
    CN_EACH (unit, lowering->units) {
        cn_suggestion_consider(&suggestion, unit->name);
        kind = suggestion.best == unit->name ? kinds[unit->kind] : kind;
    }
    CN_EACH (connection, lowering->network->connections) {
        if (connection->name) {
            cn_suggestion_consider(&suggestion, connection->name);
            kind = suggestion.best == connection->name ? "connection" : kind;
        }
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "no %s \"%s\"%s", kind, name,
                   cn_suggestion_phrase(&suggestion).text);
}

// Moves past the first word of the end's attribute, if it is `word`.
static bool accept_word(cn_end *end, const char *word) {
    size_t length = strlen(word);
    if (!end->attribute || strncmp(end->attribute, word, length) != 0 ||
        (end->attribute[length] && end->attribute[length] != '.'))
        return false;
    end->attribute = end->attribute[length] ? end->attribute + length + 1 : NULL;
    return true;
}

// Ends `text` at the first `mark`, and returns what follows, or NULL.
static char *cut_at(char *text, char mark) {
    char *found = strchr(text, mark);
    if (found)
        *found++ = '\0';
    return found;
}

clnet_status cn_end_find(cn_lowering *lowering, const char *text, cn_end *end) {
    char *name = cn_arena_string(&lowering->arena, text);
    if (!name)
        return CLNET_ERROR_MEMORY;
    char *brackets = cut_at(name, '[');
    const char *after = brackets ? cut_at(brackets, ']') : "";
    if (!after || *after)
        return CN_FAIL(CLNET_ERROR_INPUT, "\"%s\" must end with its one pair of brackets", text);
    *end = (cn_end){.text = text, .attribute = cut_at(name, '.'), .brackets = brackets};
    end->index = cn_index_find(&lowering->unit_names, name, strlen(name));
    if (end->index >= 0) {
        bool has_neurons = lowering->units.items[end->index].kind == CN_UNIT_POPULATION;
        end->kind = has_neurons && accept_word(end, "neurons") ? CN_END_NEURONS : CN_END_VALUE;
        return CLNET_OK;
    }
    end->kind = CN_END_CONNECTION;
    end->index = cn_index_find(&lowering->connection_names, name, strlen(name));
    if (end->index < 0)
        return refuse_name(lowering, name);
    CN_EACH (rule, lowering->connections.items[end->index].rules) {
        if (accept_word(end, lowering->rules.items[*rule].type->name)) {
            end->kind = CN_END_RULE;
            end->index = *rule;
            break;
        }
    }
    return CLNET_OK;
}

// ---- Selections, as in Python

// Leaves `number` as it is if the text is blank.
static clnet_status read_whole(const cn_lowering *lowering, const char *text, int64_t *number) {
    double value = 0;
    if (!text || !text[strspn(text, " ")])
        return CLNET_OK;
    CN_TRY(cn_constant_expression(text, lowering->network->parameters.count, lowering->parameters,
                                  &value));
    if (value != trunc(value) || fabs(value) > INT32_MAX)
        return CN_FAIL(CLNET_ERROR_INPUT, "%g cannot be an index", value);
    *number = (int64_t)value;
    return CLNET_OK;
}

// Counts a negative index from the end.
static clnet_status read_index(const cn_lowering *lowering, const char *text, int64_t whole,
                               int64_t highest, int64_t *index) {
    int64_t given = INT64_MIN;
    CN_TRY(read_whole(lowering, text, &given));
    if (given == INT64_MIN)
        return CLNET_OK;
    if (given < -whole || given > highest)
        return CN_FAIL(CLNET_ERROR_INPUT, "%" PRId64 " is outside its %" PRId64 " elements", given,
                       whole);
    *index = given < 0 ? given + whole : given;
    return CLNET_OK;
}

static clnet_status read_range(const cn_lowering *lowering, char *from, cn_end *end) {
    char *to = cut_at(from, ':');
    int64_t stride = 1;
    CN_TRY(read_whole(lowering, cut_at(to, ':'), &stride));
    if (stride == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the stride is 0");
    int64_t start = stride > 0 ? 0 : end->whole - 1;
    int64_t stop = stride > 0 ? end->whole : -1;
    CN_TRY(read_index(lowering, from, end->whole, end->whole - 1, &start));
    CN_TRY(read_index(lowering, to, end->whole, end->whole, &stop));
    int64_t count =
        stride > 0 ? cn_divide_up(stop - start, stride) : cn_divide_up(start - stop, -stride);
    end->selection = (cn_selection){.count = count, .start = start, .stride = stride};
    return count > 0 ? CLNET_OK : CN_FAIL(CLNET_ERROR_INPUT, "it selects nothing");
}

static clnet_status read_list(cn_lowering *lowering, char *item, cn_end *end) {
    CN_LIST(int32_t) indices = {0};
    int64_t index = -1;
    while (item) {
        char *next = cut_at(item, ',');
        index = -1;
        CN_TRY(read_index(lowering, item, end->whole, end->whole - 1, &index));
        if (index < 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "an index is missing");
        CN_TRY(CN_PUSH(&lowering->arena, indices, (int32_t)index));
        item = next;
    }
    end->selection =
        (cn_selection){indices.count, index, 1, indices.count > 1 ? indices.items : NULL};
    return CLNET_OK;
}

clnet_status cn_end_select(cn_lowering *lowering, cn_end *end, int64_t whole) {
    end->whole = whole;
    end->selection = (cn_selection){.count = whole, .stride = 1};
    if (!end->brackets)
        return CLNET_OK;
    char *text = cn_arena_string(&lowering->arena, end->brackets);
    if (!text)
        return CLNET_ERROR_MEMORY;
    return cn_error_at(strchr(text, ':') ? read_range(lowering, text, end)
                                         : read_list(lowering, text, end),
                       "\"%s\"", end->text);
}

clnet_value cn_end_take(cn_lowering *lowering, const cn_end *end, clnet_value x, int axis) {
    clnet_graph *graph = lowering->graph;
    const cn_selection *chosen = &end->selection;
    if (!chosen->indices)
        return clnet_slice(graph, x, axis, chosen->start, chosen->count, chosen->stride);
    return clnet_gather(graph, x,
                        clnet_constant(graph, CLNET_I32, 1, &chosen->count, chosen->indices), axis);
}

clnet_value cn_end_place(cn_lowering *lowering, const cn_end *end, clnet_value x) {
    clnet_graph *graph = lowering->graph;
    const cn_selection *chosen = &end->selection;
    if (!chosen->indices && chosen->stride == 1) {
        int64_t after = end->whole - chosen->start - chosen->count;
        clnet_value parts[] = {cn_filled(graph, CLNET_F32, CN_SHAPE(chosen->start), 0), x,
                               cn_filled(graph, CLNET_F32, CN_SHAPE(after), 0)};
        return clnet_concat(graph, CN_COUNT(parts), parts, 0);
    }
    // Each place reads its element of x, or the zero put before them.
    int32_t *sources = cn_lowering_array(lowering, end->whole, sizeof *sources);
    for (int64_t i = 0; sources && i < chosen->count; i++)
        sources[cn_selected(chosen, i)] = (int32_t)i + 1;
    clnet_value parts[] = {cn_filled(graph, CLNET_F32, CN_SHAPE(1), 0), x};
    return clnet_gather(
        graph, clnet_concat(graph, CN_COUNT(parts), parts, 0),
        cn_borrowed_constant(graph, CLNET_I32, CN_SHAPE(end->whole), sources, false), 0);
}
