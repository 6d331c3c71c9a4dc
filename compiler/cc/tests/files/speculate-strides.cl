// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// A clamped index has its stride away from the edges.
// FIRES: speculate-strides:
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    o[i] = a[clamp(i - 1, 0, n)];
}
#else
// A loaded one has none.
// NEVER-NOT: speculate-strides:
kernel void k(global float *o, global float *a, global int *p) {
    int i = get_global_id(0);
    o[i] = a[p[i]];
}
#endif
