// A plan says where every value lives and which launches make a step. It needs no device.
#ifndef CN_PLAN_PLAN_H
#define CN_PLAN_PLAN_H

#include "plan/stage.h"
#include "plan/target.h"

#include <clnet/session.h>

// Each pool is one buffer on the device.
typedef enum {
    CN_POOL_SHARED,  // constants that all replicas read
    CN_POOL_STATE,   // for each replica: its inputs, states and own constants
    CN_POOL_SCRATCH, // for each replica: values that pass between stages of one step
    CN_POOL_RING,    // a failure word, then each probe's samples as [sample][replica][element]
    CN_POOL_COUNT
} cn_pool;

enum {
    CN_POOL_SLACK = 512, // bytes after a pool, where a vector load may run past the last array
    CN_RING_HEADER = 64, // bytes before a ring's first sample
    CN_LARGEST_CREW =
        8,             // all but the first group have a word in the header, after the failure word
    CN_RING_DOOR = 32, // where the header has the word at which a launch listens for calls
    CN_PRODUCT_DEPTH = 16, // GPU shape: how much of k a group holds in local memory
};

// An array as rows of its last axis that is longer than 1.
typedef struct {
    cn_pool pool;
    clnet_value value;
    clnet_type type;
    int64_t rows;
    int64_t row;    // elements
    int64_t pitch;  // elements from one row to the next
    int64_t offset; // bytes into the pool, or into one replica's part of it
    int64_t bytes;
} cn_buffer;

// Without padding, as the host or one sample of a ring holds it.
static inline int64_t cn_dense_bytes(const cn_buffer *buffer) {
    return buffer->rows * buffer->row * cn_type_size(buffer->type);
}

typedef enum {
    CN_LAUNCH_SERIAL,  // one group for each replica runs its levels in turn, perhaps with a crew
    CN_LAUNCH_WIDE,    // many groups share the stages of one level
    CN_LAUNCH_SLICED,  // CPU shape: each group takes one slice after another through all its levels
    CN_LAUNCH_PRODUCT, // GPU shape: tiled products of one body
    CN_LAUNCH_CLBLAST,
} cn_launch_kind;

typedef struct {
    cn_launch_kind kind;
    int first_stage;
    int end_stage;
    int64_t groups; // for each replica
} cn_launch;

// Stages whose code differs only in numbers share a body, and read those numbers from a table.
typedef struct {
    int stage;    // its first
    int *columns; // by number, as cn_stage_number counts them: its place in a stage's row, or -1
    int column_count;
} cn_body;

// What a routine writes of one bucket of states. Its bytes lie alike in every plan of a team.
typedef struct {
    int64_t offset; // in the state pool
    int64_t bytes;
    int level; // after which it and all buckets before it are whole
} cn_bucket;

typedef struct {
    CN_LIST(cn_stage) stages; // in the order they run
    CN_LIST(cn_launch) launches;
    CN_LIST(cn_body) bodies;
    CN_LIST(cn_bucket) buckets; // in the order of their numbers
    bool tabled;   // one kernel walks a table of stages, instead of one kernel for each launch
    bool resident; // one serial launch, which runs many steps
    bool local_scratch;
    bool can_fail; // whether a kernel may set the failure word
    int64_t scratch_bytes;
    int64_t partial_count; // GPU shape: 8-byte slots of local memory
    int first_ring_buffer; // one for each probe, in order
    int64_t ring_bytes;
    double step_seconds; // as the cost model has it
    int64_t batch_steps; // most steps between two drains of the ring
} cn_routine_plan;

typedef struct {
    cn_arena arena;
    cn_target target;
    clnet_schedule schedule;
    clnet_graph *graph; // lowered. It borrows arrays from the graph that was planned.
    CN_LIST(cn_buffer) buffers;
    int *buffer_of; // by value, for inputs, constants and states
    bool *unpadded; // by value: reshaped or in a bucket, so its rows must touch
    int64_t shared_bytes;
    int64_t state_bytes; // for one replica
    int64_t input_bytes; // at the start of those
    int input_count;     // their buffers are the first
    cn_routine_plan *routines;
    // Of a graph in strands: the stages of all routines, which share their bodies. Launch r is
    // routine r's, and is empty for the setup routine.
    cn_routine_plan *strands;
    int64_t strand_groups; // the most in a launch
} cn_plan;

// A launch of strands finds them in the ring, after its header: the count of those taken so far,
// then each one's first round, end round and replica, all as 32-bit integers.
enum { CN_STRAND_WORDS = 3 };

static inline bool cn_runs_in_strands(const cn_plan *plan, int routine) {
    return plan->graph->in_strands && routine != CN_SETUP_ROUTINE;
}

typedef enum {
    CN_DOOR_CALLED = 1,
    CN_DOOR_CALLED_LAST, // and the launch is to end after this call
    CN_DOOR_WAITING,
    CN_DOOR_STATES,
} cn_door_state;

// Whether the launch for a call can listen for the next: see runtime/listener.c.
static inline bool cn_listens(const cn_plan *plan, int routine) {
    return plan->target.can_listen && plan->routines[routine].resident && plan->input_count > 0 &&
           plan->graph->replicas == 1 && routine != CN_SETUP_ROUTINE && !plan->graph->in_strands;
}

// Fails with CLNET_ERROR_DEVICE if the target cannot hold or run the graph.
clnet_status cn_plan_create(const clnet_graph *graph, const cn_target *target,
                            clnet_schedule schedule, cn_plan **plan);
void cn_plan_destroy(cn_plan *plan);

// The size of a pool's buffer on the device. There are two rings of this size.
int64_t cn_plan_pool_bytes(const cn_plan *plan, cn_pool pool);
int64_t cn_plan_device_bytes(const cn_plan *plan);

// Checks, from the accesses alone, that the plan stays in bounds and has no hazard.
clnet_status cn_plan_verify(const cn_plan *plan);

// The launches and memory, for people.
void cn_plan_print(const cn_plan *plan, cn_text *text);

// The launches and what flows between them, for Graphviz.
clnet_status cn_plan_draw(const cn_plan *plan, cn_text *text);

// ---- The numbers in a stage's code, counted in one order

enum {
    CN_NUMBER_PERIOD,
    CN_NUMBER_SPAN,
    CN_NUMBER_PARTIALS,
    CN_NUMBER_SHIFT,
    CN_NUMBER_SPLIT_TERMS,
    CN_NUMBER_EXTENTS
};

// An access has its first element within the pool, then its strides.
static inline int cn_access_numbers(const cn_stage *stage, int access) {
    return CN_NUMBER_EXTENTS + stage->rank + access * (1 + stage->rank);
}

static inline int cn_instruction_numbers(const cn_stage *stage, int instruction) {
    return cn_access_numbers(stage, stage->accesses.count) + instruction * CN_INSTRUCTION_NUMBERS;
}

static inline int cn_stage_number_count(const cn_stage *stage) {
    return cn_instruction_numbers(stage, stage->code.count);
}

int64_t cn_stage_number(const cn_plan *plan, const cn_stage *stage, int number);

// Such a product has barriers and local memory of its own, so it shares a launch only with its
// like.
static inline bool cn_is_gpu_product(const cn_plan *plan, const cn_stage *stage) {
    return stage->kind == CN_STAGE_PRODUCT && plan->target.shape == CN_GPU_SHAPE;
}

// The end of the stages from `first` on, up to `end`, that share its level.
static inline int cn_level_end(const cn_routine_plan *routine, int first, int end) {
    int next = first;
    while (next < end && routine->stages.items[next].level == routine->stages.items[first].level)
        next++;
    return next;
}

// The end of the stages from `first` on that may all run at once: its chain, or else its level.
static inline int cn_overlap_end(const cn_routine_plan *routine, int first) {
    const cn_stage *stages = routine->stages.items;
    int next = cn_level_end(routine, first, routine->stages.count);
    while (stages[first].chain && next < routine->stages.count &&
           stages[next].chain == stages[first].chain)
        next++;
    return next;
}

#endif
