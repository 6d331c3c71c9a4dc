// types: int uint long ulong floats
// Work-group collectives. Each ends with a barrier, which frees the scratch memory for the next.
#include "collective.h"

#define SLOTS 32
CONST local void *__work_group_scratch(void);

OVERLOAD T work_group_broadcast(T x, size_t i, size_t j, size_t k) {
    local T *slot = __work_group_scratch();
    if (get_local_id(0) == i && get_local_id(1) == j && get_local_id(2) == k)
        *slot = x;
    __trefoil_barrier();
    x = *slot;
    __trefoil_barrier();
    return x;
}

OVERLOAD T work_group_broadcast(T x, size_t i, size_t j) { return work_group_broadcast(x, i, j, 0); }
OVERLOAD T work_group_broadcast(T x, size_t i) { return work_group_broadcast(x, i, 0, 0); }

// `sum_below` combines the totals of the sub-groups below `end`. They pass
// through the scratch memory in as many rounds as that takes.
#define COLLECTIVES(name) \
    HELPER T sum_below_##name(T scanned, uint end) { \
        local T *slots = __work_group_scratch(); \
        uint own = get_sub_group_id(), count = get_num_sub_groups(); \
        bool is_last = get_sub_group_local_id() == get_sub_group_size() - 1; \
        T sum = IDENTITY_##name; \
        _Pragma("nounroll") for (uint start = 0; start < count; start += SLOTS) { \
            if (is_last && own - start < SLOTS) \
                slots[own - start] = scanned; \
            __trefoil_barrier(); \
            _Pragma("nounroll") for (uint i = 0; i < SLOTS && start + i < count; i++) { \
                T next = combine_##name(sum, slots[i]); \
                sum = start + i < end ? next : sum; \
            } \
            __trefoil_barrier(); \
        } \
        return sum; \
    } \
    OVERLOAD T work_group_reduce_##name(T x) { \
        return sum_below_##name(sub_group_scan_inclusive_##name(x), UINT_MAX); \
    } \
    OVERLOAD T work_group_scan_inclusive_##name(T x) { \
        T scanned = sub_group_scan_inclusive_##name(x); \
        return combine_##name(sum_below_##name(scanned, get_sub_group_id()), scanned); \
    } \
    OVERLOAD T work_group_scan_exclusive_##name(T x) { \
        T scanned = sub_group_scan_exclusive_##name(x); \
        T below = sum_below_##name(combine_##name(scanned, x), get_sub_group_id()); \
        return combine_##name(below, scanned); \
    }
COLLECTIVES(add)
COLLECTIVES(min)
COLLECTIVES(max)
