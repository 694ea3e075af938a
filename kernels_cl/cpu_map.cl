// A unit is a span of one line.
for (; unit < end_unit; unit++) {
    $locate;
    const position stop = LEAST(start + $span, $extent);
    for (position $index = start; $index < stop; $index += $width) {
        const int live = $live;
        $outer;
    }
}
