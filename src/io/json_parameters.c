#include "io/json_parameters.h"

#include "front/equations_tokens.h"

#include <math.h>
#include <string.h>

enum { MOST_PARAMETERS = 1000 };

clnet_status cn_json_evaluate(const cn_document *document, const char *text, double *value) {
    clnet_status status =
        cn_constant_expression(text, document->parameters.count, document->parameters.items, value);
    if (status == CLNET_OK && !isfinite(*value))
        status = CN_FAIL(CLNET_ERROR_INPUT, "it is %g, but must be finite", *value);
    return cn_error_at(status, "\"%.80s\"", text);
}

static bool sets(const char *override, const char *name) {
    return strncmp(override, name, strlen(name)) == 0 && override[strlen(name)] == '=';
}

static clnet_status check_override(json_t *parameters, const char *override) {
    if (!override || !strchr(override, '='))
        return CN_FAIL(CLNET_ERROR_INPUT, "cannot set \"%s\": write NAME=VALUE",
                       override ? override : "");
    cn_phrase name = cn_phrase_of("%.*s", (int)strcspn(override, "="), override);
    cn_suggestion suggestion = {.given = name.text};
    cn_phrase known = {""};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(parameters, key, value) {
        if (strcmp(key, "comment") == 0)
            continue;
        if (sets(override, key))
            return CLNET_OK;
        cn_suggestion_consider(&suggestion, key);
        known = cn_phrase_of("%s%s%s", known.text, *known.text ? ", " : "", key);
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "no parameter \"%s\" to set%s; it has %s", name.text,
                   cn_suggestion_phrase(&suggestion).text, *known.text ? known.text : "none");
}

static clnet_status add_parameter(cn_document *document, const char *name, json_t *json,
                                  int override_count, const char *const *overrides) {
    cn_named_number parameter = {name, 0};
    CN_TRY(cn_json_number(document, json, &parameter.value));
    for (int i = 0; i < override_count; i++)
        if (sets(overrides[i], name))
            CN_TRY(cn_error_at(
                cn_json_evaluate(document, overrides[i] + strlen(name) + 1, &parameter.value),
                "cannot set it"));
    // This refuses a name that equations could not spell.
    CN_TRY(cn_constant_expression("0", 1, &parameter, &(double){0}));
    CN_TRY(cn_index_add(&document->parameter_names, &document->arena, name, strlen(name), 0));
    return CN_PUSH(&document->arena, document->parameters, parameter);
}

static bool is_worked_out(const cn_document *document, const char *name) {
    return cn_index_find(&document->parameter_names, name, strlen(name)) >= 0;
}

static bool names_one_unknown(const cn_document *document, json_t *parameters, const char *text) {
    cn_token token = {.start = text};
    while (text && cn_token_read(token.start + token.length, &token) == CLNET_OK &&
           token.kind != CN_TOKEN_END)
        if (token.kind == CN_TOKEN_NAME &&
            json_object_getn(parameters, token.start, token.length) &&
            cn_index_find(&document->parameter_names, token.start, token.length) < 0)
            return true;
    return false;
}

// Parameters may use each other, so an override carries over to what is derived from it. Tools
// reorder keys, so each round takes whichever can now be worked out. A try that fails is slow, so
// those that seem to wait for another are only tried once a round has gained nothing.
static clnet_status add_parameters(cn_document *document, json_t *parameters, int override_count,
                                   const char *const *overrides) {
    for (bool tries_all = false, done = false; !done;) {
        int known = document->parameters.count;
        cn_text failures = {0};
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach(parameters, key, value) {
            if (strcmp(key, "comment") == 0 || is_worked_out(document, key) ||
                (!tries_all && names_one_unknown(document, parameters, json_string_value(value))))
                continue;
            clnet_status added = add_parameter(document, key, value, override_count, overrides);
            failures.failed |= added == CLNET_ERROR_MEMORY;
            if (added != CLNET_OK)
                cn_text_add(&failures, "%s%s: %s", failures.length ? "; and " : "", key,
                            clnet_last_error());
        }
        done = tries_all && known == document->parameters.count;
        tries_all = known == document->parameters.count;
        clnet_status status = failures.failed ? CN_OUT_OF_MEMORY() : CLNET_OK;
        if (!failures.failed && failures.length > 0 && done)
            status = CN_FAIL(CLNET_ERROR_INPUT, "parameters: %s", failures.bytes);
        cn_text_free(&failures);
        CN_TRY(status);
    }
    return CLNET_OK;
}

// Every expression starts by defining them all.
clnet_status cn_json_check_parameter_count(const json_t *parameters) {
    size_t count = json_object_size(parameters) - (json_object_get(parameters, "comment") != NULL);
    if (count <= MOST_PARAMETERS)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "there are %zu, and clnet takes %d; keep tables in arrays",
                   count, MOST_PARAMETERS);
}

clnet_status cn_json_read_parameters(cn_document *document, int override_count,
                                     const char *const *overrides) {
    json_t *parameters = json_object_get(document->root, "parameters");
    if (parameters && !json_is_object(parameters))
        return cn_error_at(cn_json_unexpected(parameters, "an object"), "parameters");
    CN_TRY(cn_error_at(cn_json_check_parameter_count(parameters), "parameters"));
    for (int i = 0; i < override_count; i++)
        CN_TRY(check_override(parameters, overrides[i]));
    return add_parameters(document, parameters, override_count, overrides);
}
