// Text that grows, and wording helpers for messages.
#ifndef CN_BASE_TEXT_H
#define CN_BASE_TEXT_H

#include "base/error.h"

// Starts as {0}. A failed allocation is kept, and cn_text_finish reports it.
typedef struct {
    char *bytes;
    size_t length;
    size_t capacity;
    bool failed;
} cn_text;

void cn_text_add(cn_text *text, const char *format, ...) CN_PRINTF(2);
void cn_text_add_list(cn_text *text, const char *format, va_list arguments);

// Hands the text over, to be freed with clnet_text_destroy, and empties `text`.
clnet_status cn_text_finish(cn_text *text, char **result);
void cn_text_free(cn_text *text);

// A short text returned by value, for use as `.text` among a call's arguments.
typedef struct {
    char text[256];
} cn_phrase;

cn_phrase cn_phrase_of(const char *format, ...) CN_PRINTF(1);

// As "%.*g", with a point whatever the locale.
cn_phrase cn_digits_phrase(double number, int digits);

// The same, with up to 15 digits if those read back as the number.
cn_phrase cn_number_phrase(double number);

// As "1.5 MiB".
cn_phrase cn_bytes_phrase(double bytes);

// Whether two names differ at most in the case of ASCII letters. strcasecmp follows the locale.
bool cn_same_but_for_case(const char *a, const char *b);

// Finds the known name nearest to a misspelt one. Starts as {.given = name}.
typedef struct {
    const char *given;
    const char *best;
    size_t distance;
} cn_suggestion;

void cn_suggestion_consider(cn_suggestion *suggestion, const char *known);

// ` (did you mean "best"?)`, or nothing if no name was near.
cn_phrase cn_suggestion_phrase(const cn_suggestion *suggestion);

// Finds a name among `names`, where NULL entries are skipped. `what` is for the error.
clnet_status cn_find_choice(const char *what, const char *name, const char *const *names, int count,
                            int *choice);

#endif
