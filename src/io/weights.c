#include "io/weights.h"

#include "base/host_memory.h"
#include "io/file.h"
#include "io/npz.h"

#include <clnet/file.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

// The figures that inputs are standardised by. A layer's parameters all have a dot in their names.
#define MEAN "input mean"
#define DEVIATION "input deviation"

static clnet_status check_arguments(const clnet_model *model, const char *path) {
    CN_TRY(clnet_model_status(model));
    return path ? CLNET_OK : CN_FAIL(CLNET_ERROR_INPUT, "the path of the weights is NULL");
}

// An array that no parameter takes means that the file was made for another model.
static clnet_status check_arrays(const clnet_model *model, const char *path, cn_npz *npz) {
    double bytes = 0;
    CN_EACH (parameter, model->parameters) {
        bytes += (double)cn_shape_elements(&parameter->shape) * sizeof(float);
        cn_array array;
        CN_TRY(cn_npz_describe(npz, parameter->name, &array));
        if (!cn_shape_equal(&array.shape, &parameter->shape))
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: \"%s\" has the shape %s, but the model needs %s",
                           path, parameter->name, cn_shape_phrase(&array.shape).text,
                           cn_shape_phrase(&parameter->shape).text);
    }
    for (int i = 0; i < cn_npz_count(npz); i++)
        if (clnet_model_parameter_shape(model, cn_npz_name(npz, i), NULL) < 0 &&
            strcmp(cn_npz_name(npz, i), MEAN) != 0 && strcmp(cn_npz_name(npz, i), DEVIATION) != 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: the model has no parameter \"%s\"", path,
                           cn_npz_name(npz, i));
    return cn_error_at(cn_host_memory_check(bytes, "the weights need"), "%s", path);
}

static clnet_status read_values(const char *path, cn_npz *npz, const cn_parameter *parameter,
                                float *values) {
    cn_arena arena = {0};
    cn_array array;
    int64_t count = cn_shape_elements(&parameter->shape);
    clnet_status status = cn_npz_read(npz, parameter->name, CLNET_F32, &arena, &array);
    if (status == CLNET_OK)
        memcpy(values, array.data, (size_t)count * sizeof *values);
    cn_arena_free(&arena);
    CN_TRY(status);
    int64_t bad = cn_first_not_finite(values, count);
    if (bad >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: \"%s\": element %" PRId64 " is not finite", path,
                       parameter->name, bad);
    return CLNET_OK;
}

static clnet_status read_standardisation(clnet_model *model, const char *path, cn_npz *npz,
                                         cn_preparation *preparation) {
    if (!cn_npz_has(npz, MEAN) && !cn_npz_has(npz, DEVIATION))
        return CLNET_OK;
    cn_array mean;
    cn_array deviation;
    CN_TRY(cn_npz_describe(npz, MEAN, &mean));
    CN_TRY(cn_npz_describe(npz, DEVIATION, &deviation));
    cn_shape widened = model->input;
    if (!cn_shape_equal(&mean.shape, &deviation.shape) || !cn_shape_widen(&widened, &mean.shape) ||
        !cn_shape_equal(&widened, &model->input) || cn_shape_elements(&mean.shape) == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: \"" MEAN "\" and \"" DEVIATION "\" have the shapes %s and %s, but need "
                       "one that broadcasts to the input's, %s",
                       path, cn_shape_phrase(&mean.shape).text,
                       cn_shape_phrase(&deviation.shape).text, cn_shape_phrase(&model->input).text);
    CN_TRY(cn_npz_read(npz, MEAN, CLNET_F32, &model->arena, &mean));
    CN_TRY(cn_npz_read(npz, DEVIATION, CLNET_F32, &model->arena, &deviation));
    preparation->shape = mean.shape;
    preparation->mean = mean.data;
    preparation->deviation = deviation.data;
    for (int64_t i = 0; i < cn_shape_elements(&mean.shape); i++)
        if (!isfinite(preparation->mean[i]) || !isnormal(preparation->deviation[i]) ||
            preparation->deviation[i] < 0)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "%s: element %" PRId64 " of \"" MEAN "\" must be finite, and that of "
                           "\"" DEVIATION "\" positive",
                           path, i);
    return CLNET_OK;
}

static clnet_status read_weights(const clnet_model *model, const char *path, cn_npz *npz,
                                 cn_weights *weights) {
    CN_TRY(check_arrays(model, path, npz));
    CN_TRY(cn_weights_create(model, weights));
    for (int i = 0; i < weights->count; i++)
        CN_TRY(read_values(path, npz, &model->parameters.items[i], weights->values[i]));
    return CLNET_OK;
}

clnet_status clnet_model_load_weights(clnet_model *model, const char *path) {
    cn_npz *npz = NULL;
    CN_TRY(check_arguments(model, path));
    CN_TRY(cn_npz_open(path, &npz));
    cn_weights weights = {0};
    clnet_status status = read_weights(model, path, npz, &weights);
    cn_preparation preparation = model->preparation;
    if (status == CLNET_OK)
        status = read_standardisation(model, path, npz, &preparation);
    if (status == CLNET_OK)
        status = cn_paths_add(&model->weight_files, &model->arena, path);
    if (status == CLNET_OK) {
        cn_weights_swap(&weights, model);
        model->preparation = preparation;
    }
    cn_weights_free(&weights);
    cn_npz_close(npz);
    return status;
}

bool clnet_model_has_file(const clnet_model *model, const char *path) {
    return model &&
           (clnet_file_is_same(model->source, path) || cn_paths_have(&model->weight_files, path));
}

clnet_status cn_weights_write(const clnet_model *model, const char *path, const char *comment) {
    CN_TRY(check_arguments(model, path));
    CN_EACH (parameter, model->parameters)
        CN_TRY(cn_parameter_check_set(parameter));
    cn_arena arena = {0};
    cn_npz_entry *entries = CN_NEW(&arena, cn_npz_entry, model->parameters.count + 2);
    if (!entries)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < model->parameters.count; i++) {
        const cn_parameter *parameter = &model->parameters.items[i];
        entries[i] = (cn_npz_entry){.name = parameter->name,
                                    .type = CLNET_F32,
                                    .shape = parameter->shape,
                                    .data = parameter->values};
    }
    int count = model->parameters.count;
    const cn_preparation *figures = &model->preparation;
    if (figures->mean) {
        entries[count++] = (cn_npz_entry){MEAN, CLNET_F32, figures->shape, .data = figures->mean};
        entries[count++] =
            (cn_npz_entry){DEVIATION, CLNET_F32, figures->shape, .data = figures->deviation};
    }
    clnet_status status = cn_npz_write_commented(path, count, entries, comment);
    cn_arena_free(&arena);
    return status;
}

clnet_status clnet_model_save_weights(const clnet_model *model, const char *path) {
    return cn_weights_write(model, path, NULL);
}
