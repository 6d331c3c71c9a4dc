// cl_khr_integer_dot_product.
#include "common.h"

#define DOT(Result, Left, Right, signs) \
    OVERLOAD Result dot(Left a, Right b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; } \
    OVERLOAD Result dot_acc_sat(Left a, Right b, Result sum) { return add_sat(dot(a, b), sum); } \
    OVERLOAD Result dot_4x8packed_##signs##_##Result(uint a, uint b) { \
        return dot(UNPACK(Left, a), UNPACK(Right, b)); \
    } \
    OVERLOAD Result dot_acc_sat_4x8packed_##signs##_##Result(uint a, uint b, Result sum) { \
        return add_sat(dot_4x8packed_##signs##_##Result(a, b), sum); \
    }
#define UNPACK(Vector, word) (Vector)(word, word >> 8, word >> 16, word >> 24)
DOT(uint, uchar4, uchar4, uu)
DOT(int, char4, char4, ss)
DOT(int, uchar4, char4, us)
DOT(int, char4, uchar4, su)
