// The planner's passes, in the order that plan.c runs them.
#ifndef CN_PLAN_PASSES_H
#define CN_PLAN_PASSES_H

#include "plan/plan.h"

enum { CN_WARP = 32 }; // work-items that a GPU runs in step

// Whether a routine runs once, or a call at a time, so that compiling it counts for much.
static inline bool cn_runs_briefly(const cn_plan *plan, int routine) {
    return routine == CN_SETUP_ROUTINE ||
           (plan->graph->routines.items[routine].updates.count == 0 && plan->input_count > 0);
}

// ---- memory.c

// Gives each input, constant and state its buffer.
clnet_status cn_place_stored(cn_plan *plan);

// Adds a buffer for a value, with no offset yet, and sets its `index`.
clnet_status cn_add_buffer(cn_plan *plan, cn_pool pool, clnet_value value, int *index);

// The same for any rows. It works out the pitch and the bytes.
clnet_status cn_add_array(cn_plan *plan, cn_buffer array, int *index);

// Gives a buffer that has no offset yet another number of rows.
void cn_resize_array(const cn_plan *plan, cn_buffer *array, int64_t rows);

// Gives offsets to a routine's scratch buffers, which start at `first_buffer`, by lifetime.
clnet_status cn_pack_scratch(cn_plan *plan, cn_routine_plan *routine, int first_buffer);

// Whether a resident routine's scratch can lie in local memory.
bool cn_scratch_fits_group(const cn_plan *plan, const cn_routine_plan *routine);

// Bounds the steps in a batch by the ring's size, and gives each probe its part of the ring.
void cn_place_ring(cn_plan *plan, int index);

// ---- concats.c

// Where a concat lies if it needs no memory of its own.
typedef struct {
    clnet_value host; // the concat that it is a part of, or none
    int64_t position; // along the host's axis; without a host, the probe whose sample it is
    bool in_ring;
    bool strided; // its rows are columns of the outermost host
} cn_lodging;

// Fills `lodgings`, by value.
clnet_status cn_lodge_concats(const cn_plan *plan, const cn_routine *routine, const bool *needed,
                              cn_arena *arena, cn_lodging *lodgings);

// ---- fusion.c

typedef enum {
    CN_TASK_COMPUTE, // `value`
    CN_TASK_PART,    // writes `value` into the concat `target`, from `position` along its axis
    CN_TASK_JOIN,    // no work: all parts of the concat `value` are written, within any `target`
    CN_TASK_RECORD,  // writes `value` to the ring, for the probe `position`
    CN_TASK_COMMIT,  // writes `value` into the state `target`, by row if `position` is 1
} cn_task_kind;

typedef struct {
    cn_task_kind kind;
    clnet_value value;
    clnet_value target;
    int64_t position;
    bool escapes; // another cluster reads its result
} cn_task;

// Tasks that become one stage. Shapes have no axes of size 1.
typedef struct {
    cn_stage_kind kind;
    int level;
    cn_shape shape;   // with the reduced axes
    unsigned reduced; // one bit for each axis of `shape`
    int64_t period;
    CN_LIST(cn_task) tasks; // each after those it reads
} cn_cluster;

typedef struct {
    CN_LIST(cn_cluster) clusters; // by level
    bool *inlined;                // by value: worked out wherever it is used, with no task
    cn_lodging *lodgings;         // by value
} cn_fusion;

// `unfused` is NULL, or marks values that fuse only with an effect, or as the terms of a sum of
// products.
clnet_status cn_fuse(const cn_plan *plan, int routine, const bool *unfused, cn_arena *arena,
                     cn_fusion *fusion);

// ---- rare_code.c

// Marks the values whose fusion is not worth its compile time. NULL if there are none.
clnet_status cn_find_rare_code(const cn_plan *plan, int routine, const cn_fusion *fusion,
                               cn_arena *arena, bool **unfused);

// ---- stages.c

clnet_status cn_build_stages(cn_plan *plan, int routine, const cn_fusion *fusion, cn_arena *arena);

// ---- cost.c

// Fills `names` of a stage that has its label.
clnet_status cn_name_stage(cn_plan *plan, const cn_cluster *cluster, cn_stage *stage);

// ---- axes.c

// Puts a product's axes in their order, and joins the axes of any stage that it walks as one.
void cn_arrange_axes(cn_stage *stage);

// ---- tiling.c

// Lays a stage out for one group (`wanted_groups` 1) or to share among about that many. A GPU
// team is no larger than `most_team`.
void cn_tile(const cn_plan *plan, cn_stage *stage, int64_t wanted_groups, int most_team);

// ---- split.c

// Makes `stage` reduce about `count` parts of its terms, and fills `finish`, which must follow it.
clnet_status cn_split_reduction(cn_plan *plan, cn_stage *stage, int64_t count, cn_stage *finish);

// Gives `stage` a new first axis, which counts `count` equal parts of a kept one.
void cn_split_axis(cn_stage *stage, int axis, int64_t count);

// ---- slices.c

// Finds a routine's chains, slices their stages, and moves all others before or after them.
clnet_status cn_slice_chains(cn_plan *plan, cn_routine_plan *routine);

// ---- buckets.c

// Lists the buckets that a routine writes, once its stages have their levels.
clnet_status cn_find_buckets(cn_plan *plan, cn_routine_plan *routine);

// Whether a launch should end before this stage's level, so that a bucket can be on its way.
bool cn_follows_bucket(const cn_plan *plan, const cn_routine_plan *routine, int stage);

// ---- schedule.c

// Groups levels into launches, and tiles each stage for its launch.
clnet_status cn_schedule(cn_plan *plan, cn_routine_plan *routine);

// Sets the most steps in a batch, once the routine and its preludes are scheduled.
void cn_bound_batches(cn_plan *plan, int index);

// ---- last_step.c

// Sets `last_only` in a scheduled routine's code.
clnet_status cn_mark_last_step(const cn_plan *plan, cn_routine_plan *routine, cn_arena *arena);

// ---- crew.c

// Among how many groups a tiled stage is worth sharing, if its routine is resident.
int64_t cn_crew_shares(const cn_plan *plan, int index, const cn_stage *stage);

// Gives a resident routine's launch more groups where they would help, once it has its bodies.
void cn_form_crew(cn_plan *plan, int index);

// ---- bodies.c

// Shares bodies among stages, and merges launches of products that then have the same one.
clnet_status cn_share_bodies(cn_plan *plan, int index, cn_arena *arena);

// The same for stages that are known to be tabled or not.
clnet_status cn_find_bodies(cn_plan *plan, cn_routine_plan *routine, cn_arena *arena);

// ---- strands.c

// Fills `plan->strands`, once all routines are planned.
clnet_status cn_join_strands(cn_plan *plan);

#endif
