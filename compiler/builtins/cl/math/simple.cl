// types: floats
// Maths and common functions that take a few instructions.
#include "floating.h"

OVERLOAD T fabs(T x) { return magnitude(x); }
OVERLOAD T copysign(T x, T y) { return with_sign(x, y); }
OVERLOAD T ceil(T x) { return __builtin_elementwise_ceil(x); }
OVERLOAD T floor(T x) { return __builtin_elementwise_floor(x); }
OVERLOAD T trunc(T x) { return __builtin_elementwise_trunc(x); }
OVERLOAD T rint(T x) { return __builtin_elementwise_rint(x); }
OVERLOAD T sqrt(T x) { return __builtin_elementwise_sqrt(x); }
OVERLOAD T fmin(T x, T y) { return __builtin_elementwise_minnum(x, y); }
OVERLOAD T fmax(T x, T y) { return __builtin_elementwise_maxnum(x, y); }
OVERLOAD T mad(T a, T b, T c) { return multiply_add(a, b, c); }
OVERLOAD T fdim(T x, T y) { return x <= y ? 0 : x - y; }

// Adding a whole half would carry the number just below it up to 1.
OVERLOAD T round(T x) { return trunc(x + with_sign(from_bits(bits_of(0.5f) - 1), x)); }

#if BITS == 16
// In a float the sum would be rounded twice.
OVERLOAD T fma(T a, T b, T c) { return convert_half((double)a * (double)b + (double)c); }
OVERLOAD T rsqrt(T x) { return 1 / __builtin_elementwise_sqrt((float)x); }
#else
OVERLOAD T fma(T a, T b, T c) { return fused(a, b, c); }
OVERLOAD T rsqrt(T x) { return 1 / sqrt(x); }
#endif

OVERLOAD T maxmag(T x, T y) { return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y); }
OVERLOAD T minmag(T x, T y) { return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y); }

OVERLOAD T min(T x, T y) { return y < x ? y : x; }
OVERLOAD T max(T x, T y) { return x < y ? y : x; }
OVERLOAD T clamp(T x, T low, T high) { return fmin(fmax(x, low), high); }
OVERLOAD T degrees(T angle) { return angle * (T)(180 / M_PI); }
OVERLOAD T radians(T angle) { return angle * (T)(M_PI / 180); }
OVERLOAD T mix(T x, T y, T a) { return mad(y - x, a, x); }
OVERLOAD T step(T edge, T x) { return x < edge ? 0 : 1; }
OVERLOAD T sign(T x) { return x != x ? 0 : x == 0 ? x : with_sign(1, x); }

OVERLOAD T smoothstep(T start, T end, T x) {
    T t = clamp((x - start) / (end - start), (T)0, (T)1);
    return t * t * mad(t, (T)-2, (T)3);
}
