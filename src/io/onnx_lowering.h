// What an operator's lowering works with. Like the graph's builders, these keep the first error in
// the graph and then return harmless values, so a lowering needs no check on each line.
#ifndef CN_IO_ONNX_LOWERING_H
#define CN_IO_ONNX_LOWERING_H

#include "io/onnx_known.h"
#include "io/onnx_model.h"
#include "transform/arithmetic.h"

#include <inttypes.h>

struct cn_onnx_lowering {
    const cn_onnx *model;
    clnet_graph *graph;
    cn_onnx_mode mode;
    const cn_onnx_node *node;
    int result;          // the element type of the node's first output
    clnet_value *values; // by tensor
    int *elements;
    clnet_value *updates;
    cn_known known;
    bool has_warned;
};

typedef struct {
    const int64_t *items; // NULL if there is no such attribute or input
    int count;
} cn_onnx_integers;

// ---- Inputs and outputs

bool cn_onnx_has_input(const cn_onnx_lowering *self, int input);

// CLNET_NO_VALUE for one that is left out.
clnet_value cn_onnx_input(cn_onnx_lowering *self, int input);
cn_shape cn_onnx_input_shape(cn_onnx_lowering *self, int input);
int cn_onnx_input_element(const cn_onnx_lowering *self, int input);

// An input that holds one number, as a scalar.
clnet_value cn_onnx_scalar_input(cn_onnx_lowering *self, int input);

// The elements of x, which must be known while building. NULL after a failure.
const void *cn_onnx_known(cn_onnx_lowering *self, clnet_value x);

// The one number in a key input.
double cn_onnx_known_number(cn_onnx_lowering *self, int input);

bool cn_onnx_wants(const cn_onnx_lowering *self, int output);

// Sets an output, if the node has it. The first is set by returning it.
void cn_onnx_give(cn_onnx_lowering *self, int output, clnet_value x, int element);

// Borrows the array's data.
clnet_value cn_onnx_add_array(clnet_graph *graph, const cn_onnx_array *array);

// ---- Attributes

bool cn_onnx_has(const cn_onnx_lowering *self, const char *name);

// Fails the graph unless the node has the attribute.
bool cn_onnx_require(cn_onnx_lowering *self, const char *name);

int64_t cn_onnx_integer(cn_onnx_lowering *self, const char *name, int64_t usual);
double cn_onnx_real(cn_onnx_lowering *self, const char *name, double usual);
cn_phrase cn_onnx_string(cn_onnx_lowering *self, const char *name, const char *usual);

// Which of `choices` a text names. The first is the default.
int cn_onnx_choice(cn_onnx_lowering *self, const char *name, const char *const *choices, int count);

// Later opsets turned many attributes into key inputs. This reads whichever the node has.
cn_onnx_integers cn_onnx_list(cn_onnx_lowering *self, const char *name, int input);

// ---- Axes and shapes

// The positive form of an axis of `rank`, or 0 after a failure.
int cn_onnx_axis(cn_onnx_lowering *self, int64_t axis, int rank);

// A bit for each axis.
unsigned cn_onnx_axes(cn_onnx_lowering *self, cn_onnx_integers axes, int rank);

// Bits for the axes from `first` on.
static inline unsigned cn_onnx_axes_from(int first, int rank) {
    return ((1U << rank) - 1) & ~((1U << first) - 1);
}

// The product of the sizes from `first` up to `end`.
int64_t cn_onnx_span(const cn_shape *shape, int first, int end);

// Shows a vector along one axis of `rank`.
clnet_value cn_onnx_along(clnet_graph *graph, clnet_value vector, int axis, int rank);

// ---- Formulas that several operators use

clnet_value cn_onnx_quotient(clnet_graph *graph, clnet_value a, clnet_value b);
clnet_value cn_onnx_mean(clnet_graph *graph, clnet_value x, unsigned axes);

// ---- The operators, by file

typedef clnet_value cn_onnx_rule(cn_onnx_lowering *self);

// onnx_maps.c
cn_onnx_rule cn_onnx_unary, cn_onnx_binary, cn_onnx_greater, cn_onnx_div, cn_onnx_mod, cn_onnx_pow,
    cn_onnx_variadic, cn_onnx_mean_of_inputs, cn_onnx_reciprocal, cn_onnx_where, cn_onnx_cast,
    cn_onnx_clip, cn_onnx_relu, cn_onnx_leaky_relu, cn_onnx_prelu, cn_onnx_elu, cn_onnx_selu,
    cn_onnx_gelu, cn_onnx_hard_sigmoid, cn_onnx_hard_swish, cn_onnx_softplus;

// onnx_shapes.c
cn_onnx_rule cn_onnx_identity, cn_onnx_constant, cn_onnx_constant_of_shape, cn_onnx_shape,
    cn_onnx_size, cn_onnx_range, cn_onnx_reshape, cn_onnx_flatten, cn_onnx_squeeze,
    cn_onnx_unsqueeze, cn_onnx_transpose, cn_onnx_expand, cn_onnx_tile;

// onnx_parts.c
cn_onnx_rule cn_onnx_concat, cn_onnx_split, cn_onnx_slice, cn_onnx_pad, cn_onnx_gather,
    cn_onnx_gather_elements;

// onnx_reductions.c
cn_onnx_rule cn_onnx_reduce, cn_onnx_global_pool, cn_onnx_arg_extreme, cn_onnx_softmax,
    cn_onnx_log_softmax, cn_onnx_matmul, cn_onnx_gemm;

// Variants of cn_onnx_reduce, besides those of clnet_reduction.
enum { CN_ONNX_MEAN = CLNET_REDUCE_MIN + 1, CN_ONNX_L2, CN_ONNX_LOG_SUM_EXP };

// onnx_windows.c
cn_onnx_rule cn_onnx_conv, cn_onnx_conv_transpose, cn_onnx_max_pool, cn_onnx_average_pool;

// onnx_norms.c
cn_onnx_rule cn_onnx_batch_norm, cn_onnx_layer_norm, cn_onnx_lrn, cn_onnx_dropout;

// The inputs of BatchNormalization.
enum { CN_ONNX_NORM_SCALE = 1, CN_ONNX_NORM_BIAS, CN_ONNX_NORM_MEAN, CN_ONNX_NORM_VARIANCE };

#endif
