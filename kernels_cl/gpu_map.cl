// A piece has an element for each work-item, and a unit has one piece or more.
for (position piece = unit * $span; phase == 0 && piece < end_unit * $span; piece++) {
    const position output = piece * GROUP + (int)((get_local_id(0) + GROUP - $shift) % GROUP);
    if (output < $outputs) {
        $locate;
        $outer;
    }
}
