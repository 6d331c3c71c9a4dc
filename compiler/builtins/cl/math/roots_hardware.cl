// types: float
// The roots and logarithms of a target whose native_ functions are instructions that err by at most 1 ulp.
#include "floating.h"
#include "primitives.h"

// The instructions flush denormals, so those are first multiplied by 2^32.
// The pass `branch-on-denormals` looks for this test.
HELPER bool is_tiny(T x) { return __trefoil_keeps_denormals() && __builtin_issubnormal(x); }
HELPER T enlarge(T x) { return is_tiny(x) ? x * 0x1p32f : x; }
HELPER T undo(T x, T root, T factor) { return is_tiny(x) ? root * factor : root; }

T __hardware_sqrt(T x) { return undo(x, native_sqrt(enlarge(x)), 0x1p-16f); }
T __hardware_rsqrt(T x) { return undo(x, native_rsqrt(enlarge(x)), 0x1p16f); }
T __hardware_log2(T x) { return native_log2(enlarge(x)) - (is_tiny(x) ? 32 : 0); }

// The product may double the error, and its rounding and M_LN2_F's own add less than 0.6 ulp.
T __hardware_log(T x) { return fused(native_log2(enlarge(x)), M_LN2_F, is_tiny(x) ? -32 * M_LN2_F : 0); }

// As a float, log10(2) is too coarse for that. Both its parts are positive, so an infinity stays one.
T __hardware_log10(T x) {
    const T high = 0x1.344134p-2f, low = M_LN2 / M_LN10 - high;
    T binary = __hardware_log2(x);
    return fused(binary, high, binary * low);
}
