// types: float double
// Arc tangents.
#include "coefficients.h"
#include "floating.h"

// The angle of the point (x, y), in a unit of which `half_turn` make 180 degrees. It is a number
// of quarter turns, plus or minus the arc tangent of `ratio`.
HELPER T angle(T y, T x, T ratio, T half_turn) {
    bool steep = magnitude(y) > magnitude(x);
    T turns = steep ? (T)0.5f : has_sign(x) ? 1 : 0, t = steep != has_sign(x) ? -ratio : ratio;
    T z = t * t, terms = POLYNOMIAL(z, ATAN_TERMS);
    if (half_turn == 1) {
        T a = ratio == 1 ? t / 4 : multiply_add(t * z, terms, t) * (T)M_1_PI;
        return with_sign(turns + a, y);
    }
    // What the leading sum loses joins the small terms, so that only the last step rounds much.
    T head = turns * PI_0, sum = head + t;
    T rest = multiply_add(turns, PI_1, head - sum + t);
    return with_sign(sum + multiply_add(t * z, terms, rest), y);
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
