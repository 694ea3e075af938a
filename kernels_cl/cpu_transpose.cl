// A map that reads an array across its rows. A unit loads a square of it by rows, and transposes
// that in registers.
for (; unit < end_unit; unit++) {
    $locate;
    float$W square[$width];
#pragma unroll
    for (int r = 0; r < $width; r++) {
        const position $index = LEAST(start + r, $extent - 1);
        const position $row_index = top;
        square[r] = $line;
    }
    // Each turn moves one bit of an element's lane into its row, and one of its row into its lane.
#pragma unroll
    for (int turn = 1; turn < $width; turn *= 2) {
        float$W turned[$width];
#pragma unroll
        for (int r = 0; r < $width / 2; r++) {
            turned[2 * r].even = square[r].lo;
            turned[2 * r].odd = square[r + $width / 2].lo;
            turned[2 * r + 1].even = square[r].hi;
            turned[2 * r + 1].odd = square[r + $width / 2].hi;
        }
#pragma unroll
        for (int r = 0; r < $width; r++)
            square[r] = turned[r];
    }
    const position $index = start;
    const int live = $live;
    for (int r = 0; r < LEAST($width, $row_count - top); r++) {
        const position $row_index = top + r;
        $outer;
    }
}
