// Each group does its share of every stage. An entry is: body, numbers, units, groups, first group.
const long step = first_step;
const int phase = 0;
for (int index = first; steps > 0 && index < end; index++) {
    global const long *stage = table + $stages + index * 5;
    const long share = group - stage[4] + (group < stage[4] ? (long)get_num_groups(0) : 0);
    if (share >= stage[3])
        continue;
    const position unit = share * stage[2] / stage[3];
    const position end_unit = (share + 1) * stage[2] / stage[3];
    $call;
}
