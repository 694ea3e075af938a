// Single-precision functions on $N lanes. PoCL runs several of its own a lane at a time, and calls
// the others. The polynomials are minimax fits, and docs/architecture.md gives the errors.

// Adding this rounds to a whole number, and leaves that number in the low bits.
#define ROUNDER 12582912.0f
#define LN2_HIGH 0.693359375f
#define LN2_LOW (-2.12194440e-4f)
#define LOG2_E 1.44269504f

// 2^n, for n from -126 to 127.
INLINE float$W two_to_$N(int$W n) {
    return as_float$W(as_uint$W(n + 127) << 23);
}

// A NaN stays one.
INLINE float$W clip_$N(float$W x, float low, float high) {
    x = x < low ? (float$W)low : x;
    return x > high ? (float$W)high : x;
}

INLINE int$W rounded_$N(float$W with_rounder) {
    return as_int$W(as_uint$W(with_rounder) - as_uint(ROUNDER));
}

// e^r - 1, for |r| <= log(2) / 2.
INLINE float$W small_expm1_$N(float$W r) {
    float$W square = r * r;
    float$W high = 0.00138823956f * square + (0.00836718082f * r + 0.041667223f);
    return square * (high * square + (0.16666539f * r + 0.49999997f)) + r;
}

// 2^n e^r, in two factors so that it can overflow and underflow.
INLINE float$W scaled_exp_$N(int$W n, float$W r) {
    float$W first = two_to_$N(n >> 1);
    return (small_expm1_$N(r) * first + first) * two_to_$N(n - (n >> 1));
}

// Splits x into n log(2) + r, and returns r.
INLINE float$W split_exponent_$N(float$W x, int$W *n) {
    float$W shifted = x * LOG2_E + ROUNDER;
    float$W whole = shifted - ROUNDER;
    *n = rounded_$N(shifted);
    x = whole * -LN2_HIGH + x;
    return whole * -LN2_LOW + x;
}

INLINE float$W exp_$N(float$W x) {
    int$W n;
    float$W r = split_exponent_$N(clip_$N(x, -104.0f, 89.0f), &n);
    return scaled_exp_$N(n, r);
}

// This and log1p are mostly called with small numbers, such as a time step over a time constant.
// Their short ways give a lane the same bits as their long ones.
INLINE float$W expm1_$N(float$W x) {
    if (!any_$N(fabs(x) > 0.34f))
        return small_expm1_$N(x);
    int$W n;
    float$W small = small_expm1_$N(split_exponent_$N(clip_$N(x, -20.0f, 89.0f), &n));
    float$W half_scale = two_to_$N(n - 1);
    return n == 0 ? small : 2.0f * (half_scale * small + (half_scale - 0.5f));
}

// log(1 + f), for 1 + f within a factor of sqrt(2) of 1.
INLINE float$W small_log1p_$N(float$W f) {
    float$W square = f * f;
    float$W high = (0.0873258039f * f - 0.143069118f) * square + (0.149184242f * f - 0.165706024f);
    float$W low = (0.199620441f * f - 0.250017524f) * square + (0.333339512f * f - 0.499999911f);
    return square * (high * (square * square) + low) + f;
}

// Splits a positive x into 2^exponent (1 + f), with f as above, and returns f.
INLINE float$W split_$N(float$W x, float$W *exponent) {
    int$W above = as_int$W(as_uint$W(x) - 0x3f3504f3u);
    *exponent = convert_float$W(above >> 23);
    return as_float$W((above & 0x007fffff) + 0x3f3504f3) - 1.0f;
}

// log(x) + correction. Numbers too small to be normal count as zero, as everywhere in a program.
INLINE float$W corrected_log_$N(float$W x, float$W correction) {
    float$W exponent;
    float$W result = small_log1p_$N(split_$N(x, &exponent));
    result = exponent * LN2_HIGH + (exponent * LN2_LOW + correction + result);
    result = x < INFINITY ? result : x;
    return x < FLT_MIN ? (x <= -FLT_MIN ? (float$W)NAN : (float$W)(-INFINITY)) : result;
}

INLINE float$W log_$N(float$W x) {
    return corrected_log_$N(x, (float$W)0.0f);
}

INLINE float$W log1p_$N(float$W x) {
    int$W large = fabs(x) > 0.29f;
    float$W small = small_log1p_$N(x);
    if (!any_$N(large))
        return small;
    float$W sum = 1.0f + x;
    return large ? corrected_log_$N(sum, (x - (sum - 1.0f)) / sum) : small;
}

INLINE float$W pow_$N(float$W x, float$W y) {
    float$W size = fabs(x);
    float$W exponent;
    float$W fraction = small_log1p_$N(split_$N(size, &exponent)) * LOG2_E;
    // y times the exponent is taken exactly, so a result far from 1 is as good as one near it.
    float$W power = y * (exponent + fraction);
    float$W shifted = power + ROUNDER;
    float$W rest = fma(y, fraction, fma(y, exponent, ROUNDER - shifted));
    float$W result = scaled_exp_$N(rounded_$N(shifted), rest * 0.693147181f);
    if (any_$N(!((x >= FLT_MIN) & (x < INFINITY) & (fabs(power) < 160.0f)))) {
        float$W limit = (size > 1.0f) == (y > 0.0f) ? (float$W)INFINITY : (float$W)0.0f;
        result = (size >= FLT_MIN) & (size < INFINITY) & (fabs(power) < 160.0f) ? result : limit;
        result = size == 1.0f ? (float$W)1.0f : result;
        int$W whole = floor(y) == y;
        int$W odd = whole & (floor(0.5f * y) != 0.5f * y);
        result = odd ? copysign(result, x) : result;
        int$W undefined = ((x <= -FLT_MIN) & (x > -INFINITY) & !whole) | (x != x) | (y != y);
        result = undefined ? (float$W)NAN : result;
        result = (y == 0.0f) | (x == 1.0f) ? (float$W)1.0f : result;
    }
    return result;
}

INLINE float$W tanh_$N(float$W x) {
    // e^2|x| - 1, which here needs none of expm1's care for large and negative numbers.
    float$W size = fabs(x);
    size = size > 10.0f ? (float$W)10.0f : size;
    int$W n;
    float$W small = small_expm1_$N(split_exponent_$N(size + size, &n));
    float$W scale = two_to_$N(n);
    float$W grown = scale * small + (scale - 1.0f);
    return copysign(grown / (grown + 2.0f), x);
}

INLINE float$W erf_$N(float$W x) {
    float$W s = x * x;
    float$W near = ((7.88912294e-05f * s - 0.000802084222f) * s + 0.00518953567f) * s;
    near = (((near - 0.0268544443f) * s + 0.112836003f) * s - 0.37612626f) * s + 1.12837911f;
    float$W a = clip_$N(fabs(x), 1.0f, 4.0f);
    float$W tail = ((0.000133162685f * a - 0.00240182481f) * a + 0.01957874f) * a;
    tail = (((tail - 0.0982640907f) * a - 0.643826485f) * a - 1.12362242f) * a - 0.00120267435f;
    return s < 1.0f ? x * near : copysign(1.0f - exp_$N(tail), x);
}

// sin(x + quarters pi / 2), for |x| up to LARGEST_REDUCED.
#define LARGEST_REDUCED 1e5f
INLINE float$W turned_sin_$N(float$W x, int quarters) {
    float$W shifted = x * 0.636619772f + ROUNDER;
    float$W whole = shifted - ROUNDER;
    float$W r = fma(whole, (float$W)(-1.57079637f), x);
    r = fma(whole, (float$W)4.37113883e-8f, r);
    r = fma(whole, (float$W)1.71512451e-15f, r);
    float$W s = r * r;
    float$W sine = ((-0.000195000321f * s + 0.00833205134f) * s - 0.166666523f) * (s * r) + r;
    float$W cosine = (((2.43685354e-05f * s - 0.00138865307f) * s + 0.0416666158f) * s - 0.5f) * s;
    uint$W quadrant = as_uint$W(shifted) + (uint)quarters;
    float$W result = (quadrant & 1u) == 0u ? sine : cosine + 1.0f;
    return as_float$W(as_uint$W(result) ^ ((quadrant & 2u) << 30));
}

INLINE float$W sin_$N(float$W x) {
    int$W far = fabs(x) > LARGEST_REDUCED;
    float$W result = turned_sin_$N(x, 0);
    if (any_$N(far))
        result = far ? sin(x) : result;
    return result;
}

INLINE float$W cos_$N(float$W x) {
    int$W far = fabs(x) > LARGEST_REDUCED;
    float$W result = turned_sin_$N(x, 1);
    if (any_$N(far))
        result = far ? cos(x) : result;
    return result;
}
