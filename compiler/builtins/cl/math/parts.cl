// types: floats
// Functions that take a number apart or put one together.
#include "floating.h"

HELPER bool has_exponent(T x) { return x != 0 && is_finite(x); }

HELPER T split(T x, private int *exponent) {
    bool denormal = magnitude(x) < MIN_NORMAL;
    U bits = bits_of(denormal ? x * power_of_two(FRACTION_BITS) : x);
    int field = (U)(bits & ~SIGN_BIT) >> FRACTION_BITS;
    *exponent = has_exponent(x) ? field - (BIAS - 1) - (denormal ? FRACTION_BITS : 0) : 0;
    return has_exponent(x) ? from_bits((bits & (SIGN_BIT | FRACTION_MASK)) | bits_of(0.5f)) : x;
}

OVERLOAD T ldexp(T x, int n) {
    int exponent;
    T fraction = split(x, &exponent);
    exponent += clamp(n, -4 * BIAS, 4 * BIAS);
    return scale(fraction, clamp(exponent, -(BIAS + FRACTION_BITS + 1), BIAS + 2));
}

OVERLOAD int ilogb(T x) {
    int exponent;
    split(x, &exponent);
    return has_exponent(x) ? exponent - 1 : x == 0 ? FP_ILOGB0 : x != x ? FP_ILOGBNAN : INT_MAX;
}

OVERLOAD T logb(T x) { return has_exponent(x) ? (T)ilogb(x) : x == 0 ? -INF : magnitude(x); }

OVERLOAD T nan(U code) {
    return from_bits(bits_of(INF) | (U)1 << (FRACTION_BITS - 1) | (code & FRACTION_MASK));
}

OVERLOAD T nextafter(T x, T y) {
    T next = x == 0 ? with_sign(from_bits(1), y) : from_bits(bits_of(x) + (x < y == x > 0 ? 1 : -1));
    return x != x || y != y ? x + y : x == y ? y : next;
}

#define WITH_POINTER(space) \
    OVERLOAD T frexp(T x, space int *exponent) { \
        int value; \
        T fraction = split(x, &value); \
        *exponent = value; \
        return fraction; \
    } \
    OVERLOAD T modf(T x, space T *whole) { \
        T truncated = *whole = __builtin_elementwise_trunc(x); \
        return with_sign(magnitude(x) == INF ? 0 : x - truncated, x); \
    } \
    OVERLOAD T fract(T x, space T *whole) { \
        T rest = x - (*whole = __builtin_elementwise_floor(x)); \
        rest = rest >= 1 ? from_bits(bits_of(1) - 1) : rest; \
        return x == 0 || magnitude(x) == INF ? with_sign(0, x) : rest; \
    }
EACH_WRITABLE_SPACE(WITH_POINTER)
