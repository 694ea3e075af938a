// A graph describes one step: values computed from inputs, constants and state.
//
// Builders return a value id. After a mistake they return CLNET_NO_VALUE, and the graph keeps its
// first error, which clnet_graph_status and clnet_session_create return. Arrays are row-major and
// are copied, as are names. Negative axes count from the end. One thread builds a graph at a time.
#ifndef CLNET_GRAPH_H
#define CLNET_GRAPH_H

#include <clnet/status.h>

#define CLNET_MAX_RANK 8
#define CLNET_MAX_WINDOW_RANK 3
#define CLNET_NO_VALUE 0
#define CLNET_MAIN_ROUTINE 0

typedef struct clnet_graph clnet_graph;
typedef int32_t clnet_value; // an id within one graph

typedef enum clnet_type {
    CLNET_F32 = 0,
    CLNET_F64 = 1, // needs a device with double precision
    CLNET_I32 = 2,
    CLNET_I64 = 3,
    CLNET_U8 = 4,
    CLNET_BOOL = 5, // one byte, 0 or 1
} clnet_type;

typedef enum clnet_reduction {
    CLNET_REDUCE_SUM = 0,
    CLNET_REDUCE_PRODUCT = 1,
    CLNET_REDUCE_MAX = 2,
    CLNET_REDUCE_MIN = 3,
} clnet_reduction;

typedef enum clnet_distribution {
    CLNET_UNIFORM = 0, // in [0, 1)
    CLNET_NORMAL = 1,  // mean 0, deviation 1
} clnet_distribution;

typedef enum clnet_pooling {
    CLNET_POOL_MAX = 0,  // the gradient goes to the first of equal elements
    CLNET_POOL_MEAN = 1, // of the elements that are not padding
    CLNET_POOL_SUM = 2,
} clnet_pooling;

// How a window slides over the one to three axes that follow [examples, channels].
typedef struct clnet_window {
    size_t size;
    int64_t extent[CLNET_MAX_WINDOW_RANK];     // of a pool; a convolution's is that of its weights
    int64_t stride[CLNET_MAX_WINDOW_RANK];     // default 1
    int64_t dilation[CLNET_MAX_WINDOW_RANK];   // default 1
    int64_t pad_before[CLNET_MAX_WINDOW_RANK]; // negative padding crops
    int64_t pad_after[CLNET_MAX_WINDOW_RANK];
    int64_t groups; // of a convolution's channels; default 1
} clnet_window;

// A name that an expression may use.
typedef struct clnet_binding {
    const char *name;
    clnet_value value;
} clnet_binding;

// NULL when out of memory. Every other function takes that as a failed graph.
CLNET_API clnet_graph *clnet_graph_create(void);
CLNET_API void clnet_graph_destroy(clnet_graph *graph);

// The graph's first error, which also becomes this thread's last error.
CLNET_API clnet_status clnet_graph_status(const clnet_graph *graph);

// Runs `count` independent copies in the same launches; copy r draws as seed + r would.
// Call it before adding any value.
CLNET_API void clnet_graph_set_replicas(clnet_graph *graph, int64_t count);

// Names the values added from now on, in plans and errors.
CLNET_API void clnet_label(clnet_graph *graph, const char *label);

// ---- Sources

// Set by clnet_session_write, and zero until then.
CLNET_API clnet_value clnet_input(clnet_graph *graph, const char *name, clnet_type type, int rank,
                                  const int64_t *shape);

// One array that all replicas share. NULL data means zeros.
CLNET_API clnet_value clnet_constant(clnet_graph *graph, clnet_type type, int rank,
                                     const int64_t *shape, const void *data);

// One array for each replica: `data` has a leading replica axis, which `shape` leaves out.
CLNET_API clnet_value clnet_replica_constant(clnet_graph *graph, clnet_type type, int rank,
                                             const int64_t *shape, const void *data);

// A number that takes the type of whatever it is combined with, and is f32 on its own.
CLNET_API clnet_value clnet_scalar(clnet_graph *graph, double value);

// A value that lasts from step to step. NULL `initial` means zeros.
CLNET_API clnet_value clnet_state(clnet_graph *graph, const char *name, clnet_type type, int rank,
                                  const int64_t *shape, const void *initial);

// A state that starts as `initial`, which must not depend on any input, state or the step.
CLNET_API clnet_value clnet_state_from(clnet_graph *graph, const char *name, clnet_value initial);

// The number of steps that the running routine has already run, as an i64 scalar.
CLNET_API clnet_value clnet_step(clnet_graph *graph);

// 0, 1, ..., count - 1, as i32.
CLNET_API clnet_value clnet_iota(clnet_graph *graph, int64_t count);

// f32 draws, fresh at each step.
CLNET_API clnet_value clnet_random(clnet_graph *graph, clnet_distribution distribution, int rank,
                                   const int64_t *shape);

// f32 draws made once, and the same at every step.
CLNET_API clnet_value clnet_random_once(clnet_graph *graph, clnet_distribution distribution,
                                        int rank, const int64_t *shape);

// ---- Views, which cost no copy

// `count` elements along `axis`, from `start`, `stride` apart. A negative stride runs backwards.
CLNET_API clnet_value clnet_slice(clnet_graph *graph, clnet_value x, int axis, int64_t start,
                                  int64_t count, int64_t stride);

// Axis i of the result is axis order[i] of x. NULL reverses the axes.
CLNET_API clnet_value clnet_transpose(clnet_graph *graph, clnet_value x, const int *order);

CLNET_API clnet_value clnet_broadcast(clnet_graph *graph, clnet_value x, int rank,
                                      const int64_t *shape);
CLNET_API clnet_value clnet_reshape(clnet_graph *graph, clnet_value x, int rank,
                                    const int64_t *shape);
CLNET_API clnet_value clnet_concat(clnet_graph *graph, int count, const clnet_value *parts,
                                   int axis);

// ---- Arithmetic

// An element-wise expression over the bindings, which broadcast as in NumPy. See
// docs/equations.md.
CLNET_API clnet_value clnet_map(clnet_graph *graph, const char *expression, int count,
                                const clnet_binding *bindings);

// Runs statements that read `inputs` and set `variables`, whose values are replaced by their last
// ones. A variable keeps its type and shape, and a random draw has the shape of the first. If that
// is f64, so is every written number. Setting any other name that nothing reads is an error.
CLNET_API void clnet_statements(clnet_graph *graph, const char *text, int input_count,
                                const clnet_binding *inputs, int variable_count,
                                clnet_binding *variables);

CLNET_API clnet_value clnet_cast(clnet_graph *graph, clnet_value x, clnet_type type);

// Reduces the given axes away. NULL `axes` means all of them. A NaN among the terms gives NaN.
CLNET_API clnet_value clnet_reduce(clnet_graph *graph, clnet_reduction reduction, clnet_value x,
                                   int axis_count, const int *axes);

// As NumPy's matmul: vectors, matrices, and stacks that broadcast.
CLNET_API clnet_value clnet_matmul(clnet_graph *graph, clnet_value a, clnet_value b);

// Cross-correlates x, [examples, inputs, ...], with `weights`, [outputs, inputs / groups, ...].
CLNET_API clnet_value clnet_conv(clnet_graph *graph, clnet_value x, clnet_value weights,
                                 const clnet_window *window);

// The adjoint of clnet_conv, so `weights` is [inputs, outputs / groups, ...] and padding crops the
// result. Each axis has stride * (size - 1) + dilation * (extent - 1) + 1 - padding elements.
CLNET_API clnet_value clnet_conv_transposed(clnet_graph *graph, clnet_value x, clnet_value weights,
                                            const clnet_window *window);

// Pools each channel of x, [examples, channels, ...]. A window that would overhang the padding is
// dropped.
CLNET_API clnet_value clnet_pool(clnet_graph *graph, clnet_pooling pooling, clnet_value x,
                                 const clnet_window *window);

// As NumPy's take. An index outside [0, size) fails the run.
CLNET_API clnet_value clnet_gather(clnet_graph *graph, clnet_value x, clnet_value indices,
                                   int axis);

// Fills gradients[i] with the derivative of the sum of `loss` with respect to values[i].
// Those may not be views, reshapes or plain numbers, which the builders merge into their uses.
CLNET_API void clnet_gradients(clnet_graph *graph, clnet_value loss, int count,
                               const clnet_value *values, clnet_value *gradients);

// ---- Effects

// What `state` holds in the next step. All states change together, after the step.
CLNET_API void clnet_set_next(clnet_graph *graph, clnet_value state, clnet_value next);

// Records x in every step, for the `on_samples` of a run or the outputs of a call.
CLNET_API void clnet_probe(clnet_graph *graph, const char *name, clnet_value x);

// Records x in the last step of every `period` steps.
CLNET_API void clnet_probe_every(clnet_graph *graph, const char *name, clnet_value x,
                                 int64_t period);

// Adds another kind of step, which gets the next values and probes from now on. Routines share all
// values and states, and each counts its own steps. Returns its number, or -1 after a mistake.
// A new graph has CLNET_MAIN_ROUTINE, named "step", and the others are 1, 2 and so on.
CLNET_API int clnet_graph_begin_routine(clnet_graph *graph, const char *name);

// ---- Inspection

// Returns x's rank, or -1 if x is no value. `type` and `shape` may be NULL.
CLNET_API int clnet_value_shape(const clnet_graph *graph, clnet_value x, clnet_type *type,
                                int64_t shape[CLNET_MAX_RANK]);

#endif
