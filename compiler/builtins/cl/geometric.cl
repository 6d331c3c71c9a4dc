// types: floats
// Geometric functions.
#include "floating.h"

#define EACH_SHORT_VECTOR(F) F(2) F(3) F(4)

OVERLOAD VECTOR(3) cross(VECTOR(3) a, VECTOR(3) b) { return a.yzx * b.zxy - a.zxy * b.yzx; }
OVERLOAD VECTOR(4) cross(VECTOR(4) a, VECTOR(4) b) { return (VECTOR(4))(cross(a.xyz, b.xyz), 0); }

OVERLOAD T dot(T a, T b) { return a * b; }
#define DOT(n) \
    OVERLOAD T dot(VECTOR(n) a, VECTOR(n) b) { \
        T sum = a[0] * b[0]; \
        for (int i = 1; i < n; i++) \
            sum = multiply_add(a[i], b[i], sum); \
        return sum; \
    }
EACH_SHORT_VECTOR(DOT)

OVERLOAD T length(T p) { return magnitude(p); }
OVERLOAD T normalize(T p) { return magnitude(p) > 0 ? with_sign(1, p) : p; }

#if BITS == 16
OVERLOAD float length(float2), OVERLOAD length(float3), OVERLOAD length(float4);
OVERLOAD float2 normalize(float2);
OVERLOAD float3 normalize(float3);
OVERLOAD float4 normalize(float4);

#define LENGTH(n) \
    OVERLOAD T length(VECTOR(n) p) { return length(convert_float##n(p)); } \
    OVERLOAD VECTOR(n) normalize(VECTOR(n) p) { \
        return convert_half##n(normalize(convert_float##n(p))); \
    }
#else
// Whether a sum of squares has overflowed, or lost bits to underflow.
HELPER bool is_extreme(T squares) { return squares < 16 * MIN_NORMAL || squares == INF; }
HELPER S rescue_exponent(T squares) { return squares < 1 ? BIAS * 3 / 4 : -BIAS * 3 / 4; }

#define LENGTH(n) \
    OVERLOAD T length(VECTOR(n) p) { \
        T squares = dot(p, p); \
        if (RARELY(is_extreme(squares))) { \
            p *= power_of_two(rescue_exponent(squares)); \
            return sqrt(dot(p, p)) * power_of_two(-rescue_exponent(squares)); \
        } \
        return sqrt(squares); \
    } \
    OVERLOAD VECTOR(n) normalize(VECTOR(n) p) { \
        T squares = dot(p, p); \
        if (RARELY(is_extreme(squares))) { \
            T factor = power_of_two(rescue_exponent(squares)); \
            VECTOR(n) scaled = p * factor; \
            squares = dot(scaled, scaled); \
            /* Scaling down comes last, or small components would be lost. */ \
            if (factor < 1 && squares < INF) \
                return p * rsqrt(squares) * factor; \
            for (int i = 0; i < n; i++) \
                p[i] = factor < 1 ? with_sign(is_finite(p[i]) ? 0 : 1, p[i]) : scaled[i]; \
            squares = squares == 0 ? 1 : dot(p, p); \
        } \
        return p * rsqrt(squares); \
    }
#endif
EACH_SHORT_VECTOR(LENGTH)

#define DISTANCE(n) OVERLOAD T distance(VECTOR(n) a, VECTOR(n) b) { return length(a - b); }
DISTANCE()
EACH_SHORT_VECTOR(DISTANCE)

#if BITS == 32
#define FAST(n) \
    OVERLOAD T fast_length(VECTOR(n) p) { return sqrt(dot(p, p)); } \
    OVERLOAD T fast_distance(VECTOR(n) a, VECTOR(n) b) { return fast_length(a - b); } \
    OVERLOAD VECTOR(n) fast_normalize(VECTOR(n) p) { \
        T squares = dot(p, p); \
        return p * (squares == 0 ? 1 : rsqrt(squares)); \
    }
FAST()
EACH_SHORT_VECTOR(FAST)
#endif
