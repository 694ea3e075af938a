#include "base/text.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void clnet_text_destroy(char *text) {
    free(text);
}

static bool reserve(cn_text *text, size_t more) {
    if (text->capacity - text->length > more)
        return true;
    size_t capacity = 2 * (text->length + more) + 256;
    char *bytes = realloc(text->bytes, capacity);
    if (!bytes)
        return false;
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void cn_text_add_list(cn_text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    text->failed = text->failed || length < 0 || !reserve(text, (size_t)length);
    if (text->failed)
        return;
    (void)vsnprintf(text->bytes + text->length, (size_t)length + 1, format, arguments);
    text->length += (size_t)length;
}

void cn_text_add(cn_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cn_text_add_list(text, format, arguments);
    va_end(arguments);
}

clnet_status cn_text_finish(cn_text *text, char **result) {
    cn_text_add(text, "%s", "");
    if (text->failed) {
        cn_text_free(text);
        return CN_OUT_OF_MEMORY();
    }
    *result = text->bytes;
    *text = (cn_text){0};
    return CLNET_OK;
}

void cn_text_free(cn_text *text) {
    free(text->bytes);
    *text = (cn_text){0};
}

cn_phrase cn_phrase_of(const char *format, ...) {
    cn_phrase phrase = {""};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

cn_phrase cn_digits_phrase(double number, int digits) {
    cn_phrase written = cn_phrase_of("%.*g", digits, number);
    // Some locales have a point of several bytes.
    char *point = written.text + strspn(written.text, "+-0123456789einfa");
    if (*point) {
        const char *fraction = point + strcspn(point, "0123456789");
        *point = '.';
        memmove(point + 1, fraction, strlen(fraction) + 1);
    }
    return written;
}

cn_phrase cn_number_phrase(double number) {
    int digits = DBL_DIG;
    while (digits < DBL_DECIMAL_DIG &&
           strtod(cn_phrase_of("%.*g", digits, number).text, NULL) != number)
        digits++;
    return cn_digits_phrase(number, digits);
}

cn_phrase cn_bytes_phrase(double bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++)
        bytes /= 1024;
    return cn_phrase_of("%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}

enum { LONGEST_NAME = 63 };

static bool same_letter(char a, char b) {
    bool is_letter = (a | 0x20) >= 'a' && (a | 0x20) <= 'z';
    return is_letter ? (a | 0x20) == (b | 0x20) : a == b;
}

bool cn_same_but_for_case(const char *a, const char *b) {
    for (; *a && same_letter(*a, *b); a++)
        b++;
    return !*a && !*b;
}

// Edits between two names, where swapping neighbours is one edit and letter case is free.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    unsigned char edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int best = (int)(i + j);
            if (i > 0 && j > 0) {
                best = edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
                best = edits[i - 1][j] < best ? edits[i - 1][j] + 1 : best;
                best = edits[i][j - 1] < best ? edits[i][j - 1] + 1 : best;
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] &&
                edits[i - 2][j - 2] < best)
                best = edits[i - 2][j - 2] + 1;
            edits[i][j] = (unsigned char)best;
        }
    }
    return edits[a_length][b_length];
}

void cn_suggestion_consider(cn_suggestion *suggestion, const char *known) {
    size_t given_length = strlen(suggestion->given);
    size_t known_length = strlen(known);
    if (given_length > LONGEST_NAME || known_length > LONGEST_NAME)
        return;
    size_t distance = edit_distance(suggestion->given, given_length, known, known_length);
    bool near = distance <= (given_length + 2) / 3 && distance < known_length;
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = known;
        suggestion->distance = distance;
    }
}

cn_phrase cn_suggestion_phrase(const cn_suggestion *suggestion) {
    return suggestion->best ? cn_phrase_of(" (did you mean \"%s\"?)", suggestion->best)
                            : (cn_phrase){""};
}

clnet_status cn_find_choice(const char *what, const char *name, const char *const *names, int count,
                            int *choice) {
    cn_suggestion suggestion = {.given = name ? name : ""};
    cn_phrase all = {""};
    for (int i = 0; i < count; i++) {
        if (!names[i])
            continue;
        if (strcmp(names[i], suggestion.given) == 0) {
            *choice = i;
            return CLNET_OK;
        }
        cn_suggestion_consider(&suggestion, names[i]);
        all = cn_phrase_of("%s%s%s", all.text, *all.text ? ", " : "", names[i]);
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "no %s \"%s\"%s; the choices are %s", what, suggestion.given,
                   cn_suggestion_phrase(&suggestion).text, all.text);
}
