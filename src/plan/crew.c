// Lets other cores help a resident launch with its heaviest levels. Waking a core costs more than
// such a level takes, so they stay in the launch: see kernels_cl/cpu_crew.cl.
#include "plan/passes.h"

#include <math.h>

// Handing out a share and getting it back takes up to half of this, between distant cores.
static const double least_share_seconds = 3e-6;

int64_t cn_crew_shares(const cn_plan *plan, int index, const cn_stage *stage) {
    // A call needs the spare core for the host, and a stage that seldom runs is not worth a core.
    if (!plan->target.can_crew || plan->schedule != CLNET_SCHEDULE_AUTO ||
        plan->graph->replicas > 1 || plan->input_count > 0 || index == CN_SETUP_ROUTINE ||
        stage->period > 1)
        return 1;
    double shares = stage->work / plan->target.unit_rate / least_share_seconds;
    return (int64_t)fmin(shares, (double)cn_min(plan->target.compute_units, CN_LARGEST_CREW));
}

void cn_form_crew(cn_plan *plan, int index) {
    cn_routine_plan *routine = &plan->routines[index];
    if (!routine->resident || routine->tabled || routine->batch_steps == 1)
        return;
    cn_launch *launch = &routine->launches.items[0];
    CN_EACH (stage, routine->stages) {
        // Its units stay as they are. Cores that each took a part of every row would keep fetching
        // each other's.
        stage->groups = cn_max(1, cn_min(cn_crew_shares(plan, index, stage), stage->units));
        launch->groups = cn_max(launch->groups, stage->groups);
    }
}
