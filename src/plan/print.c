// The plan as text.
#include "plan/plan.h"

#include <inttypes.h>

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void print_stage(const cn_stage *stage, cn_text *text) {
    static const char *const kinds[] = {"map", "reduce", "product", "product"};
    cn_phrase space = {""};
    for (int axis = 0; axis < stage->rank; axis++) {
        const char *joint = axis == stage->kept ? " over " : " x ";
        space = cn_phrase_of("%s%s%" PRId64, space.text, axis ? joint : "", stage->extents[axis]);
    }
    cn_text_add(text, "    level %-3d %-8s%-22s %3d operation%-2s %s", stage->level,
                kinds[stage->kind], space.text, stage->operations, plural(stage->operations),
                stage->label);
    if (stage->period > 1)
        cn_text_add(text, ", every %" PRId64 " steps", stage->period);
    cn_text_add(text, "\n");
}

static void print_routine(const cn_plan *plan, int index, cn_text *text) {
    static const char *const kinds[] = {"serial", "wide", "tiled product", "CLBlast"};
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
        int64_t groups = launch->groups * plan->graph->replicas;
        cn_text_add(text, "  launch %d: %s", i, kinds[launch->kind]);
        if (launch->kind != CN_LAUNCH_CLBLAST)
            cn_text_add(text, ", %" PRId64 " group%s", groups, plural(groups));
        cn_text_add(text, "\n");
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
