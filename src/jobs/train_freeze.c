// Which parameters a run leaves as they are.
#include "jobs/train_setup.h"

#include <fnmatch.h>
#include <string.h>

// "conv1" names "conv1.weight" and "conv1.bias", but not "conv10.weight".
static bool is_named_by(const char *name, const char *given) {
    size_t length = strlen(given);
    return strncmp(name, given, length) == 0 &&
           (name[length] == '\0' || name[length] == '.' || name[length] == '/');
}

// True if there was any. Names come before patterns, since they may hold brackets.
static bool mark_matches(const clnet_model *model, const char *given, bool *frozen) {
    bool any = false;
    for (int as_pattern = 0; as_pattern < 2 && !any; as_pattern++) {
        for (int i = 0; i < model->parameters.count; i++) {
            const char *name = model->parameters.items[i].name;
            if (as_pattern ? fnmatch(given, name, 0) == 0 : is_named_by(name, given))
                any = frozen[i] = true;
        }
    }
    return any;
}

static clnet_status refuse_name(const clnet_model *model, const char *given, cn_arena *arena) {
    cn_suggestion suggestion = {.given = given};
    CN_EACH (parameter, model->parameters) {
        char *layer = cn_arena_string(arena, parameter->name);
        if (!layer)
            return CLNET_ERROR_MEMORY;
        char *dot = strrchr(layer, '.');
        if (dot)
            *dot = '\0';
        cn_suggestion_consider(&suggestion, parameter->name);
        cn_suggestion_consider(&suggestion, layer);
    }
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "%s has no parameter \"%s\" to freeze%s; its %d run from \"%s\" to \"%s\"",
                   model->source ? model->source : "the model", given,
                   cn_suggestion_phrase(&suggestion).text, model->parameters.count,
                   model->parameters.items[0].name,
                   model->parameters.items[model->parameters.count - 1].name);
}

// What matches nothing as a whole is a list, with commas between its items.
static clnet_status mark_list(const clnet_model *model, const char *given, cn_arena *arena,
                              bool *frozen) {
    if (mark_matches(model, given, frozen))
        return CLNET_OK;
    char *item = cn_arena_string(arena, given);
    if (!item)
        return CLNET_ERROR_MEMORY;
    while (item) {
        char *comma = strchr(item, ',');
        if (comma)
            *comma = '\0';
        if (!mark_matches(model, item, frozen))
            return refuse_name(model, item, arena);
        item = comma ? comma + 1 : NULL;
    }
    return CLNET_OK;
}

clnet_status cn_freeze_mark(const clnet_model *model, const clnet_train_options *options,
                            bool *frozen) {
    cn_arena arena = {0};
    clnet_status status = CLNET_OK;
    for (int i = 0; status == CLNET_OK && i < options->freeze_count; i++)
        status = options->freeze && options->freeze[i]
                     ? mark_list(model, options->freeze[i], &arena, frozen)
                     : CN_FAIL(CLNET_ERROR_INPUT, "name %d to freeze is NULL", i);
    cn_arena_free(&arena);
    return status;
}

static clnet_status check_some_left(const clnet_model *model, const bool *frozen) {
    for (int i = 0; i < model->parameters.count; i++)
        if (!frozen[i] && !model->parameters.items[i].is_statistic)
            return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "the model has nothing to train: every parameter is frozen "
                                      "or a running statistic");
}

clnet_status cn_freeze_check(const clnet_model *model, const clnet_train_options *options) {
    if (options->freeze_count < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the count of names to freeze is negative");
    cn_arena arena = {0};
    bool *frozen = CN_NEW(&arena, bool, model->parameters.count);
    clnet_status status = frozen ? cn_freeze_mark(model, options, frozen) : CLNET_ERROR_MEMORY;
    if (status == CLNET_OK)
        status = check_some_left(model, frozen);
    cn_arena_free(&arena);
    return status;
}
