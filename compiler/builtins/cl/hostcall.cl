// A GPU's way to send a packet to the host: a ring in the host's memory, which one of the host's
// threads empties. compiler/abi/src/launch.rs describes it. The CPU calls the host instead.
#include "atomic.h"
#include "primitives.h"

uint __hostcall(global struct hostcall_state *state, uint launch, uint message, uint control,
                PACKET_DATA) {
    global struct hostcall_ring *ring = (global void *)state->host;
    uint ticket = __scoped_atomic_fetch_add(&state->tickets, 1, RELAXED);
    message = message ? message : ticket | 1u << 31;
    // The host takes packets in order, so a lane must send its own without waiting for the other
    // lanes to find room. The ballot keeps that code inside the loop.
    bool waits = true;
    do {
        uint limit = __scoped_atomic_load_n(&state->limit, RELAXED);
        if (waits && ticket == limit) {
            // Only the first in line reads across the bus.
            limit = __scoped_atomic_load_n(&ring->limit, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM);
            __scoped_atomic_store_n(&state->limit, limit, RELAXED);
        }
        if (waits && (int)(limit - ticket) > 0) {
            global struct hostcall_packet *packet = &ring->packets[ticket % HOSTCALL_PACKETS];
            packet->launch = launch, packet->message = message, packet->control = control;
            global ulong *data = packet->data;
            data[0] = a, data[1] = b, data[2] = c, data[3] = d, data[4] = e, data[5] = f;
            __scoped_atomic_store_n(&packet->sequence, ticket + 1, __ATOMIC_RELEASE,
                                    __MEMORY_SCOPE_SYSTEM);
            waits = false;
        }
    } while (__trefoil_sub_group_ballot(waits, false));
    return message;
}
