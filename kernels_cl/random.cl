// Counter-based random numbers on $N lanes, as src/graph/graph.h defines them. Random123's own
// Philox works a lane at a time; the tests check this one against it.

// Philox4x32-10 of the counter (a, b, c, d). Returns the first word, and sets the second.
// The words stay in 64-bit lanes, whose upper halves mean nothing: narrowing and widening a vector
// in each turn would take longer than the turn itself.
INLINE uint$W philox_$N(uint$W a, uint$W b, uint$W c, uint$W d, ulong$W key, uint$W *second) {
    ulong$W words[4] = {convert_ulong$W(a), convert_ulong$W(b), convert_ulong$W(c),
                        convert_ulong$W(d)};
    ulong$W key_high = key >> 32;
    for (int turn = 0; turn < 10; turn++) {
        ulong$W from_a = (words[0] & 0xFFFFFFFFUL) * 0xD2511F53UL;
        ulong$W from_c = (words[2] & 0xFFFFFFFFUL) * 0xCD9E8D57UL;
        words[0] = (from_c >> 32) ^ (words[1] ^ key);
        words[1] = from_c;
        words[2] = (from_a >> 32) ^ (words[3] ^ key_high);
        words[3] = from_a;
        key += 0x9E3779B9UL;
        key_high += 0xBB67AE85UL;
    }
    *second = convert_uint$W(words[1]);
    return convert_uint$W(words[0]);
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
