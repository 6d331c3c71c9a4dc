// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// Local memory is one thread's.
// FIRES: store i32 {{.*}} ptr addrspace(3)
kernel void k(global int *a, local int *bins) {
    atomic_inc(bins + a[get_global_id(0)]);
}
#else
// Global memory whose old value is used is not.
// NEVER-NOT: unlocked-atomics:
kernel void k(global int *o, global int *a) {
    int i = get_global_id(0);
    o[i] = atomic_inc(a + o[i]);
}
#endif
