// The half functions that are computed in float.
#include "common.h"

#define UNARY(name) \
    OVERLOAD float name(float); \
    OVERLOAD half name(half x) { return name((float)x); }
UNARY(acos) UNARY(acosh) UNARY(acospi) UNARY(asin) UNARY(asinh) UNARY(asinpi)
UNARY(atan) UNARY(atanh) UNARY(atanpi) UNARY(cbrt) UNARY(cos) UNARY(cosh) UNARY(cospi)
UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1) UNARY(lgamma)
UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(sin) UNARY(sinh) UNARY(sinpi)
UNARY(tan) UNARY(tanh) UNARY(tanpi) UNARY(tgamma)

#define BINARY(name, Second, Wide) \
    OVERLOAD float name(float, Wide); \
    OVERLOAD half name(half x, Second y) { return name((float)x, (Wide)y); }
BINARY(atan2, half, float) BINARY(atan2pi, half, float) BINARY(fmod, half, float)
BINARY(hypot, half, float) BINARY(pow, half, float) BINARY(powr, half, float)
BINARY(remainder, half, float) BINARY(pown, int, int) BINARY(rootn, int, int)

OVERLOAD float sincos(float, private float *);

#define WITH_POINTER(space) \
    OVERLOAD float lgamma_r(float, space int *); \
    OVERLOAD half lgamma_r(half x, space int *sign) { return lgamma_r((float)x, sign); } \
    OVERLOAD float remquo(float, float, space int *); \
    OVERLOAD half remquo(half x, half y, space int *quotient) { \
        return remquo((float)x, (float)y, quotient); \
    } \
    OVERLOAD half sincos(half x, space half *cosine) { \
        float value, sine = sincos((float)x, &value); \
        *cosine = value; \
        return sine; \
    }
EACH_WRITABLE_SPACE(WITH_POINTER)
