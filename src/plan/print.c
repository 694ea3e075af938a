// The plan as text.
#include "base/printable.h"
#include "plan/cost.h"

#include <inttypes.h>

enum { NAMES_BYTES = 120 };

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

const char *cn_stage_kind_name(cn_stage_kind kind) {
    return kind == CN_STAGE_MAP ? "map" : kind == CN_STAGE_REDUCE ? "reduce" : "product";
}

const char *cn_launch_kind_name(cn_launch_kind kind) {
    switch (kind) {
    case CN_LAUNCH_SERIAL: return "serial";
    case CN_LAUNCH_WIDE: return "wide";
    case CN_LAUNCH_SLICED: return "sliced";
    case CN_LAUNCH_PRODUCT: return "tiled product";
    case CN_LAUNCH_CLBLAST: return "CLBlast";
    }
    return "";
}

cn_phrase cn_stage_space_phrase(const cn_stage *stage) {
    cn_phrase space = {""};
    for (int axis = 0; axis < stage->rank; axis++) {
        const char *joint = axis == stage->kept ? " over " : " x ";
        space = cn_phrase_of("%s%s%" PRId64, space.text, axis ? joint : "", stage->extents[axis]);
    }
    return space;
}

cn_phrase cn_launch_phrase(const cn_plan *plan, const cn_routine_plan *routine, int index) {
    const cn_launch *launch = &routine->launches.items[index];
    int64_t groups = launch->groups * plan->graph->replicas;
    cn_phrase start = cn_phrase_of("launch %d: %s", index, cn_launch_kind_name(launch->kind));
    return launch->kind == CN_LAUNCH_CLBLAST
               ? start
               : cn_phrase_of("%s, %" PRId64 " group%s", start.text, groups, plural(groups));
}

static void print_stage(const cn_stage *stage, cn_text *text) {
    cn_text_add(text, "    level %-3d %-8s%-22s %3d operation%-2s %s", stage->level,
                cn_stage_kind_name(stage->kind), cn_stage_space_phrase(stage).text,
                stage->operations, plural(stage->operations),
                cn_names_phrase(stage->names.count, stage->names.items, NAMES_BYTES).text);
    if (stage->period > 1)
        cn_text_add(text, ", every %" PRId64 " steps", stage->period);
    cn_text_add(text, "\n");
}

static void print_routine(const cn_plan *plan, int index, cn_text *text) {
    const cn_routine_plan *routine = &plan->routines[index];
    int operations = 0;
    CN_EACH (stage, routine->stages)
        operations += stage->operations;
    cn_text_add(text, "\n%s: %d operation%s in %d stage%s, ",
                plan->graph->routines.items[index].name, operations, plural(operations),
                routine->stages.count, plural(routine->stages.count));
    if (routine->resident && index != CN_SETUP_ROUTINE)
        cn_text_add(text, "resident: one launch runs up to %" PRId64 " steps\n",
                    routine->batch_steps);
    else
        cn_text_add(text, "%d launch%s%s\n", routine->launches.count,
                    routine->launches.count == 1 ? "" : "es",
                    index == CN_SETUP_ROUTINE ? ", once" : " a step");
    for (int i = 0; i < routine->launches.count; i++) {
        const cn_launch *launch = &routine->launches.items[i];
        cn_text_add(text, "  %s\n", cn_launch_phrase(plan, routine, i).text);
        for (int stage = launch->first_stage; stage < launch->end_stage; stage++)
            print_stage(&routine->stages.items[stage], text);
    }
}

void cn_plan_print(const cn_plan *plan, cn_text *text) {
    static const char *const pools[] = {"shared constants", "state", "scratch", "probe rings"};
    const cn_target *target = &plan->target;
    if (target->shape == CN_CPU_SHAPE)
        cn_text_add(text, "CPU kernel shape, vectors of %d", target->vector_width);
    else
        cn_text_add(text, "GPU kernel shape, groups of %d", target->group_size);
    cn_text_add(text, ", %d compute unit%s, %" PRId64 " replica%s\n", target->compute_units,
                plural(target->compute_units), plan->graph->replicas,
                plural(plan->graph->replicas));
    if (target->tuned)
        cn_text_add(text, "with constants tuned on this device; CLNET_TUNING=off ignores them\n");
    for (int routine = 0; routine < plan->graph->routines.count; routine++)
        if (plan->routines[routine].stages.count > 0)
            print_routine(plan, routine, text);
    cn_text_add(text, "\nmemory: %s\n", cn_bytes_phrase((double)cn_plan_device_bytes(plan)).text);
    for (cn_pool pool = 0; pool < CN_POOL_COUNT; pool++) {
        double copies = pool == CN_POOL_RING ? 2 : 1;
        cn_text_add(text, "  %-17s %s\n", pools[pool],
                    cn_bytes_phrase(copies * (double)cn_plan_pool_bytes(plan, pool)).text);
    }
}
