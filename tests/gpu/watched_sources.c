// Linked into the programs that test_oclgrind.py runs, this changes their kernels' sources. Each
// template prints "reached NAME.cl" when it runs, and has the text CLNET_TEST_OLD replaced by
// CLNET_TEST_NEW, which plants a fault.
#include "emit/kernels.h"
#include "emit/writer.h"
#include "transform/lower.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHORTEST_TEMPLATE = 100, LONGEST_TEMPLATE = 1 << 15 };

// Oclgrind 21.10 takes the result of a conversion to a wider type to be partly uninitialised.
static const char exact_conversions[] =
    "#undef convert_long\n#define convert_long(x) ((long)(x))\n"
    "#undef convert_ulong\n#define convert_ulong(x) ((ulong)(x))\n"
    "#undef convert_int\n#define convert_int(x) ((int)(x))\n"
    "#undef convert_double\n#define convert_double(x) ((double)(x))\n";

static bool file_holds(const char *path, const char *text) {
    char held[LONGEST_TEMPLATE] = "";
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    held[fread(held, 1, sizeof held - 1, file)] = '\0';
    return fclose(file) == 0 && strcmp(held, text) == 0;
}

// NULL if the text is no file of kernels_cl.
static const char *file_name(cn_writer *writer, const char *text) {
    glob_t files;
    if (strlen(text) < SHORTEST_TEMPLATE ||
        glob(CLNET_SOURCE_DIR "/kernels_cl/*.cl", 0, NULL, &files) != 0)
        return NULL;
    const char *name = NULL;
    for (size_t i = 0; i < files.gl_pathc && !name; i++)
        if (file_holds(files.gl_pathv[i], text))
            name = cn_say(writer, "%s", strrchr(files.gl_pathv[i], '/') + 1);
    globfree(&files);
    return name;
}

static const char *replace_first(cn_writer *writer, const char *text, const char *old,
                                 const char *new) {
    const char *at = old && new ? strstr(text, old) : NULL;
    return at ? cn_say(writer, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old)) : text;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
__typeof__(cn_fill) __real_cn_fill;
__typeof__(cn_lower) __real_cn_lower;

const char *__wrap_cn_fill(cn_writer *writer, const char *template, const cn_blank *blanks,
                           int count) {
    const char *name = file_name(writer, template);
    if (!name)
        return __real_cn_fill(writer, template, blanks, count);
    const char *text =
        replace_first(writer, template, getenv("CLNET_TEST_OLD"), getenv("CLNET_TEST_NEW"));
    text = replace_first(
        writer, text, "{\n",
        cn_say(writer, "{\nif (get_local_id(0) == 0)\nprintf(\"reached %s\\n\");\n", name));
    if (template == cn_kernel_common)
        text = cn_say(writer, "%s%s", exact_conversions, text);
    return __real_cn_fill(writer, text, blanks, count);
}

// A product that is worth tiling would take Oclgrind a minute.
clnet_status __wrap_cn_lower(const clnet_graph *graph, cn_product_rules rules,
                             clnet_graph **lowered) {
    rules.least_side = 5;
    rules.least_work = rules.least_work == INT64_MAX ? INT64_MAX : 1024;
    return __real_cn_lower(graph, rules, lowered);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
