// Lanes are outputs, so a unit accumulates several vectors of them side by side.
for (; unit < end_unit; unit++) {
    $locate;
    const int vectors = $vectors;
    $declare;
    $unroll;
    for (int v = 0; v < vectors; v++) {
        $clear;
    }
    $reduced_loops {
        $unroll;
        for (int v = 0; v < vectors; v++) {
            const position $index = start + v * $width;
            const int live = $live;
            $inner;
        }
    }
    for (int v = 0; v < vectors; v++) {
        const position $index = start + v * $width;
        const int live = $live;
        $outer;
    }
}
