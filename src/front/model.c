// A model's life and builders.
#include "front/model.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LAYER_NAME = 100 };

static const char *const activation_names[] = {
    [CLNET_RELU] = "relu",         [CLNET_TANH] = "tanh", [CLNET_SIGMOID] = "sigmoid",
    [CLNET_SOFTPLUS] = "softplus", [CLNET_GELU] = "gelu",
};

static const char *const loss_names[] = {
    [CLNET_LOSS_CROSS_ENTROPY] = "cross_entropy", [CLNET_LOSS_SQUARED_ERROR] = "squared_error"};

clnet_status clnet_activation_from_name(const char *name, clnet_activation *activation) {
    int choice = 0;
    CN_TRY(
        cn_find_choice("activation", name, activation_names, CN_COUNT(activation_names), &choice));
    if (activation)
        *activation = (clnet_activation)choice;
    return CLNET_OK;
}

clnet_status clnet_loss_from_name(const char *name, clnet_loss *loss) {
    int choice = 0;
    CN_TRY(cn_find_choice("loss", name, loss_names, CN_COUNT(loss_names), &choice));
    if (loss)
        *loss = (clnet_loss)choice;
    return CLNET_OK;
}

clnet_model *clnet_model_create(void) {
    clnet_model *model = calloc(1, sizeof *model);
    if (!model)
        (void)CN_OUT_OF_MEMORY();
    return model;
}

void clnet_model_destroy(clnet_model *model) {
    if (!model)
        return;
    CN_EACH (parameter, model->parameters)
        free(parameter->values);
    cn_arena_free(&model->arena);
    free(model);
}

clnet_status clnet_model_status(const clnet_model *model) {
    if (!model)
        return CN_FAIL(CLNET_ERROR_INPUT, "the model is NULL");
    return cn_first_error_raise(&model->error);
}

static bool is_sound(const clnet_model *model) {
    return model && model->error.status == CLNET_OK;
}

static void keep(clnet_model *model, clnet_status status) {
    cn_first_error_keep(&model->error, status);
}

static clnet_status set_input(clnet_model *model, int rank, const int64_t *shape) {
    if (model->layers.count > 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "set the input's shape before adding any layer");
    if (rank < 0 || rank >= CLNET_MAX_RANK || (rank > 0 && !shape))
        return CN_FAIL(CLNET_ERROR_INPUT, "the input needs a shape of 0 to %d axes",
                       CLNET_MAX_RANK - 1);
    model->input = (cn_shape){.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 1)
            return CN_FAIL(CLNET_ERROR_INPUT, "axis %d of the input cannot have the size %" PRId64,
                           axis, shape[axis]);
        model->input.dims[axis] = shape[axis];
    }
    model->has_input = true;
    model->outputs = cn_shape_elements(&model->input);
    return CLNET_OK;
}

void clnet_model_set_input(clnet_model *model, int rank, const int64_t *shape) {
    if (is_sound(model))
        keep(model, set_input(model, rank, shape));
}

void clnet_model_set_scale(clnet_model *model, double scale) {
    if (!is_sound(model))
        return;
    model->scale = scale;
    if (!isfinite(scale) || scale == 0)
        keep(model, CN_FAIL(CLNET_ERROR_INPUT, "the scale must be finite and not 0"));
}

void clnet_model_set_loss(clnet_model *model, clnet_loss loss) {
    if (!is_sound(model))
        return;
    model->loss = loss;
    if ((unsigned)loss >= CN_COUNT(loss_names))
        keep(model, CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_loss", (int)loss));
}

static clnet_status add_layer(clnet_model *model, cn_layer layer) {
    if (!model->has_input)
        return CN_FAIL(CLNET_ERROR_INPUT, "set the input's shape before adding any layer");
    return layer.name ? CN_PUSH(&model->arena, model->layers, layer) : CLNET_ERROR_MEMORY;
}

static clnet_status add_parameter(clnet_model *model, const char *layer, const char *role,
                                  cn_shape shape) {
    cn_parameter parameter = {.name = cn_arena_format(&model->arena, "%s.%s", layer, role),
                              .shape = shape,
                              .bound = 1 / sqrt((double)model->outputs)};
    if (!parameter.name)
        return CLNET_ERROR_MEMORY;
    if (clnet_model_parameter_shape(model, parameter.name, NULL) >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "there is already a layer named \"%s\"", layer);
    if (cn_shape_elements(&shape) == CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INPUT, "\"%s\" of shape %s is too large for any device",
                       parameter.name, cn_shape_phrase(&shape).text);
    return CN_PUSH(&model->arena, model->parameters, parameter);
}

static clnet_status add_dense(clnet_model *model, const char *name, int64_t outputs) {
    int number = 1;
    CN_EACH (layer, model->layers)
        number += layer->kind == CN_LAYER_DENSE;
    cn_phrase usual = cn_phrase_of("dense%d", number);
    name = name ? name : usual.text;
    // Parameters become members of a zip archive, under these names.
    if (!*name || strlen(name) > LONGEST_LAYER_NAME || strpbrk(name, "/\\"))
        return CN_FAIL(CLNET_ERROR_INPUT, "a layer's name has 1 to %d characters and no slash",
                       LONGEST_LAYER_NAME);
    if (outputs < 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "layer \"%s\" needs at least 1 output, not %" PRId64,
                       name, outputs);
    CN_TRY(add_layer(model, (cn_layer){CN_LAYER_DENSE, cn_arena_string(&model->arena, name),
                                       model->parameters.count}));
    CN_TRY(add_parameter(model, name, "weight", CN_SHAPE(model->outputs, outputs)));
    CN_TRY(add_parameter(model, name, "bias", CN_SHAPE(outputs)));
    model->outputs = outputs;
    return CLNET_OK;
}

void clnet_model_add_dense(clnet_model *model, const char *name, int64_t outputs) {
    if (is_sound(model))
        keep(model, add_dense(model, name, outputs));
}

void clnet_model_add_activation(clnet_model *model, clnet_activation activation) {
    if (!is_sound(model))
        return;
    if ((unsigned)activation >= CN_COUNT(activation_names))
        keep(model, CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_activation", (int)activation));
    else
        keep(model,
             add_layer(model, (cn_layer){CN_LAYER_ACTIVATION, activation_names[activation], 0}));
}
