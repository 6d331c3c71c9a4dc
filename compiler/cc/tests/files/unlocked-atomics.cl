// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(LOAD): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// Local memory is one thread's.
// FIRES: store i32 {{.*}} ptr addrspace(3)
kernel void k(global int *a, local int *bins) {
    atomic_inc(bins + a[get_global_id(0)]);
}
#elif defined LOAD
// LOAD: load <{{[0-9]+}} x i32>, ptr addrspace(3)
kernel void k(global int *o, local atomic_int *bins) {
    o[get_global_id(0)] = atomic_load(bins + get_local_id(0));
}
#else
// Global memory whose old value is used is not.
// NEVER-NOT: unlocked-atomics:
kernel void k(global int *o, global int *a) {
    int i = get_global_id(0);
    o[i] = atomic_inc(a + o[i]);
}
#endif
