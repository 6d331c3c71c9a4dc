// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// The arm is short and harmless.
// FIRES: speculate-branches:
kernel void k(global int *o, global int *a) {
    int i = get_global_id(0);
    int x = a[i];
    if (x > 0) x = (x * x + 3) * x * x ^ x >> 3;
    o[i] = x;
}
#else
// This one loads.
// NEVER-NOT: speculate-branches:
kernel void k(global int *o, global int *a) {
    int i = get_global_id(0);
    int x = a[i];
    if (x > 0) x = a[x];
    o[i] = x;
}
#endif
