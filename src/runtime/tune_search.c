// Which races are run: for the tile, then for the costs, then for CLBlast. Each part plans with
// what the ones before it chose.
#include "base/numbers.h"
#include "base/text.h"
#include "plan/plan.h"
#include "runtime/tune.h"

#include <math.h>

enum {
    TILE_CASES = 3,
    RUNGS = 8,
    LEAST_WIDTH = 16, // each rung doubles it
    CUBES = 5,
    LEAST_CUBE = 128,
    OUTPUTS_FOR_UNIT = 2 * 128 * 128, // two of a GPU's largest tiles
    BATCH_ROWS = 32,
};

// The costs that were fitted to single rows are tried on these, among which are other widths and
// batches.
static const cn_case cost_checks[] = {
    {1, 32},          {1, 64},           {1, 128},          {1, 256},          {1, 384},
    {1, 512},         {1, 768},          {1, 1024},         {1, 1536},         {BATCH_ROWS, 32},
    {BATCH_ROWS, 64}, {BATCH_ROWS, 128}, {BATCH_ROWS, 192}, {BATCH_ROWS, 256}, {BATCH_ROWS, 512}};

// A series ends at a step this long, since the next would take several times that.
static const double long_step_seconds = 0.04;

// Room for the widest case's weights, with some to spare for its rivals'.
static bool fits(const cn_target *target, int64_t width) {
    int64_t bytes = width * width * (int64_t)sizeof(float);
    return 4 * bytes <= target->largest_buffer && 4 * bytes * CN_MOST_TILES <= target->memory_bytes;
}

static cn_target with_own_products(cn_target target) {
    target.clblast_from = 0;
    return target;
}

// ---- The tile

static clnet_status search_tiles(cn_stopwatch *watch, cn_findings *found) {
    const cn_target *usual = &found->usual;
    int64_t side = 256;
    while (side * side < (int64_t)OUTPUTS_FOR_UNIT * usual->compute_units && side < 2048 &&
           fits(usual, 4 * side))
        side *= 2;
    // Square; tall, as in a convolution; and flat, as in a dense layer.
    const cn_case cases[TILE_CASES] = {
        {side, side}, {4 * side, 3 * side / 8}, {side / 2, 2 * side}};

    cn_product_tile tiles[CN_MOST_TILES];
    cn_phrase names[CN_MOST_TILES];
    cn_entrant entrants[CN_MOST_TILES];
    int count = cn_tiles_to_try(usual, tiles);
    for (int i = 0; i < count; i++) {
        names[i] = cn_phrase_of("the tile of %d by %d", tiles[i].rows, tiles[i].columns);
        entrants[i] = (cn_entrant){with_own_products(*usual), CLNET_SCHEDULE_WIDE,
                                   i > 0 ? names[i].text : NULL};
        entrants[i].target.tile = tiles[i];
    }
    cn_record records[CN_MOST_TILES] = {{0}};
    for (int c = 0; c < TILE_CASES; c++) {
        cn_times times[CN_MOST_TILES];
        CN_TRY(watch->race(watch, cases[c], count, entrants, times));
        for (int i = 1; i < count; i++)
            cn_record_add(&records[i], &times[0], &times[i]);
    }
    // The fastest of those that win, or else the fastest of all.
    int best = 0;
    for (int i = 1; i < count; i++) {
        int more_wins = cn_record_wins(&records[i]) - cn_record_wins(&records[best]);
        if (more_wins > 0 ||
            (more_wins == 0 && cn_record_speedup(&records[i]) > cn_record_speedup(&records[best])))
            best = i;
    }
    found->measured.tile = tiles[best];
    found->speedups[CN_TILE_ROWS] = found->speedups[CN_TILE_COLUMNS] =
        cn_record_speedup(&records[best]);
    if (cn_record_wins(&records[best]))
        found->chosen.tile = tiles[best];
    return CLNET_OK;
}

// ---- The costs

typedef struct {
    double seconds;
    int launches;
    uint64_t outline; // a hash of the launches
} step_plan;

static clnet_status plan_step(cn_case size, const cn_target *target, clnet_schedule schedule,
                              step_plan *step) {
    clnet_graph *graph = cn_case_graph(size, NULL);
    cn_plan *plan = NULL;
    clnet_status status = clnet_graph_status(graph);
    if (status == CLNET_OK)
        status = cn_plan_create(graph, target, schedule, &plan);
    clnet_graph_destroy(graph);
    CN_TRY(status);
    const cn_routine_plan *routine = &plan->routines[CN_STEP_ROUTINE];
    *step = (step_plan){routine->step_seconds, routine->resident ? 0 : routine->launches.count, 0};
    CN_EACH (launch, routine->launches) {
        const int64_t facts[] = {launch->kind, launch->end_stage, launch->groups};
        for (int i = 0; i < CN_COUNT(facts); i++)
            step->outline = step->outline * 1000003 + (uint64_t)facts[i];
    }
    cn_plan_destroy(plan);
    return CLNET_OK;
}

// Under a forced schedule the estimate is linear in the costs, so plans with unit costs give its
// terms.
static clnet_status count_terms(cn_case size, cn_target target, clnet_schedule schedule,
                                cn_step_terms *terms) {
    step_plan plain;
    step_plan with_barriers;
    target.unit_rate = 1;
    target.launch_seconds = target.barrier_seconds = 0;
    CN_TRY(plan_step(size, &target, schedule, &plain));
    target.barrier_seconds = 1;
    CN_TRY(plan_step(size, &target, schedule, &with_barriers));
    *terms = (cn_step_terms){plain.seconds, with_barriers.seconds - plain.seconds, plain.launches};
    return CLNET_OK;
}

static double predicted_wide_from(const cn_rung *rungs, int count, const cn_target *target) {
    cn_rung predicted[RUNGS] = {{0}};
    for (int i = 0; i < count; i++)
        predicted[i] =
            (cn_rung){.size = rungs[i].size,
                      .resident_seconds = cn_predicted_seconds(rungs[i].resident, target),
                      .wide_seconds = cn_predicted_seconds(rungs[i].wide, target)};
    return cn_wide_from(predicted, count);
}

// Times the rungs until wide is well ahead, and gives how many that was.
static clnet_status climb(cn_stopwatch *watch, const cn_target *target, cn_rung *rungs, int count,
                          int *timed) {
    const cn_entrant entrants[] = {{*target, CLNET_SCHEDULE_RESIDENT, NULL},
                                   {*target, CLNET_SCHEDULE_WIDE, NULL}};
    for (*timed = 0; *timed < count;) {
        cn_rung *rung = &rungs[*timed];
        cn_times times[2];
        CN_TRY(watch->race(watch, (cn_case){1, LEAST_WIDTH << *timed}, 2, entrants, times));
        rung->resident_seconds = cn_median_seconds(&times[0]);
        rung->wide_seconds = cn_median_seconds(&times[1]);
        if (++*timed > 1 &&
            rung->resident_seconds > fmin(1.2 * rung->wide_seconds, long_step_seconds))
            break;
    }
    return CLNET_OK;
}

// Races the plans that the cost model picks, wherever the two sets of costs pick differently.
static clnet_status check_costs(cn_stopwatch *watch, const cn_entrant rivals[2],
                                cn_record *record) {
    for (int c = 0; c < CN_COUNT(cost_checks); c++) {
        if (!fits(&rivals[0].target, cost_checks[c].width))
            continue;
        step_plan steps[2];
        for (int i = 0; i < 2; i++)
            CN_TRY(plan_step(cost_checks[c], &rivals[i].target, CLNET_SCHEDULE_AUTO, &steps[i]));
        if (steps[0].outline == steps[1].outline || steps[1].seconds > long_step_seconds)
            continue;
        cn_times times[2];
        CN_TRY(watch->race(watch, cost_checks[c], 2, rivals, times));
        cn_record_add(record, &times[0], &times[1]);
    }
    return CLNET_OK;
}

static void copy_costs(const cn_target *from, cn_target *to) {
    to->launch_seconds = from->launch_seconds;
    to->barrier_seconds = from->barrier_seconds;
    to->unit_rate = from->unit_rate;
}

static clnet_status search_costs(cn_stopwatch *watch, cn_findings *found) {
    const cn_target before = with_own_products(found->chosen);
    cn_rung rungs[RUNGS] = {{0}};
    int count = 0;
    for (; count < RUNGS && (count < 2 || fits(&before, LEAST_WIDTH << count)); count++) {
        cn_case size = {1, LEAST_WIDTH << count};
        rungs[count].size = (double)(size.width * size.width);
        CN_TRY(count_terms(size, before, CLNET_SCHEDULE_RESIDENT, &rungs[count].resident));
        CN_TRY(count_terms(size, before, CLNET_SCHEDULE_WIDE, &rungs[count].wide));
    }
    int timed = 0;
    CN_TRY(climb(watch, &before, rungs, count, &timed));
    cn_entrant rivals[] = {{before, CLNET_SCHEDULE_AUTO, NULL},
                           {before, CLNET_SCHEDULE_AUTO, NULL}};
    cn_fit_costs(rungs, timed, &rivals[1].target);
    copy_costs(&rivals[1].target, &found->measured);

    cn_record record = {0};
    CN_TRY(check_costs(watch, rivals, &record));
    found->speedups[CN_LAUNCH_SECONDS] = found->speedups[CN_BARRIER_SECONDS] =
        found->speedups[CN_UNIT_RATE] = cn_record_speedup(&record);
    if (cn_record_wins(&record))
        copy_costs(&found->measured, &found->chosen);
    found->usual_wide_from = predicted_wide_from(rungs, count, &found->usual);
    found->measured_wide_from = cn_wide_from(rungs, timed);
    found->chosen_wide_from = predicted_wide_from(rungs, count, &found->chosen);
    return CLNET_OK;
}

// ---- CLBlast

static int64_t cube_side(int index) {
    return (int64_t)LEAST_CUBE << index;
}

static int64_t cube_work(int index) {
    return cube_side(index) * cube_side(index) * cube_side(index);
}

// 1 if CLBlast gets that cube, and else 0.
static int doer_of(int index, int64_t clblast_from) {
    return clblast_from > 0 && cube_work(index) >= clblast_from;
}

static clnet_status search_clblast(cn_stopwatch *watch, cn_findings *found) {
    cn_entrant entrants[] = {{with_own_products(found->chosen), CLNET_SCHEDULE_AUTO, NULL},
                             {found->chosen, CLNET_SCHEDULE_AUTO, "CLBlast"}};
    entrants[1].target.clblast_from = cube_work(0);
    cn_times times[CUBES][2];
    int64_t from = 0;
    int count = 0;
    for (double slower = 0;
         count < CUBES && slower < long_step_seconds && fits(&found->usual, cube_side(count));
         count++) {
        cn_case size = {cube_side(count), cube_side(count)};
        CN_TRY(watch->race(watch, size, 2, entrants, times[count]));
        double own = cn_median_seconds(&times[count][0]);
        double library = cn_median_seconds(&times[count][1]);
        if (isinf(library)) { // then it gets nothing, whatever that costs
            found->measured.clblast_from = found->chosen.clblast_from = 0;
            return CLNET_OK;
        }
        from = library >= own ? 0 : from ? from : cube_work(count);
        slower = fmax(own, library);
    }
    cn_record record = {0};
    for (int i = 0; i < count; i++) {
        int usual = doer_of(i, found->usual.clblast_from);
        if (usual != doer_of(i, from))
            cn_record_add(&record, &times[i][usual], &times[i][!usual]);
    }
    found->measured.clblast_from = from;
    found->speedups[CN_CLBLAST_FROM] = cn_record_speedup(&record);
    if (cn_record_wins(&record))
        found->chosen.clblast_from = from;
    return CLNET_OK;
}

clnet_status cn_search_constants(cn_stopwatch *watch, const cn_target *usual, cn_findings *found) {
    *found = (cn_findings){.usual = *usual, .measured = *usual, .chosen = *usual};
    for (cn_tunable which = 0; which < CN_TUNABLE_COUNT; which++)
        found->speedups[which] = 1;
    // A part may run fewer races than it is allowed for.
    const int64_t for_costs = 2 * (int64_t)(RUNGS + CN_COUNT(cost_checks));
    const int64_t for_clblast = 2 * (int64_t)CUBES;
    cn_product_tile tiles[CN_MOST_TILES];
    watch->total = (int64_t)TILE_CASES * cn_tiles_to_try(usual, tiles) + for_costs + for_clblast;
    CN_TRY(search_tiles(watch, found));
    CN_TRY(search_costs(watch, found));
    watch->done = watch->total - for_clblast;
    return search_clblast(watch, found);
}
