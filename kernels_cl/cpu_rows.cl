// Lanes are terms. A unit reduces one vector's worth of outputs in turn, then finishes them at
// once.
for (; unit < end_unit; unit++) {
    $locate;
    $declare;
    for (int lane = 0; lane < $lanes; lane++) {
        const position $index = start + lane;
        $clear;
        $reduced_loops {
            const int live = $inner_live;
            $inner;
        }
        $fold;
    }
    const position $index = start;
    const int live = $live;
    $outer;
}
