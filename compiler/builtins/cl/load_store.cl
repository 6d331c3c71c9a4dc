// types: integers floats
// vloadn and vstoren.
#include "common.h"

#define PACKED(n) typedef VECTOR(n) __attribute__((aligned(sizeof(T)))) Packed##n;
EACH_VECTOR_WIDTH(PACKED)

// An access through a pointer to three components would touch a fourth.
#define LOAD(n, space) \
    OVERLOAD VECTOR(n) vload##n(size_t offset, const space T *p) { \
        p += offset * n; \
        if (n != 3) \
            return *(const space Packed##n *)p; \
        VECTOR(n) result; \
        for (int i = 0; i < n; i++) \
            result[i] = p[i]; \
        return result; \
    }
#define STORE(n, space) \
    OVERLOAD void vstore##n(VECTOR(n) data, size_t offset, space T *p) { \
        p += offset * n; \
        if (n != 3) \
            *(space Packed##n *)p = data; \
        else \
            for (int i = 0; i < n; i++) \
                p[i] = data[i]; \
    }

#define IN_SPACE(space, F) EACH_VECTOR_WIDTH(F, space)
EACH_SPACE(IN_SPACE, LOAD)
EACH_WRITABLE_SPACE(IN_SPACE, STORE)
