#include "fonts.h"

#include "child.h"

#include <stdlib.h>

enum { CHARACTERS = 0x110000 };

static struct {
    bool asked;
    bool answered;
    uint8_t bits[CHARACTERS / 8];
} fonts;

// The list has words such as "20-7e" and "2c6".
static void read_ranges(FILE *list) {
    char word[32];
    while (fscanf(list, "%31s", word) == 1) {
        char *end = NULL;
        unsigned long first = strtoul(word, &end, 16);
        unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 16) : first;
        for (unsigned long code = first; code <= last && code < CHARACTERS; code++)
            fonts.bits[code / 8] |= (uint8_t)(1U << code % 8);
    }
}

static void ask(void) {
    static char program[] = "fc-list";
    static char format[] = "--format=%{charset}\n";
    FILE *list = tmpfile();
    if (!list)
        return;
    int outcome = 0;
    fonts.answered =
        child_run((char *[]){program, format, NULL}, (FILE *[]){NULL, list, NULL}, &outcome) == 0 &&
        outcome == 0 && fseek(list, 0, SEEK_SET) == 0;
    if (fonts.answered)
        read_ranges(list);
    (void)fclose(list);
}

bool fonts_have(uint32_t character) {
    if (character < 0x80)
        return true;
    if (!fonts.asked)
        ask();
    fonts.asked = true;
    return !fonts.answered ||
           (character < CHARACTERS && fonts.bits[character / 8] >> character % 8 & 1);
}
