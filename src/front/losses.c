#include "front/losses.h"

#include "front/model.h"
#include "transform/arithmetic.h"

enum {
    ALONG_ROWS = 1 << 1,
    // Up to here, an exp for every pair of classes costs less than two more stages, unless
    // they are a strand's, which cost no launch.
    MOST_PAIRED_CLASSES = 16,
};

static int64_t width_of(clnet_graph *g, clnet_value rows) {
    return cn_shape_of(g, rows).dims[1];
}

static bool are_class_numbers(clnet_graph *g, clnet_value outputs, clnet_value targets) {
    return width_of(g, targets) != width_of(g, outputs);
}

static clnet_value target_rows(clnet_graph *g, clnet_value outputs, clnet_value targets) {
    if (!are_class_numbers(g, outputs, targets))
        return targets;
    return clnet_cast(g, cn_binary(g, CN_EQUAL, clnet_iota(g, width_of(g, outputs)), targets),
                      CLNET_F32);
}

static clnet_value row_sums(clnet_graph *g, clnet_value rows) {
    return cn_reduce(g, CLNET_REDUCE_SUM, rows, ALONG_ROWS);
}

// Softmax is the same for these, and their exp cannot overflow.
static clnet_value below_row_maximum(clnet_graph *g, clnet_value rows) {
    clnet_value maximum = cn_reduce(g, CLNET_REDUCE_MAX, rows, ALONG_ROWS);
    return cn_subtract(g, rows, cn_unary(g, CN_DETACH, maximum));
}

static clnet_value plain_softmax(clnet_graph *g, clnet_value rows) {
    clnet_value powers = cn_unary(g, CN_EXP, below_row_maximum(g, rows));
    return cn_divide(g, powers, row_sums(g, powers));
}

static clnet_value softmax(clnet_graph *g, clnet_value rows) {
    if (width_of(g, rows) > MOST_PAIRED_CLASSES || g->in_strands)
        return plain_softmax(g, rows);
    // p[j] = 1 / sum over k of exp(x[k] - x[j]). An overflow gives 0, which is right.
    clnet_value others = cn_unsqueeze(g, rows, 2);
    clnet_value gaps = cn_subtract(g, others, cn_unsqueeze(g, rows, 1));
    clnet_value sums = cn_reshape(g, row_sums(g, cn_unary(g, CN_EXP, gaps)), cn_shape_of(g, rows));
    return cn_divide(g, clnet_scalar(g, 1), sums);
}

clnet_value cn_restore_softmax(clnet_graph *graph, const clnet_model *model, clnet_value outputs) {
    return model->ends_in_softmax ? plain_softmax(graph, outputs) : outputs;
}

clnet_value cn_outputs_for_loss(clnet_graph *graph, const clnet_model *model, clnet_loss loss,
                                clnet_value outputs) {
    return loss == CLNET_LOSS_SQUARED_ERROR ? cn_restore_softmax(graph, model, outputs) : outputs;
}

clnet_value cn_example_losses(clnet_graph *graph, clnet_loss loss, clnet_value outputs,
                              clnet_value targets) {
    clnet_graph *g = graph;
    clnet_value wanted = target_rows(g, outputs, targets);
    if (loss == CLNET_LOSS_SQUARED_ERROR) {
        clnet_value squares = cn_with_number(g, CN_POW, cn_subtract(g, outputs, wanted), 2);
        return cn_with_number(g, CN_DIV, row_sums(g, squares), (double)width_of(g, outputs));
    }
    clnet_value shifted = below_row_maximum(g, outputs);
    clnet_value normaliser = cn_unary(g, CN_LOG, row_sums(g, cn_unary(g, CN_EXP, shifted)));
    return cn_subtract(g, normaliser, row_sums(g, cn_multiply(g, wanted, shifted)));
}

clnet_value cn_mean_loss_gradient(clnet_graph *graph, clnet_loss loss, clnet_value outputs,
                                  clnet_value targets) {
    bool squared = loss == CLNET_LOSS_SQUARED_ERROR;
    double examples = (double)cn_shape_of(graph, outputs).dims[0];
    double factor = squared ? 2 / (double)width_of(graph, outputs) : 1;
    clnet_value wanted = target_rows(graph, outputs, targets);
    clnet_value errors = cn_subtract(graph, squared ? outputs : softmax(graph, outputs), wanted);
    return cn_with_number(graph, CN_MUL, errors, factor / examples);
}

clnet_value cn_first_largest(clnet_graph *g, clnet_value rows) {
    int64_t width = width_of(g, rows);
    clnet_value is_largest =
        cn_binary(g, CN_EQUAL, rows, cn_reduce(g, CLNET_REDUCE_MAX, rows, ALONG_ROWS));
    clnet_value places = clnet_iota(g, width);
    places = cn_select(g, is_largest, places, clnet_scalar(g, (double)width));
    return cn_reduce(g, CLNET_REDUCE_MIN, places, ALONG_ROWS);
}

clnet_value cn_examples_correct(clnet_graph *graph, clnet_value outputs, clnet_value targets) {
    clnet_value wanted =
        are_class_numbers(graph, outputs, targets) ? targets : cn_first_largest(graph, targets);
    return cn_binary(graph, CN_EQUAL, cn_first_largest(graph, outputs), wanted);
}
