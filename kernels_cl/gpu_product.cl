// A group's tile is $tile_rows by $tile_columns. Slabs of both operands pass through local memory,
// and each work-item sums $rows by $columns outputs in registers.
const int item = (int)get_local_id(0);
const int across = item % $team;
const int down = item / $team * $rows;
// A warp's transposed stores cover two rows, so two extra elements give each a bank of its own.
const int pitch = $tile_rows + 2;
local float *lefts = (local float *)local_memory;
local float *rights = lefts + $slab * pitch;
// Neighbouring work-items read neighbouring memory, whichever way the left operand lies.
const bool by_terms = $left_term_stride == 1;
$locate;
const position top = first_row;
float sums[$rows][$columns] = {{0.0f}};
// Each turn fetches a slab, and multiplies the one before while it waits for that.
#pragma unroll 1
for (position slab = 0; slab < $terms + $slab; slab += $slab) {
    float next_lefts[$left_loads];
    float next_rights[$right_loads];
#pragma unroll
    for (int load = 0; load < $left_loads; load++) {
        const int i = item + load * GROUP;
        const int r = by_terms ? i / $slab : i % $tile_rows;
        const position term = slab + (by_terms ? i % $slab : i / $tile_rows);
        $locate_term;
        $locate_row;
        next_lefts[load] = term < $terms && top + r < $row_count ? $left : 0.0f;
    }
#pragma unroll
    for (int load = 0; load < $right_loads; load++) {
        const int i = item + load * GROUP;
        const position term = slab + i / $tile_columns;
        const position $index = start + i % $tile_columns;
        $locate_term;
        next_rights[load] = term < $terms && $index < $extent ? $right : 0.0f;
    }
    for (int k = 0; slab > 0 && k < $slab; k++) {
#pragma unroll
        for (int r = 0; r < $rows; r++) {
            const float left = lefts[k * pitch + down + r];
#pragma unroll
            for (int c = 0; c < $columns; c++)
                sums[r][c] = left * rights[k * $tile_columns + across + c * $team] + sums[r][c];
        }
    }
    BARRIER(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int load = 0; load < $left_loads; load++) {
        const int i = item + load * GROUP;
        const int k = by_terms ? i % $slab : i / $tile_rows;
        lefts[k * pitch + (by_terms ? i / $slab : i % $tile_rows)] = next_lefts[load];
    }
#pragma unroll
    for (int load = 0; load < $right_loads; load++) {
        rights[item + load * GROUP] = next_rights[load];
    }
    BARRIER(CLK_LOCAL_MEM_FENCE);
}
#pragma unroll
for (int i = 0; i < $rows * $columns; i++) {
    const int r = down + i / $columns;
    const position $index = start + across + i % $columns * $team;
    if (top + r < $row_count && $index < $extent) {
        $locate_row;
        const float $result = sums[i / $columns][i % $columns];
        $outer;
    }
}
KEEP_APART;
