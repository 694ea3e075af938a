// A model's life and settings.
#include "front/layer.h"
#include "front/network.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char *const loss_names[] = {
    [CLNET_LOSS_CROSS_ENTROPY] = "cross_entropy", [CLNET_LOSS_SQUARED_ERROR] = "squared_error"};

const char *cn_loss_name(clnet_loss loss) {
    return loss_names[loss];
}

clnet_status cn_loss_check(clnet_loss loss) {
    if ((unsigned)loss >= CN_COUNT(loss_names))
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_loss", (int)loss);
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
    if (model)
        model->neurons = clnet_network_create();
    if (model && model->neurons)
        return model;
    free(model);
    (void)CN_OUT_OF_MEMORY();
    return NULL;
}

void clnet_model_destroy(clnet_model *model) {
    if (!model)
        return;
    CN_EACH (parameter, model->parameters)
        free(parameter->values);
    if (model->imported.source)
        model->imported.destroy(model->imported.source);
    clnet_network_destroy(model->neurons);
    cn_arena_free(&model->arena);
    free(model);
}

clnet_status clnet_model_status(const clnet_model *model) {
    if (!model)
        return CN_FAIL(CLNET_ERROR_INPUT, "the model is NULL");
    return cn_first_error_raise(&model->error);
}

int64_t clnet_model_output_elements(const clnet_model *model) {
    return model ? model->outputs : 0;
}

const char *clnet_model_class_name(const clnet_model *model, int index) {
    return model ? cn_legend_class(&model->legend, index) : NULL;
}

static void keep(clnet_model *model, clnet_status status) {
    cn_first_error_keep(&model->error, status);
}

static clnet_status set_input(clnet_model *model, int rank, const int64_t *shape) {
    if (model->imported.source)
        return CN_FAIL(CLNET_ERROR_INPUT, "the input of an imported model cannot be changed");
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
    if (cn_shape_elements(&model->input) == CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INPUT, "an input of shape %s is too large for any device",
                       cn_shape_phrase(&model->input).text);
    model->has_input = true;
    model->outputs = cn_shape_elements(&model->input);
    return CLNET_OK;
}

void clnet_model_set_input(clnet_model *model, int rank, const int64_t *shape) {
    if (cn_model_is_sound(model))
        keep(model, set_input(model, rank, shape));
}

void clnet_model_set_scale(clnet_model *model, double scale) {
    if (!cn_model_is_sound(model))
        return;
    model->scale = scale;
    if (!isfinite(scale) || scale == 0)
        keep(model, CN_FAIL(CLNET_ERROR_INPUT, "the scale must be finite and not 0"));
}

void clnet_model_set_loss(clnet_model *model, clnet_loss loss) {
    if (!cn_model_is_sound(model))
        return;
    model->loss = loss;
    keep(model, cn_loss_check(loss));
}

// ---- Neurons

bool cn_model_has_neurons(const clnet_model *model) {
    CN_EACH (layer, model->layers)
        if (layer->kind->has_neurons)
            return true;
    return false;
}

clnet_status cn_model_check_neuron_types(clnet_model *model) {
    // A network with no parts would be refused for that.
    if (model->neurons->nodes.count == 0)
        clnet_network_add_node(model->neurons, &(clnet_node){sizeof(clnet_node), .name = "none"});
    return clnet_network_check(model->neurons);
}

// A layer of neurons is tuned as it is added.
static bool may_change_neurons(clnet_model *model, const char *what) {
    if (cn_model_is_sound(model) && cn_model_has_neurons(model))
        keep(model, CN_FAIL(CLNET_ERROR_INPUT, "%s before adding any layer of neurons", what));
    return cn_model_is_sound(model);
}

void clnet_model_set_dt(clnet_model *model, double dt) {
    if (!may_change_neurons(model, "set dt"))
        return;
    clnet_network_set_dt(model->neurons, dt);
    keep(model, cn_network_status(model->neurons));
}

void clnet_model_add_neuron_type(clnet_model *model, const clnet_neuron_type *type) {
    if (!may_change_neurons(model, "add neuron types"))
        return;
    clnet_network_add_neuron_type(model->neurons, type);
    keep(model, cn_model_check_neuron_types(model));
}

void clnet_model_set_output_synapse(clnet_model *model, double tau) {
    if (!cn_model_is_sound(model))
        return;
    model->output_synapse = tau;
    if (!isfinite(tau) || tau <= 0)
        keep(model, CN_FAIL(CLNET_ERROR_INPUT, "the output synapse must be positive, not %g", tau));
}
