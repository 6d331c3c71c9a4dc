// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(RARE): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// Most gangs lie within the bounds.
// FIRES: = load <16 x float>
// FIRES: unmasked-copies:
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    if (i < n) o[i] = a[i];
}
#elif defined RARE
// One scalar test keeps a gang from both the rare arm and its masks, though the index may wrap.
// RARE-NOT: call {{.*}}@llvm.expect
// RARE: define {{.*}} @__kernel_0.
// RARE: br i1 %{{.*}}, label %[[PLAIN:[0-9]+]], label %{{.*}}, !prof
// RARE: br i1 %{{.*}}, label %{{.*}}, label %[[PLAIN]], !prof
// RARE: {{^}}[[PLAIN]]:
// RARE: = load <16 x float>
// RARE: unmasked-copies:
kernel void k(global float *o, global float *a, uint start, ulong n) {
    ulong at = start + (uint)get_global_id(0);
    float x = 0;
    if (__builtin_expect(at >= n, 0)) o[0] = 1; else x = a[at];
    o[get_global_id(0) + 1] = x;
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
