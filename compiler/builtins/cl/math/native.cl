// types: float
// The native_ and half_ functions. They flush denormals and do not reduce huge
// angles, but are accurate enough to serve for -cl-fast-relaxed-math too.
#include "exponential.h"
#include "trigonometric.h"

OVERLOAD T native_sin(T x) { return sin_of_small(x); }
OVERLOAD T native_cos(T x) { return cos_of_small(x); }

OVERLOAD T native_tan(T x) {
    struct angle a = reduce_small(x);
    return sin_of(a) / cos_of(a);
}

// The exponent is added to the result's own; at the upper limit that makes infinity.
OVERLOAD T native_exp2(T x) {
    S exponent;
    x = x > BIAS + 1 ? BIAS + 1 : x;
    T rest = x - nearest_multiple(x, 1, &exponent);
    T result = POLYNOMIAL(rest, 1, NATIVE_EXP2_TERMS);
    result = from_bits(bits_of(result) + ((U)exponent << FRACTION_BITS));
    return x >= 1 - BIAS ? result : x < 0 ? 0 : x;
}

OVERLOAD T native_exp(T x) { return native_exp2(x * M_LOG2E_F); }
OVERLOAD T native_exp10(T x) { return native_exp2(x * (T)(M_LN10 / M_LN2)); }

OVERLOAD T native_log(T x) { return with_log_edges(x, log_of(factor_normal(x, 0), -0.0f)); }
OVERLOAD T native_log2(T x) { return with_log_edges(x, log2_of(factor_normal(x, 0))); }
OVERLOAD T native_log10(T x) { return native_log(x) * M_LOG10E_F; }
OVERLOAD T native_powr(T x, T y) { return native_exp2(y * native_log2(x)); }

#define SAME(name, as) OVERLOAD T name(T x) { return as(x); }
SAME(half_sin, native_sin)
SAME(half_cos, native_cos)
SAME(half_tan, native_tan)
SAME(half_exp, exp)
SAME(half_exp2, exp2)
SAME(half_exp10, exp10)
SAME(half_log, log)
SAME(half_log2, log2)
SAME(half_log10, log10)
SAME(half_sqrt, sqrt)
SAME(half_rsqrt, rsqrt)
SAME(native_sqrt, sqrt)
SAME(native_rsqrt, rsqrt)
OVERLOAD T half_powr(T x, T y) { return powr(x, y); }
OVERLOAD T half_recip(T x) { return 1 / x; }
OVERLOAD T half_divide(T x, T y) { return x / y; }
OVERLOAD T native_recip(T x) { return 1 / x; }
OVERLOAD T native_divide(T x, T y) { return x / y; }
