// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// The buffer is filled and not read.
// FIRES: !nontemporal
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[i] + 1;
}
#else
// It is read.
// NEVER-NOT: !nontemporal
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] += a[i];
}
#endif
