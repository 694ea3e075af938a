// The values of a model's parameters, on the host.
#include "front/model.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

int clnet_model_parameter_count(const clnet_model *model) {
    return model ? model->parameters.count : 0;
}

const char *clnet_model_parameter_name(const clnet_model *model, int index) {
    return index >= 0 && index < clnet_model_parameter_count(model)
               ? model->parameters.items[index].name
               : NULL;
}

static cn_parameter *find(const clnet_model *model, const char *name) {
    for (int i = 0; name && i < clnet_model_parameter_count(model); i++)
        if (strcmp(model->parameters.items[i].name, name) == 0)
            return &model->parameters.items[i];
    return NULL;
}

int clnet_model_parameter_shape(const clnet_model *model, const char *name,
                                int64_t shape[CLNET_MAX_RANK]) {
    const cn_parameter *parameter = find(model, name);
    if (parameter && shape)
        memcpy(shape, parameter->shape.dims, (size_t)parameter->shape.rank * sizeof *shape);
    return parameter ? parameter->shape.rank : -1;
}

static clnet_status find_for_copy(const clnet_model *model, const char *name, const float *values,
                                  size_t count, cn_parameter **parameter) {
    CN_TRY(clnet_model_status(model));
    *parameter = find(model, name);
    if (!*parameter) {
        cn_suggestion suggestion = {.given = name ? name : ""};
        CN_EACH (known, model->parameters)
            cn_suggestion_consider(&suggestion, known->name);
        return CN_FAIL(CLNET_ERROR_INPUT, "the model has no parameter \"%s\"%s", suggestion.given,
                       cn_suggestion_phrase(&suggestion).text);
    }
    const cn_shape *shape = &(*parameter)->shape;
    if (!values || count != (size_t)cn_shape_elements(shape))
        return CN_FAIL(CLNET_ERROR_INPUT, "\"%s\" has the shape %s, but %zu values were given",
                       name, cn_shape_phrase(shape).text, values ? count : 0);
    return CLNET_OK;
}

int64_t cn_first_not_finite(const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return i;
    return -1;
}

static clnet_status allocate_values(const cn_parameter *parameter, float **values) {
    *values = calloc((size_t)cn_shape_elements(&parameter->shape), sizeof **values);
    return *values ? CLNET_OK : CN_OUT_OF_MEMORY();
}

clnet_status clnet_model_write(clnet_model *model, const char *name, const float *values,
                               size_t count) {
    cn_parameter *parameter = NULL;
    CN_TRY(find_for_copy(model, name, values, count, &parameter));
    int64_t bad = cn_first_not_finite(values, (int64_t)count);
    if (bad >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "\"%s\": element %" PRId64 " is not finite", name, bad);
    if (!parameter->values)
        CN_TRY(allocate_values(parameter, &parameter->values));
    memcpy(parameter->values, values, count * sizeof *values);
    return CLNET_OK;
}

clnet_status cn_parameter_check_set(const cn_parameter *parameter) {
    if (parameter->values)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "\"%s\" has no values yet; train the model or load weights",
                   parameter->name);
}

clnet_status clnet_model_read(const clnet_model *model, const char *name, float *values,
                              size_t count) {
    cn_parameter *parameter = NULL;
    CN_TRY(find_for_copy(model, name, values, count, &parameter));
    CN_TRY(cn_parameter_check_set(parameter));
    memcpy(values, parameter->values, count * sizeof *values);
    return CLNET_OK;
}

clnet_status cn_weights_create(const clnet_model *model, cn_weights *weights) {
    *weights = (cn_weights){calloc((size_t)model->parameters.count + 1, sizeof(float *)), 0};
    if (!weights->values)
        return CN_OUT_OF_MEMORY();
    for (; weights->count < model->parameters.count; weights->count++)
        CN_TRY(allocate_values(&model->parameters.items[weights->count],
                               &weights->values[weights->count]));
    return CLNET_OK;
}

void cn_weights_swap(cn_weights *weights, clnet_model *model) {
    for (int i = 0; i < weights->count; i++) {
        float *old = model->parameters.items[i].values;
        model->parameters.items[i].values = weights->values[i];
        weights->values[i] = old;
    }
}

void cn_weights_free(cn_weights *weights) {
    for (int i = 0; i < weights->count; i++)
        free(weights->values[i]);
    free(weights->values);
    *weights = (cn_weights){0};
}
