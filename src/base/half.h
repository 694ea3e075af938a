// IEEE half precision, which files hold and graphs do not.
#ifndef CN_BASE_HALF_H
#define CN_BASE_HALF_H

#include <math.h>
#include <stdint.h>

static inline double cn_from_half(uint16_t bits) {
    int exponent = bits >> 10 & 0x1F;
    int fraction = bits & 0x3FF;
    double size = exponent ? ldexp(fraction + 0x400, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 0x1F)
        size = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

#endif
