// types: float double
// The functions that libclc computes, with the edge cases that it misses.
#include "floating.h"

#define UNARY(name, result) \
    OVERLOAD T __libclc_##name(T); \
    OVERLOAD T name(T x) { \
        T y = __libclc_##name(x); \
        return result; \
    }
UNARY(acos, y)
UNARY(acosh, y)
UNARY(acospi, y)
UNARY(asinh, y)
UNARY(atanh, y)
// It drops the sign of zero.
UNARY(asin, with_sign(y, x))
UNARY(asinpi, with_sign(y, x))

#if BITS == 32
// It flushes denormal results. Out there, the asymptotic series converges fast.
HELPER T erfc_of_large(T x) {
    T square = x * x, u = 1 / square;
    T series = POLYNOMIAL(u, 1, -0.5f, 0.75f, -1.875f, 6.5625f) * (M_2_SQRTPI_F / 2) / x;
    return series * (1 - fused(x, x, -square)) * exp(32 - square) * exp(-32.0f);
}
UNARY(erfc, RARELY(x > 9 && x < 11) ? erfc_of_large(x) : y)
#else
UNARY(erfc, y)
UNARY(erf, with_sign(y, x))
#endif

OVERLOAD T __libclc_hypot(T, T);
OVERLOAD T hypot(T x, T y) { return __libclc_hypot(x, y); }

OVERLOAD T __libclc_lgamma_r(T, private int *);

// Its reflection overflows for tiny arguments.
OVERLOAD T lgamma_r(T x, private int *sign) {
    T y = __libclc_lgamma_r(magnitude(x) < power_of_two(-BITS) ? magnitude(x) : x, sign);
    T whole = __builtin_elementwise_floor(x);
    bool is_odd = __builtin_elementwise_floor(whole / 2) != whole / 2;
    *sign = x > 0 ? 1 : whole == x ? 0 : is_odd ? -1 : 1;
    return magnitude(x) == INF ? INF : y;
}

OVERLOAD T lgamma(T x) {
    int sign;
    return lgamma_r(x, &sign);
}

#define LGAMMA_R(space) \
    OVERLOAD T lgamma_r(T x, space int *sign) { \
        int value; \
        T result = lgamma_r(x, &value); \
        *sign = value; \
        return result; \
    }
EACH_SHARED_SPACE(LGAMMA_R)
