// Builds source text from pieces, and fills in the templates of kernels_cl/.
#ifndef CN_EMIT_WRITER_H
#define CN_EMIT_WRITER_H

#include "base/arena.h"
#include "graph/shape.h"

// Keeps its first failure, after which its pieces are empty.
typedef struct {
    cn_arena arena;
    clnet_status status;
    // The widest vectors that need each kind of helper, or 0; for maths and random, one bit a
    // width.
    int memory_width[CN_TYPE_COUNT];
    int maths_widths;
    int random_widths;
} cn_writer;

void cn_writer_keep(cn_writer *writer, clnet_status status);

const char *cn_say(cn_writer *writer, const char *format, ...) CN_PRINTF(2);

// Takes over a growing text.
const char *cn_say_text(cn_writer *writer, cn_text *text);

const char *cn_say_integer(cn_writer *writer, int64_t number);

// The "16" of float16, and nothing for one lane.
const char *cn_say_width(cn_writer *writer, int width);

typedef struct {
    const char *name;
    const char *text;
} cn_blank;

// Replaces each $name. A line that holds only "$name;" is replaced whole, by statements.
const char *cn_fill(cn_writer *writer, const char *template, const cn_blank *blanks, int count);

#define CN_FILL(writer, template, ...)                                                             \
    cn_fill(writer, template, (cn_blank[]){__VA_ARGS__}, CN_COUNT(((cn_blank[]){__VA_ARGS__})))

// Indents each line by its depth in braces, since pieces are made without knowing theirs.
const char *cn_indent(cn_writer *writer, const char *source);

#endif
