#include "emit/writer.h"

#include <inttypes.h>
#include <string.h>

void cn_writer_keep(cn_writer *writer, clnet_status status) {
    if (writer->status == CLNET_OK)
        writer->status = status;
}

const char *cn_say(cn_writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = cn_arena_format_list(&writer->arena, format, arguments);
    va_end(arguments);
    cn_writer_keep(writer, text ? CLNET_OK : CLNET_ERROR_MEMORY);
    return text ? text : "";
}

const char *cn_say_text(cn_writer *writer, cn_text *text) {
    char *finished = NULL;
    cn_writer_keep(writer, cn_text_finish(text, &finished));
    const char *kept = cn_say(writer, "%s", finished ? finished : "");
    clnet_text_destroy(finished);
    return kept;
}

const char *cn_say_integer(cn_writer *writer, int64_t number) {
    return cn_say(writer, number < 0 ? "(%" PRId64 ")" : "%" PRId64, number);
}

const char *cn_say_width(cn_writer *writer, int width) {
    return width == 1 ? "" : cn_say_integer(writer, width);
}

static const cn_blank *longest_match(const char *text, const cn_blank *blanks, int count) {
    const cn_blank *best = NULL;
    for (const cn_blank *blank = blanks; blank < blanks + count; blank++)
        if (strncmp(text, blank->name, strlen(blank->name)) == 0 &&
            (!best || strlen(blank->name) > strlen(best->name)))
            best = blank;
    return best;
}

static bool starts_line(const char *template, const char *at) {
    while (at > template && at[-1] == ' ')
        at--;
    return at == template || at[-1] == '\n';
}

const char *cn_fill(cn_writer *writer, const char *template, const cn_blank *blanks, int count) {
    cn_text text = {0};
    const char *rest = template;
    for (const char *at = strchr(rest, '$'); at; at = strchr(rest, '$')) {
        const cn_blank *blank = longest_match(at + 1, blanks, count);
        if (!blank) {
            cn_writer_keep(writer, CN_FAIL(CLNET_ERROR_INTERNAL, "nothing fills in %.20s", at));
            break;
        }
        const char *after = at + 1 + strlen(blank->name);
        bool whole_line = starts_line(template, at) && strncmp(after, ";\n", 2) == 0;
        cn_text_add(&text, "%.*s%s", (int)(at - rest), rest, blank->text);
        rest = whole_line ? after + 2 : after;
    }
    cn_text_add(&text, "%s", rest);
    return cn_say_text(writer, &text);
}

const char *cn_indent(cn_writer *writer, const char *source) {
    cn_text text = {0};
    int depth = 0;
    bool continues = false; // the line before left its statement open
    while (*source) {
        source += strspn(source, " ");
        int length = (int)strcspn(source, "\n");
        bool is_code = length > 0 && *source != '#';
        int indent = is_code ? 4 * (depth + continues - (*source == '}')) : 0;
        cn_text_add(&text, "%*s%.*s\n", indent, "", length, source);
        if (is_code && *source != '/') {
            for (int i = 0; i < length; i++)
                depth += (source[i] == '{') - (source[i] == '}');
            continues = !strchr(";{}", source[length - 1]);
        }
        source += length + (source[length] == '\n');
    }
    return cn_say_text(writer, &text);
}
