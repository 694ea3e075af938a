// tests/cli/test_numpy_files.py holds the same code against files that NumPy writes and reads.
#include "io/npz.h"
#include "support/folder.h"

#include <string.h>

enum { STREAMED = 700001 }; // elements: more than two chunks

static clnet_status count_up(void *context, int64_t offset, void *buffer, size_t bytes) {
    int64_t *expected_offset = context;
    assert_int_equal(offset, *expected_offset);
    assert_true(bytes % 4 == 0 && bytes <= CN_NPZ_CHUNK_BYTES);
    *expected_offset += (int64_t)bytes;
    for (int32_t i = 0; i < (int32_t)bytes / 4; i++)
        ((int32_t *)buffer)[i] = (int32_t)offset / 4 + i;
    return CLNET_OK;
}

static clnet_status refuse(void *context, int64_t offset, void *buffer, size_t bytes) {
    (void)context;
    memset(buffer, 0, bytes);
    return offset ? CN_FAIL(CLNET_ERROR_RUN, "the spool is gone") : CLNET_OK;
}

// Reads an array of doubles, and gives the last.
static clnet_status read_last(const char *path, const char *name, double *last) {
    cn_npz *npz = NULL;
    CN_TRY(cn_npz_open(path, &npz));
    cn_arena arena = {0};
    cn_array array;
    clnet_status status = cn_npz_read(npz, name, CLNET_F64, &arena, &array);
    if (status == CLNET_OK)
        *last = ((double *)array.data)[cn_shape_elements(&array.shape) - 1];
    cn_arena_free(&arena);
    cn_npz_close(npz);
    return status;
}

static void write_small(const char *path) {
    const float values[] = {1, 2, 3, 4, 5, 6.5F};
    const cn_npz_entry entry = {.name = "weights", .shape = CN_SHAPE(2, 3), .data = values};
    assert_ok(cn_npz_write(path, 1, &entry));
}

static void streamed_and_empty_arrays_come_back(void **state) {
    (void)state;
    int64_t offset = 0;
    const cn_npz_entry entries[] = {
        {.name = "none", .type = CLNET_U8, .shape = CN_SHAPE(0, 3)},
        {"counts", CLNET_I32, CN_SHAPE(STREAMED), NULL, count_up, &offset},
    };
    assert_ok(cn_npz_write("a.npz", 2, entries));
    cn_npz *npz = NULL;
    cn_arena arena = {0};
    cn_array array;
    assert_ok(cn_npz_open("a.npz", &npz));
    assert_int_equal(cn_npz_count(npz), 2);
    assert_string_equal(cn_npz_name(npz, 1), "counts");
    assert_ok(cn_npz_describe(npz, "none", &array));
    assert_true(array.type == CLNET_U8 && cn_shape_equal(&array.shape, &entries[0].shape));
    assert_ok(cn_npz_read(npz, "counts", CLNET_I32, &arena, &array));
    for (int i = 0; i < STREAMED; i++)
        assert_int_equal(((int32_t *)array.data)[i], i);
    assert_fails(cn_npz_read(npz, "counts", CLNET_U8, &arena, &array), CLNET_ERROR_INPUT,
                 "a.npz: array \"counts\": element 256 is 256, which u8 cannot hold");
    assert_fails(cn_npz_describe(npz, "count", &array), CLNET_ERROR_INPUT, "mean \"counts\"");
    assert_fails(cn_npz_describe(npz, NULL, &array), CLNET_ERROR_INPUT, "it holds none, counts");
    cn_arena_free(&arena);
    cn_npz_close(npz);
}

static void a_failed_write_keeps_the_earlier_file(void **state) {
    (void)state;
    write_small("a.npz");
    int64_t offset = 0;
    cn_npz_entry entries[] = {{"x", CLNET_I32, CN_SHAPE(STREAMED), NULL, refuse, &offset},
                              {.name = "x", .shape = CN_SHAPE(0)}};
    assert_fails(cn_npz_write("a.npz", 1, entries), CLNET_ERROR_RUN, "the spool is gone");
    assert_fails(cn_npz_write("a.npz", 2, entries), CLNET_ERROR_INPUT, "two arrays are named");
    entries[0].fill = count_up;
    limit_file_size(1000);
    clnet_status status = cn_npz_write("a.npz", 1, entries);
    limit_file_size(-1);
    assert_fails(status, CLNET_ERROR_IO, "a.npz: cannot write");
    double last = 0;
    assert_ok(read_last("a.npz", NULL, &last));
    assert_close(last, 6.5, 0);
    assert_int_equal(count_entries(".", NULL), 1);
}

static void a_comment_comes_back(void **state) {
    (void)state;
    static char too_long[UINT16_MAX + 2];
    const char *comment = "{\"na\u00efve\":\n 1}";
    const cn_npz_entry entry = {.name = "none", .shape = CN_SHAPE(0)};
    for (int count = 0; count < 2; count++) {
        cn_npz *npz = NULL;
        assert_ok(cn_npz_write_commented("a.npz", count, &entry, comment));
        assert_ok(cn_npz_open("a.npz", &npz));
        assert_string_equal(cn_npz_comment(npz), comment);
        cn_npz_close(npz);
    }
    memset(too_long, 'x', UINT16_MAX + 1);
    assert_fails(cn_npz_write_commented("a.npz", 1, &entry, too_long), CLNET_ERROR_INPUT,
                 "room for 65535 bytes");
}

static void damage_never_gives_wrong_numbers(void **state) {
    (void)state;
    write_small("a.npz");
    unsigned char bytes[1024];
    size_t length = get_file("a.npz", bytes, sizeof bytes);
    for (size_t at = 0; at < length; at++) {
        double last = 0;
        put_file("cut.npz", bytes, at);
        assert_fails(read_last("cut.npz", "weights", &last), CLNET_ERROR_INPUT, "cut.npz: ");
        bytes[at] ^= 0x41;
        put_file("hit.npz", bytes, length);
        bytes[at] ^= 0x41;
        clnet_status status = read_last("hit.npz", "weights", &last);
        assert_true(status == CLNET_ERROR_INPUT || (status == CLNET_OK && last == 6.5));
    }
}

static void bad_headers_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'<f4', 'shape': (3,)", "needs 12 bytes, but only 8 follow"},
        {"'<f4', 'shape': (4294967296, 4294967296)", "truncated"},
        {"'<f4', 'shape': (99999999999999999999999999,)", "truncated"},
        {"'<f4', 'shape': (1, 1, 1, 1, 1, 1, 1, 1, 1)", "more than 8 axes"},
        {"'<f4', 'shape': (-1,)", "damaged"},
        {"'<f4', 'shape': (1 1)", "damaged"},
        {"'<f4'", "damaged"},
        {"'<f4', 'shape': (1,), 'more': 1", "damaged"},
        {"'<f3', 'shape': (1,)", "\"<f3\""},
        {"'', 'shape': (1,)", "damaged"},
        {"'|O', 'shape': (1,)", "object array"},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        cn_phrase file = cn_phrase_of("\x93NUMPY\1???{'fortran_order': False, 'descr': %s}12345678",
                                      cases[i][0]);
        size_t length = strlen(file.text);
        file.text[7] = file.text[9] = 0;
        file.text[8] = (char)(length - 18);
        put_file("a.npy", file.text, length);
        double last = 0;
        assert_fails(read_last("a.npy", NULL, &last), CLNET_ERROR_INPUT, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(streamed_and_empty_arrays_come_back),
        test_in_folder(a_failed_write_keeps_the_earlier_file),
        test_in_folder(a_comment_comes_back),
        test_in_folder(damage_never_gives_wrong_numbers),
        test_in_folder(bad_headers_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
