// vload_half and vloada_half.
#include "common.h"

#define DECLARE(n) OVERLOAD float##n __decode_half(ushort##n);
EACH_WIDTH(DECLARE)

#define LOAD_VECTOR(n, space) \
    OVERLOAD float##n vload_half##n(size_t offset, const space half *p) { \
        return __decode_half(vload##n(offset, (const space ushort *)p)); \
    } \
    OVERLOAD float##n vloada_half##n(size_t offset, const space half *p) { \
        if (n == 3) \
            return vload_half##n(0, p + 4 * offset); \
        return __decode_half(((const space ushort##n *)p)[offset]); \
    }
#define LOAD(space) \
    OVERLOAD float vload_half(size_t offset, const space half *p) { \
        return __decode_half(((const space ushort *)p)[offset]); \
    } \
    EACH_VECTOR_WIDTH(LOAD_VECTOR, space)
EACH_SPACE(LOAD)
