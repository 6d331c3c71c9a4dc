// types: integers floats
// Conversions to T.
#include "rounding.h"

#define EACH_INTEGER(F, ...) \
    F(char, ##__VA_ARGS__) F(uchar, ##__VA_ARGS__) F(short, ##__VA_ARGS__) \
    F(ushort, ##__VA_ARGS__) F(int, ##__VA_ARGS__) F(uint, ##__VA_ARGS__) \
    F(long, ##__VA_ARGS__) F(ulong, ##__VA_ARGS__)
#define EACH_TYPE(F, ...) \
    EACH_INTEGER(F, ##__VA_ARGS__) \
    F(half, ##__VA_ARGS__) F(float, ##__VA_ARGS__) F(double, ##__VA_ARGS__)

#if !IS_FLOAT
#define FROM_INTEGER(From) \
    HELPER T convert(From x, enum rounding mode) { return x; } \
    HELPER T saturate(From x, enum rounding mode) { \
        if ((long)MIN_OF(From) < (long)MIN_OF(T) && x < (From)MIN_OF(T)) \
            x = (From)MIN_OF(T); \
        if ((ulong)MAX_OF(From) > (ulong)MAX_OF(T) && x > (From)MAX_OF(T)) \
            x = (From)MAX_OF(T); \
        return x; \
    }
EACH_INTEGER(FROM_INTEGER)

#define FROM_FLOAT(From, Wide) \
    HELPER Wide to_whole(From x, enum rounding mode) { \
        return mode == TO_NEAREST ? __builtin_elementwise_rint((Wide)x) \
               : mode == UPWARD   ? __builtin_elementwise_ceil((Wide)x) \
               : mode == DOWNWARD ? __builtin_elementwise_floor((Wide)x) \
                                  : x; \
    } \
    HELPER T convert(From x, enum rounding mode) { return to_whole(x, mode); } \
    HELPER T saturate(From x, enum rounding mode) { \
        Wide whole = to_whole(x, mode), low = MIN_OF(T), high = (Wide)MAX_OF(T); \
        whole = whole > low ? whole : low; \
        T result = BITS < 32 ? (T)(whole < high ? whole : high) \
                             : (whole < high ? (T)whole : MAX_OF(T)); \
        return IS_SIGNED(T) && x != x ? 0 : result; \
    }
FROM_FLOAT(half, float)
FROM_FLOAT(float, float)
FROM_FLOAT(double, double)

#elif BITS == 16
// An integer that a float cannot hold is far beyond the largest half.
#define THROUGH_FLOAT(From) \
    HELPER T convert(From x, enum rounding mode) { return as_half(round_to_half(x, mode)); }
EACH_INTEGER(THROUGH_FLOAT)
THROUGH_FLOAT(float)
HELPER T convert(half x, enum rounding mode) { return x; }
HELPER T convert(double x, enum rounding mode) { return convert(narrow_to_odd(x), mode); }

#else
HELPER T correct(T nearest, enum rounding mode, bool above, bool below) {
    return AS(T, AS(S, nearest) + rounding_step(mode, AS(S, nearest) < 0, above, below));
}

#define FROM_INTEGER(From) \
    HELPER T convert(From x, enum rounding mode) { \
        T nearest = x; \
        if (sizeof(From) < sizeof(T)) \
            return nearest; \
        bool beyond = nearest >= (T)MAX_OF(From); \
        From back = beyond ? x : (From)nearest; \
        return correct(nearest, mode, beyond || back > x, back < x); \
    }
EACH_INTEGER(FROM_INTEGER)

HELPER T convert(half x, enum rounding mode) { return x; }
HELPER T convert(float x, enum rounding mode) { return x; }
HELPER T convert(double x, enum rounding mode) {
    T nearest = x;
    return correct(nearest, mode, nearest > x, nearest < x);
}
#endif

#define DEFINE(From, suffix, method, mode) \
    OVERLOAD T JOIN(JOIN(convert_, T), suffix)(From x) { return method(x, mode); }
#define PLAIN(suffix, mode) EACH_TYPE(DEFINE, suffix, convert, mode)
#define SATURATED(suffix, mode) EACH_TYPE(DEFINE, _sat##suffix, saturate, mode)

#if IS_FLOAT
EACH_ROUNDING(PLAIN, TO_NEAREST)
#else
EACH_ROUNDING(PLAIN, TO_ZERO)
EACH_ROUNDING(SATURATED, TO_ZERO)
#endif
