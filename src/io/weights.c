// A model's weights as an .npz.
#include "front/model.h"
#include "io/npz.h"

#include <inttypes.h>
#include <string.h>

static clnet_status check_arguments(const clnet_model *model, const char *path) {
    CN_TRY(clnet_model_status(model));
    return path ? CLNET_OK : CN_FAIL(CLNET_ERROR_INPUT, "the path of the weights is NULL");
}

// An array that no parameter takes means that the file was made for another model.
static clnet_status check_arrays(const clnet_model *model, const char *path, cn_npz *npz) {
    CN_EACH (parameter, model->parameters) {
        cn_array array;
        CN_TRY(cn_npz_describe(npz, parameter->name, &array));
        if (!cn_shape_equal(&array.shape, &parameter->shape))
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: \"%s\" has the shape %s, but the model needs %s",
                           path, parameter->name, cn_shape_phrase(&array.shape).text,
                           cn_shape_phrase(&parameter->shape).text);
    }
    for (int i = 0; i < cn_npz_count(npz); i++)
        if (clnet_model_parameter_shape(model, cn_npz_name(npz, i), NULL) < 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: the model has no parameter \"%s\"", path,
                           cn_npz_name(npz, i));
    return CLNET_OK;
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
    if (status == CLNET_OK)
        cn_weights_swap(&weights, model);
    cn_weights_free(&weights);
    cn_npz_close(npz);
    return status;
}

clnet_status clnet_model_save_weights(const clnet_model *model, const char *path) {
    CN_TRY(check_arguments(model, path));
    CN_EACH (parameter, model->parameters)
        CN_TRY(cn_parameter_check_set(parameter));
    cn_arena arena = {0};
    cn_npz_entry *entries = CN_NEW(&arena, cn_npz_entry, model->parameters.count);
    if (!entries)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < model->parameters.count; i++) {
        const cn_parameter *parameter = &model->parameters.items[i];
        entries[i] = (cn_npz_entry){.name = parameter->name,
                                    .type = CLNET_F32,
                                    .shape = parameter->shape,
                                    .data = parameter->values};
    }
    clnet_status status = cn_npz_write(path, model->parameters.count, entries);
    cn_arena_free(&arena);
    return status;
}
