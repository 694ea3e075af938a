// Counter-based random numbers on $N lanes, as src/graph/graph.h defines them. Random123's own
// Philox works a lane at a time; the tests check this one against it.

// Philox4x32-10 of the counter (a, b, c, d). Returns the first word, and sets the second.
INLINE uint$W philox_$N(uint$W a, uint$W b, uint$W c, uint$W d, ulong$W key, uint$W *second) {
    uint$W key_low = convert_uint$W(key);
    uint$W key_high = convert_uint$W(key >> 32);
    for (int turn = 0; turn < 10; turn++) {
        ulong$W from_a = convert_ulong$W(a) * 0xD2511F53UL;
        ulong$W from_c = convert_ulong$W(c) * 0xCD9E8D57UL;
        a = convert_uint$W(from_c >> 32) ^ b ^ key_low;
        b = convert_uint$W(from_c);
        c = convert_uint$W(from_a >> 32) ^ d ^ key_high;
        d = convert_uint$W(from_a);
        key_low += 0x9E3779B9u;
        key_high += 0xBB67AE85u;
    }
    *second = b;
    return a;
}

// Two uniform draws in [0, 1).
INLINE float$W draw_$N(long$W element, uint stream, long step, long seed, float$W *second) {
    uint$W other;
    uint$W word =
        philox_$N(convert_uint$W(element), stream + (convert_uint$W(element >> 32) << 24),
                  (uint$W)(uint)step, (uint$W)(uint)(step >> 32), (ulong$W)(ulong)seed, &other);
    *second = convert_float$W(as_int$W(other >> 8)) * 0x1p-24f;
    return convert_float$W(as_int$W(word >> 8)) * 0x1p-24f;
}

INLINE float$W uniform_$N(long$W element, uint stream, long step, long seed) {
    float$W unused;
    return draw_$N(element, stream, step, seed, &unused);
}

INLINE float$W normal_$N(long$W element, uint stream, long step, long seed) {
    float$W turn;
    float$W size = draw_$N(element, stream, step, seed, &turn);
    // cos(2 pi turn), from an angle near zero wherever the result is near zero.
    return sqrt(-2.0f * $log(1.0f - size)) * $sin(6.28318531f * (fabs(turn - 0.5f) - 0.25f));
}

// A permutation of [0, count) that needs no memory: a Feistel network over the least even number of
// bits, repeated until it lands in range.
INLINE long$W shuffle_$N(long$W place, long$W count, long$W key) {
    long$W valid = (place >= 0L) & (place < count) & (count < 0x80000000L);
    uint$W size = convert_uint$W(valid ? count : (long$W)1L);
    uint$W bits = max((33u - clz(size - 1u)) >> 1, 1u);
    uint$W mask = ((uint$W)1u << bits) - 1u;
    uint$W x = convert_uint$W(place);
    int$W moving = convert_int$W(valid);
    while (any_$N(moving)) {
        uint$W left = x >> bits;
        uint$W right = x & mask;
        for (uint turn = 0; turn < 6; turn++) {
            uint$W unused;
            uint$W word =
                philox_$N(right, (uint$W)turn, (uint$W)0u, (uint$W)0u, as_ulong$W(key), &unused);
            word = left ^ (word & mask);
            left = right;
            right = word;
        }
        x = moving ? left << bits | right : x;
        moving &= x >= size;
    }
    return valid ? convert_long$W(x) : place;
}
