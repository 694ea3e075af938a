// The checkpoint format, and what it refuses.
#include "io/checkpoint.h"
#include "support/folder.h"

#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { ROOM = 1024, LONG = 3 * CN_NPZ_CHUNK_BYTES / 8 + 5 };

static const float weights[] = {1, -2, 0.5F, 4, 5, 6};
static const int64_t steps = INT64_C(1) << 40;

static clnet_status add_small(void *context, cn_checkpoint_writer *writer) {
    (void)context;
    CN_TRY(cn_checkpoint_add(
        writer, &(cn_npz_entry){.name = "w", .shape = CN_SHAPE(2, 3), .data = weights}));
    CN_TRY(cn_checkpoint_add(
        writer, &(cn_npz_entry){.name = "none", .type = CLNET_U8, .shape = CN_SHAPE(4, 0)}));
    return cn_checkpoint_add(writer,
                             &(cn_npz_entry){.name = "n", .type = CLNET_I64, .data = &steps});
}

static cn_settings settings_of(double rate, const char *data) {
    cn_settings settings = {0};
    cn_settings_add_number(&settings, "the rate", rate);
    if (data)
        cn_settings_add_digest(&settings, "the data", cn_digest(0, data, strlen(data)));
    return settings;
}

static size_t write_small(unsigned char bytes[ROOM]) {
    cn_settings settings = settings_of(0.1, "abc");
    assert_ok(cn_checkpoint_write("small", &settings, add_small, NULL));
    cn_settings_free(&settings);
    return get_file("small", bytes, ROOM);
}

static clnet_status try_bytes(const unsigned char *bytes, size_t count) {
    put_file("tried", bytes, count);
    cn_checkpoint *file = NULL;
    clnet_status status = cn_checkpoint_open("tried", &file);
    assert_true((file != NULL) == (status == CLNET_OK));
    cn_checkpoint_close(file);
    return status;
}

static void mend_checksum(unsigned char *bytes, size_t count) {
    uint64_t checksum = crc32_z(0, bytes, count - sizeof checksum);
    memcpy(bytes + count - sizeof checksum, &checksum, sizeof checksum);
}

// If this fails, the format has changed, and needs a new version.
static void version_1_is_read_and_written_as_it_was(void **state) {
    (void)state;
    unsigned char written[ROOM];
    unsigned char stored[ROOM];
    size_t count = write_small(written);
    assert_int_equal(get_file(CLNET_SOURCE_DIR "/tests/data/arrays-v1.ckpt", stored, ROOM), count);
    assert_memory_equal(written, stored, count);

    cn_checkpoint *file = NULL;
    float values[6];
    int64_t number = 0;
    assert_ok(cn_checkpoint_open("small", &file));
    assert_int_equal(cn_checkpoint_count(file), 3);
    assert_ok(cn_checkpoint_read(file, "w", &(cn_array){CLNET_F32, CN_SHAPE(2, 3), values}));
    assert_memory_equal(values, weights, sizeof weights);
    assert_ok(cn_checkpoint_read(file, "n", &(cn_array){CLNET_I64, CN_SCALAR_SHAPE, &number}));
    assert_int_equal(number, steps);
    assert_ok(cn_checkpoint_read(file, "none", &(cn_array){CLNET_U8, CN_SHAPE(4, 0), NULL}));
    assert_fails(cn_checkpoint_expect(file, "w", CLNET_F32, &CN_SHAPE(3, 2)), CLNET_ERROR_INPUT,
                 "small: \"w\" is f32[2, 3] in the checkpoint, but f32[3, 2] in this run");
    assert_fails(cn_checkpoint_expect(file, "v", CLNET_F32, &CN_SHAPE(1)), CLNET_ERROR_INPUT,
                 "lacks \"v\"");
    assert_fails(cn_checkpoint_read_part(file, "w", 4, values, sizeof values), CLNET_ERROR_INPUT,
                 "lacks some");
    cn_checkpoint_close(file);
}

static void every_cut_and_every_changed_byte_is_noticed(void **state) {
    (void)state;
    unsigned char bytes[ROOM];
    size_t count = write_small(bytes);
    assert_fails(try_bytes(bytes, 0), CLNET_ERROR_INPUT, "tried: it is empty");
    for (size_t kept = 1; kept < count; kept++)
        assert_fails(try_bytes(bytes, kept), CLNET_ERROR_INPUT, "cut short");
    for (size_t at = 0; at < count; at++) {
        bytes[at] ^= (unsigned char)(1 << at % 8);
        assert_fails(try_bytes(bytes, count), CLNET_ERROR_INPUT, "damaged");
        bytes[at] ^= (unsigned char)(1 << at % 8);
    }
    assert_ok(try_bytes(bytes, count));
    bytes[8] = 2;
    mend_checksum(bytes, count);
    assert_fails(try_bytes(bytes, count), CLNET_ERROR_INPUT, "format version 2");
}

// As from another program that writes the format wrongly.
static void bad_records_under_a_good_checksum_are_refused(void **state) {
    (void)state;
    unsigned char good[ROOM];
    unsigned char bytes[ROOM];
    size_t count = write_small(good);
    int refused = 0;
    for (size_t at = 16; at < count - 16; at++) {
        for (int value = 0x7f; value <= 0xff; value += 0x80) {
            memcpy(bytes, good, count);
            bytes[at] = (unsigned char)value;
            mend_checksum(bytes, count);
            clnet_status status = try_bytes(bytes, count);
            if (status != CLNET_OK)
                assert_fails(status, CLNET_ERROR_INPUT, "damaged");
            refused += status != CLNET_OK;
        }
    }
    // Every byte of the 5 kinds, the 10 lengths and the 3 ranks.
    assert_true(refused >= 2 * 8 * (5 + 10 + 3));
}

static void what_is_no_checkpoint_is_refused(void **state) {
    (void)state;
    cn_checkpoint *file = NULL;
    assert_fails(try_bytes((const unsigned char *)"PK\3\4", 4), CLNET_ERROR_INPUT, "not a clnet");
    assert_fails(cn_checkpoint_open("missing", &file), CLNET_ERROR_INPUT, "missing: cannot open");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_fails(cn_checkpoint_open("pipe", &file), CLNET_ERROR_INPUT, "not a plain file");
}

static clnet_status count_up(void *context, int64_t offset, void *buffer, size_t bytes) {
    (void)context;
    for (size_t i = 0; i < bytes / 8; i++)
        ((int64_t *)buffer)[i] = offset / 8 + (int64_t)i;
    return CLNET_OK;
}

static clnet_status add_long(void *context, cn_checkpoint_writer *writer) {
    (void)context;
    return cn_checkpoint_add(
        writer, &(cn_npz_entry){
                    .name = "long", .type = CLNET_I64, .shape = CN_SHAPE(LONG), .fill = count_up});
}

static void a_full_disk_keeps_the_earlier_checkpoint(void **state) {
    (void)state;
    assert_ok(cn_checkpoint_write("file", NULL, add_long, NULL));
    limit_file_size(100);
    clnet_status early = cn_checkpoint_write("file", NULL, add_long, NULL);
    clnet_status late = cn_checkpoint_write("file", NULL, add_small, NULL);
    limit_file_size(-1);
    assert_int_equal(early, CLNET_ERROR_IO);
    assert_fails(late, CLNET_ERROR_IO, "file: cannot write");
    assert_int_equal(count_entries(".", NULL), 1);
    cn_checkpoint *file = NULL;
    assert_ok(cn_checkpoint_open("file", &file));
    for (int64_t at = LONG - 1, got = 0; at >= 0; at -= 50021) {
        assert_ok(cn_checkpoint_read_part(file, "long", 8 * at, &got, sizeof got));
        assert_int_equal(got, at);
    }
    cn_checkpoint_close(file);
}

static clnet_status resume(const char *path, cn_settings settings, bool *found) {
    cn_checkpoint *file = NULL;
    clnet_status status = cn_checkpoint_prepare(path, true, &settings, &file);
    *found = file != NULL;
    cn_checkpoint_close(file);
    cn_settings_free(&settings);
    return status;
}

static void a_difference_in_the_settings_is_named(void **state) {
    (void)state;
    unsigned char bytes[ROOM];
    bool found = false;
    assert_ok(resume("small", settings_of(0.1, "abc"), &found));
    assert_false(found);
    (void)write_small(bytes);
    assert_ok(resume("small", settings_of(0.1, "abc"), &found));
    assert_true(found);
    assert_fails(resume("small", settings_of(0.1 + 0x1p-56, "abc"), &found), CLNET_ERROR_INPUT,
                 "small: cannot resume, since the rate was 0.1 and is now 0.10000000000000002;");
    assert_fails(resume("small", settings_of(0.1, "abd"), &found), CLNET_ERROR_INPUT,
                 "the data has changed");
    assert_fails(resume("small", settings_of(0.1, NULL), &found), CLNET_ERROR_INPUT,
                 "the data has been removed");
    cn_settings more = settings_of(0.1, "abc");
    cn_settings_add(&more, "the decay", "%d", 3);
    assert_fails(resume("small", more, &found), CLNET_ERROR_INPUT,
                 "the decay was not set and is now 3");
    assert_fails(resume(NULL, settings_of(1, NULL), &found), CLNET_ERROR_INPUT, "needs the path");
    assert_fails(resume("no/file", settings_of(1, NULL), &found), CLNET_ERROR_INPUT, "no/file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(version_1_is_read_and_written_as_it_was),
        test_in_folder(every_cut_and_every_changed_byte_is_noticed),
        test_in_folder(bad_records_under_a_good_checksum_are_refused),
        test_in_folder(what_is_no_checkpoint_is_refused),
        test_in_folder(a_full_disk_keeps_the_earlier_checkpoint),
        test_in_folder(a_difference_in_the_settings_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
