// A group's tile is $tile_rows by $tile_columns. Slabs of both operands pass through local memory,
// and each work-item sums $side by $side outputs in registers.
const int item = (int)get_local_id(0);
const int across = item % $team;
const int down = item / $team;
// One extra element a row keeps transposed stores out of one memory bank.
local float *lefts = (local float *)local_memory;
local float *rights = lefts + $slab * ($tile_rows + 1);
$locate;
float sums[$side][$side] = {{0.0f}};
for (position slab = 0; slab < $depth; slab += $slab) {
    for (int i = item; i < $slab * $tile_rows; i += GROUP) {
        // Neighbouring work-items read neighbouring memory, whichever way the operand lies.
        const int k = $left_depth_stride == 1 ? i % $slab : i / $tile_rows;
        const int r = $left_depth_stride == 1 ? i / $slab : i % $tile_rows;
        const position $depth_index = slab + k;
        const position $row_index = first_row + r;
        lefts[k * ($tile_rows + 1) + r] =
            $depth_index < $depth && $row_index < $row_count ? $left : 0.0f;
    }
    for (int i = item; i < $slab * $tile_columns; i += GROUP) {
        const position $depth_index = slab + i / $tile_columns;
        const position $index = start + i % $tile_columns;
        rights[i] = $depth_index < $depth && $index < $extent ? $right : 0.0f;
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
    const position $row_index = first_row + down + i / $side * (GROUP / $team);
    const position $index = start + across + i % $side * $team;
    if ($row_index < $row_count && $index < $extent) {
        const float $result = sums[i / $side][i % $side];
        $outer;
    }
}
