// Work-item functions, and barriers without a scope.
#include "primitives.h"

#define LAUNCH __trefoil_kernarg()
// The load is safe for any dimension, so that it needs no branch.
#define FIELD(name, dimension, otherwise) ({ \
    size_t value = LAUNCH->name[dimension < 3 ? dimension : 0]; \
    dimension < 3 ? value : otherwise; \
})
#define CHOOSE(name, dimension) \
    (dimension == 0 ? name##_x() : dimension == 1 ? name##_y() : dimension == 2 ? name##_z() : 0)

OVERLOAD uint get_work_dim(void) { return LAUNCH->work_dim; }
OVERLOAD size_t get_global_size(uint d) { return FIELD(global_size, d, 1); }
OVERLOAD size_t get_global_offset(uint d) { return FIELD(global_offset, d, 0); }
OVERLOAD size_t get_num_groups(uint d) { return FIELD(group_count, d, 1); }
OVERLOAD size_t get_enqueued_local_size(uint d) { return FIELD(local_size, d, 1); }
OVERLOAD size_t get_local_id(uint d) { return CHOOSE(__trefoil_local_id, d); }

OVERLOAD size_t get_group_id(uint d) {
    return CHOOSE(__trefoil_group_id, d) + FIELD(first_group, d, 0);
}

HELPER size_t group_start(uint d) { return get_group_id(d) * get_enqueued_local_size(d); }

OVERLOAD size_t get_local_size(uint d) {
    if (__trefoil_needs_uniform_groups())
        return get_enqueued_local_size(d);
    size_t left = get_global_size(d) - group_start(d);
    return __builtin_elementwise_min(left, get_enqueued_local_size(d));
}

OVERLOAD size_t get_global_id(uint d) {
    if (__trefoil_has_global_ids())
        return CHOOSE(__trefoil_global_id, d);
    return group_start(d) + get_global_offset(d) + get_local_id(d);
}

OVERLOAD size_t get_global_linear_id(void) {
    size_t id = group_start(2) + get_local_id(2);
    id = id * get_global_size(1) + group_start(1) + get_local_id(1);
    return id * get_global_size(0) + group_start(0) + get_local_id(0);
}

OVERLOAD size_t get_local_linear_id(void) {
    uint row = __trefoil_local_id_z() * (uint)get_local_size(1) + __trefoil_local_id_y();
    return row * (uint)get_local_size(0) + __trefoil_local_id_x();
}

uint __work_group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

OVERLOAD void barrier(cl_mem_fence_flags flags) { __trefoil_barrier(); }
OVERLOAD void work_group_barrier(cl_mem_fence_flags flags) { __trefoil_barrier(); }
OVERLOAD void wait_group_events(int count, private event_t *events) { __trefoil_barrier(); }
OVERLOAD void wait_group_events(int count, generic event_t *events) { __trefoil_barrier(); }
