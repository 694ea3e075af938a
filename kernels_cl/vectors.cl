// Memory access for vectors of $N lanes of $T. Lanes from `live` on are ignored.
INLINE $T$W load_$T$N(global const $T *from) {
#if $N == 1
    return *from;
#elif defined(__clang__)
    // PoCL's vload can end as several narrow loads.
    typedef $T$W __attribute__((aligned(sizeof($T)), may_alias)) unaligned;
    return *(global const unaligned *)from;
#else
    return vload$W(0, from);
#endif
}

INLINE void store_$T$N($T$W x, global $T *to) {
#if $N == 1
    *to = x;
#elif defined(__clang__)
    // PoCL splits vstore into several stores, and a load that follows then has to wait for them.
    typedef $T$W __attribute__((aligned(sizeof($T)), may_alias)) unaligned;
    *(global unaligned *)to = x;
#else
    vstore$W(x, 0, to);
#endif
}

INLINE void store_part_$T$N($T$W x, global $T *to, int live) {
    if (live == $N) {
        store_$T$N(x, to);
        return;
    }
#if $N > 1
    if (live & $H)
        store_$T$H(x.lo, to);
    store_part_$T$H(live & $H ? x.hi : x.lo, to + (live & $H), live & ($H - 1));
#endif
}

#if $N > 1
INLINE $T$W load_strided_$T$N(global const $T *from, position stride, int live) {
    $T lanes[$N];
#pragma unroll
    for (int lane = 0; lane < $N; lane++)
        lanes[lane] = from[LEAST(lane, live - 1) * stride];
    return vload$W(0, lanes);
}

INLINE void store_strided_$T$N($T$W x, global $T *to, position stride, int live) {
    $T lanes[$N];
    vstore$W(x, 0, lanes);
    for (int lane = 0; lane < live; lane++)
        to[lane * stride] = lanes[lane];
}

INLINE $T$W gather_$T$N(global const $T *from, position stride, int live, long$W indices, long size,
                        position index_stride, global uchar *ring, int node) {
    long chosen[$N];
    $T lanes[$N] = {0};
    vstore$W(indices, 0, chosen);
    for (int lane = 0; lane < live; lane++)
        lanes[lane] = from[lane * stride + checked(chosen[lane], size, ring, node) * index_stride];
    return vload$W(0, lanes);
}
#endif
