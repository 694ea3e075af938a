// Integer arithmetic for sizes.
#ifndef CN_BASE_NUMBERS_H
#define CN_BASE_NUMBERS_H

#include <stdint.h>

#define CN_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

// Sizes stop growing here instead of overflowing, so one check at the end covers a whole sum.
#define CN_TOO_LARGE (INT64_C(1) << 60)

static inline int64_t cn_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t cn_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t cn_size_product(int64_t a, int64_t b) {
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? CN_TOO_LARGE : cn_min(product, CN_TOO_LARGE);
}

static inline int64_t cn_size_sum(int64_t a, int64_t b) {
    return cn_min(cn_min(a, CN_TOO_LARGE) + cn_min(b, CN_TOO_LARGE), CN_TOO_LARGE);
}

static inline int64_t cn_divide_up(int64_t a, int64_t b) {
    return a / b + (a % b > 0);
}

static inline int64_t cn_divide_down(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static inline int64_t cn_round_up(int64_t a, int64_t multiple) {
    return cn_divide_up(a, multiple) * multiple;
}

// The least power of two that is at least `a`, up to `limit`, itself a power of two.
static inline int cn_power_of_two_above(int64_t a, int limit) {
    int power = 1;
    while (power < a && power < limit)
        power *= 2;
    return power;
}

#endif
