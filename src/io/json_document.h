// What the readers of networks and of layered models share: the file, its version and parameters,
// and strict reading of its values. Errors name the key, and each caller adds its own before it.
#ifndef CN_IO_JSON_DOCUMENT_H
#define CN_IO_JSON_DOCUMENT_H

#include "front/equations.h"

#include <jansson.h>

// Starts with one of `path` and `text`, and zeros.
typedef struct {
    const char *path;
    const char *text;
    bool is_archive; // the file is an .npz of weights, whose comment is the text
    json_t *root;
    cn_arena arena;
    CN_LIST(cn_named_number) parameters;
    cn_index parameter_names;
    // While this is set, arrays in files have only their shapes once they add up to much.
    bool skims;
    double array_bytes;
    void *product; // the network or model that is being read
} cn_document;

// Parses the JSON, which must be an object.
clnet_status cn_document_parse(cn_document *document);

// Also checks the version and works out the parameters. Each override is "NAME=VALUE".
clnet_status cn_document_open(cn_document *document, int override_count,
                              const char *const *overrides);

// Frees the document, puts its path before the message of a failure, and returns `status`.
clnet_status cn_document_close(cn_document *document, clnet_status status);

bool cn_document_has_layers(const cn_document *document);

// ---- Values

typedef clnet_status (*cn_json_reader)(cn_document *document, json_t *json, void *place);

typedef struct {
    const char *key;
    cn_json_reader read; // NULL for a key that is read elsewhere
    void *place;
    bool required;
} cn_json_field;

// Reads the fields in their order, and refuses any other key but "comment".
clnet_status cn_json_fields(cn_document *document, json_t *json, int count,
                            const cn_json_field *fields);

// Reads each item of the list under `key` in the root, if there is one.
clnet_status cn_json_each(cn_document *document, const char *key,
                          clnet_status (*read)(cn_document *, json_t *));

// "expected WANTED, but found a list", and so on.
clnet_status cn_json_unexpected(const json_t *json, const char *wanted);

// Finds a string among `names`, where NULL entries are skipped.
clnet_status cn_json_choice(json_t *json, const char *what, const char *const *names, int count,
                            int *choice);

// Readers, by the type of their place. A number may be text: an expression of the parameters.
clnet_status cn_json_number(cn_document *document, json_t *json, void *place);   // double
clnet_status cn_json_positive(cn_document *document, json_t *json, void *place); // double
clnet_status cn_json_count(cn_document *document, json_t *json, void *place);    // int64_t, from 1
clnet_status cn_json_flag(cn_document *document, json_t *json, void *place);     // bool
clnet_status cn_json_text(cn_document *document, json_t *json, void *place);     // const char *

// A const char *: a file's path, found from the folder of the document.
clnet_status cn_json_path(cn_document *document, json_t *json, void *place);

#endif
