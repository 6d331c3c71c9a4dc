// The cores of the trigonometric functions, for arguments up to REDUCTION_LIMIT.
#pragma once
#include "coefficients.h"
#include "floating.h"

// Up to here three parts of pi are enough, and the multiple is found nearly enough.
#define REDUCTION_LIMIT power_of_two(BITS == 32 ? 17 : 30)

// x - n pi.
HELPER T subtract_half_turns(T x, T n) {
    return fused(n, -PI_2, fused(n, -PI_1, fused(n, -PI_0, x)));
}

// sin(r + n pi) for |r| up to pi / 2, where `shifted` is n + ROUNDER.
HELPER T sin_of_half_turns(T r, T shifted, U sign) {
    T z = r * r;
    T result = multiply_add(r * z, POLYNOMIAL(z, SIN_WIDE_TERMS), r);
    return flip_sign(result, bits_of(shifted) << (BITS - 1) ^ sign);
}

HELPER T sin_of_small(T x) {
    T shifted = multiply_add(magnitude(x), (T)M_1_PI, ROUNDER);
    T r = subtract_half_turns(magnitude(x), shifted - ROUNDER);
    return sin_of_half_turns(r, shifted, bits_of(x));
}

// Near zero the polynomial may miss 1, which programs expect.
HELPER T cos_of_small(T x) {
    T shifted = multiply_add(magnitude(x), (T)M_1_PI, (T)0.5f) + ROUNDER;
    T r = subtract_half_turns(magnitude(x), shifted - ROUNDER - (T)0.5f);
    return magnitude(x) < power_of_two(-FRACTION_BITS / 2 - 2) ? 1 : sin_of_half_turns(r, shifted, 0);
}

// The angle quadrant * pi / 2 + rest, where |rest| is at most about pi / 4.
struct angle {
    U quadrant;
    T rest;
};

HELPER struct angle reduce_small(T x) {
    T shifted = multiply_add(x, (T)M_2_PI, ROUNDER);
    return (struct angle){bits_of(shifted), subtract_half_turns(x, (shifted - ROUNDER) / 2)};
}

HELPER T sin_of(struct angle a) {
    T z = a.rest * a.rest;
    T sine = multiply_add(a.rest * z, POLYNOMIAL(z, SIN_TERMS), a.rest);
    T cosine = POLYNOMIAL(z, 1, COS_TERMS);
    return flip_sign(a.quadrant & 1 ? cosine : sine, a.quadrant << (BITS - 2));
}

HELPER T cos_of(struct angle a) { return sin_of((struct angle){a.quadrant + 1, a.rest}); }
