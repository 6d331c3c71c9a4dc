// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// The same element of all lanes is one vector.
// FIRES: store <{{[0-9]+}} x i32> {{.*}}, ptr %{{[0-9]+}}, align 4
kernel void k(global int *o, global int *a) {
    int i = get_global_id(0);
    int t[64];
    for (int j = 0; j < a[0]; j++) t[j] = a[i + j];
    o[i] = t[a[1]];
}
#else
// Its address escapes.
// NEVER-NOT: interleave-arrays:
kernel void k(global ulong *o, global int *a) {
    int i = get_global_id(0);
    int t[64];
    for (int j = 0; j < a[0]; j++) t[j] = a[i + j];
    o[i] = t[a[1]] + (ulong)t;
}
#endif
