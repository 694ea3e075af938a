#include "support/tables.h"

#include "io/dataset.h"

#include <stdio.h>
#include <string.h>

static void add_names(cn_text *text, const cn_names *names) {
    for (int i = 0; i < names->count; i++)
        cn_text_add(text, "%s%s", i ? "," : "", names->items[i]);
}

static void summarise(cn_text *text, const clnet_data *data, const cn_examples *part) {
    add_names(text, &data->legend.features);
    cn_text_add(text, " > %s {", data->legend.target ? data->legend.target : "");
    add_names(text, &data->legend.classes);
    cn_text_add(text, "}:");
    const float *x = part->x.data;
    for (int64_t row = 0; row < part->count; row++) {
        for (int64_t i = 0; i < part->x.shape.dims[1]; i++)
            cn_text_add(text, " %.7g", (double)*x++);
        if (part->y.data)
            cn_text_add(text, " >%.7g", (double)((const float *)part->y.data)[row]);
        cn_text_add(text, ";");
    }
}

static void add_warning(void *warnings, const char *message) {
    cn_text_add(warnings, " ! %s", message);
}

const char *table_outcome(const void *bytes, size_t length, clnet_data_options options) {
    static char outcome[1 << 16];
    put_file("t.csv", bytes, length);
    options.size = sizeof options;
    cn_text warnings = {0};
    cn_text text = {0};
    clnet_data *data = NULL;
    clnet_set_warning_handler(add_warning, &warnings);
    clnet_status status = clnet_data_load("t.csv", &options, &data);
    clnet_set_warning_handler(NULL, NULL);
    assert_int_equal(status, data ? CLNET_OK : CLNET_ERROR_INPUT);
    if (data)
        summarise(&text, data, &data->parts[options.part]);
    else
        cn_text_add(&text, "%s", clnet_last_error());
    assert_true(text.length + warnings.length < sizeof outcome);
    (void)snprintf(outcome, sizeof outcome, "%s%s", text.bytes,
                   warnings.bytes ? warnings.bytes : "");
    clnet_data_destroy(data);
    cn_text_free(&warnings);
    cn_text_free(&text);
    return outcome;
}

void check_tables(const table_case *cases, int count, clnet_data_options options) {
    int wrong = 0;
    for (const table_case *one = cases; one < cases + count; one++) {
        options.target = one->target;
        const char *found = table_outcome(one->text, strlen(one->text), options);
        bool is_whole = one->outcome[strlen(one->outcome) - 1] == ';';
        if (is_whole ? strcmp(found, one->outcome) == 0 : strstr(found, one->outcome) != NULL)
            continue;
        print_error("%s\ngave   %s\nwanted %s\n\n", one->text, found, one->outcome);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}
