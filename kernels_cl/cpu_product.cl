// A unit is a tile of $rows rows by $columns vectors, summed in registers.
for (; unit < end_unit; unit++) {
    $locate;
    // The last tile moves back to overlap the one before, so every tile reads whole rows.
    const position top = LEAST(first_row, $row_count - $rows);
    position row_offsets[$rows];
#pragma unroll
    for (int r = 0; r < $rows; r++) {
        $locate_row;
        row_offsets[r] = $row_offset;
    }
    float$W sums[$rows][$columns];
#pragma unroll
    for (int i = 0; i < $rows * $columns; i++)
        sums[i / $columns][i % $columns] = 0.0f;
    $reduced_loops {
        float$W right[$columns];
#pragma unroll
        for (int v = 0; v < $columns; v++) {
            const position $index = start + v * $width;
            right[v] = $right;
        }
#pragma unroll
        for (int r = 0; r < $rows; r++) {

            const float$W left = $left;
#pragma unroll
            for (int v = 0; v < $columns; v++)
                sums[r][v] = left * right[v] + sums[r][v];
        }
    }
    // A copy, since the loops below index it and would keep the sums out of registers.
    float$W tile[$rows][$columns];
#pragma unroll
    for (int i = 0; i < $rows * $columns; i++)
        tile[i / $columns][i % $columns] = sums[i / $columns][i % $columns];
    const int vectors = $vectors;
    for (position r = first_row - top; r < $rows; r++) {
        $locate_row;
        for (int v = 0; v < vectors; v++) {
            const position $index = start + v * $width;
            const int live = $live;
            const float$W $result = tile[r][v];
            $outer;
        }
    }
}
