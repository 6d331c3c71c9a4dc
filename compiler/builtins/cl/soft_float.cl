// types: float double
// What stands in for instructions that the first x86-64 processors lack.
#include "floating.h"

OVERLOAD T __soft_rint(T x) {
    T whole = power_of_two(FRACTION_BITS);
    return magnitude(x) < whole ? with_sign(magnitude(x) + whole - whole, x) : x;
}

OVERLOAD T __soft_floor(T x) { return __soft_rint(x) - (__soft_rint(x) > x ? 1 : 0); }
OVERLOAD T __soft_ceil(T x) { return -__soft_floor(-x); }
OVERLOAD T __soft_trunc(T x) { return with_sign(__soft_floor(magnitude(x)), x); }

#if BITS == 32
// The product is exact in a double. The sum is rounded to odd, so that rounding it again is right.
OVERLOAD float __soft_fma(float a, float b, float c) {
    double product = (double)a * b, sum = product + c;
    double part = sum - product, error = (product - (sum - part)) + (c - part);
    bool inexact = error < 0 || error > 0;
    long toward_zero = as_long(sum) - (inexact && error < 0 != sum < 0);
    return as_double(toward_zero | inexact);
}

float __soft_half_to_float(ushort bits) {
    uint rest = bits & 0x7fff;
    float normal = as_float((rest << 13) + (rest < 0x7c00 ? 112 << 23 : 224 << 23));
    return flip_sign(rest < 0x400 ? (int)rest * 0x1p-24f : normal, (uint)bits << 16);
}

ushort __soft_float_to_half(float x) {
    uint bits = as_uint(magnitude(x));
    uint normal = (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    uint denormal = as_uint(magnitude(x) + 0.5f) - as_uint(0.5f);
    uint rest = x != x                      ? 0x7e00
                : magnitude(x) >= 0x1p16f  ? 0x7c00
                : magnitude(x) >= 0x1p-14f ? normal
                                           : denormal;
    return (as_uint(x) >> 16 & 0x8000) | rest;
}
#else
typedef unsigned _BitInt(128) Wide;

// Returns the significand, with its top bit at FRACTION_BITS, and stores the power of its last.
HELPER ulong unpack(T x, private int *exponent) {
    int field = bits_of(magnitude(x)) >> FRACTION_BITS;
    ulong significand = (bits_of(x) & FRACTION_MASK) | (field ? FRACTION_MASK + 1 : 0);
    int shift = clz(significand) - (63 - FRACTION_BITS);
    *exponent = max(field, 1) - BIAS - FRACTION_BITS - shift;
    return significand << shift;
}

// Bits that are shifted out leave the last one set.
HELPER Wide shift_sticky(Wide x, int count) {
    count = min(count, 127);
    return x >> count | (x >> count << count != x);
}

OVERLOAD double __soft_fma(double a, double b, double c) {
    if (a == 0 || b == 0 || !is_finite(a) || !is_finite(b))
        return a * b + c;
    if (c == 0 || !is_finite(c))
        return c == 0 ? a * b : c;

    // Both terms get their top bit at 124 or 125.
    int a_power, b_power, c_power;
    Wide product = (Wide)unpack(a, &a_power) * unpack(b, &b_power) << 20;
    Wide addend = (Wide)unpack(c, &c_power) << 72;
    int product_power = a_power + b_power - 20, addend_power = c_power - 72;
    int power = max(product_power, addend_power);
    product = shift_sticky(product, power - product_power);
    addend = shift_sticky(addend, power - addend_power);

    bool negative = product > addend ? has_sign(a) != has_sign(b) : has_sign(c);
    Wide sum = (has_sign(a) != has_sign(b)) == has_sign(c) ? product + addend
               : product > addend                          ? product - addend
                                                           : addend - product;
    if (sum == 0)
        return 0;

    // Keep two bits more than the result has, for rounding.
    int top = 127 - __builtin_clzg(sum);
    int field = clamp(power + top + BIAS, 1, 2 * BIAS + 1);
    int shift = field - BIAS - FRACTION_BITS - 2 - power;
    ulong kept = shift > 0 ? shift_sticky(sum, shift) : sum << -shift;
    ulong bits = ((ulong)(field - 1) << FRACTION_BITS) + ((kept + 1 + (kept >> 2 & 1)) >> 2);
    T result = field > 2 * BIAS ? INF : from_bits(bits);
    return negative ? -result : result;
}
#endif
