// The readers of arrays. Checksums and containers are made here, so that mutations get past them.
#include "fuzz/targets.h"

#include "front/model.h"
#include "io/checkpoint_format.h"
#include "io/dataset.h"
#include "io/npy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>
#include <zlib.h>

static uint64_t digest_of(uint64_t so_far, const cn_array *array) {
    return cn_digest(so_far, array->data, (size_t)cn_saved_bytes(array->type, &array->shape));
}

// This reads every element, so that the sanitizer sees an array that is shorter than it says.
static uint64_t digest_of_data(const clnet_data *data) {
    uint64_t digest = 0;
    for (int i = 0; i <= CLNET_DATA_TEST; i++) {
        const cn_examples *part = &data->parts[i];
        if (part->count == 0)
            continue;
        FUZZ_REQUIRE(part->x.shape.dims[0] == part->count && part->y.shape.dims[0] == part->count);
        FUZZ_REQUIRE(part->x.type == CLNET_U8 ||
                     cn_first_not_finite(part->x.data, cn_shape_elements(&part->x.shape)) < 0);
        digest = digest_of(digest, &part->x);
        digest = part->y.data ? digest_of(digest, &part->y) : digest;
    }
    return digest;
}

static clnet_status load_data(const char *path, uint64_t *digest) {
    clnet_data *data = NULL;
    *digest = 0;
    CN_TRY(fuzz_checked(clnet_data_load(path, NULL, &data)));
    *digest = digest_of_data(data);
    clnet_data_destroy(data);
    return CLNET_OK;
}

static bool starts_with(fuzz_bytes bytes, const char *mark) {
    return bytes.size >= strlen(mark) && memcmp(bytes.data, mark, strlen(mark)) == 0;
}

// ---- npy and npz

static clnet_status read_array(cn_npz *npz, const char *name) {
    cn_array array;
    CN_TRY(fuzz_checked(cn_npz_describe(npz, name, &array)));
    clnet_type natural = array.type;
    cn_arena arena = {0};
    for (int type = 0; type < CN_TYPE_COUNT; type++)
        if (fuzz_checked(cn_npz_read(npz, name, (clnet_type)type, &arena, &array)) == CLNET_OK)
            (void)digest_of(0, &array);
    clnet_status status = fuzz_checked(cn_npz_read(npz, name, natural, &arena, &array));
    cn_arena_free(&arena);
    return status;
}

static clnet_status read_arrays(const char *path) {
    cn_npz *npz = NULL;
    CN_TRY(fuzz_checked(cn_npz_open(path, &npz)));
    (void)cn_digest(0, cn_npz_comment(npz), strlen(cn_npz_comment(npz)));
    clnet_status status = CLNET_OK;
    for (int i = 0; status == CLNET_OK && i < cn_npz_count(npz); i++)
        status = read_array(npz, cn_npz_name(npz, i));
    cn_npz_close(npz);
    return status;
}

static void write_archive(const char *path, fuzz_bytes rest) {
    static const char *const names[] = {"x_train.npy", "y_train.npy", "x_test.npy", "y_test.npy",
                                        "x_val.npy"};
    zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    FUZZ_REQUIRE(archive);
    fuzz_bytes part;
    for (int i = 0; i < CN_COUNT(names) && fuzz_next_part(&rest, &part); i++) {
        if (i > 0 && part.size == 0)
            continue;
        zip_source_t *source = zip_source_buffer(archive, part.data, part.size, 0);
        zip_int64_t index = zip_file_add(archive, names[i], source, 0);
        FUZZ_REQUIRE(index >= 0 &&
                     zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) == 0);
    }
    FUZZ_REQUIRE(zip_close(archive) == 0);
}

// One whole file, or the arrays of a data set.
clnet_status fuzz_npz(fuzz_bytes input) {
    fuzz_bytes rest = input;
    fuzz_bytes first;
    if (!starts_with(input, "PK") && fuzz_next_part(&rest, &first) && rest.data)
        write_archive("input.npz", input);
    else
        fuzz_write("input.npz", input);
    uint64_t digest = 0;
    (void)load_data("input.npz", &digest);
    return read_arrays("input.npz");
}

// ---- IDX

static void write_gzipped(const char *path, fuzz_bytes contents) {
    gzFile file = gzopen(path, "wb1e");
    FUZZ_REQUIRE(file && gzfwrite(contents.data, 1, contents.size, file) == contents.size);
    FUZZ_REQUIRE(gzclose(file) == Z_OK);
}

// Up to four files. Gzipping one of them must change nothing.
clnet_status fuzz_idx(fuzz_bytes input) {
    static const char *const paths[] = {"idx/train-images-idx3-ubyte",
                                        "idx/train-labels-idx1-ubyte", "idx/t10k-images-idx3-ubyte",
                                        "idx/t10k-labels-idx1-ubyte"};
    fuzz_bytes parts[CN_COUNT(paths)] = {{0}};
    size_t chosen = input.size % CN_COUNT(paths);
    (void)mkdir("idx", 0700);
    for (int i = 0; i < CN_COUNT(paths); i++) {
        if (fuzz_next_part(&input, &parts[i]) && parts[i].size > 0)
            fuzz_write(paths[i], parts[i]);
        else
            (void)unlink(paths[i]);
    }
    uint64_t plain = 0;
    clnet_status status = load_data("idx", &plain);
    if (parts[chosen].size == 0 || starts_with(parts[chosen], "\x1F\x8B"))
        return status;
    write_gzipped(paths[chosen], parts[chosen]);
    uint64_t gzipped = 0;
    FUZZ_REQUIRE(load_data("idx", &gzipped) == status && gzipped == plain);
    return status;
}

// ---- CIFAR

// Each part is a file: a byte that picks its name, one for its number of records, and one that
// picks a record's length. What follows is its start, and the rest is zeros.
clnet_status fuzz_cifar(fuzz_bytes input) {
    static const char *const paths[] = {
        "cifar/data_batch_1.bin",   "cifar/data_batch_2.bin",
        "cifar/data_batch_999.bin", "cifar/test_batch.bin",
        "cifar/train.bin",          "cifar/test.bin",
        "cifar/batches.meta.txt",   "cifar/train-images-idx3-ubyte"};
    (void)mkdir("cifar", 0700);
    for (int i = 0; i < CN_COUNT(paths); i++)
        (void)unlink(paths[i]);
    for (fuzz_bytes part; fuzz_next_part(&input, &part) && part.size >= 3;) {
        const char *path = paths[part.data[0] % CN_COUNT(paths)];
        fuzz_write(path, (fuzz_bytes){part.data + 3, part.size - 3});
        FUZZ_REQUIRE(truncate(path, (off_t)(part.data[1] % 8) * (3072 + part.data[2] % 4)) == 0);
    }
    uint64_t digest = 0;
    return load_data("cifar", &digest);
}

// ---- CSV

static clnet_status load_table(fuzz_bytes text, const clnet_data_options *options,
                               clnet_data **data) {
    fuzz_write("input.csv", text);
    CN_TRY(fuzz_checked(clnet_data_load("input.csv", options, data)));
    (void)digest_of_data(*data);
    const cn_examples *part = &(*data)->parts[options->part];
    const float *targets = part->y.data;
    const cn_names *classes = &(*data)->legend.classes;
    FUZZ_REQUIRE(part->count > 0 && cn_class_names_check(classes) == CLNET_OK);
    FUZZ_REQUIRE(!targets || cn_first_not_finite(targets, part->count) < 0);
    for (int64_t i = 0; targets && classes->count > 0 && i < part->count; i++)
        FUZZ_REQUIRE(targets[i] >= 0 && targets[i] < (float)classes->count);
    return CLNET_OK;
}

static clnet_status load_table_like(const clnet_data *first, fuzz_bytes text,
                                    clnet_data_options options) {
    clnet_model *model = clnet_model_create();
    clnet_model_set_input(model, 1, &first->parts[CLNET_DATA_TRAIN].x.shape.dims[1]);
    clnet_model_add_dense(model, NULL, cn_max(first->legend.classes.count, 1));
    if (text.size % 3)
        model->legend = first->legend;
    options.model = model;
    options.part = text.size % 4 ? CLNET_DATA_TEST : CLNET_DATA_TRAIN;
    options.target = text.size % 5 ? NULL : options.target;
    clnet_data *data = NULL;
    clnet_status status = load_table(text, &options, &data);
    clnet_data_destroy(data);
    clnet_model_destroy(model);
    return status;
}

// A table, then perhaps its target, and a table for a model that was trained on the first. The
// other options follow from the lengths.
clnet_status fuzz_csv(fuzz_bytes input) {
    fuzz_bytes parts[3] = {{0}};
    for (int i = 0; i < CN_COUNT(parts); i++)
        (void)fuzz_next_part(&input, &parts[i]);
    cn_phrase target =
        cn_phrase_of("%.*s", (int)parts[1].size, parts[1].data ? (const char *)parts[1].data : "");
    clnet_data_options options = {.size = sizeof options,
                                  .target = parts[1].size ? target.text : NULL,
                                  .loss =
                                      (clnet_loss)(parts[0].size % (CLNET_LOSS_SQUARED_ERROR + 1))};
    clnet_data *data = NULL;
    CN_TRY(load_table(parts[0], &options, &data));
    clnet_status status = parts[2].data ? load_table_like(data, parts[2], options) : CLNET_OK;
    clnet_data_destroy(data);
    return status;
}

// ---- Checkpoints

static clnet_status read_saved_arrays(const cn_checkpoint *file) {
    clnet_status status = CLNET_OK;
    cn_arena arena = {0};
    for (int i = 0; status == CLNET_OK && i < cn_checkpoint_count(file); i++) {
        const char *name = cn_checkpoint_name(file, i);
        cn_array array = *cn_checkpoint_find(file, name);
        array.data = CN_NEW(&arena, char, cn_saved_bytes(array.type, &array.shape));
        FUZZ_REQUIRE(array.data);
        fuzz_checked(cn_checkpoint_expect(file, name, CLNET_F32, &CN_SHAPE(2, 3)));
        status = fuzz_checked(cn_checkpoint_read(file, name, &array));
    }
    cn_arena_free(&arena);
    return status;
}

// Its own settings let a run resume unless a name is there twice, and one fewer must not.
static void try_to_resume(const cn_checkpoint *file) {
    for (int dropped = 0; dropped <= cn_min(file->settings.count, 1); dropped++) {
        cn_settings settings = {0};
        for (int i = dropped; i < file->settings.count; i++)
            cn_settings_add(&settings, file->settings.items[i].name, "%s",
                            file->settings.items[i].value);
        cn_checkpoint *resumed = NULL;
        fuzz_checked(cn_checkpoint_prepare(file->path, true, &settings, &resumed));
        FUZZ_REQUIRE(!(resumed && dropped));
        cn_checkpoint_close(resumed);
        cn_settings_free(&settings);
    }
}

// The last word is replaced by the right checksum.
clnet_status fuzz_checkpoint(fuzz_bytes input) {
    uint8_t *repaired = malloc(input.size + 1);
    FUZZ_REQUIRE(repaired);
    memcpy(repaired, input.data, input.size);
    if (input.size >= CN_CHECKPOINT_WORD) {
        uint64_t checksum = crc32_z(0, repaired, input.size - CN_CHECKPOINT_WORD);
        memcpy(repaired + input.size - CN_CHECKPOINT_WORD, &checksum, sizeof checksum);
    }
    fuzz_write("input.ckpt", (fuzz_bytes){repaired, input.size});
    free(repaired);
    cn_checkpoint *file = NULL;
    CN_TRY(fuzz_checked(cn_checkpoint_open("input.ckpt", &file)));
    try_to_resume(file);
    clnet_status status = read_saved_arrays(file);
    cn_checkpoint_close(file);
    return status;
}
