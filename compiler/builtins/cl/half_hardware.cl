// The conversions that half_software.cl replaces on some targets. They are alone
// in this file so that nothing inlines them.
#include "rounding.h"

float __half_to_float(ushort bits) { return as_half(bits); }
ushort __float_to_half(float x) { return as_ushort((half)x); }
