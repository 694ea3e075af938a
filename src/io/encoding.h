// Text in other encodings than UTF-8.
#ifndef CN_IO_ENCODING_H
#define CN_IO_ENCODING_H

#include "base/arena.h"

typedef struct {
    char *bytes;
    size_t length;
} cn_bytes;

bool cn_bytes_start_with(const cn_bytes *text, const char *mark);

// Replaces `text`, which is in one of iconv's encodings, with its UTF-8. Two spare bytes follow
// that. Where the encoding is broken it stops, with `*is_whole` false.
clnet_status cn_convert_to_utf8(cn_arena *arena, const char *encoding, cn_bytes *text,
                                bool *is_whole);

#endif
