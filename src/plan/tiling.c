// Lays a stage over vectors and register tiles (CPU shape) or work-items (GPU shape), and counts
// the work that this makes.
#include "plan/passes.h"

#include <math.h>
#include <stdlib.h>

enum {
    RANDOM_COST = 120,
    LANE_SUM_COST = 12, // to reduce one vector to a scalar
    LANE_COST = 3,      // to load or store one lane by itself
    SQUARE_COST = 8,    // to load a vector as part of a square, and transpose that
    LEAST_SQUARE_SIDE = 4,
    PAGE_FLOATS = 1024,
    CACHED_FLOATS = 16384, // an operand this small stays near the core
    LIGHT_COST = 16,       // inner code this cheap is bound by memory or by its accumulators
    TERMS_AT_ONCE = 4,
    COMMON_TILE_ROWS = 8, // enough sums to hide their latency, and it divides the usual sizes
    LEAST_TERMS = 4,      // for each work-item of a team
    SECTOR_FLOATS = 8,    // a GPU fetches no fewer
};

static bool is_strided(int64_t stride) {
    return stride != 0 && stride != 1;
}

// The cost of one pass through part of the code, with `width` lanes along `axis`.
static double code_cost(const cn_stage *stage, int first, int end, int axis, int width) {
    double cost = 0;
    for (int i = first; i < end; i++) {
        const cn_instruction *instruction = &stage->code.items[i];
        cn_action action = instruction->action;
        if (action == CN_DO_APPLY)
            cost += cn_scalar_describe((cn_scalar_op)instruction->detail)->cost;
        else if (action == CN_DO_RANDOM)
            cost += RANDOM_COST;
        else if (action == CN_DO_LOAD || action == CN_DO_STORE || action == CN_DO_GATHER) {
            int64_t stride = stage->accesses.items[instruction->access].strides[axis];
            bool by_lane = is_strided(stride) || (action == CN_DO_GATHER && stride == 0);
            cost += by_lane ? LANE_COST * width : 2;
        } else if (action != CN_DO_LITERAL)
            cost += 1;
    }
    return cost;
}

static int width_along(const cn_plan *plan, const cn_stage *stage, int axis) {
    return cn_power_of_two_above(stage->extents[axis], plan->target.vector_width);
}

// Vector instructions that the inner or outer code takes in all, with its lanes along `axis`.
static double section_cost(const cn_plan *plan, const cn_stage *stage, bool inner, int axis) {
    int width = width_along(plan, stage, axis);
    int64_t lines =
        cn_stage_points(stage, 0, inner ? stage->rank : stage->kept) / stage->extents[axis];
    return (double)lines * (double)cn_divide_up(stage->extents[axis], width) *
           (inner ? code_cost(stage, 0, stage->inner_count, axis, width)
                  : code_cost(stage, stage->inner_count, stage->code.count, axis, width));
}

// Returns the cost of the best axes.
static double choose_vector_axes(const cn_plan *plan, cn_stage *stage) {
    double best = INFINITY;
    for (int outer = stage->kept - 1; outer >= cn_first_tiled_axis(stage); outer--) {
        for (int inner = stage->rank - 1; inner >= 0; inner--) {
            // Lanes share one loop, which the parts of a split reduction cannot: the last is short.
            if ((inner < stage->kept && inner != outer) || (inner == 0 && stage->split_terms))
                continue;
            double cost =
                section_cost(plan, stage, true, inner) + section_cost(plan, stage, false, outer);
            if (inner != outer)
                cost += LANE_SUM_COST * (double)cn_stage_points(stage, 0, stage->kept);
            if (cost < best) {
                best = cost;
                stage->tiling.inner_axis = inner;
                stage->tiling.outer_axis = outer;
            }
        }
    }
    return best;
}

// The size of each piece when `count` is cut evenly into pieces of at most `most`.
static int even_piece(int64_t count, int64_t most) {
    return (int)cn_divide_up(count, cn_max(1, cn_divide_up(count, cn_max(1, most))));
}

// Strands hold many sizes of the same stage. Tiles that suit each would save less time than their
// code takes to compile.
static bool wants_one_tiling(const cn_plan *plan) {
    return plan->graph->in_strands;
}

// A load that would be gathered lane by lane, but is contiguous along `axis`. -1 if there is none.
static int transposed_load(const cn_stage *map, int axis) {
    CN_EACH (instruction, map->code) {
        if (instruction->action != CN_DO_LOAD || instruction->type != CLNET_F32)
            continue;
        const int64_t *strides = map->accesses.items[instruction->access].strides;
        if (strides[axis] == 1 && is_strided(strides[map->tiling.outer_axis]))
            return instruction->access;
    }
    return -1;
}

// Returns whether the map has such a load, with enough rows to be worth transposing in registers.
static bool tile_in_squares(const cn_plan *plan, cn_stage *map) {
    cn_tiling *tiling = &map->tiling;
    int width = tiling->outer_width;
    for (int axis = cn_first_tiled_axis(map); width >= LEAST_SQUARE_SIDE && axis < map->kept;
         axis++) {
        int64_t rows = map->extents[axis];
        if (2 * rows <= width || transposed_load(map, axis) < 0)
            continue;
        int64_t extent = map->extents[tiling->outer_axis];
        int64_t vectors = cn_stage_points(map, 0, map->kept) / extent * cn_divide_up(extent, width);
        tiling->inner_axis = axis;
        map->span = width;
        map->units = vectors / rows * cn_divide_up(rows, width);
        map->work -=
            (double)vectors * (LANE_COST * width - SQUARE_COST) * plan->target.vector_width;
        return true;
    }
    return false;
}

static void tile_cpu_loops(const cn_plan *plan, cn_stage *stage, int64_t wanted_groups) {
    cn_tiling *tiling = &stage->tiling;
    stage->work = choose_vector_axes(plan, stage) * plan->target.vector_width;
    tiling->inner_width = width_along(plan, stage, tiling->inner_axis);
    tiling->outer_width = width_along(plan, stage, tiling->outer_axis);
    if (stage->kind == CN_STAGE_MAP && tile_in_squares(plan, stage))
        return;
    int64_t extent = stage->extents[tiling->outer_axis];
    int64_t lines = cn_max(1, cn_stage_points(stage, 0, stage->kept) / extent);
    // Where lanes are terms, a narrower outer code costs little and makes more units.
    while (tiling->inner_axis != tiling->outer_axis && tiling->outer_width > 1 &&
           lines * cn_divide_up(extent, tiling->outer_width) < wanted_groups)
        tiling->outer_width /= 2;
    int64_t vectors = cn_divide_up(extent, tiling->outer_width);
    int64_t share = cn_divide_up(vectors, cn_divide_up(wanted_groups, lines));
    if (tiling->inner_axis != tiling->outer_axis) {
        share = 1;
    } else if (stage->kind == CN_STAGE_REDUCE) {
        bool light = code_cost(stage, 0, stage->inner_count, tiling->inner_axis,
                               tiling->inner_width) <= LIGHT_COST;
        // Light code waits on memory, and prefetchers fetch whole pages: two cores that each take
        // half of every page need as long as one that takes it all.
        int64_t page = PAGE_FLOATS / tiling->outer_width;
        page = wants_one_tiling(plan) ? 1 : page;
        share = tiling->tile_columns = even_piece(vectors, light ? page : cn_min(share, page));
        tiling->unrolled =
            light && share <= cn_vector_registers(&plan->target) / 2 && vectors % share == 0;
        // Accumulators in memory are loaded and stored less often if they take several terms at
        // once.
        tiling->tile_rows = light && !tiling->unrolled ? TERMS_AT_ONCE : 1;
    }
    stage->span = share * tiling->outer_width;
    stage->units = lines * cn_divide_up(vectors, share);
}

static int64_t count_tiles(const cn_stage *product, int64_t rows, int64_t columns) {
    return cn_stage_points(product, 0, product->first_row_axis) *
           cn_divide_up(cn_product_rows(product), rows) *
           cn_divide_up(product->extents[product->kept - 1], columns);
}

// Rows within one line need one address between them, and rows that wrap need one each.
static void choose_tile_rows(cn_stage *stage, int64_t most) {
    int64_t line = stage->extents[stage->kept - 2];
    int64_t divisor = most;
    while (line % divisor != 0)
        divisor--;
    bool has_lines = cn_product_rows(stage) > line;
    stage->tiling.wraps = has_lines && 3 * divisor < 2 * most;
    stage->tiling.tile_rows =
        has_lines && !stage->tiling.wraps ? (int)divisor : even_piece(cn_product_rows(stage), most);
}

// One of only two tiles. The narrow one is for products that would leave much of the other empty.
static void choose_common_tile(cn_stage *stage, int64_t vectors, int registers) {
    int columns = vectors == 1 || vectors == 3 ? 1 : 2;
    int rows = (int)cn_min(COMMON_TILE_ROWS, 3 * registers / 4 / columns);
    if (cn_product_rows(stage) == stage->extents[stage->kept - 2] &&
        cn_product_rows(stage) >= rows) {
        stage->tiling.tile_rows = rows;
        stage->tiling.tile_columns = columns;
    }
}

static void tile_cpu_product(const cn_plan *plan, cn_stage *stage) {
    cn_tiling *tiling = &stage->tiling;
    int columns = stage->kept - 1;
    cn_product_tile most = cn_largest_tile(&plan->target);
    tiling->inner_axis = tiling->outer_axis = columns;
    tiling->inner_width = tiling->outer_width = width_along(plan, stage, columns);
    int64_t vectors = cn_divide_up(stage->extents[columns], tiling->outer_width);
    tiling->tile_columns = even_piece(vectors, most.columns);
    // A narrower tile has registers for more rows.
    choose_tile_rows(stage, cn_min(12, most.rows * most.columns / tiling->tile_columns));
    if (wants_one_tiling(plan))
        choose_common_tile(stage, vectors, cn_vector_registers(&plan->target));
    // Then each core writes whole rows. Else it keeps one panel of the right operand in its cache.
    tiling->by_rows = stage->extents[columns] * cn_stage_terms(stage) <= CACHED_FLOATS;
    stage->span = (int64_t)tiling->tile_columns * tiling->outer_width;
    stage->units = count_tiles(stage, tiling->tile_rows, stage->span);
    double sums = (double)stage->units * tiling->tile_rows * tiling->tile_columns;
    stage->work =
        (1.5 * sums * (double)cn_stage_terms(stage) + section_cost(plan, stage, false, columns)) *
        plan->target.vector_width;
}

static void describe_lanes(cn_stage *stage) {
    for (int i = 0; i < stage->code.count; i++) {
        if (stage->code.items[i].access < 0)
            continue;
        cn_access *access = &stage->accesses.items[stage->code.items[i].access];
        bool inner = i < stage->inner_count;
        int along = inner ? stage->tiling.inner_axis : stage->tiling.outer_axis;
        int width = inner ? stage->tiling.inner_width : stage->tiling.outer_width;
        bool padded = access->whole;
        for (int axis = 0; axis < stage->rank; axis++)
            padded &= axis == along || access->strides[axis] % width == 0;
        if (width == 1 || access->strides[along] == 0)
            access->lanes = CN_LANES_SAME;
        else if (access->strides[along] != 1)
            access->lanes = CN_LANES_STRIDED;
        else
            access->lanes = padded ? CN_LANES_PADDED : CN_LANES_ADJACENT;
    }
    if (cn_is_in_squares(stage))
        stage->accesses.items[transposed_load(stage, stage->tiling.inner_axis)].lanes =
            CN_LANES_TRANSPOSED;
}

// Whether neighbouring work-items read neighbouring memory if they split the reduced axes, rather
// than the outputs.
static bool coalesces_along_terms(const cn_stage *stage) {
    int votes = 0;
    for (int i = 0; i < stage->inner_count; i++) {
        if (stage->code.items[i].access < 0)
            continue;
        const int64_t *strides = stage->accesses.items[stage->code.items[i].access].strides;
        votes += is_strided(llabs(strides[stage->kept - 1])) -
                 is_strided(llabs(strides[stage->rank - 1]));
    }
    return votes > 0 || stage->extents[stage->kept - 1] == 1;
}

static void tile_gpu_loops(const cn_plan *plan, cn_stage *stage, int64_t wanted_groups,
                           int most_team) {
    int group = plan->target.group_size;
    int64_t outputs = cn_stage_points(stage, 0, stage->kept);
    int64_t terms = cn_stage_terms(stage);
    bool along_terms = stage->kind == CN_STAGE_REDUCE && coalesces_along_terms(stage);
    // Teams grow until the groups are full. Alone in a launch, a stage's teams all fit one group,
    // since their partial results share its local memory.
    int team = 1;
    // Neighbouring outputs are read together. Fewer of them in a group make more groups.
    int64_t least_outputs = cn_min(wanted_groups > 1 ? SECTOR_FLOATS : CN_WARP, outputs);
    while (2 * team <= most_team && terms >= 2 * (int64_t)team * LEAST_TERMS) {
        bool idle_items = cn_size_product(outputs, 2 * (int64_t)team) <= wanted_groups * group;
        bool grows = along_terms ? idle_items || (wanted_groups > 1 && team < CN_WARP)
                                 : idle_items && group / (2 * team) >= least_outputs;
        if (!grows)
            break;
        team *= 2;
    }
    stage->tiling = (cn_tiling){.inner_axis = along_terms ? stage->rank - 1 : stage->kept - 1,
                                .outer_axis = stage->kept - 1,
                                .inner_width = 1,
                                .outer_width = 1,
                                .team = team};
    stage->phases = 1 + (team > 1) + (team > CN_FOLD_WIDTH);
    int64_t pieces = cn_divide_up(outputs, group / team);
    // A rare map's groups start in every step, mostly to find nothing to do, so it gets few.
    bool is_rare = stage->kind == CN_STAGE_MAP && stage->period > 1 && wanted_groups > 1;
    stage->span = is_rare ? cn_min(stage->period, cn_divide_up(pieces, wanted_groups)) : 1;
    stage->span = cn_max(1, stage->span);
    stage->units = cn_divide_up(pieces, stage->span);
    stage->work =
        (double)pieces * group *
        ((double)cn_divide_up(terms, team) * code_cost(stage, 0, stage->inner_count, 0, 1) +
         code_cost(stage, stage->inner_count, stage->code.count, 0, 1));
}

static void tile_gpu_product(const cn_plan *plan, cn_stage *stage, int64_t wanted_groups) {
    int group = plan->target.group_size;
    int columns = stage->kept - 1;
    int team = 1;
    while (team * team < group)
        team *= 2;
    // The largest tile that still leaves a group for each compute unit, and is not mostly empty.
    cn_product_tile most = cn_largest_tile(&plan->target);
    for (int side = (int)cn_max(most.rows, most.columns); side >= 1; side /= 2) {
        int high = cn_power_of_two_above(cn_divide_up(cn_product_rows(stage), group / team),
                                         (int)cn_min(side, most.rows));
        int wide = cn_power_of_two_above(cn_divide_up(stage->extents[columns], team),
                                         (int)cn_min(side, most.columns));
        stage->tiling = (cn_tiling){columns, columns, 1, 1, high, wide, team, false, true, true};
        stage->units = count_tiles(stage, (int64_t)high * (group / team), (int64_t)wide * team);
        if (stage->units >= wanted_groups)
            break;
    }
    stage->work = 2 * (double)cn_stage_points(stage, 0, stage->rank);
}

void cn_tile(const cn_plan *plan, cn_stage *stage, int64_t wanted_groups, int most_team) {
    bool loops = stage->kind == CN_STAGE_MAP || stage->kind == CN_STAGE_REDUCE;
    stage->tiling = (cn_tiling){0};
    stage->phases = 1;
    if (plan->target.shape == CN_CPU_SHAPE && loops)
        tile_cpu_loops(plan, stage, wanted_groups);
    else if (plan->target.shape == CN_CPU_SHAPE)
        tile_cpu_product(plan, stage);
    else if (loops)
        tile_gpu_loops(plan, stage, wanted_groups, most_team);
    else
        tile_gpu_product(plan, stage, wanted_groups);
    describe_lanes(stage);
}
