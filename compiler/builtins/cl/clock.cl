// cl_khr_kernel_clock.
#include "primitives.h"

// A CPU's counter runs at one rate on all cores. A GPU's compute units each count their own cycles.
HELPER ulong device_clock(void) {
    return __trefoil_has_steady_counter() ? __builtin_readsteadycounter() : __builtin_readcyclecounter();
}

HELPER ulong unit_clock(void) {
    return __trefoil_has_cycle_counter() ? __builtin_readcyclecounter() : __builtin_readsteadycounter();
}

#define CLOCK(scope, read) \
    OVERLOAD ulong clock_read_##scope(void) { return read(); } \
    OVERLOAD uint2 clock_read_hilo_##scope(void) { return as_uint2(read()); }
CLOCK(device, device_clock)
CLOCK(work_group, unit_clock)
CLOCK(sub_group, unit_clock)
