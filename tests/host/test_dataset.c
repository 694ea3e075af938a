// Data sets from IDX and CIFAR folders, .npz files and memory, sound and broken.
#include "io/dataset.h"
#include "support/folder.h"

#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define IMAGES "train-images-idx3-ubyte"
#define LABELS "train-labels-idx1-ubyte"

// Two images of 1 by 3, and their labels.
static const uint8_t images[] = {0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0,
                                 1, 0, 0, 0, 3, 1, 2, 3, 4, 5, 255};
static const uint8_t labels[] = {0, 0, 8, 1, 0, 0, 0, 2, 7, 9};

static void put_gzip(const char *path, const void *data, size_t bytes) {
    gzFile file = gzopen(path, "wb");
    assert_int_equal(gzwrite(file, data, (unsigned)bytes), bytes);
    assert_int_equal(gzclose(file), Z_OK);
}

static void check_refused(const char *path, const char *words) {
    clnet_data *data = NULL;
    assert_fails(clnet_data_load(path, NULL, &data), CLNET_ERROR_INPUT, words);
    assert_null(data);
}

static void check_part(const clnet_data *data, clnet_data_part which) {
    const cn_examples *part = &data->parts[which];
    assert_int_equal(clnet_data_count(data, which), 2);
    assert_int_equal(part->x.type, CLNET_U8);
    assert_string_equal(cn_shape_phrase(&part->x.shape).text, "[2, 1, 3]");
    assert_memory_equal(part->x.data, images + 16, 6);
    assert_memory_equal(part->y.data, ((float[]){7, 9}), 2 * sizeof(float));
}

static void idx_is_read_gzipped_or_not(void **state) {
    (void)state;
    clnet_data *data = NULL;
    put_gzip(IMAGES ".gz", images, sizeof images);
    put_file(LABELS, labels, sizeof labels);
    put_gzip(LABELS ".gz", labels, sizeof labels);
    put_file(LABELS ".md5", "sum", 3);
    assert_ok(clnet_data_load(".", NULL, &data));
    check_part(data, CLNET_DATA_TRAIN);
    assert_int_equal(clnet_data_count(data, CLNET_DATA_TEST), 0);
    clnet_data_destroy(data);

    put_file("t10k-images.idx3-ubyte", images, sizeof images);
    check_refused(".", "no file like t10k-labels-idx1-ubyte[.gz]");
    put_gzip("digits-test-labels-idx1-ubyte.gz", labels, sizeof labels);
    assert_ok(clnet_data_load("./", NULL, &data));
    check_part(data, CLNET_DATA_TEST);
    clnet_data_destroy(data);

    put_file("other-" IMAGES, images, sizeof images);
    check_refused(".", "keep one data set in a folder");
}

static void every_idx_type_is_read(void **state) {
    (void)state;
    const struct {
        size_t bytes;
        uint8_t file[16];
    } cases[] = {
        {9, {0, 0, 0x09, 1, 0, 0, 0, 1, 0xFE}},
        {10, {0, 0, 0x0B, 1, 0, 0, 0, 1, 0xFF, 0xFE}},
        {12, {0, 0, 0x0C, 1, 0, 0, 0, 1, 0xFF, 0xFF, 0xFF, 0xFE}},
        {12, {0, 0, 0x0D, 1, 0, 0, 0, 1, 0xC0}},
        {16, {0, 0, 0x0E, 1, 0, 0, 0, 1, 0xC0}},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_data *data = NULL;
        put_file(IMAGES, cases[i].file, cases[i].bytes);
        put_file(LABELS, cases[i].file, cases[i].bytes);
        assert_ok(clnet_data_load(".", NULL, &data));
        assert_close(*(float *)data->parts[CLNET_DATA_TRAIN].x.data, -2, 0);
        clnet_data_destroy(data);
    }
}

static void every_truncation_is_refused(void **state) {
    (void)state;
    uint8_t packed[128];
    put_file(LABELS, labels, sizeof labels);
    put_gzip(IMAGES, images, sizeof images);
    size_t packed_bytes = get_file(IMAGES, packed, sizeof packed);
    for (size_t bytes = 0; bytes < packed_bytes + sizeof images; bytes++) {
        bool gzipped = bytes < packed_bytes;
        put_file(IMAGES, gzipped ? packed : images, gzipped ? bytes : bytes - packed_bytes);
        check_refused(".", IMAGES ": the file is truncated");
    }
    packed[packed_bytes - 6] ^= 1; // in the checksum
    put_file(IMAGES, packed, packed_bytes);
    check_refused(".", IMAGES ": the file is damaged");
}

static void false_headers_are_refused(void **state) {
    (void)state;
    const struct {
        uint8_t file[12];
        const char *words;
    } cases[] = {
        {"<html><body", LABELS ": this is no IDX file: its magic number is 0x3C68746D"},
        {{0, 0, 0x0A, 1}, "no IDX file"},
        {{0, 0, 8, 200}, "no IDX file"},
        {{0, 0, 8, 1, 0, 0, 0, 4}, "it has 4 targets, but there are 2 examples in ./" IMAGES},
        {{0, 0, 8, 1, 0, 0, 0, 2}, "more data than its shape [2] allows"},
        {{0, 0, 8, 1, 0, 0, 0, 0}, "the shape is [0]"},
        {{0, 0, 8, 2, 255, 255, 255, 255, 255, 255, 255, 255}, "cannot hold the shape"},
    };
    put_file(IMAGES, images, sizeof images);
    for (int i = 0; i < CN_COUNT(cases); i++) {
        put_gzip(LABELS, cases[i].file, sizeof cases[i].file);
        check_refused(".", cases[i].words);
    }
    assert_int_equal(remove(LABELS), 0);
    assert_int_equal(mkfifo(LABELS, 0600), 0);
    check_refused(".", "not a regular file");
}

static void npz_holds_the_same_data(void **state) {
    (void)state;
    const int64_t wide_labels[] = {7, 9};
    cn_npz_entry entries[] = {
        {.name = "x_train", .type = CLNET_U8, .shape = CN_SHAPE(2, 1, 3), .data = images + 16},
        {.name = "y_train", .type = CLNET_I64, .shape = CN_SHAPE(2), .data = wide_labels},
        {.name = "x_test", .type = CLNET_U8, .shape = CN_SHAPE(2, 1, 3), .data = images + 16},
        {.name = "y_test", .type = CLNET_U8, .shape = CN_SHAPE(2), .data = labels + 8},
    };
    clnet_data *data = NULL;
    assert_ok(cn_npz_write("d.npz", 4, entries));
    assert_ok(clnet_data_load("d.npz", NULL, &data));
    check_part(data, CLNET_DATA_TRAIN);
    check_part(data, CLNET_DATA_TEST);
    clnet_data_destroy(data);

    assert_ok(cn_npz_write("d.npz", 3, entries));
    check_refused("d.npz", "d.npz: y_test is missing");
    assert_ok(cn_npz_write("d.npz", 1, entries));
    check_refused("d.npz", "y_train");
    assert_int_equal(truncate("d.npz", 100), 0);
    check_refused("d.npz", "d.npz: ");
    check_refused("absent", "absent: ");
    check_refused(".", "no file like " IMAGES);
}

static void bad_arrays_are_refused(void **state) {
    (void)state;
    const float zeros[4] = {0};
    const clnet_array good = {CLNET_F32, 1, {2}, zeros};
    const struct {
        clnet_array x_test;
        const char *words;
    } cases[] = {
        {{CLNET_F32, 1, {2}, NULL}, "x_test needs"},
        {{CLNET_F32, 9, {2}, zeros}, "x_test needs"},
        {{CLNET_F32, 2, {2, -1}, zeros}, "x_test needs"},
        {{CLNET_F32, 0, {0}, zeros}, "x_test: the shape is []"},
        {{CLNET_F32, 2, {2, 0}, zeros}, "x_test: the shape is [2, 0]"},
        {{CLNET_F32, 2, {2, INT64_MAX}, zeros}, "but the host has only"},
        {{CLNET_U8, 1, {2}, zeros}, "both be 8-bit, or neither"},
        {{CLNET_F32, 2, {2, 2}, (float[]){0, 0, NAN, 0}}, "x_test: example 1 holds a value"},
        {{CLNET_F64, 1, {2}, (double[]){1e300, 0}}, "x_test: example 0 holds a value"},
    };
    clnet_data *data = NULL;
    for (int i = 0; i < CN_COUNT(cases); i++)
        assert_fails(clnet_data_create(&good, &good, &cases[i].x_test, &good, &data),
                     CLNET_ERROR_INPUT, cases[i].words);
    assert_fails(clnet_data_create(&good, NULL, NULL, NULL, &data), CLNET_ERROR_INPUT,
                 "y_train is missing");
}

enum { CIFAR_IMAGE = 3072 };

// Record r has the label first + r, after a coarse one for CIFAR-100, and pixel p is label + p.
static void put_cifar(const char *path, int label_bytes, int first, int records, size_t missing) {
    static uint8_t bytes[3 * (2 + CIFAR_IMAGE)];
    uint8_t *at = bytes;
    for (int label = first; label < first + records; label++) {
        if (label_bytes == 2)
            *at++ = 19;
        *at++ = (uint8_t)label;
        for (int p = 0; p < CIFAR_IMAGE; p++)
            *at++ = (uint8_t)(label + p);
    }
    put_file(path, bytes, (size_t)(at - bytes) - missing);
}

static void check_cifar(const char *folder, int64_t train, int64_t test) {
    clnet_data *data = NULL;
    assert_ok(clnet_data_load(folder, NULL, &data));
    assert_int_equal(clnet_data_count(data, CLNET_DATA_TRAIN), train);
    assert_int_equal(clnet_data_count(data, CLNET_DATA_TEST), test);
    for (int64_t label = 0; label < train + test; label++) {
        const cn_examples *part = &data->parts[label >= train];
        int64_t row = label < train ? label : label - train;
        assert_true(cn_shape_equal(&part->x.shape, &CN_SHAPE(part->count, 3, 32, 32)));
        assert_close(((float *)part->y.data)[row], (double)label, 0);
        for (int p = 0; p < CIFAR_IMAGE; p++)
            assert_int_equal(((uint8_t *)part->x.data)[row * CIFAR_IMAGE + p], (label + p) % 256);
    }
    clnet_data_destroy(data);
}

static void cifar_batches_are_read_in_order(void **state) {
    (void)state;
    assert_int_equal(mkdir("10", 0700) | mkdir("100", 0700), 0);
    check_refused("10", "nor data_batch_1.bin or train.bin");
    for (int batch = 0; batch < 11; batch++)
        put_cifar(cn_phrase_of("10/data_batch_%d.bin", batch + 1).text, 1, 2 * batch, 2, 0);
    check_cifar("10", 22, 0);
    put_cifar("10/test_batch.bin", 1, 22, 3, 0);
    check_cifar("10/", 22, 3);
    put_cifar("100/train.bin", 2, 0, 3, 0);
    put_cifar("100/test.bin", 2, 3, 1, 0);
    check_cifar("100", 3, 1);
    assert_int_equal(mkdir("test10", 0700) | mkdir("test100", 0700), 0);
    put_cifar("test10/test_batch.bin", 1, 0, 3, 0);
    put_cifar("test100/test.bin", 2, 0, 2, 0);
    check_cifar("test10", 0, 3);
    check_cifar("test100", 0, 2);

    put_cifar("10/data_batch_2.bin", 1, 2, 2, 1);
    check_refused("10", "10/data_batch_2.bin: the file is truncated");
    put_cifar("100/test.bin", 2, 0, 0, 0);
    check_refused("100", "100/test.bin: the file is truncated, or no binary batch of CIFAR-100");
    put_cifar("100/test.bin", 2, 3, 1, 0);
    put_file("100/" IMAGES, images, sizeof images);
    check_refused("100", "keep one data set in a folder");
    put_cifar("100/data_batch_1.bin", 1, 0, 1, 0);
    check_refused("100", "both 100/data_batch_1.bin and 100/train.bin");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(idx_is_read_gzipped_or_not),      test_in_folder(every_idx_type_is_read),
        test_in_folder(every_truncation_is_refused),     test_in_folder(false_headers_are_refused),
        test_in_folder(npz_holds_the_same_data),         cmocka_unit_test(bad_arrays_are_refused),
        test_in_folder(cifar_batches_are_read_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
