// What the back ends provide. The build makes abi.h from compiler/abi/src/launch.rs.
#pragma once
#include "abi.h"
#include "common.h"

// A packet's data as parameters, so that it needs no private memory.
#define PACKET_DATA ulong a, ulong b, ulong c, ulong d, ulong e, ulong f

struct __attribute__((aligned(64))) hostcall_ring {
    struct hostcall_packet packets[HOSTCALL_PACKETS];
    uint limit;
};

#define CONST __attribute__((const))

CONST constant struct launch_header *__trefoil_kernarg(void);
CONST uint __trefoil_local_id_x(void);
CONST uint __trefoil_local_id_y(void);
CONST uint __trefoil_local_id_z(void);
// The hardware's ids, without `first_group`.
CONST ulong __trefoil_group_id_x(void);
CONST ulong __trefoil_group_id_y(void);
CONST ulong __trefoil_group_id_z(void);
// Only where __trefoil_has_global_ids() holds.
CONST ulong __trefoil_global_id_x(void);
CONST ulong __trefoil_global_id_y(void);
CONST ulong __trefoil_global_id_z(void);

// Waits for the group, and orders local and global memory within it.
void __trefoil_barrier(void);

// Fixed for a kernel, and at most 64. Sub-groups are cut from the linear local id.
CONST uint __trefoil_sub_group_size(void);
// If the constant `whole` is true, all lanes make the call, and a target must let them
// catch up with one another. Any value results if `lane` is not active.
uint __trefoil_sub_group_shuffle(uint value, uint lane, bool whole);
// These two only where __trefoil_shifts_lanes() holds. The first is a step of a scan, which the lanes
// from 0 up to any other call. With a constant `step` below 16, a lane gets the value of the one that
// far below in its row of 16. With 16 or 32, the upper of two such runs gets the last value of the
// lower. All other lanes get `fallback`.
uint __trefoil_sub_group_below(uint value, uint fallback, uint step);
// All active lanes name the same one.
uint __trefoil_sub_group_broadcast(uint value, uint lane);
// A bit for each active lane whose predicate holds.
ulong __trefoil_sub_group_ballot(bool predicate, bool whole);
void __trefoil_sub_group_barrier(void);

CONST bool __trefoil_is_local(generic void *);
CONST bool __trefoil_is_private(generic void *);

// For a texture that __image_texture gave: the channels at a place, in memory's order.
CONST float4 __trefoil_texture_floats(ulong texture, float x, float y);
CONST int4 __trefoil_texture_integers(ulong texture, float x, float y);

// Only where __trefoil_has_image_descriptors() holds. `dimensions`, `layered` and `is_read_only` are
// constants, and a colour is its channels' bits. A store outside the image does nothing.
#define IMAGE_ACCESS(T) constant struct image_argument *, uint dimensions, bool layered, T x, T y, T z
CONST float4 __trefoil_image_sample(IMAGE_ACCESS(float), uint sampler);
float4 __trefoil_image_load(IMAGE_ACCESS(int), bool is_read_only);
void __trefoil_image_store(IMAGE_ACCESS(int), float4 color);

// Linking the library makes these constants. Sub-groups that take turns run one after
// another, in the order of their ids, from one barrier to the next.
CONST bool __trefoil_sub_groups_take_turns(void);
// Whether the target's atomic addition of floats loses denormals that the program keeps.
CONST bool __trefoil_atomic_add_flushes(void);
// With global ids of its own, a target can see that a kernel does not know its group.
CONST bool __trefoil_has_global_ids(void);
CONST bool __trefoil_shifts_lanes(void);
// Whether a shuffle stays within each half of 32 lanes.
CONST bool __trefoil_shuffles_halves(void);
CONST bool __trefoil_has_image_descriptors(void);
// Whether each of LLVM's two counters works, with all 64 bits. One of them does.
CONST bool __trefoil_has_steady_counter(void);
CONST bool __trefoil_has_cycle_counter(void);
CONST bool __trefoil_keeps_denormals(void);
CONST bool __trefoil_is_debugged(void);
CONST bool __trefoil_needs_uniform_groups(void);

// An image's handle points to its image_argument and a pipe's to its
// buffer_argument. A sampler's is its bits.
#define DECLARE_HANDLE(type) CONST OVERLOAD constant void *__trefoil_handle(type);
// The way back. The second argument only chooses the overload.
#define DECLARE_FROM_HANDLE(type) \
    CONST OVERLOAD type __trefoil_from_handle(constant void *, private type *);
