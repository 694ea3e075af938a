// The graph: pure nodes in the order they were made, and routines that give them effects.
#ifndef CN_GRAPH_GRAPH_H
#define CN_GRAPH_GRAPH_H

#include "base/index.h"
#include "graph/scalar.h"
#include "graph/shape.h"

typedef enum {
    CN_INPUT,
    CN_CONSTANT,
    CN_STATE,
    CN_LITERAL, // a scalar
    CN_STEP,    // i64 scalar: how often the running routine has run before
    CN_SEED,    // i64 scalar: the session's seed plus the replica's index
    CN_IOTA,
    CN_RANDOM,
    CN_VIEW,
    CN_RESHAPE,
    CN_CONCAT,
    CN_MAP,     // its operands broadcast, and already have the types that it works in
    CN_REDUCE,  // keeps the reduced axes, with size 1
    CN_MATMUL,  // [stack..., m, k] by [stack..., k, n], with equal stacks
    CN_GATHER,  // inputs (x, indices) of the result's rank, which broadcast to it off `axis`:
                // result[i] = x[i, with indices[i] along `axis`]
    CN_WINDOW,  // a convolution, a max pool or a gradient of one; lowering removes it
    CN_PRODUCT, // only lowering makes it: the sum, as in CN_REDUCE, of two views of one shape
                // multiplied
    CN_TURN,    // this and the rest make up scans: see scan.h
    CN_CARRY,
    CN_ROW,
    CN_SCAN,
    CN_LAST,
    CN_STACK,
    CN_OP_COUNT
} cn_op;

typedef struct {
    int64_t axis;   // of the source
    int64_t stride; // 0 where the view repeats, and along axes of size 1
} cn_view_step;

// A view's first element is the source's at `start`, and each of its axes takes steps from there.
// Only in a lowered graph may several step along the same axis of the source.
typedef struct {
    int64_t start[CN_MAX_RANK];      // by axis of the source
    cn_view_step steps[CN_MAX_RANK]; // by axis of the view
} cn_view_map;

// Windows relate x [examples, groups * inputs, i...], w [groups * outputs, inputs, k...] and
// y [examples, groups * outputs, o...], where i = o * stride + k * dilation - pad. Places outside x
// do not count. Each kind is listed with its inputs, and then its result.
typedef enum {
    CN_WINDOW_CONV,      // x, w: y
    CN_WINDOW_INPUT,     // y, w: x, the sum of y * w over all that meet it
    CN_WINDOW_WEIGHT,    // x, y: w, likewise
    CN_WINDOW_MAX,       // x: y
    CN_WINDOW_POSITIONS, // x, y: where in its channel of x each maximum first occurs, as i32
    CN_WINDOW_UNPOOL,    // y, positions: x, the sum of the elements of y that name it
} cn_window_kind;

typedef struct {
    int64_t extent;
    int64_t stride;
    int64_t dilation;
    int64_t pad;
} cn_window_axis;

typedef struct {
    int64_t groups;
    cn_window_axis axes[CLNET_MAX_WINDOW_RANK];
} cn_window;

// A transpose: axis i of its result is axes[i] of its source. All zeros stand for none.
typedef struct {
    int axes[CN_MAX_RANK];
} cn_order;

static inline bool cn_order_moves(const cn_order *order) {
    return order->axes[0] != order->axes[1];
}

typedef struct {
    cn_op op;
    clnet_type type;
    cn_shape shape;
    int input_count;
    const clnet_value *inputs; // all earlier than this node
    const char *name;          // of an input or state; else the label it was made under
    clnet_value turn;          // of the scan whose body it is in, if any; cn_graph_add sets it
    union {
        struct {
            const void *data; // NULL for zeros
            bool per_replica; // whether `data` has a leading replica axis
            bool hidden;      // a state that a pass made, which its name does not find
            cn_order order;   // the node is this transpose of the array that `data` and users see
            int bucket;       // from 1, if the state is summed over a team: see cn_routine
        } stored;
        struct {
            double value; // already rounded to the node's type, unless `adapts`
            bool adapts;  // takes the type of what it is combined with
        } literal;
        // An element's draw comes from the words w of Philox4x32-10, with the key (seed low, seed
        // high) and the counter (element low, stream + (element high << 24), step low, step high).
        // Draws made once use the step 2^64 - 1. With u(w) = (w >> 8) / 2^24, uniform is u(w0) and
        // normal is sqrt(-2 log(1 - u(w0))) cos(2 pi u(w1)).
        struct {
            clnet_distribution distribution;
            int stream;
            bool once;
            int64_t first; // the number of its first element, if it is a part of a larger draw
        } random;
        cn_view_map view;
        int axis;      // of a concat or gather
        int64_t turns; // of a CN_TURN
        cn_scalar_op scalar;
        struct {
            clnet_reduction kind;
            unsigned axes;   // one bit for each
            bool by_library; // a product of two plain matrices that CLBlast is to make
        } reduce;
        struct {
            cn_window_kind kind;
            cn_window over;
        } window;
    };
} cn_node;

typedef struct {
    clnet_value state;
    clnet_value next; // of the state's type and shape
    // If set, `next` is one row: it has size 1 along axis 0, and goes to row step % rows. The
    // routine may not read this state.
    bool by_row;
} cn_update;

// Before each step s of a routine, `routine` runs its steps s * turns to (s + 1) * turns - 1.
typedef struct {
    int routine; // which has no probes and no prelude of its own
    int64_t turns;
} cn_prelude;

typedef struct {
    const char *name;
    clnet_value value;
    int64_t period; // records where (step + 1) % period is 0
} cn_probe;

// One kind of step. Routines share the graph's constants and states, and each gets its own plan:
// training has one for full batches, one for the short last batch, and others to evaluate.
//
// In a step that several devices share, each runs a routine that leaves its part of some sums in
// states, which go in buckets. Those are then added up over the devices, and each runs the sequel.
typedef struct {
    const char *name;
    CN_LIST(cn_update) updates;
    CN_LIST(cn_probe) probes;
    CN_LIST(cn_prelude) preludes; // in the order that they run
    int sequel; // 0 for none. It has the number of the step that it ends, and no count of its own.
    cn_index updated; // the states in `updates`
    cn_index probed;  // the names in `probes`
} cn_routine;

enum {
    CN_SETUP_ROUTINE, // runs once, before any other
    CN_STEP_ROUTINE,  // CLNET_MAIN_ROUTINE: the public API counts from here
};

struct clnet_graph {
    cn_arena arena;
    CN_LIST(cn_node *) nodes; // by value id; the first is unused
    CN_LIST(cn_routine) routines;
    int routine; // where clnet_set_next and clnet_probe go
    int64_t replicas;
    bool in_strands; // its routines have no probes, and run side by side: see runtime/strands.h
    int random_streams;
    const char *label;
    cn_index shared; // pure nodes by content, so that equal values have equal ids
    cn_index names;  // inputs and states
    cn_first_error error;
};

// Keeps the graph's first error, and returns CLNET_NO_VALUE. The status is CLNET_ERROR_INPUT.
clnet_value cn_graph_fail(clnet_graph *graph, const char *format, ...) CN_PRINTF(2);

// Keeps `status` and this thread's message, if it is the first failure. True for CLNET_OK.
bool cn_graph_keep(clnet_graph *graph, clnet_status status);

// Puts "place: " before the graph's error, if it has one.
void cn_graph_error_at(clnet_graph *graph, const char *place_format, ...) CN_PRINTF(2);

static inline bool cn_graph_ok(const clnet_graph *graph) {
    return graph && graph->error.status == CLNET_OK;
}

// For ids known to be valid. Nodes never move.
static inline const cn_node *cn_node_at(const clnet_graph *graph, clnet_value value) {
    return graph->nodes.items[value];
}

// For builders: NULL if the graph has failed or `value` is not one of its values.
const cn_node *cn_operand(clnet_graph *graph, clnet_value value);

// The shape of a value, or that of a scalar where cn_operand gives NULL.
cn_shape cn_shape_of(clnet_graph *graph, clnet_value value);

// Adds a node as it is, or returns its equal. Copies its inputs and name, but not its data.
clnet_value cn_graph_add(clnet_graph *graph, const cn_node *node);

// The input or state of that name, or CLNET_NO_VALUE.
clnet_value cn_graph_find(const clnet_graph *graph, const char *name);

// Adds a routine, makes it the current one and returns its index.
int cn_graph_begin_routine(clnet_graph *graph, const char *name);

static inline bool cn_op_is_stored(cn_op op) {
    return op == CN_INPUT || op == CN_CONSTANT || op == CN_STATE;
}

// In a lowered graph.
static inline bool cn_op_computes(cn_op op) {
    return op == CN_RANDOM || op == CN_MAP || op == CN_REDUCE || op == CN_PRODUCT ||
           op == CN_GATHER;
}

// The value whose elements x shows, through any views and reshapes.
static inline clnet_value cn_base_of(const clnet_graph *graph, clnet_value x) {
    while (cn_node_at(graph, x)->op == CN_VIEW || cn_node_at(graph, x)->op == CN_RESHAPE)
        x = cn_node_at(graph, x)->inputs[0];
    return x;
}

// Whether each element of x is the same element of its base, in the same place.
bool cn_mirrors_base(const clnet_graph *graph, clnet_value x);

// Whether a node differs from step to step by itself, whatever its inputs do.
static inline bool cn_node_changes(const cn_node *node) {
    return node->op == CN_INPUT || node->op == CN_STATE || node->op == CN_STEP ||
           node->op == CN_TURN || (node->op == CN_RANDOM && !node->random.once);
}

// Sets needed[v] for each value that the routine's effects depend on.
void cn_routine_mark(const clnet_graph *graph, const cn_routine *routine, bool *needed);

// The shape of a stored array as users see it.
cn_shape cn_stored_shape(const cn_node *node);

// Copies one replica's worth of a stored array between the users' order and the node's.
void cn_stored_reorder(const cn_node *node, bool to_users, const void *from, void *to);

// Checks the invariants that this header states. A failure is CLNET_ERROR_INTERNAL.
clnet_status cn_graph_verify(const clnet_graph *graph);

// One line for each node and effect.
void cn_graph_print(const clnet_graph *graph, cn_text *text);

// "matmul", or for a map the name of its scalar operation.
const char *cn_node_op_name(const cn_node *node);

#endif
