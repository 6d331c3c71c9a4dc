// The other native_ functions, and the half_ ones, which have all the edge cases of the full ones.
#include "common.h"

OVERLOAD float native_tan(float x) { return native_sin(x) * native_recip(native_cos(x)); }
OVERLOAD float native_exp(float x) { return native_exp2(x * M_LOG2E_F); }
OVERLOAD float native_exp10(float x) { return native_exp2(x * (float)(M_LN10 / M_LN2)); }
OVERLOAD float native_log(float x) { return native_log2(x) * M_LN2_F; }
OVERLOAD float native_log10(float x) { return native_log2(x) * (float)(M_LN2 / M_LN10); }
OVERLOAD float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }
OVERLOAD float native_divide(float x, float y) { return x * native_recip(y); }

#define HALF(name) OVERLOAD float half_##name(float x) { return name(x); }
HALF(sin) HALF(cos) HALF(tan) HALF(exp) HALF(exp2) HALF(exp10)
HALF(log) HALF(log2) HALF(log10) HALF(sqrt) HALF(rsqrt)
OVERLOAD float half_powr(float x, float y) { return powr(x, y); }
OVERLOAD float half_recip(float x) { return 1 / x; }
OVERLOAD float half_divide(float x, float y) { return x / y; }
