// types: float double
// vstore_half and vstorea_half.
#include "rounding.h"

#define DECLARE(n, suffix) OVERLOAD ushort##n __encode_half##suffix(VECTOR(n));

#define STORE_VECTOR(n, space, suffix) \
    OVERLOAD void vstore_half##n##suffix(VECTOR(n) data, size_t offset, space half *p) { \
        vstore##n(__encode_half##suffix(data), offset, (space ushort *)p); \
    } \
    OVERLOAD void vstorea_half##n##suffix(VECTOR(n) data, size_t offset, space half *p) { \
        if (n == 3) \
            vstore_half##n##suffix(data, 0, p + 4 * offset); \
        else \
            ((space ushort##n *)p)[offset] = __encode_half##suffix(data); \
    }
#define STORE(space, suffix) \
    OVERLOAD void vstore_half##suffix(T data, size_t offset, space half *p) { \
        ((space ushort *)p)[offset] = __encode_half##suffix(data); \
    } \
    EACH_VECTOR_WIDTH(STORE_VECTOR, space, suffix)
#define WITH_ROUNDING(suffix, mode) EACH_WIDTH(DECLARE, suffix) EACH_WRITABLE_SPACE(STORE, suffix)
EACH_ROUNDING(WITH_ROUNDING, TO_NEAREST)
