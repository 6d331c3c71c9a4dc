// Address space qualifier functions.
#include "primitives.h"

HELPER bool is_global(generic void *p) { return !__trefoil_is_local(p) && !__trefoil_is_private(p); }

global void *__to_global(generic void *p) { return is_global(p) ? (global void *)p : 0; }
local void *__to_local(generic void *p) { return __trefoil_is_local(p) ? (local void *)p : 0; }
private void *__to_private(generic void *p) { return __trefoil_is_private(p) ? (private void *)p : 0; }

OVERLOAD cl_mem_fence_flags get_fence(generic void *p) {
    return __trefoil_is_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

OVERLOAD cl_mem_fence_flags get_fence(const generic void *p) { return get_fence((generic void *)p); }
