// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// Most gangs lie within the bounds.
// FIRES: = load <16 x float>
// FIRES: unmasked-copies:
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    if (i < n) o[i] = a[i];
}
#else
// All gangs must meet at the same barrier.
// NEVER-NOT: unmasked-copies:
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    if (i < n) {
        barrier(CLK_GLOBAL_MEM_FENCE);
        o[i] = a[i];
    }
}
#endif
