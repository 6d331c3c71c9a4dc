// types: float double
// Exact remainders.
#include "floating.h"

// For a quotient of at most FRACTION_BITS bits, whose low bits are stored.
HELPER T reduce_once(T x, T y, private uint *quotient) {
    T whole = __builtin_elementwise_trunc(x / y);
    T rest = fused(-whole, y, x);
    *quotient = (uint)bits_of(whole + power_of_two(FRACTION_BITS)) - (rest < 0);
    return rest < 0 ? rest + y : rest;
}

// |x| modulo |y|, and the low seven bits of the quotient.
HELPER T reduce(T x, T y, private uint *quotient) {
    x = magnitude(x);
    y = magnitude(y);
    bool valid = x < INF && y > 0;
    uint total = 0, part;
    while (RARELY(valid && x >= y * power_of_two(FRACTION_BITS - 1))) {
        int shift = ilogb(x) - ilogb(y) - (FRACTION_BITS - 2);
        x = reduce_once(x, ldexp(y, shift), &part);
        total += shift < 7 ? part << shift : 0;
    }
    T rest = reduce_once(x, y, &part);
    *quotient = valid ? total + part : 0;
    return !valid ? NOT_A_NUMBER : y == INF ? x : rest;
}

OVERLOAD T fmod(T x, T y) {
    uint quotient;
    return with_sign(reduce(x, y, &quotient), x);
}

OVERLOAD T remquo(T x, T y, private int *quotient) {
    uint low;
    T rest = reduce(x, y, &low);
    T other = magnitude(y) - rest;
    bool up = other < rest || (other == rest && low & 1);
    low = (low + up) & 0x7f;
    *quotient = has_sign(x) != has_sign(y) ? -low : low;
    return flip_sign(up ? -other : rest, bits_of(x));
}

OVERLOAD T remainder(T x, T y) {
    int quotient;
    return remquo(x, y, &quotient);
}

#define REMQUO(space) \
    OVERLOAD T remquo(T x, T y, space int *quotient) { \
        int low; \
        T rest = remquo(x, y, &low); \
        *quotient = low; \
        return rest; \
    }
EACH_SHARED_SPACE(REMQUO)
