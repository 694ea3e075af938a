// Helpers for $N lanes. A condition is whatever a comparison of int$W gives.
#define LANES_$N ((int$W)($lanes))

// Unlike PoCL's any(), this has no branch for each lane.
INLINE bool any_$N(int$W condition) {
#if $N == 1
    return condition != 0;
#elif defined(POCL_DEVICE_ADDRESS_BITS) && __clang_major__ >= 14
    return __builtin_reduce_or(condition) != 0;
#else
    return any_$H(condition.lo | condition.hi);
#endif
}
