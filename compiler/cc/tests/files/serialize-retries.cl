// RUN(FIRES): --target avx2 --grid 4096/64 --stop-after vectorize
// RUN(NEVER): --target avx2 --grid 4096/64 --stop-after vectorize

kernel void k(global uint *o, global float *a, local float *t) {
    t[get_local_id(0)] = a[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    float x = t[63 - get_local_id(0)];
    uint old, seen = *o;
#ifdef FIRES
    // Each lane adds its own number.
    // FIRES: fadd float
    do {
        old = seen;
        seen = atomic_cmpxchg(o, old, as_uint(as_float(old) + x));
    } while (seen != old);
#else
    // Without a loop the lanes add side by side.
    // NEVER-NOT: fadd float
    atomic_cmpxchg(o, seen, as_uint(as_float(seen) + x));
#endif
}
