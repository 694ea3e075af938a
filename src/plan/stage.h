// A stage is one fused loop nest: straight-line code over an index space, with at most one set of
// reduced axes.
//
//     for each point of the kept axes:
//         for each point of the reduced axes:  the inner code, which accumulates
//         the outer code, which sees what was accumulated
#ifndef CN_PLAN_STAGE_H
#define CN_PLAN_STAGE_H

#include "graph/graph.h"

enum {
    CN_MAX_AXES = CN_MAX_RANK + 2, // a full reduction adds a kept axis, and a split another
    CN_NO_BUFFER = -1,
    CN_FOLD_WIDTH = 16, // partial results that one work-item combines in one phase
};

// How the lanes of a vector lie in memory.
typedef enum {
    CN_LANES_SAME,
    CN_LANES_ADJACENT,
    CN_LANES_PADDED, // adjacent, and lanes past the end of the axis fall in padding
    CN_LANES_STRIDED,
    CN_LANES_TRANSPOSED, // strided, and loaded a square at a time along the map's inner axis
} cn_lanes;

// The element at offset + sum(index[axis] * strides[axis]) of a buffer.
typedef struct {
    int buffer;
    int64_t offset;
    int64_t strides[CN_MAX_AXES];
    bool whole;    // a store that covers all of its buffer
    bool fresh;    // a load that wants what an earlier stage of this step wrote to a state
    bool by_group; // in a chain: the array has a slice for each group, not for each step of axis 0
    cn_lanes lanes;
    int64_t awaited; // of a load: elements in the value that it reads, which may be one of many
} cn_access;

typedef enum {
    CN_DO_LITERAL, // numbers[0]: the bits of `literal` in its type
    CN_DO_STEP,
    CN_DO_SEED,
    CN_DO_INDEX,  // the position that its access names
    CN_DO_RANDOM, // detail: the distribution; numbers: the stream, and 1 if drawn once
    CN_DO_LOAD,
    CN_DO_GATHER,     // numbers: the gathered axis's size and stride, and the node
    CN_DO_APPLY,      // detail: the scalar operation
    CN_DO_ACCUMULATE, // detail: the reduction. In outer code it stands for the result.
    CN_DO_STORE,      // numbers[0]: elements in one sample, for a store to the ring
} cn_action;

// The detail of a store to row step % rows of a state. Its numbers are the rows and their stride.
enum { CN_STORE_BY_ROW = 1 };

enum { CN_INSTRUCTION_NUMBERS = 3 };

typedef struct {
    cn_action action;
    clnet_type type;
    int detail;
    int operand_count;
    int operands[3]; // earlier instructions
    int access;      // or -1
    int64_t numbers[CN_INSTRUCTION_NUMBERS];
    double literal;
    clnet_value value; // of an accumulator
    bool last_only;    // runs only in the last step of a launch
} cn_instruction;

typedef enum {
    CN_STAGE_MAP,     // outer code alone
    CN_STAGE_REDUCE,  // any number of accumulators, over the same axes
    CN_STAGE_PRODUCT, // [stack..., rows..., columns | terms...]; inner: load, load, multiply, sum
    CN_STAGE_CLBLAST, // a product [rows, columns | terms] whose outer code is one store
} cn_stage_kind;

// How a stage is laid over vectors or work-items. All of it is fixed in the kernel's source.
typedef struct {
    int inner_axis; // the axis along which the inner code's lanes lie, or a map's square is read
    int outer_axis; // likewise for the outer code; always a kept one
    int inner_width;
    int outer_width;
    int tile_rows; // of a product, for one work-item; or terms that a CPU reduction takes at once
    int tile_columns; // in vectors: of a product, or the accumulators of a CPU reduction
    int team;         // GPU shape: work-items that share one output, or a product's group width
    int unrolled;     // CPU shape: whether a reduction's accumulators are meant for registers
    int by_rows;      // whether a product's units go along its rows first
    int wraps; // whether a tile's rows may run past the end of the last row axis, onto the next
               // line
} cn_tiling;

typedef struct {
    cn_stage_kind kind;
    int level; // stages of one level do not depend on each other
    const char *label;
    cn_names names; // of all that is fused here, each once, with `label` first
    int operations; // of the graph, fused here
    int rank;
    int kept;           // at least 1; the axes after these are reduced
    int first_row_axis; // of a product
    int64_t extents[CN_MAX_AXES];
    CN_LIST(cn_instruction) code;
    int inner_count; // the inner code comes first
    CN_LIST(cn_access) accesses;
    int64_t period; // runs where (step + 1) % period is 0
    // If not 0, axis 0 counts parts of the first reduced axis, which has this many terms in all, so
    // that the last part is short.
    int64_t split_terms;
    int chain;            // from 1, if it is in one. Axis 0 then counts the slices.
    int64_t slice_groups; // that take turns with those

    cn_tiling tiling;
    int64_t span;        // in one unit: elements of the outer axis, or a GPU map's pieces
    int64_t units;       // independent pieces of work
    double work;         // the cost model's count of operations, idle lanes included
    int phases;          // GPU shape: a barrier follows each
    int64_t partials;    // GPU shape: where its partial results start in local memory
    int64_t shift;       // GPU shape: the work-item that takes its first output
    int64_t groups;      // that share its units
    int64_t first_group; // in its launch; they wrap round
    int body;
} cn_stage;

static inline int64_t cn_stage_points(const cn_stage *stage, int first_axis, int end_axis) {
    int64_t points = 1;
    for (int axis = first_axis; axis < end_axis; axis++)
        points = cn_size_product(points, stage->extents[axis]);
    return points;
}

// NULL for an instruction that has none.
static inline const cn_access *cn_access_of(const cn_stage *stage,
                                            const cn_instruction *instruction) {
    return instruction->access < 0 ? NULL : &stage->accesses.items[instruction->access];
}

static inline int cn_buffer_of(const cn_stage *stage, const cn_instruction *instruction) {
    return instruction->access < 0 ? CN_NO_BUFFER : cn_access_of(stage, instruction)->buffer;
}

// No unit of work may span two slices.
static inline int cn_first_tiled_axis(const cn_stage *stage) {
    return stage->chain ? 1 : 0;
}

static inline int64_t cn_stage_terms(const cn_stage *stage) {
    return cn_stage_points(stage, stage->kept, stage->rank);
}

static inline bool cn_is_in_squares(const cn_stage *stage) {
    return stage->kind == CN_STAGE_MAP && stage->tiling.inner_axis != stage->tiling.outer_axis;
}

static inline int64_t cn_product_rows(const cn_stage *product) {
    return cn_stage_points(product, product->first_row_axis, product->kept - 1);
}

#endif
