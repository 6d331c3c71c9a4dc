// types: integers floats
// shuffle and shuffle2.
#include "common.h"

#define SHUFFLE(m, n) \
    OVERLOAD VECTOR(n) shuffle(VECTOR(m) x, JOIN(U, n) mask) { \
        VECTOR(n) result; \
        _Pragma("unroll") for (int i = 0; i < n; i++) result[i] = x[mask[i] % m]; \
        return result; \
    } \
    OVERLOAD VECTOR(n) shuffle2(VECTOR(m) x, VECTOR(m) y, JOIN(U, n) mask) { \
        return (mask & (U)m) != (U)0 ? shuffle(y, mask) : shuffle(x, mask); \
    }
#define SHUFFLES_OF(m) SHUFFLE(m, 2) SHUFFLE(m, 4) SHUFFLE(m, 8) SHUFFLE(m, 16)
SHUFFLES_OF(2)
SHUFFLES_OF(4)
SHUFFLES_OF(8)
SHUFFLES_OF(16)
