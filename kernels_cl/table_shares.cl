// Each group does its share of every stage. An entry is: body, numbers, units, shares, first group.
// A sliced launch has more shares than groups, and a group takes each through all the stages.
const long step = first_step;
const int phase = 0;
const long groups = get_num_groups(0);
const long shares = max(groups, table[$stages + first * 5 + 3]);
for (long own = group; steps > 0 && own < shares; own += groups) {
    for (int index = first; index < end; index++) {
        global const long *stage = table + $stages + index * 5;
        const long share = own - stage[4] + (own < stage[4] ? groups : 0);
        if (share >= stage[3])
            continue;
        const position unit = share * stage[2] / stage[3];
        const position end_unit = (share + 1) * stage[2] / stage[3];
        $call;
    }
}
