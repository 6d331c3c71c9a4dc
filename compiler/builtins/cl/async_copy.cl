// types: integers floats
// The group's work-items share each copy, and wait_group_events is a barrier.
#include "common.h"

uint __work_group_size(void);

// Three components are copied as four.
typedef T Whole;
typedef VECTOR(2) Whole2;
typedef VECTOR(4) Whole3, Whole4;
typedef VECTOR(8) Whole8;
typedef VECTOR(16) Whole16;

#define COPY(n, To, From, to_stride, from_stride) \
    OVERLOAD event_t async_work_group_strided_copy(To VECTOR(n) *to, const From VECTOR(n) *from, \
                                                   size_t count, size_t stride, event_t event) { \
        size_t step = __work_group_size(), id = get_local_linear_id(); \
        _Pragma("nounroll") for (size_t start = 0; start < count; start += step) \
            if (start + id < count) \
                ((To Whole##n *)to)[(start + id) * to_stride] = \
                    ((const From Whole##n *)from)[(start + id) * from_stride]; \
        return event; \
    } \
    OVERLOAD event_t async_work_group_copy(To VECTOR(n) *to, const From VECTOR(n) *from, \
                                           size_t count, event_t event) { \
        return async_work_group_strided_copy(to, from, count, 1, event); \
    }
EACH_WIDTH(COPY, local, global, 1, stride)
EACH_WIDTH(COPY, global, local, stride, 1)

// A hint that hardware prefetchers have no need of.
#define PREFETCH(n) OVERLOAD void prefetch(const global VECTOR(n) *p, size_t count) {}
EACH_WIDTH(PREFETCH)
