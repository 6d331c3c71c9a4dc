// Conversions between floating-point numbers and the bits of a half.
#include "rounding.h"

OVERLOAD float __decode_half(ushort bits) { return __half_to_float(bits); }

#define ENCODE(suffix, mode, From) \
    OVERLOAD ushort __encode_half##suffix(From x) { return round_to_half(narrow_to_odd(x), mode); }
EACH_ROUNDING(ENCODE, TO_NEAREST, float)
EACH_ROUNDING(ENCODE, TO_NEAREST, double)
