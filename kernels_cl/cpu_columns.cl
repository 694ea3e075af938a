// Lanes are outputs, so a unit accumulates several vectors of them side by side. Each
// takes the terms of $rows rows at a time.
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
#pragma unroll
            for (int r = 0; r < $rows; r++) {
                const position $row_index = top + r;
                if ($has_all_rows || $row_index < $row_count) {
                    $inner;
                }
            }
        }
    }
    for (int v = 0; v < vectors; v++) {
        const position $index = start + v * $width;
        const int live = $live;
        $outer;
    }
}
