// RUN(COUNTS): --target avx2 -cl-std=CL3.0 --stop-after place-local-memory
// RUN(FENCES): --target avx2 -cl-std=CL3.0 --stop-after place-local-memory
// RUN(POLLS): --target avx2 -cl-std=CL3.0 --stop-after forward-progress
// RUN(WAITS): --target avx2 -cl-std=CL3.0 --stop-after expose-waits
// RUN(TRAPS): --target avx2 -cl-std=CL3.0 --stop-after expose-waits

#define FOUR(step) step step step step
uint stir(uint x) {
    FOUR(FOUR(FOUR(FOUR(x = x * 33 ^ x >> 7;))))
    return x;
}

kernel void large(global uint *o) {
    FOUR(FOUR(*o = stir(*o);)) FOUR(*o = stir(*o);)
}

uint callee(global uint *o, uint x) {
    FOUR(FOUR(FOUR(x = x * 33 ^ x >> 7; x = x * 35 ^ x >> 9; x += x >> 3;)))
#if defined COUNTS
    // Atomics stay in a subroutine, and so does a loop that only retries a swap.
    // COUNTS: call {{.*}} @program.callee
    atomic_inc(o + 1);
    uint seen;
    do seen = *o;
    while (atomic_cmpxchg(o, seen, seen * x) != seen);
#elif defined FENCES
    // FENCES: call {{.*}} @program.callee
    // FENCES: "trefoil-observes-groups"="true"
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_work_group);
#elif defined POLLS
    // The caller's loop waits.
    // POLLS: call {{.*}} @program.callee
    // POLLS: "trefoil-may-wait"="true"
    x += atomic_xchg(o, 1);
#elif defined WAITS
    // WAITS-NOT: @program.callee
    while (atomic_xchg(o, 1)) {}
#else
    // TRAPS-NOT: @program.callee
    while (o[x]) x = o[x];
#endif
    return x;
}

kernel void k(global uint *o, uint x) {
#ifdef TRAPS
    if (x == 5) __builtin_trap();
#endif
    while (callee(o, x)) x = callee(o, x + 1);
}
