// Past each limit of docs/limits.md, a file is refused before it has taken much memory.
#include "base/host_memory.h"
#include "front/model.h"
#include "io/checkpoint_format.h"
#include "io/file.h"
#include "io/npy.h"
#include "io/onnx_model.h"
#include "support/folder.h"
#include "support/layer_cases.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zip.h>
#include <zlib.h>

enum { MIB = 1 << 20, BOMB_BYTES = 48 * MIB, MOST_GROWTH = 24 * MIB, DEEP = 100000 };

#define DENSE "'layers': [{'type': 'dense', 'outputs': 2}]"

static double host_bytes;

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
double __wrap_cn_host_memory(void) {
    return host_bytes;
}

static int enter(void **state) {
    host_bytes = 0x1p40;
    return enter_folder(state);
}

#define limit_test(test) cmocka_unit_test_setup_teardown(test, enter, leave_folder)

static int64_t peak_bytes(void) {
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss * 1024;
}

#define assert_refused(call, words)                                                                \
    do {                                                                                           \
        int64_t peak = peak_bytes();                                                               \
        assert_fails(call, CLNET_ERROR_INPUT, words);                                              \
        assert_in_range(peak_bytes() - peak, 0, MOST_GROWTH);                                      \
    } while (0)

static clnet_status load_data(const char *path) {
    clnet_data *data = NULL;
    clnet_status status = clnet_data_load(path, NULL, &data);
    clnet_data_destroy(data);
    return status;
}

static clnet_status load_data_for(const char *path, const char *keys) {
    clnet_model *model = model_from(keys);
    clnet_data_options options = {.size = sizeof options, .model = model};
    clnet_data *data = NULL;
    clnet_status status = clnet_data_load(path, &options, &data);
    clnet_data_destroy(data);
    clnet_model_destroy(model);
    return status;
}

static clnet_status load_network(const char *path) {
    clnet_network *network = NULL;
    clnet_status status = clnet_network_load(path, 0, NULL, &network);
    clnet_network_destroy(network);
    return status;
}

static clnet_status load_model(const char *path) {
    clnet_model *model = NULL;
    clnet_status status = clnet_model_load(path, 0, NULL, &model);
    clnet_model_destroy(model);
    return status;
}

// With ' for ". `repeated` comes `count` times, and may show its number, and the next, with %d.
static const char *json_file(const char *start, const char *repeated, int count, const char *end) {
    cn_text text = {0};
    cn_text_add(&text, "{'version': 1, %s", start);
    for (int i = 0; i < count; i++)
        cn_text_add(&text, repeated, i, i + 1);
    cn_text_add(&text, "%s}", end);
    for (char *quote = text.bytes; (quote = strchr(quote, '\''));)
        *quote = '"';
    put_file("a.json", text.bytes, text.length);
    cn_text_free(&text);
    return "a.json";
}

static const char *plain_json(const char *keys) {
    return json_file(keys, "", 0, "");
}

// The rest of the file is a hole, which reads as zeros.
static const char *padded_file(const char *path, const void *start, size_t bytes, int64_t length) {
    put_file(path, start, bytes);
    assert_int_equal(truncate(path, length), 0);
    return path;
}

// ---- JSON and equations

static void json_has_limits_of_size_and_depth(void **state) {
    (void)state;
    assert_refused(load_network(json_file("'comment': ", "[", DEEP, "")), "nest 2048 deep");
    assert_refused(load_model(json_file("'layers': ", "{'a': ", DEEP, "")), "nest 2048 deep");
    assert_refused(load_network(padded_file("a.json", "{", 1, 256L * MIB)), "256.0 MiB or more");
}

static void a_matrix_is_not_sized_by_its_first_row_alone(void **state) {
    (void)state;
    cn_text start = {0};
    cn_text_add(&start, "'inputs': [{'name': 'u', 'data': [[0");
    for (int i = 1; i < 200000; i++)
        cn_text_add(&start, ",0");
    cn_text_add(&start, "], [1]");
    // That would be 298 GiB.
    assert_fails(load_network(json_file(start.bytes, ",1", 200000, "]}]")), CLNET_ERROR_INPUT,
                 "row 1: its length is 1, but must be 200000");
    cn_text_free(&start);
}

static void there_may_be_a_thousand_parameters_in_any_order(void **state) {
    (void)state;
    const char *start =
        "'nodes': [{'name': 'n', 'dimensions': 'p0'}], 'probes': ['n'], 'parameters': {";
    assert_refused(load_network(json_file(start, "'p%d': 'p%d + 1', ", 1000, "'p1000': 1}")),
                   "parameters: there are 1001, and clnet takes 1000");
    clnet_network *network = NULL;
    assert_ok(clnet_network_load(json_file(start, "'p%d': 'p%d + 1', ", 999, "'p999': 1}"), 0, NULL,
                                 &network));
    clnet_probe_info info = {.size = sizeof info};
    assert_ok(clnet_network_describe_probe(network, 0, &info));
    assert_int_equal(info.elements, 1000);
    clnet_network_destroy(network);
    assert_refused(
        load_network(json_file("'populations': [{'name': 'a', 'neurons': 1, 'parameters': {",
                               "'p%d': 1, ", 1000, "'q': 1}}]")),
        "there are 1001");
}

static void equations_have_limits_of_depth_names_and_size(void **state) {
    (void)state;
    static const char *const nests[] = {"(",    "[",    "-",        "not ",
                                        "t ^ ", "sin(", "t ? t : ", "t if t else "};
    for (int i = 0; i < CN_COUNT(nests); i++)
        assert_refused(load_network(json_file("'inputs': [{'name': 'u', 'function': '", nests[i],
                                              DEEP, "t'}]")),
                       "nested more than 64 deep");
    const char *type = "'populations': [{'name': 'a', 'neurons': 1, 'neuron': 'n'}], "
                       "'neuron_types': [{'name': 'n', 'step': 'a0 = J; ";
    assert_refused(load_network(json_file(type, "if J { ", DEEP, "'}]")), "more than 64 deep");
    assert_refused(load_network(json_file(type, "b%d = J; ", 4096, "output = J'}]")),
                   "more than 4096 names");
    const char *layer =
        "'input': 1, 'layers': [{'type': 'dense', 'outputs': 1}, {'type': 'neurons', 'neuron': "
        "'n'}], 'neuron_types': [{'name': 'n', 'state': 'v = 0', 'step': 'a = v + J; ";
    assert_refused(load_model(json_file(layer, "a = [a, a]; ", 22, "v = sum(a); output = v'}]")),
                   "more than 2^24 numbers");
}

// ---- Compressed files

static void add_zeros(zip_t *archive, const char *name, cn_shape shape, int64_t bytes) {
    char header[CN_NPY_WRITTEN_HEADER_BYTES];
    size_t length = cn_npy_write_header(CLNET_U8, &shape, header);
    zip_source_t *source =
        zip_source_file(archive, padded_file(name, header, length, (int64_t)length + bytes), 0, 0);
    zip_int64_t index = zip_file_add(archive, name, source, 0);
    assert_true(index >= 0);
    assert_int_equal(zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_DEFLATE, 1), 0);
}

static void write_bomb(const char *name, cn_shape shape, int64_t labels) {
    zip_t *archive = zip_open("bomb.npz", ZIP_CREATE | ZIP_TRUNCATE, NULL);
    add_zeros(archive, name, shape, BOMB_BYTES);
    if (labels)
        add_zeros(archive, "y_train", CN_SHAPE(labels), labels);
    assert_int_equal(zip_close(archive), 0);
}

static void an_npz_is_not_unpacked_before_its_shapes_are_checked(void **state) {
    (void)state;
    write_bomb("x_train", CN_SHAPE(MIB, BOMB_BYTES / MIB), MIB);
    const char *as_encoders = plain_json("'populations': [{'name': 'a', 'neurons': 2, 'encoders': "
                                         "{'file': 'bomb.npz', 'array': 'x_train'}}]");
    assert_refused(load_network(as_encoders), "encoders: the shape is [1048576, 48], but must be");
    assert_refused(load_data_for("bomb.npz", "'input': 3, " DENSE),
                   "x_train: each example has the shape [48], but the model takes [3]");
    // Each array alone would fit.
    host_bytes = BOMB_BYTES + MIB;
    assert_refused(load_data("bomb.npz"), "y_train: with the shape [1048576] the data needs 52.0 "
                                          "MiB, but the host has only 49.0 MiB");
    host_bytes = 2.5 * 8 * BOMB_BYTES;
    assert_refused(
        load_network(json_file(
            "'inputs': [", "{'name': 'u%d', 'data': {'file': 'bomb.npz', 'array': 'x_train'}}, ", 3,
            "{}]")),
        "inputs[2]: data: with this one, the arrays need 1.1 GiB");
    host_bytes = BOMB_BYTES;
    cn_npz *npz = NULL;
    cn_arena arena = {0};
    assert_ok(cn_npz_open("bomb.npz", &npz));
    assert_refused(cn_npz_read(npz, "x_train", CLNET_F32, &arena, &(cn_array){0}),
                   "as f32, the shape [1048576, 48] needs 192.0 MiB");
    cn_npz_close(npz);
}

static void weights_are_not_unpacked_before_they_are_checked(void **state) {
    (void)state;
    write_bomb("dense1.weight", CN_SHAPE(BOMB_BYTES, 1), 0);
    const char *keys = "'weights': 'bomb.npz', 'layers': [{'type': 'dense', 'outputs': 1, 'bias': "
                       "false}], 'input': ";
    assert_refused(load_model(json_file(keys, "", 0, "2")), "but the model needs [2, 1]");
    host_bytes = BOMB_BYTES;
    assert_refused(load_model(json_file(keys, "", 0, "'48 * 2^20'")), "the weights need 192.0 MiB");
}

static void what_follows_an_array_is_not_unpacked(void **state) {
    (void)state;
    write_bomb("x_train", CN_SHAPE(2, 3), 2);
    assert_refused(load_data("bomb.npz"), "\"x_train\": it holds more data than its shape allows");
}

static void a_large_array_that_suits_the_network_is_read(void **state) {
    (void)state;
    enum { ROWS = 1 << 20 };
    float *rows = calloc(ROWS, sizeof *rows);
    const cn_npz_entry entry = {"rows", CLNET_F32, CN_SHAPE(ROWS), .data = rows};
    const char *path = plain_json("'inputs': [{'name': 'u', 'data': 'rows.npz'}]");
    assert_ok(cn_npz_write("rows.npz", 1, &entry));
    assert_ok(load_network(path));
    rows[ROWS - 1] = NAN;
    assert_ok(cn_npz_write("rows.npz", 1, &entry));
    assert_fails(load_network(path), CLNET_ERROR_INPUT, "data: rows.npz: row 1048575 holds");
    free(rows);
}

static void large_data_is_compared_with_the_model_first(void **state) {
    (void)state;
    zip_t *archive = zip_open("data.npz", ZIP_CREATE, NULL);
    add_zeros(archive, "x_train", CN_SHAPE(MIB, 4, 4), 16L * MIB);
    add_zeros(archive, "y_train", CN_SHAPE(MIB, 4), 4L * MIB);
    assert_int_equal(zip_close(archive), 0);
    assert_refused(load_data_for("data.npz", "'input': [5, 5], " DENSE), "takes [5, 5]");
    assert_refused(load_data_for("data.npz", "'input': 16, " DENSE),
                   "y_train: each example has the shape [4], but the model gives [2]");
    assert_ok(
        load_data_for("data.npz", "'input': [3, 3], 'layers': [{'type': 'dense', 'outputs': 4}]"));
}

static void write_idx(const char *path, const char *header, size_t length, int mebibytes) {
    static const char zeros[MIB];
    gzFile file = gzopen(path, "wb1e");
    assert_int_equal(gzfwrite(header, 1, length, file), length);
    for (int i = 0; i < mebibytes; i++)
        assert_int_equal(gzwrite(file, zeros, MIB), MIB);
    assert_int_equal(gzclose(file), Z_OK);
}

static void gzip_is_not_unpacked_before_its_shapes_are_checked(void **state) {
    (void)state;
    const char *images = "train-images-idx3-ubyte.gz";
    const char *labels = "train-labels-idx1-ubyte.gz";
    write_idx(images, "\0\0\x08\2\0\0\0\2\1\x80\0\0", 12, BOMB_BYTES / MIB);
    write_idx(labels, "\0\0\x08\1\0\0\0\3\0\1\0", 11, 0);
    assert_refused(load_data("."), "it has 3 targets, but there are 2 examples");
    write_idx(labels, "\0\0\x08\1\0\0\0\2\0\1", 10, 0);
    host_bytes = BOMB_BYTES - MIB;
    assert_refused(load_data("."), "needs 48.0 MiB, but the host has only 47.0 MiB");
    write_idx(images, "\0\0\x08\2\0\0\0\2\0\0\0\2", 12, BOMB_BYTES / MIB);
    assert_refused(load_data("."), "more data than its shape [2, 2] allows");
    write_idx(images, "\0\0\x08\2\0\0\0\2\x7F\xFF\xFF\xFF", 12, 0);
    assert_refused(load_data("."), "cannot hold the shape [2, 2147483647]");
}

// ---- Large claims in small files

static void declared_sizes_are_held_against_the_file_and_the_host(void **state) {
    (void)state;
    char header[CN_NPY_WRITTEN_HEADER_BYTES];
    put_file("a.npy", header, cn_npy_write_header(CLNET_F64, &CN_SHAPE(1 << 30), header));
    assert_refused(load_network(plain_json("'inputs': [{'name': 'u', 'data': 'a.npy'}]")),
                   "needs 8589934592 bytes, but only 0 follow");
    padded_file("data_batch_1.bin", "", 0, 3073L * 16384);
    host_bytes = BOMB_BYTES - MIB;
    assert_refused(load_data("."), "needs 48.0 MiB, but the host has only");
    put_file("data_batch_1000.bin", "", 0);
    assert_refused(load_data("."), "numbered past 999");
}

static void a_table_has_a_limit_of_size(void **state) {
    (void)state;
    char start[8192];
    memset(start, '1', sizeof start);
    assert_refused(load_data(padded_file("a.csv", start, sizeof start, 1024L * MIB)),
                   "must be under 1.0 GiB");
}

static void a_checkpoints_sizes_are_held_against_the_file(void **state) {
    (void)state;
    // The start, version 1, a setting whose name has 2^32 bytes, the end, and the checksum.
    uint64_t words[] = {0, 1, 1, UINT64_C(1) << 32, 0, 0};
    memcpy(&words[0], CN_CHECKPOINT_START, sizeof *words);
    memcpy(&words[4], CN_CHECKPOINT_END, sizeof *words);
    words[5] = crc32_z(0, (const unsigned char *)words, 5 * sizeof *words);
    put_file("a.ckpt", words, sizeof words);
    assert_refused(cn_checkpoint_open("a.ckpt", &(cn_checkpoint *){NULL}), "runs past its end");
}

static void onnx_has_limits_of_size_and_number(void **state) {
    (void)state;
    assert_refused(load_model(padded_file("a.onnx", "\x08", 1, 2048L * MIB)), "over 2 GiB");
    // Empty entries of the model's metadata.
    FILE *file = fopen("a.onnx", "wb");
    for (int i = 0; i <= CN_ONNX_MOST_MESSAGES; i++)
        assert_true(putc(14 << 3 | 2, file) != EOF && putc(0, file) != EOF);
    assert_int_equal(fclose(file), 0);
    assert_refused(load_model("a.onnx"), "more than 4194304 messages");
}

// ---- The host's memory

static void a_control_group_limits_memory_as_do_those_above_it(void **state) {
    (void)state;
    assert_ok(cn_folder_create("job/step"));
    assert_ok(cn_folder_create("memory/old"));
    put_file("job/step/memory.max", "max\n", 4);
    put_file("job/memory.max", "3000\n", 5);
    put_file("memory/old/memory.limit_in_bytes", "2000\n", 5);
    assert_close(cn_group_memory_limit("0::/job/step\n", "."), 3000, 0);
    assert_close(cn_group_memory_limit("5:cpu:/job\n4:memory:/old\n0::/job\n", "."), 2000, 0);
    assert_true(isinf(cn_group_memory_limit("0::/other\n", ".")));
    assert_true(isinf(cn_group_memory_limit("", ".")));
    put_file("memory.max", "1000\n", 5); // as a container sees its own
    assert_close(cn_group_memory_limit("0::/\n", "."), 1000, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        limit_test(json_has_limits_of_size_and_depth),
        limit_test(equations_have_limits_of_depth_names_and_size),
        limit_test(an_npz_is_not_unpacked_before_its_shapes_are_checked),
        limit_test(weights_are_not_unpacked_before_they_are_checked),
        limit_test(what_follows_an_array_is_not_unpacked),
        limit_test(gzip_is_not_unpacked_before_its_shapes_are_checked),
        limit_test(declared_sizes_are_held_against_the_file_and_the_host),
        limit_test(a_table_has_a_limit_of_size),
        limit_test(a_checkpoints_sizes_are_held_against_the_file),
        limit_test(onnx_has_limits_of_size_and_number),
        // These come last, since they raise the peak behind which a later fault could hide.
        limit_test(large_data_is_compared_with_the_model_first),
        limit_test(a_large_array_that_suits_the_network_is_read),
        limit_test(a_matrix_is_not_sized_by_its_first_row_alone),
        limit_test(there_may_be_a_thousand_parameters_in_any_order),
        limit_test(a_control_group_limits_memory_as_do_those_above_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
