#include "io/json_document.h"

#include "base/plain_locale.h"
#include "io/encoding.h"
#include "io/file.h"
#include "io/foreign.h"
#include "io/json_parameters.h"
#include "io/npz.h"
#include "io/onnx.h"

#include <clnet/file.h>
#include <clnet/network.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VERSION = 1, LARGEST_FILE = 1 << 28 };

// ---- Bytes to JSON

// Reads until the end, since a pipe has no size.
static clnet_status read_stream(cn_document *document, FILE *stream, cn_bytes *read) {
    struct stat facts;
    bool may_fit = fstat(fileno(stream), &facts) != 0 || facts.st_size < LARGEST_FILE;
    for (size_t room = 1 << 14; may_fit && room <= LARGEST_FILE; room *= 4) {
        char *larger = CN_NEW(&document->arena, char, room);
        if (!larger)
            return CLNET_ERROR_MEMORY;
        if (read->length > 0)
            memcpy(larger, read->bytes, read->length);
        read->bytes = larger;
        read->length += fread(larger + read->length, 1, room - read->length, stream);
        if (ferror(stream))
            return CN_FAIL(CLNET_ERROR_INPUT, "cannot read it: %s", cn_errno_phrase(errno).text);
        if (read->length < room)
            return CLNET_OK;
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "it is %s or more; keep large arrays in an .npz",
                   cn_bytes_phrase(LARGEST_FILE).text);
}

static clnet_status read_archive_comment(cn_document *document, cn_bytes *read) {
    cn_npz *npz = NULL;
    document->is_archive = true;
    CN_TRY(cn_npz_open(document->path, &npz));
    *read = (cn_bytes){cn_arena_string(&document->arena, cn_npz_comment(npz)),
                       strlen(cn_npz_comment(npz))};
    cn_npz_close(npz);
    if (read->length == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it holds arrays but no layers; if they are weights, name "
                       "it under \"weights\" in the model's JSON");
    return CLNET_OK;
}

// A pipe fails this test, and loses nothing to it.
static bool is_archive(FILE *stream) {
    char mark[4];
    return pread(fileno(stream), mark, sizeof mark, 0) == sizeof mark &&
           memcmp(mark, "PK\3\4", sizeof mark) == 0;
}

static clnet_status read_file(cn_document *document, cn_bytes *read) {
    FILE *stream = fopen(document->path, "rbe");
    if (!stream)
        return CN_FAIL(cn_errno_status(CLNET_ERROR_INPUT), "cannot open it: %s",
                       cn_errno_phrase(errno).text);
    clnet_status status = is_archive(stream) ? read_archive_comment(document, read)
                                             : read_stream(document, stream, read);
    (void)fclose(stream);
    return status;
}

// Windows tools write UTF-16, and start UTF-8 with a byte order mark.
static clnet_status make_plain_utf8(cn_document *document, cn_bytes *text) {
    if (cn_bytes_start_with(text, "\xEF\xBB\xBF"))
        *text = (cn_bytes){text->bytes + 3, text->length - 3};
    if (!cn_bytes_start_with(text, "\xFF\xFE") && !cn_bytes_start_with(text, "\xFE\xFF"))
        return CLNET_OK;
    bool converted = false;
    CN_TRY(cn_convert_to_utf8(&document->arena, "UTF-16", text, &converted));
    return converted ? CLNET_OK
                     : CN_FAIL(CLNET_ERROR_INPUT, "its UTF-16 cannot be read; save it as UTF-8");
}

static const char *syntax_hint(const json_error_t *error) {
    if (json_error_code(error) == json_error_invalid_utf8)
        return "; save it as UTF-8";
    if (json_error_code(error) == json_error_stack_overflow)
        return "; lists and objects may nest 2048 deep";
    if (strstr(error->text, "near '/'") || strstr(error->text, "near '#'"))
        return "; JSON has no comments, but any object here may have a \"comment\" key";
    if (strstr(error->text, "unexpected token near ']'") ||
        strstr(error->text, "string or '}' expected near '}'"))
        return "; JSON allows no comma after the last item";
    return "";
}

clnet_status cn_document_parse(cn_document *document) {
    cn_bytes text = {0};
    if (document->path)
        CN_TRY(read_file(document, &text));
    else if (document->text)
        text =
            (cn_bytes){cn_arena_string(&document->arena, document->text), strlen(document->text)};
    else
        return CN_FAIL(CLNET_ERROR_INPUT, "the path or text to read is NULL");
    CN_TRY(text.bytes ? make_plain_utf8(document, &text) : CLNET_ERROR_MEMORY);
    if (text.length == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is empty");
    locale_t own = (locale_t)0;
    CN_TRY(cn_plain_locale_begin(&own));
    json_error_t error;
    errno = 0; // Jansson mostly reports a failed allocation as bad syntax, or not at all
    document->root = json_loadb(text.bytes, text.length,
                                JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    cn_plain_locale_end(own);
    if (!document->root && (errno == ENOMEM || json_error_code(&error) == json_error_out_of_memory))
        return CN_OUT_OF_MEMORY();
    if (!document->root)
        return CN_FAIL(CLNET_ERROR_INPUT, "line %d, column %d: not valid JSON: %s%s", error.line,
                       error.column, error.text, syntax_hint(&error));
    return json_is_object(document->root) ? CLNET_OK
                                          : cn_json_unexpected(document->root, "an object");
}

clnet_status cn_document_close(cn_document *document, clnet_status status) {
    bool is_unread = status == CLNET_ERROR_INPUT && document->path && !document->root;
    const char *advice = is_unread ? cn_foreign_model_advice(document->path) : NULL;
    if (advice)
        cn_error_set("%s", advice);
    json_decref(document->root);
    cn_arena_free(&document->arena);
    // The reader of archives names the file itself.
    if (!document->path ||
        (document->is_archive && status != CLNET_OK &&
         strncmp(clnet_last_error(), document->path, strlen(document->path)) == 0))
        return status;
    return cn_error_at(status, "%s", document->path);
}

// A misspelling of "layers" counts too, so that the reader that can correct it gets the file.
bool cn_document_has_layers(const cn_document *document) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(document->root, key, value) {
        cn_suggestion suggestion = {.given = key};
        cn_suggestion_consider(&suggestion, "layers");
        if (suggestion.best)
            return true;
    }
    return false;
}

clnet_status clnet_file_identify(const char *path, clnet_file_kind *kind) {
    if (!kind)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_file_identify needs a place for the kind");
    if (cn_onnx_recognise(path)) {
        *kind = CLNET_FILE_MODEL;
        return CLNET_OK;
    }
    cn_document document = {.path = path};
    clnet_status status = cn_document_parse(&document);
    if (status == CLNET_OK)
        *kind = cn_document_has_layers(&document) ? CLNET_FILE_MODEL : CLNET_FILE_NETWORK;
    return cn_document_close(&document, status);
}

// ---- Version

static clnet_status check_version(cn_document *document) {
    json_t *json = json_object_get(document->root, "version");
    double version = 0;
    if (!json)
        return CN_FAIL(CLNET_ERROR_INPUT, "it needs \"version\": %d", VERSION);
    CN_TRY(cn_error_at(cn_json_number(document, json, &version), "version"));
    if (version != VERSION)
        return CN_FAIL(CLNET_ERROR_INPUT, "it has version %g, but libclnet %s reads version %d",
                       version, clnet_version(), VERSION);
    return CLNET_OK;
}

clnet_status cn_document_open(cn_document *document, int override_count,
                              const char *const *overrides) {
    if (override_count < 0 || (override_count > 0 && !overrides))
        return CN_FAIL(CLNET_ERROR_INPUT, "there is no array of %d overrides", override_count);
    CN_TRY(cn_document_parse(document));
    CN_TRY(check_version(document));
    return cn_json_read_parameters(document, override_count, overrides);
}

// ---- Values

clnet_status cn_json_unexpected(const json_t *json, const char *wanted) {
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "text",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null"};
    return CN_FAIL(CLNET_ERROR_INPUT, "expected %s, but found %s", wanted,
                   kinds[json_typeof(json)]);
}

static clnet_status check_key(const char *key, int count, const cn_json_field *fields) {
    cn_suggestion suggestion = {.given = key};
    cn_phrase known = {""};
    for (int i = 0; i <= count; i++) {
        const char *field = i < count ? fields[i].key : "comment";
        if (strcmp(key, field) == 0)
            return CLNET_OK;
        cn_suggestion_consider(&suggestion, field);
        known = cn_phrase_of("%s%s%s", known.text, i ? ", " : "; the keys here are ", field);
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "unknown key \"%s\"%s", key,
                   suggestion.best ? cn_suggestion_phrase(&suggestion).text : known.text);
}

clnet_status cn_json_fields(cn_document *document, json_t *json, int count,
                            const cn_json_field *fields) {
    if (!json_is_object(json))
        return cn_json_unexpected(json, "an object");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(json, key, value) {
        CN_TRY(check_key(key, count, fields));
    }
    for (const cn_json_field *field = fields; field < fields + count; field++) {
        value = json_object_get(json, field->key);
        if (!value && field->required)
            return CN_FAIL(CLNET_ERROR_INPUT, "it needs \"%s\"", field->key);
        if (value && field->read)
            CN_TRY(cn_error_at(field->read(document, value, field->place), "%s", field->key));
    }
    return CLNET_OK;
}

clnet_status cn_json_each(cn_document *document, const char *key,
                          clnet_status (*read)(cn_document *, json_t *)) {
    json_t *list = json_object_get(document->root, key);
    if (list && !json_is_array(list))
        return cn_error_at(cn_json_unexpected(list, "a list"), "%s", key);
    for (size_t i = 0; i < json_array_size(list); i++)
        CN_TRY(cn_error_at(read(document, json_array_get(list, i)), "%s[%zu]", key, i));
    return CLNET_OK;
}

clnet_status cn_json_choice(json_t *json, const char *what, const char *const *names, int count,
                            int *choice) {
    if (!json_is_string(json))
        return cn_json_unexpected(json, "text");
    return cn_find_choice(what, json_string_value(json), names, count, choice);
}

clnet_status cn_json_number(cn_document *document, json_t *json, void *place) {
    if (json_is_string(json))
        return cn_json_evaluate(document, json_string_value(json), place);
    *(double *)place = json_number_value(json);
    return json_is_number(json) ? CLNET_OK : cn_json_unexpected(json, "a number");
}

clnet_status cn_json_positive(cn_document *document, json_t *json, void *place) {
    CN_TRY(cn_json_number(document, json, place));
    double value = *(double *)place;
    return value > 0 ? CLNET_OK : CN_FAIL(CLNET_ERROR_INPUT, "it must be positive, not %g", value);
}

clnet_status cn_json_count(cn_document *document, json_t *json, void *place) {
    double value = 0;
    CN_TRY(cn_json_number(document, json, &value));
    // An expression such as 0.07 * 100 misses its whole number by a rounding.
    if (value < 0.5 || value > 0x1p40 || fabs(value - round(value)) > 1e-14 * value)
        return CN_FAIL(CLNET_ERROR_INPUT, "it must be a whole number from 1 to 2^40, not %.15g",
                       value);
    *(int64_t *)place = llround(value);
    return CLNET_OK;
}

clnet_status cn_json_flag(cn_document *document, json_t *json, void *place) {
    (void)document;
    *(bool *)place = json_is_true(json);
    return json_is_boolean(json) ? CLNET_OK : cn_json_unexpected(json, "true or false");
}

clnet_status cn_json_text(cn_document *document, json_t *json, void *place) {
    (void)document;
    *(const char **)place = json_string_value(json);
    return json_is_string(json) ? CLNET_OK : cn_json_unexpected(json, "text");
}

// A document from a pipe has no folder, so its paths start at the working one.
static bool has_folder(const cn_document *document) {
    struct stat facts;
    return document->path && strcmp(document->path, "/dev/stdin") != 0 &&
           !(stat(document->path, &facts) == 0 && S_ISFIFO(facts.st_mode));
}

clnet_status cn_json_path(cn_document *document, json_t *json, void *place) {
    const char *name = json_string_value(json);
    if (!name)
        return cn_json_unexpected(json, "a file's path");
    const char *slash = *name != '/' && has_folder(document) ? strrchr(document->path, '/') : NULL;
    const char *path = slash ? cn_arena_format(&document->arena, "%.*s/%s",
                                               (int)(slash - document->path), document->path, name)
                             : name;
    *(const char **)place = path;
    return path ? CLNET_OK : CLNET_ERROR_MEMORY;
}
