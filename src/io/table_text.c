// From a table's bytes to plain UTF-8.
#include "base/numbers.h"
#include "base/printable.h"
#include "io/dataset.h"
#include "io/file.h"
#include "io/table_cells.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { FIRST_BYTES = 1 << 12, SPARE_BYTES = 2, GROWTH = 8 };

#define AS_CSV "; save the sheet as CSV"
#define UNPACK "; unpack it first"

static const struct {
    const char *mark;
    const char *advice;
} other_formats[] = {
    {"PK\3\4", "a zip archive, as an .xlsx or .ods workbook is" AS_CSV},
    {"\xD0\xCF\x11\xE0", "an Excel workbook" AS_CSV},
    {"\x1F\x8B", "compressed with gzip" UNPACK ", or pass <(zcat FILE)"},
    {"BZh91AY&SY", "compressed with bzip2" UNPACK},
    {"\3757zXZ", "compressed with xz" UNPACK},
    {"\x28\xB5\x2F\xFD", "compressed with zstd" UNPACK},
    {"MATLAB 5.0 MAT", "a MATLAB file; save the table with writetable"},
    {"MATLAB 7.3 MAT", "a MATLAB file; save the table with writetable"},
    {"PAR1\x15", "a Parquet file; save the table as CSV"},
};

// NULL unless it is UTF-16. Without a byte order mark, digits and delimiters give that away, since
// one byte of each is zero.
static const char *wide_encoding(const cn_bytes *text) {
    if (cn_bytes_start_with(text, "\xFF\xFE") || cn_bytes_start_with(text, "\xFE\xFF"))
        return "UTF-16";
    size_t zeros[2] = {0, 0};
    for (size_t i = 0; i < text->length; i++)
        zeros[i % 2] += text->bytes[i] == '\0';
    bool is_little = zeros[1] > zeros[0];
    if (zeros[is_little] <= text->length / 8 || zeros[is_little] < 4 * zeros[!is_little])
        return NULL;
    return is_little ? "UTF-16LE" : "UTF-16BE";
}

static clnet_status check_is_text(const cn_bytes *start) {
    for (int i = 0; i < CN_COUNT(other_formats); i++)
        if (cn_bytes_start_with(start, other_formats[i].mark))
            return CN_FAIL(CLNET_ERROR_INPUT, "it is %s", other_formats[i].advice);
    return CLNET_OK;
}

static clnet_status refuse_size(void) {
    return CN_FAIL(CLNET_ERROR_INPUT, "a table must be under %s; save the arrays as an .npz",
                   cn_bytes_phrase(CN_MOST_TABLE_BYTES).text);
}

static clnet_status read_up_to(FILE *stream, cn_arena *arena, size_t room, cn_bytes *text) {
    char *larger = CN_NEW(arena, char, room + SPARE_BYTES);
    if (!larger)
        return CLNET_ERROR_MEMORY;
    if (text->length > 0)
        memcpy(larger, text->bytes, text->length);
    text->bytes = larger;
    text->length += fread(larger + text->length, 1, room - text->length, stream);
    if (ferror(stream))
        return CN_FAIL(CLNET_ERROR_INPUT, "cannot read it: %s", cn_errno_phrase(errno).text);
    return CLNET_OK;
}

// A pipe has no size, so its room grows.
static clnet_status read_rest(FILE *stream, cn_arena *arena, cn_bytes *text) {
    struct stat facts = {0};
    int64_t size = fstat(fileno(stream), &facts) == 0 ? facts.st_size : 0;
    for (int64_t room = FIRST_BYTES; text->length == (size_t)room;) {
        if (cn_max(size, room) >= CN_MOST_TABLE_BYTES)
            return refuse_size();
        room = size >= room ? size + 1 : cn_min(GROWTH * room, CN_MOST_TABLE_BYTES);
        CN_TRY(read_up_to(stream, arena, (size_t)room, text));
    }
    return CLNET_OK;
}

static int line_at(const cn_bytes *text, size_t offset) {
    int line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text->bytes[i] == '\n' || (text->bytes[i] == '\r' && text->bytes[i + 1] != '\n');
    return line;
}

static clnet_status convert(cn_arena *arena, const char *encoding, cn_bytes *text) {
    bool is_whole = false;
    CN_TRY(cn_convert_to_utf8(arena, encoding, text, &is_whole));
    if (is_whole)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "row %d is neither UTF-8 nor %s; save the table as UTF-8",
                   line_at(text, text->length), encoding);
}

// Text that is partly UTF-8 would have two spellings of one label.
static clnet_status convert_unless_utf8(cn_arena *arena, cn_bytes *text) {
    const char *stray = NULL;
    const char *sound = NULL;
    for (const char *at = text->bytes; at < text->bytes + text->length;) {
        uint32_t code = 0;
        size_t bytes = (unsigned char)*at < 0x80 ? 1 : cn_utf8_character(at, &code);
        stray = stray || bytes > 0 ? stray : at;
        sound = sound || bytes < 2 ? sound : at;
        at += bytes ? bytes : 1;
    }
    if (stray && sound)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "row %d is not UTF-8, though row %d is; save the whole table as UTF-8",
                       line_at(text, (size_t)(stray - text->bytes)),
                       line_at(text, (size_t)(sound - text->bytes)));
    return stray ? convert(arena, "WINDOWS-1252", text) : CLNET_OK;
}

static clnet_status check_no_nul(const cn_bytes *text) {
    size_t offset = strlen(text->bytes);
    if (offset == text->length)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "row %d has a NUL byte, so the file is damaged or is not text (" CN_DATA_KINDS
                   ")",
                   line_at(text, offset));
}

static void end_lines_alike(cn_bytes *text) {
    size_t length = text->length;
    length -= length > 0 && text->bytes[length - 1] == '\x1A'; // the end of a file under DOS
    char *to = text->bytes;
    for (const char *at = text->bytes; at < text->bytes + length; at++)
        if (at[0] != '\r' || at[1] != '\n')
            *to++ = (char)(*at == '\r' ? '\n' : *at);
    *to++ = '\n';
    *to = '\0';
    text->length = (size_t)(to - text->bytes);
}

clnet_status cn_table_text(FILE *stream, cn_arena *arena, cn_bytes *text) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    *text = (cn_bytes){0};
    CN_TRY(read_up_to(stream, arena, FIRST_BYTES, text));
    CN_TRY(check_is_text(text));
    const char *wide = wide_encoding(text);
    if (!wide)
        CN_TRY(check_no_nul(text)); // before a large file is read in vain
    CN_TRY(read_rest(stream, arena, text));
    if (wide)
        CN_TRY(convert(arena, wide, text));
    CN_TRY(check_no_nul(text));
    if (!wide)
        CN_TRY(convert_unless_utf8(arena, text));
    while (cn_bytes_start_with(text, byte_order_mark))
        *text = (cn_bytes){text->bytes + strlen(byte_order_mark),
                           text->length - strlen(byte_order_mark)};
    end_lines_alike(text);
    return CLNET_OK;
}
