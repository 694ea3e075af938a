// What src/runtime/speed.c times. It defines VECTOR, the device's own width of floats, and CHAINS.

kernel void read_and_write(global uint4 *words, uint turns) {
    words[get_global_id(0)] += turns;
}

// The chains do not wait for each other, which hides the time that one result takes.
kernel void multiply_and_add(global VECTOR *sums, uint turns) {
    VECTOR addend = sums[get_global_id(0)];
    VECTOR x[CHAINS];
#pragma unroll
    for (int i = 0; i < CHAINS; i++)
        x[i] = addend + (float)i;
    while (turns--) {
#pragma unroll
        for (int i = 0; i < CHAINS; i++)
            x[i] = fma(x[i], (VECTOR)0.3f, addend);
    }
#pragma unroll
    for (int i = 1; i < CHAINS; i++)
        x[0] += x[i];
    sums[get_global_id(0)] = x[0] * (0.7f / CHAINS);
}
