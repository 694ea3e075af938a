#include "io/encoding.h"

#include "io/file.h"

#include <iconv.h>
#include <stdint.h>
#include <string.h>

enum { MOST_GROWTH = 3 }; // as of the euro sign in Windows-1252

bool cn_bytes_start_with(const cn_bytes *text, const char *mark) {
    return text->length >= strlen(mark) && memcmp(text->bytes, mark, strlen(mark)) == 0;
}

clnet_status cn_convert_to_utf8(cn_arena *arena, const char *encoding, cn_bytes *text,
                                bool *is_whole) {
    char *start = cn_arena_allocate(arena, text->length + 1, MOST_GROWTH);
    if (!start)
        return CLNET_ERROR_MEMORY;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return CN_FAIL(cn_errno_status(CLNET_ERROR_INPUT),
                       "this system cannot read %s; save it as UTF-8", encoding);
    char *end = start;
    size_t room = MOST_GROWTH * text->length;
    *is_whole = iconv(converter, &text->bytes, &text->length, &end, &room) == 0;
    (void)iconv_close(converter);
    *text = (cn_bytes){start, (size_t)(end - start)};
    return CLNET_OK;
}
