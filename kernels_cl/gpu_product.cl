// A group's tile is $tile_rows by $tile_columns. Slabs of both operands pass through local memory,
// and each work-item sums $side by $side outputs in registers.
const int item = (int)get_local_id(0);
const int across = item % $team;
const int down = item / $team;
// One extra element a row keeps transposed stores out of one memory bank.
local float *lefts = (local float *)local_memory;
local float *rights = lefts + $slab * ($tile_rows + 1);
$locate;
const position top = first_row;
float sums[$side][$side] = {{0.0f}};
for (position slab = 0; slab < $terms; slab += $slab) {
    for (int i = item; i < $slab * $tile_rows; i += GROUP) {
        // Neighbouring work-items read neighbouring memory, whichever way the operand lies.
        const int k = $left_term_stride == 1 ? i % $slab : i / $tile_rows;
        const int r = $left_term_stride == 1 ? i / $slab : i % $tile_rows;
        const position term = slab + k;
        $locate_term;
        $locate_row;
        lefts[k * ($tile_rows + 1) + r] = term < $terms && top + r < $row_count ? $left : 0.0f;
    }
    for (int i = item; i < $slab * $tile_columns; i += GROUP) {
        const position term = slab + i / $tile_columns;
        const position $index = start + i % $tile_columns;
        $locate_term;
        rights[i] = term < $terms && $index < $extent ? $right : 0.0f;
    }
    BARRIER(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < $slab; k++) {
#pragma unroll
        for (int r = 0; r < $side; r++) {
            const float left = lefts[k * ($tile_rows + 1) + down + r * (GROUP / $team)];
#pragma unroll
            for (int c = 0; c < $side; c++)
                sums[r][c] = left * rights[k * $tile_columns + across + c * $team] + sums[r][c];
        }
    }
    BARRIER(CLK_LOCAL_MEM_FENCE);
}
#pragma unroll
for (int i = 0; i < $side * $side; i++) {
    const int r = down + i / $side * (GROUP / $team);
    const position $index = start + across + i % $side * $team;
    if (top + r < $row_count && $index < $extent) {
        $locate_row;
        const float $result = sums[i / $side][i % $side];
        $outer;
    }
}
