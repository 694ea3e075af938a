// A unit has an element for each work-item.
for (; phase == 0 && unit < end_unit; unit++) {
    const position output = unit * GROUP + (int)((get_local_id(0) + GROUP - $shift) % GROUP);
    if (output < $outputs) {
        $locate;
        $outer;
    }
}
