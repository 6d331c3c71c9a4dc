// types: float double
// Arc tangents.
#include "coefficients.h"
#include "floating.h"

// The angle of the point (x, y), in a unit of which `half_turn` make 180 degrees.
HELPER T angle(T y, T x, T ratio, T half_turn) {
    T z = ratio * ratio;
    T a = multiply_add(ratio * z, POLYNOMIAL(z, ATAN_TERMS), ratio);
    a = half_turn != 1 ? a : ratio == 1 ? (T)0.25f : a * (T)M_1_PI;
    a = magnitude(y) > magnitude(x) ? half_turn / 2 - a : a;
    return with_sign(has_sign(x) ? half_turn - a : a, y);
}

// The smaller magnitude over the larger.
HELPER T slope(T y, T x) {
    bool steep = magnitude(y) > magnitude(x);
    return magnitude((steep ? x : y) / (steep ? y : x));
}

// Two zeros or two infinities have an angle too.
HELPER T any_slope(T y, T x) {
    T ratio = slope(y, x);
    return magnitude(y) == magnitude(x) ? (y == 0 ? 0 : 1) : ratio;
}

OVERLOAD T atan(T y) { return angle(y, 1, slope(y, 1), PI_0); }
OVERLOAD T atanpi(T y) { return angle(y, 1, slope(y, 1), 1); }
OVERLOAD T atan2(T y, T x) { return angle(y, x, any_slope(y, x), PI_0); }
OVERLOAD T atan2pi(T y, T x) { return angle(y, x, any_slope(y, x), 1); }
