// types: int uint long ulong floats
// Work-group collectives. After each one's last barrier, the first slot is free for the next.
#include "collective.h"

// It has a slot for each of the 32 sub-groups that a GPU's group can have.
CONST local void *__work_group_scratch(void);

// It has a slot for each lane of the CPU's widest sub-group, and one for a result.
CONST local void *__work_group_rows(void);
_Static_assert(MAX_CPU_WIDTH == 64, "scratch.ll must have that many slots");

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

HELPER uint last_lane(void) {
    return __trefoil_shifts_lanes() ? highest_lane(all_lanes()) : get_sub_group_size() - 1;
}

// `sum` combines the totals of all sub-groups, or of those below the caller's.
//
// Where they take turns, each adds its own to what the earlier ones have left. In a reduction they
// add lane by lane, into several rows so that none waits for another's store. The result
// lasts until all have read it, since only the last one of a later call overwrites it.
// Elsewhere the totals pass through the scratch memory. Where scans are cheap, the first
// sub-group combines them for all.
#define COLLECTIVES(name) \
    HELPER T reduce_in_turn_##name(T x) { \
        uint own = get_sub_group_id(), columns = get_max_sub_group_size(); \
        uint rows = min(MAX_CPU_WIDTH / columns, 4u); \
        local T *sums = __work_group_rows(), *column = sums + get_sub_group_local_id(); \
        local T *result = (local T *)((local ulong *)sums + MAX_CPU_WIDTH); \
        if (own < get_num_sub_groups() - 1) { \
            column += own % rows * columns; \
            *column = own < rows ? x : combine_##name(*column, x); \
        } else { \
            uint end = min(own, rows) * columns; \
            bool is_whole = get_sub_group_size() == columns; \
            _Pragma("nounroll") for (uint at = 0; at < (is_whole ? end : 0); at += columns) \
                x = combine_##name(column[at], x); \
            x = all_from_lane(sub_group_scan_inclusive_##name(x), get_sub_group_size() - 1); \
            _Pragma("nounroll") for (uint at = 0; at < (is_whole ? 0 : end); at++) \
                x = combine_##name(sums[at], x); \
            *result = x; \
        } \
        __trefoil_barrier(); \
        return *result; \
    } \
    HELPER T sum_in_turn_##name(T scanned) { \
        local T *running = __work_group_scratch(); \
        T below = get_sub_group_id() == 0 ? IDENTITY_##name : *running; \
        *running = combine_##name(below, all_from_lane(scanned, get_sub_group_size() - 1)); \
        __trefoil_barrier(); \
        return below; \
    } \
    HELPER T sum_##name(T scanned, bool of_all) { \
        local T *slots = __work_group_scratch(); \
        uint own = get_sub_group_id(), count = get_num_sub_groups(); \
        if (get_sub_group_local_id() == last_lane()) \
            slots[own] = scanned; \
        __trefoil_barrier(); \
        T sum = IDENTITY_##name; \
        if (__trefoil_shifts_lanes()) { \
            uint id = get_local_linear_id(); \
            if (id < count) \
                slots[id] = of_all ? sub_group_scan_inclusive_##name(slots[id]) : sub_group_scan_exclusive_##name(slots[id]); \
            __trefoil_barrier(); \
            sum = slots[of_all ? count - 1 : own]; \
        } else { \
            _Pragma("nounroll") for (uint i = 0; i < (of_all ? count : own); i++) \
                sum = combine_##name(sum, slots[i]); \
        } \
        __trefoil_barrier(); \
        return sum; \
    } \
    HELPER T sum_below_##name(T scanned) { \
        return __trefoil_sub_groups_take_turns() ? sum_in_turn_##name(scanned) : sum_##name(scanned, false); \
    } \
    OVERLOAD T work_group_reduce_##name(T x) { \
        if (__trefoil_sub_groups_take_turns()) \
            return reduce_in_turn_##name(x); \
        return sum_##name(sub_group_scan_inclusive_##name(x), true); \
    } \
    OVERLOAD T work_group_scan_inclusive_##name(T x) { \
        T scanned = sub_group_scan_inclusive_##name(x); \
        return combine_##name(sum_below_##name(scanned), scanned); \
    } \
    OVERLOAD T work_group_scan_exclusive_##name(T x) { \
        T scanned = sub_group_scan_exclusive_##name(x); \
        T below = sum_below_##name(combine_##name(scanned, x)); \
        return combine_##name(below, scanned); \
    }
COLLECTIVES(add)
COLLECTIVES(min)
COLLECTIVES(max)

// SPV_KHR_uniform_group_instructions has these too. Clang declares none of its functions.
#define UNDECLARED(name) \
    OVERLOAD T sub_group_scan_inclusive_##name(T x); \
    OVERLOAD T sub_group_scan_exclusive_##name(T x); \
    COLLECTIVES(name)
UNDECLARED(mul)
#if !IS_FLOAT
UNDECLARED(and)
UNDECLARED(or)
UNDECLARED(xor)
#endif
