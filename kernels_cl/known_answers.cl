// A little of all that generated kernels rely on. src/runtime/known_answers.c has the answers.
// It is compiled at a device's first use, so keep it small.
kernel void known_answers(global uint *words, uint long_turns) {
    local uint passed[4];
    uint item = get_global_id(0);
    global uint *own = words + 8 * item;
    uint seed = own[0];
    float4 x = as_float4(vload4(1, own));

    // One long loop is enough, and a simulator takes its time over each.
    uint turns = item == 0 ? long_turns : item;
    uint walk = seed;
    while (turns--)
        walk = walk * 1664525u + 1013904223u;
    own[0] = walk;

    own[1] = mul_hi(seed, 0xD2511F53u);
    own[2] = (uint)((ulong)seed * 0x9E3779B97F4A7C15ul >> 29);
    vstore4(as_uint4((float4)(fma(x.x, x.y, x.z), x.y / x.z, sqrt(x.z), exp(x.w))), 1, own);

    passed[get_local_id(0)] = seed;
    barrier(CLK_LOCAL_MEM_FENCE);
    own[3] = passed[get_local_size(0) - 1 - get_local_id(0)];
}
