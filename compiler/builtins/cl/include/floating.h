// The format of the floating-point type T, and operations that are one instruction.
#pragma once
#include "common.h"

#if BITS == 16
#define FRACTION_BITS 10
#define BIAS 15
#elif BITS == 32
#define FRACTION_BITS 23
#define BIAS 127
#else
#define FRACTION_BITS 52
#define BIAS 1023
#endif

#define SIGN_BIT ((U)((U)1 << (BITS - 1)))
#define FRACTION_MASK ((U)(((U)1 << FRACTION_BITS) - 1))
#define INF ((T)INFINITY)
#define NOT_A_NUMBER ((T)NAN)

HELPER U bits_of(T x) { return AS(U, x); }
HELPER T from_bits(U bits) { return AS(T, bits); }
HELPER T magnitude(T x) { return __builtin_elementwise_abs(x); }
HELPER T with_sign(T x, T sign) { return __builtin_elementwise_copysign(x, sign); }
HELPER bool has_sign(T x) { return AS(S, x) < 0; }
HELPER bool is_finite(T x) { return magnitude(x) < INF; }
// Flips the sign of x if the top bit of `sign` is set.
HELPER T flip_sign(T x, U sign) { return from_bits(bits_of(x) ^ (sign & SIGN_BIT)); }

// 2^n, which must be a normal number.
HELPER T power_of_two(S n) { return from_bits((U)(n + BIAS) << FRACTION_BITS); }
#define MIN_NORMAL power_of_two(1 - BIAS)

// x * 2^n with one rounding, for x near 1 and n up to twice the normal range.
HELPER T scale(T x, S n) {
    U fields = n + 2 * BIAS, first = fields >> 1;
    return x * from_bits(first << FRACTION_BITS) * from_bits((fields - first) << FRACTION_BITS);
}

// Fused where that is fast.
HELPER T multiply_add(T a, T b, T c) {
#pragma OPENCL FP_CONTRACT ON
    return a * b + c;
}

// Always fused.
HELPER T fused(T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); }

// Clamps, and lets a NaN through.
HELPER T limit(T x, T low, T high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

// Adding this to a small number rounds it to an integer, which is then in the sum's low bits.
#define ROUNDER ((T)1.5f * power_of_two(FRACTION_BITS))

// Horner's rule, on every `step`th term from `first` on.
HELPER T horner(T x, private const T *terms, int count, int first, int step) {
    int index = count - 1 - (count - 1 - first) % step;
    T sum = terms[index];
#pragma unroll
    while ((index -= step) >= first)
        sum = multiply_add(sum, x, terms[index]);
    return sum;
}

// A core waits on each step of a long chain, so the small terms of a double go in two.
HELPER T polynomial(T x, private const T *terms, int count) {
    if (BITS < 64 || count < 8)
        return horner(x, terms, count, 0, 1);
    T even = horner(x * x, terms, count, 2, 2), odd = horner(x * x, terms, count, 3, 2);
    return multiply_add(multiply_add(multiply_add(odd, x, even), x, terms[1]), x, terms[0]);
}

// The terms start with the constant one.
#define POLYNOMIAL(x, ...) ({ \
    const T terms[] = {__VA_ARGS__}; \
    polynomial(x, terms, sizeof(terms) / sizeof(T)); \
})
