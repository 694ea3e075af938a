// A team of $team work-items, $apart apart, shares each output. They accumulate in the first phase,
// and each later phase is one tier of a tree that combines their results in local memory.
const int item = (int)((get_local_id(0) + GROUP - $shift) % GROUP);
const int member = item / $apart % $team;
const int teams_before = $apart == 1 ? item / $team : item % $apart;
const int active = phase == 0 ? $team : phase == $phases - 1 ? 1 : $team / $fold_width;
const int held = phase == 1 ? $team : $team / $fold_width;
for (; phase < $phases && member < active && unit < end_unit; unit++) {
    const position output = unit * (GROUP / $team) + teams_before;
    if (output < $outputs) {
        $locate;
        $clear;
        if (phase == 0) {
            for (position term = member; term < $terms; term += $team) {
                $locate_term;
                $inner;
            }
        } else {
            for (int other = 0; other < held; other += active) {
                local const ulong *partials = local_memory + $partials + item + other * $apart;
                $fold;
            }
        }
        if (phase < $phases - 1) {
            local ulong *partials = local_memory + $partials + item;
            $keep;
        } else {
            $outer;
        }
    }
}
