// types: integers
// Integer functions and extended bit operations.
#include "common.h"

OVERLOAD T min(T x, T y) { return y < x ? y : x; }
OVERLOAD T max(T x, T y) { return x < y ? y : x; }
OVERLOAD T clamp(T x, T low, T high) { return min(max(x, low), high); }
OVERLOAD U abs(T x) { return x < 0 ? -(U)x : x; }
OVERLOAD U abs_diff(T x, T y) { return (U)max(x, y) - (U)min(x, y); }
OVERLOAD T add_sat(T x, T y) { return __builtin_elementwise_add_sat(x, y); }
OVERLOAD T sub_sat(T x, T y) { return __builtin_elementwise_sub_sat(x, y); }
OVERLOAD T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }
OVERLOAD T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }
OVERLOAD T clz(T x) { return __builtin_clzg((U)x, BITS); }
OVERLOAD T ctz(T x) { return __builtin_ctzg((U)x, BITS); }
OVERLOAD T popcount(T x) { return __builtin_popcountg((U)x); }
OVERLOAD T rotate(T x, T count) { return JOIN(__builtin_rotateleft, BITS)(x, count); }
OVERLOAD T bit_reverse(T x) { return JOIN(__builtin_bitreverse, BITS)(x); }

#if BITS < 64
#define WIDER_char short
#define WIDER_uchar ushort
#define WIDER_short int
#define WIDER_ushort uint
#define WIDER_int long
#define WIDER_uint ulong
typedef JOIN(WIDER_, T) Wide;

OVERLOAD Wide upsample(T high, U low) { return (ulong)high << BITS | low; }
OVERLOAD T mul_hi(T x, T y) { return (Wide)((ulong)x * (ulong)y) >> BITS; }

OVERLOAD T mad_sat(T x, T y, T z) {
    Wide exact = (ulong)x * (ulong)y + (ulong)z;
    return exact < MIN_OF(T) ? MIN_OF(T) : exact > MAX_OF(T) ? MAX_OF(T) : exact;
}
#else
OVERLOAD T mul_hi(T x, T y) {
    U x0 = (uint)x, x1 = (U)x >> 32, y0 = (uint)y, y1 = (U)y >> 32;
    U middle = x1 * y0 + (x0 * y0 >> 32);
    U high = x1 * y1 + (middle >> 32) + ((x0 * y1 + (uint)middle) >> 32);
    return high - (x < 0 ? y : 0) - (y < 0 ? x : 0);
}

OVERLOAD T mad_sat(T x, T y, T z) {
    U low = (U)x * (U)y + (U)z;
    T high = (U)mul_hi(x, y) + (low < (U)z) - (z < 0);
    bool fits = high == ((T)low < 0 ? -1 : 0);
    return fits ? low : high < 0 ? MIN_OF(T) : MAX_OF(T);
}
#endif

OVERLOAD T mad_hi(T x, T y, T z) { return (U)mul_hi(x, y) + (U)z; }

#if BITS == 32
// The result is ours to define when a factor has more than 24 bits.
OVERLOAD T mul24(T x, T y) { return (U)x * (U)y; }
OVERLOAD T mad24(T x, T y, T z) { return (U)x * (U)y + (U)z; }
#endif

HELPER U low_bits(uint count) { return count < BITS ? ((U)1 << count) - 1 : MAX_OF(U); }

OVERLOAD T bitfield_insert(T base, T insert, uint offset, uint count) {
    U mask = low_bits(count) << offset;
    return (base & ~mask) | ((U)insert << offset & mask);
}

OVERLOAD U bitfield_extract_unsigned(T base, uint offset, uint count) {
    return (U)base >> offset & low_bits(count);
}

OVERLOAD S bitfield_extract_signed(T base, uint offset, uint count) {
    return count == 0 ? 0 : (S)((U)base << (BITS - offset - count)) >> (BITS - count);
}
