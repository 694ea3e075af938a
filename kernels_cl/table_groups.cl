// Each group does one unit. An entry is: body, numbers, units, groups, first group.
while (end - first > 1) {
    const int middle = (first + end) / 2;
    if (table[$stages + middle * 5 + 4] <= group)
        first = middle;
    else
        end = middle;
}
global const long *stage = table + $stages + first * 5;
const position unit = group - (position)stage[4];
const position end_unit = unit + 1;
const long step = first_step;
if (steps > 0) {
    // Left as a loop, this holds what is constant in every body in registers, all at once.
#pragma unroll
    for (int phase = 0; phase < $phases; phase++) {
        $call;
#if $phases > 1
        BARRIER(ALL_MEMORY);
#endif
    }
}
