// Normalizations and dropout, two of which work differently in training.
#include "io/onnx_lowering.h"

#include "base/warning.h"

static bool is_training(cn_onnx_lowering *self, bool file_says_so) {
    if (self->mode != CN_ONNX_AS_WRITTEN)
        return self->mode == CN_ONNX_TRAINING;
    if (file_says_so && !self->has_warned)
        cn_warn("%s was exported in training mode, so dropout drops and batch norm uses each "
                "batch's own statistics",
                self->model->path);
    self->has_warned = self->has_warned || file_says_so;
    return file_says_so;
}

static clnet_value inverse_deviation(cn_onnx_lowering *self, clnet_value variance) {
    clnet_graph *g = self->graph;
    variance = cn_with_number(g, CN_ADD, variance, cn_onnx_real(self, "epsilon", 1e-5F));
    return cn_divide(g, clnet_scalar(g, 1), cn_unary(g, CN_SQRT, variance));
}

// From the centred values, since the mean of the squares less the square of the mean cancels.
static clnet_value variance_of(clnet_graph *g, clnet_value x, unsigned axes) {
    clnet_value centred = cn_subtract(g, x, cn_onnx_mean(g, x, axes));
    return cn_onnx_mean(g, cn_multiply(g, centred, centred), axes);
}

// ---- Batch norm

// An input of the node, in `shape`, which broadcasts against x.
static clnet_value per_channel(cn_onnx_lowering *self, int input, cn_shape shape) {
    cn_shape given = cn_onnx_input_shape(self, input);
    if (cn_shape_elements(&given) != cn_shape_elements(&shape))
        return cn_graph_fail(self->graph, "its input %d has the shape %s for %" PRId64 " channels",
                             input, cn_shape_phrase(&given).text, cn_shape_elements(&shape));
    clnet_type type = cn_onnx_element_of(self->result)->type;
    return cn_reshape(self->graph, clnet_cast(self->graph, cn_onnx_input(self, input), type),
                      shape);
}

// A layer that is used twice moves its statistics twice.
static void move_statistic(cn_onnx_lowering *self, int input, clnet_value found) {
    clnet_graph *g = self->graph;
    clnet_value *update = self->updates ? &self->updates[self->node->inputs[input]] : NULL;
    clnet_value old = update && *update ? *update : cn_onnx_input(self, input);
    double momentum = cn_onnx_real(self, "momentum", 0.9F);
    found = cn_reshape(g, found, cn_shape_of(g, old));
    clnet_value next = cn_add(g, cn_with_number(g, CN_MUL, old, momentum),
                              cn_with_number(g, CN_MUL, found, 1 - momentum));
    if (update)
        *update = next;
    int element = cn_onnx_input_element(self, input);
    int output = input - CN_ONNX_NORM_MEAN + 1;
    cn_onnx_give(self, output, next, element);
    cn_onnx_give(self, output + 2, found, element);
}

clnet_value cn_onnx_batch_norm(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    clnet_value x = cn_onnx_input(self, 0);
    cn_shape shape = cn_shape_of(g, x);
    unsigned axes =
        cn_onnx_integer(self, "spatial", 1) ? cn_onnx_axes_from(0, shape.rank) & ~2U : 1;
    double terms = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (axes >> axis & 1) {
            terms *= (double)shape.dims[axis];
            shape.dims[axis] = 1;
        }
    }
    clnet_value mean = per_channel(self, CN_ONNX_NORM_MEAN, shape);
    clnet_value variance = per_channel(self, CN_ONNX_NORM_VARIANCE, shape);
    bool file_says_so = self->model->opset >= 14 ? cn_onnx_integer(self, "training_mode", 0)
                                                 : cn_onnx_wants(self, 1);
    bool is_learning = self->mode == CN_ONNX_TRAINING;
    // One value has no spread, and a last batch of one example should not end a run.
    bool cannot_learn = is_learning && (terms == 1 || !self->node->keeps_statistics);
    if (is_training(self, file_says_so) && !cannot_learn) {
        mean = cn_onnx_mean(g, x, axes);
        variance = variance_of(g, x, axes);
        // PyTorch keeps the unbiased variance, and ONNX the biased one.
        move_statistic(self, CN_ONNX_NORM_MEAN, mean);
        move_statistic(self, CN_ONNX_NORM_VARIANCE,
                       cn_with_number(g, CN_MUL, variance, is_learning ? terms / (terms - 1) : 1));
    } else {
        for (int output = 1; output <= 4; output++) {
            int input = CN_ONNX_NORM_MEAN + (output - 1) % 2;
            cn_onnx_give(self, output, cn_onnx_input(self, input),
                         cn_onnx_input_element(self, input));
        }
    }
    clnet_value scale = cn_multiply(g, per_channel(self, CN_ONNX_NORM_SCALE, shape),
                                    inverse_deviation(self, variance));
    return cn_add(g, cn_multiply(g, cn_subtract(g, x, mean), scale),
                  per_channel(self, CN_ONNX_NORM_BIAS, shape));
}

// ---- The others

clnet_value cn_onnx_layer_norm(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    clnet_value x = cn_onnx_input(self, 0);
    cn_shape shape = cn_shape_of(g, x);
    int axis = cn_onnx_axis(self, cn_onnx_integer(self, "axis", -1), shape.rank);
    unsigned axes = cn_onnx_axes_from(axis, shape.rank);
    int64_t stash = cn_onnx_integer(self, "stash_type", CN_ONNX_TYPE(FLOAT));
    if (!cn_graph_keep(g, cn_onnx_check_element(stash)))
        return CLNET_NO_VALUE;
    clnet_value mean = cn_onnx_mean(g, x, axes);
    clnet_value inverse = inverse_deviation(self, variance_of(g, x, axes));
    cn_onnx_give(self, 1, mean, (int)stash);
    cn_onnx_give(self, 2, inverse, (int)stash);
    clnet_value y =
        cn_multiply(g, cn_multiply(g, cn_subtract(g, x, mean), inverse), cn_onnx_input(self, 1));
    return cn_broadcast(g, cn_onnx_has_input(self, 2) ? cn_add(g, y, cn_onnx_input(self, 2)) : y,
                        shape);
}

// Each channel of a window is a term of its own in the graph.
enum { MOST_LOCAL_CHANNELS = 4096 };

clnet_value cn_onnx_lrn(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    clnet_value x = cn_onnx_input(self, 0);
    int64_t channels = cn_shape_of(g, x).dims[cn_onnx_axis(self, 1, cn_shape_of(g, x).rank)];
    int64_t size = cn_onnx_integer(self, "size", 0);
    if (size < 1 || size > MOST_LOCAL_CHANNELS)
        return cn_graph_fail(g, "it needs a size from 1 to %d", MOST_LOCAL_CHANNELS);
    clnet_value squares = cn_pad(g, cn_multiply(g, x, x), 1, (size - 1) / 2, size / 2, 0);
    clnet_value base = clnet_scalar(g, 0);
    for (int64_t shift = 0; shift < size; shift++)
        base = cn_add(g, base, clnet_slice(g, squares, 1, shift, channels, 1));
    base = cn_with_number(g, CN_MUL, base, cn_onnx_real(self, "alpha", 1e-4F) / (double)size);
    base = cn_with_number(g, CN_ADD, base, cn_onnx_real(self, "bias", 1));
    return cn_multiply(g, x, cn_with_number(g, CN_POW, base, -cn_onnx_real(self, "beta", 0.75)));
}

clnet_value cn_onnx_dropout(cn_onnx_lowering *self) {
    clnet_graph *g = self->graph;
    clnet_value x = cn_onnx_input(self, 0);
    cn_shape shape = cn_shape_of(g, x);
    double ratio = cn_onnx_has_input(self, 1) ? cn_onnx_known_number(self, 1)
                                              : cn_onnx_real(self, "ratio", 0.5);
    bool file_says_so = cn_onnx_has_input(self, 2) && cn_onnx_known_number(self, 2) != 0;
    clnet_value kept = cn_filled(g, CLNET_BOOL, shape, 1);
    if (ratio != 0 && is_training(self, file_says_so)) {
        if (!(ratio > 0 && ratio < 1))
            return cn_graph_fail(g, "the ratio must be at least 0 and below 1, not %g", ratio);
        clnet_value draws = clnet_random(g, CLNET_UNIFORM, shape.rank, shape.dims);
        kept = cn_binary(g, CN_LESS_EQUAL, clnet_scalar(g, ratio), draws);
        x = cn_only_where(g, kept, cn_with_number(g, CN_MUL, x, 1 / (1 - ratio)));
    }
    cn_onnx_give(self, 1, kept, self->model->opset >= 10 ? CN_ONNX_TYPE(BOOL) : self->result);
    return x;
}
