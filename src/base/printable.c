#include "base/printable.h"

#include <string.h>

size_t cn_utf8_character(const char *start, uint32_t *found) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *text = (const unsigned char *)start;
    *found = *text;
    if (*text < 0x80)
        return 1;
    size_t bytes = *text >= 0xf8   ? 0
                   : *text >= 0xf0 ? 4
                   : *text >= 0xe0 ? 3
                   : *text >= 0xc0 ? 2
                                   : 0;
    uint32_t code = *text & 0x7fU >> bytes;
    for (size_t i = 1; i < bytes; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    *found = code;
    return code >= least[bytes] && code <= 0x10ffff && !is_surrogate ? bytes : 0;
}

// The bytes of the character that `text` starts with, or 0 unless it is well formed and no control.
static size_t character_bytes(const char *text) {
    uint32_t code = 0;
    size_t bytes = cn_utf8_character(text, &code);
    return code < ' ' || (code >= 0x7f && code < 0xa0) ? 0 : bytes;
}

cn_phrase cn_printable(const char *name, size_t most_bytes) {
    cn_phrase shown = {""};
    for (size_t at = 0; name[at];) {
        size_t bytes = character_bytes(name + at);
        size_t taken = bytes ? bytes : 1;
        if (at + taken > most_bytes)
            return cn_phrase_of("%s...", shown.text);
        memcpy(shown.text + at, bytes ? name + at : "?", taken);
        at += taken;
    }
    return shown;
}

cn_phrase cn_names_phrase(int count, const char *const *names, size_t most_bytes) {
    cn_phrase list = cn_printable(count > 0 ? names[0] : "", most_bytes);
    for (int i = 1; i < count; i++) {
        if (strlen(list.text) + strlen(", ") + strlen(names[i]) > most_bytes)
            return cn_phrase_of("%s and %d more", list.text, count - i);
        list = cn_phrase_of("%s, %s", list.text, cn_printable(names[i], most_bytes).text);
    }
    return list;
}

void cn_text_add_escaped(cn_text *text, const char *printable) {
    while (*printable) {
        int plain = (int)strcspn(printable, "\"\\");
        cn_text_add(text, "%.*s", plain, printable);
        printable += plain;
        if (*printable)
            cn_text_add(text, "\\%c", *printable++);
    }
}
