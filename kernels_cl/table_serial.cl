// One group walks the table's rounds. A round is one phase of one level.
for (long step = first_step; step < first_step + steps; step++) {
    for (int round = first; round < end; round++) {
        global const long *entry = table + $rounds + round * 3;
        const int phase = (int)entry[2];
        for (long index = entry[0]; index < entry[1]; index++) {
            global const long *stage = table + $stages + index * 5;
            $dispatch(BODY_ARGUMENTS, table + stage[1], 0, (position)stage[2], (int)stage[0]);
        }
        BARRIER(ALL_MEMORY);
    }
}
