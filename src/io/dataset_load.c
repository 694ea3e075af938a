// Data sets from each kind of source. All shapes are checked before any data is read.
#include "io/dataset.h"

#include "base/host_memory.h"
#include "base/sized.h"
#include "base/warning.h"
#include "front/model.h"
#include "io/cifar.h"
#include "io/file.h"
#include "io/idx.h"
#include "io/table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGE_ARRAY_BYTES = 1 << 24 };
enum { X_TRAIN, Y_TRAIN, X_TEST, Y_TEST, ARRAY_COUNT };

static const char *const array_names[ARRAY_COUNT] = {"x_train", "y_train", "x_test", "y_test"};

static const char *const idx_phrases[ARRAY_COUNT][2] = {{"train-images", "train_images"},
                                                        {"train-labels", "train_labels"},
                                                        {"t10k-images", "test-images"},
                                                        {"t10k-labels", "test-labels"}};

typedef struct source source;

struct source {
    // Sets an array's place, type and shape, or leaves the place NULL if there is no such array.
    clnet_status (*describe)(source *, int which);
    // Fills in its data, as the type that it has by then.
    clnet_status (*read)(source *, int which);
    const char *path;
    FILE *table; // which is read whole, and needs neither function
    const clnet_data_options *options;
    cn_npz *npz;
    cn_cifar cifar;
    const clnet_array *given[ARRAY_COUNT];
    cn_arena *arena;
    cn_array arrays[ARRAY_COUNT];
    const char *places[ARRAY_COUNT];
};

// ---- Sources

static clnet_status describe_idx(source *from, int which) {
    CN_TRY(cn_idx_find(from->path, idx_phrases[which], from->arena, &from->places[which]));
    return from->places[which] ? cn_idx_describe(from->places[which], &from->arrays[which])
                               : CLNET_OK;
}

static clnet_status read_idx(source *from, int which) {
    return cn_idx_read(from->places[which], from->arena, &from->arrays[which]);
}

static clnet_status describe_cifar(source *from, int which) {
    const cn_cifar_part *part = &from->cifar.parts[which / 2];
    from->places[which] = part->place;
    from->arrays[which] = cn_cifar_describe(part, which % 2);
    return CLNET_OK;
}

static clnet_status read_cifar(source *from, int which) {
    return cn_cifar_read(&from->cifar.parts[which / 2], from->arena, &from->arrays[which]);
}

static clnet_status describe_npz(source *from, int which) {
    // Without a test part, the reader's own message lists the arrays that there are.
    bool is_optional = which >= X_TEST || cn_npz_has(from->npz, array_names[X_TEST]);
    if (is_optional && !cn_npz_has(from->npz, array_names[which]))
        return CLNET_OK;
    clnet_status status = cn_npz_describe(from->npz, array_names[which], &from->arrays[which]);
    if (status != CLNET_OK && !cn_npz_has(from->npz, array_names[which]))
        return CN_FAIL(status, "%s (data is x_train and y_train, x_test and y_test, or all four)",
                       clnet_last_error());
    CN_TRY(status);
    from->places[which] = cn_arena_format(from->arena, "%s: %s", from->path, array_names[which]);
    return from->places[which] ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static clnet_status read_npz(source *from, int which) {
    cn_array *array = &from->arrays[which];
    return cn_npz_read(from->npz, array_names[which], array->type, from->arena, array);
}

static clnet_status describe_given(source *from, int which) {
    const clnet_array *given = from->given[which];
    if (!given)
        return CLNET_OK;
    bool sound = (unsigned)given->type < CN_TYPE_COUNT && given->rank >= 0 &&
                 given->rank <= CLNET_MAX_RANK && given->data;
    cn_array array = {.type = given->type};
    for (; sound && array.shape.rank < given->rank; array.shape.rank++) {
        array.shape.dims[array.shape.rank] = given->shape[array.shape.rank];
        sound = given->shape[array.shape.rank] >= 0;
    }
    if (!sound)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s needs a clnet_type, at most %d axes, no negative size, and data",
                       array_names[which], CLNET_MAX_RANK);
    from->arrays[which] = array;
    from->places[which] = array_names[which];
    return CLNET_OK;
}

static clnet_status read_given(source *from, int which) {
    const clnet_array *given = from->given[which];
    cn_array *array = &from->arrays[which];
    int64_t count = cn_shape_elements(&array->shape);
    bool converts = given->type != array->type;
    array->data = converts ? CN_NEW(from->arena, float, count)
                           : cn_arena_copy(from->arena, given->data, (size_t)count,
                                           (size_t)cn_type_size(array->type));
    if (!array->data)
        return CLNET_ERROR_MEMORY;
    for (int64_t i = 0; converts && i < count; i++)
        ((float *)array->data)[i] = (float)cn_element_real(given->type, given->data, i);
    return CLNET_OK;
}

// ---- Checks

static clnet_status refuse_missing(const source *from, int which) {
    if (from->describe == describe_idx)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: the folder has no file like %s-idx%d-ubyte[.gz]%s",
                       from->path, idx_phrases[which][0], which % 2 ? 1 : 3,
                       which == X_TRAIN
                           ? ", nor data_batch_1.bin or train.bin of CIFAR's binary version"
                           : "");
    return CN_FAIL(CLNET_ERROR_INPUT, "%s%s%s is missing", from->path ? from->path : "",
                   from->path ? ": " : "", array_names[which]);
}

static clnet_status check_shape(const source *from, int which) {
    const cn_array *array = &from->arrays[which];
    const char *place = from->places[which];
    if (!place)
        return refuse_missing(from, which);
    cn_phrase shape = cn_shape_phrase(&array->shape);
    int64_t count = array->shape.dims[0];
    if (count < 1 || count > INT32_MAX || cn_shape_elements(&array->shape) == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the shape is %s, but must be 1 to 2^31 - 1 examples that are not empty",
                       place, shape.text);
    if (which % 2 && count != from->arrays[which - 1].shape.dims[0])
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: it has %" PRId64 " targets, but there are %" PRId64 " examples in %s",
                       place, count, from->arrays[which - 1].shape.dims[0],
                       from->places[which - 1]);
    // One part would be scaled and the other not, which ruins the test in silence.
    if (which == X_TEST && from->places[X_TRAIN] && array->type != from->arrays[X_TRAIN].type)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: this and %s must both be 8-bit, or neither", place,
                       from->places[X_TRAIN]);
    return CLNET_OK;
}

// Spares the unpacking of a large array that the model could not take even by cropping. A job's own
// checks are exact and say more, so small arrays are left to them.
static clnet_status check_against_model(const source *from, int which) {
    const clnet_model *model = from->options ? from->options->model : NULL;
    const cn_array *array = &from->arrays[which];
    if (!model || !model->has_input || cn_array_bytes(array) < LARGE_ARRAY_BYTES)
        return CLNET_OK;
    cn_shape example = cn_example_shape(array);
    cn_shape taken = which % 2 ? CN_SHAPE(model->outputs) : model->input;
    int64_t spare = cn_shape_elements(&example) - cn_shape_elements(&taken);
    bool may_be_cropped = example.rank > 1 && taken.rank > 1 && spare > 0;
    if (spare == 0 || may_be_cropped || (which % 2 && cn_shape_elements(&example) == 1))
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "%s: each example has the shape %s, but the model %s %s",
                   from->places[which], cn_shape_phrase(&example).text,
                   which % 2 ? "gives" : "takes", cn_shape_phrase(&taken).text);
}

static clnet_status check_shapes(const source *from, int first, int count) {
    double bytes = 0;
    for (int which = first; which < count; which++) {
        CN_TRY(check_shape(from, which));
        CN_TRY(check_against_model(from, which));
        bytes += cn_array_bytes(&from->arrays[which]);
        cn_phrase subject = cn_phrase_of("with the shape %s the data needs",
                                         cn_shape_phrase(&from->arrays[which].shape).text);
        CN_TRY(cn_error_at(cn_host_memory_check(bytes, subject.text), "%s", from->places[which]));
    }
    return CLNET_OK;
}

static clnet_status check_finite(const cn_array *array, const char *place) {
    int64_t count = cn_shape_elements(&array->shape);
    int64_t bad = array->type == CLNET_F32 ? cn_first_not_finite(array->data, count) : -1;
    if (bad < 0)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "%s: example %" PRId64 " holds a value that is not finite",
                   place, bad / (count / array->shape.dims[0]));
}

// ---- Loading

static clnet_status choose_folder_format(source *from) {
    CN_TRY(cn_cifar_find(from->path, from->arena, &from->cifar));
    const char *cifar = from->cifar.parts[CLNET_DATA_TRAIN].place;
    cifar = cifar ? cifar : from->cifar.parts[CLNET_DATA_TEST].place;
    if (!cifar)
        return CLNET_OK;
    const char *idx = NULL;
    CN_TRY(cn_idx_find(from->path, idx_phrases[X_TRAIN], from->arena, &idx));
    if (idx)
        return CN_FAIL(CLNET_ERROR_INPUT, "there are both %s and %s; keep one data set in a folder",
                       idx, cifar);
    from->describe = describe_cifar;
    from->read = read_cifar;
    return CLNET_OK;
}

static clnet_status fill(source *from, clnet_data *data) {
    if (from->table)
        return cn_table_read(from->table, from->path, from->options, data);
    from->arena = &data->arena;
    if (from->describe == describe_idx)
        CN_TRY(choose_folder_format(from));
    for (int which = 0; which < ARRAY_COUNT; which++) {
        CN_TRY(from->describe(from, which));
        if (which % 2 || from->arrays[which].type != CLNET_U8)
            from->arrays[which].type = CLNET_F32;
    }
    int count = from->places[X_TEST] || from->places[Y_TEST] ? ARRAY_COUNT : X_TEST;
    bool only_tests = count == ARRAY_COUNT && !from->places[X_TRAIN] && !from->places[Y_TRAIN];
    int first = only_tests ? X_TEST : X_TRAIN;
    CN_TRY(check_shapes(from, first, count));
    for (int which = first; which < count; which++) {
        CN_TRY(from->read(from, which));
        CN_TRY(check_finite(&from->arrays[which], from->places[which]));
    }
    for (int x = first; x < count; x += 2)
        data->parts[x / 2] =
            (cn_examples){from->arrays[x].shape.dims[0], from->arrays[x], from->arrays[x + 1],
                          from->places[x], from->places[x + 1]};
    return CLNET_OK;
}

static clnet_status create(source *from, clnet_data **created) {
    clnet_data *data = calloc(1, sizeof *data);
    clnet_status status = data ? fill(from, data) : CN_OUT_OF_MEMORY();
    if (status == CLNET_OK)
        *created = data;
    else
        clnet_data_destroy(data);
    return status;
}

// Other arrays in a file that has no test part are most likely that part, under other names.
static void warn_of_lost_test(const source *from) {
    for (int i = 0; !from->places[X_TEST] && i < cn_npz_count(from->npz); i++) {
        const char *name = cn_npz_name(from->npz, i);
        if (strcmp(name, array_names[X_TRAIN]) != 0 && strcmp(name, array_names[Y_TRAIN]) != 0) {
            cn_warn("%s: \"%s\" is not used, and there is no test part; that must be named x_test "
                    "and y_test",
                    from->path, name);
            return;
        }
    }
}

static void warn_of_validation(const source *from) {
    for (int i = 0; from->places[X_TEST] && i < cn_npz_count(from->npz); i++)
        if (strncmp(cn_npz_name(from->npz, i), "x_val", strlen("x_val")) == 0)
            cn_warn("%s: \"%s\" is not used; --validation holds out the end of x_train", from->path,
                    cn_npz_name(from->npz, i));
}

static clnet_status load_arrays(const char *path, const clnet_data_options *options,
                                clnet_data **data) {
    source from = {.describe = describe_npz, .read = read_npz, .path = path, .options = options};
    clnet_status status = cn_npz_open(path, &from.npz);
    if (status == CLNET_ERROR_INPUT)
        return CN_FAIL(status, "%s (" CN_DATA_KINDS ")", clnet_last_error());
    CN_TRY(status);
    status = create(&from, data);
    if (status == CLNET_OK) {
        warn_of_lost_test(&from);
        warn_of_validation(&from);
    }
    cn_npz_close(from.npz);
    return status;
}

static clnet_status load_table(const char *path, const clnet_data_options *options,
                               clnet_data **data) {
    source from = {.path = path, .table = fopen(path, "rbe"), .options = options};
    if (!from.table)
        return CN_FAIL(cn_errno_status(CLNET_ERROR_INPUT), "%s: cannot open it: %s", path,
                       cn_errno_phrase(errno).text);
    clnet_status status = create(&from, data);
    (void)fclose(from.table);
    return status;
}

// By its name or its start. A workbook is a zip archive too, and gets a table's advice.
static bool holds_arrays(const char *path, const struct stat *facts) {
    static const char *const sheets[] = {".csv", ".xlsx", ".xlsm", ".ods", ".numbers"};
    for (int i = 0; i < CN_COUNT(sheets); i++)
        if (cn_path_ends_with(path, sheets[i]))
            return false;
    if (cn_path_ends_with(path, ".npz") || cn_path_ends_with(path, ".npy"))
        return true;
    return S_ISREG(facts->st_mode) &&
           (cn_file_starts_with(path, "PK\3\4") || cn_file_starts_with(path, "\x93NUMPY"));
}

static clnet_status read_options(const clnet_data_options *given, clnet_data_options *options) {
    CN_TRY(cn_sized_read(options, sizeof *options, given, "clnet_data_options"));
    CN_TRY(cn_loss_check(options->loss));
    if ((unsigned)options->part > CLNET_DATA_TEST)
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_data_part", (int)options->part);
    return options->model ? clnet_model_status(options->model) : CLNET_OK;
}

clnet_status clnet_data_load(const char *path, const clnet_data_options *options,
                             clnet_data **data) {
    if (data)
        *data = NULL;
    if (!path || !data)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_data_load needs a path and a place for the data");
    clnet_data_options full;
    CN_TRY(read_options(options, &full));
    struct stat facts;
    if (stat(path, &facts) != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: %s; " CN_DATA_KINDS, path,
                       cn_errno_phrase(errno).text);
    if (!S_ISDIR(facts.st_mode) && !holds_arrays(path, &facts))
        return load_table(path, &full, data);
    if (full.target)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s is not a table, so it has no column to be the target; leave that out",
                       path);
    if (S_ISDIR(facts.st_mode))
        return create(
            &(source){.describe = describe_idx, .read = read_idx, .path = path, .options = &full},
            data);
    return load_arrays(path, &full, data);
}

clnet_status clnet_data_create(const clnet_array *x_train, const clnet_array *y_train,
                               const clnet_array *x_test, const clnet_array *y_test,
                               clnet_data **data) {
    if (!data)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_data_create needs a place for the data");
    *data = NULL;
    return create(&(source){.describe = describe_given,
                            .read = read_given,
                            .given = {x_train, y_train, x_test, y_test}},
                  data);
}
