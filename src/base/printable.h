// Users' names, made safe to show.
#ifndef CN_BASE_PRINTABLE_H
#define CN_BASE_PRINTABLE_H

#include "base/text.h"

#include <stdint.h>

// The bytes of the character at `start`, whose code it also finds, or 0 unless it is well formed.
size_t cn_utf8_character(const char *start, uint32_t *found);

// Valid UTF-8 on one line: control characters and stray bytes become "?". Past `most_bytes`, which
// is at most 250, the rest becomes "...".
cn_phrase cn_printable(const char *name, size_t most_bytes);

// As "a, b and 3 more", printable, in about `most_bytes`, which is at most 200.
cn_phrase cn_names_phrase(int count, const char *const *names, size_t most_bytes);

// Adds printable text as the inside of a JSON or Graphviz string.
void cn_text_add_escaped(cn_text *text, const char *printable);

#endif
