// RUN(FIRES): --target avx2 --stop-after choose-widths
// RUN(NEVER): --target avx2 --stop-after choose-widths

#ifdef FIRES
// The kernel is mostly a gather.
// FIRES: "trefoil-autotuned"="true"
kernel void k(global int *o, global int *a) {
    int i = get_global_id(0);
    o[i] = a[a[i]];
}
#else
// A conversion could come out differently in scalar code.
// NEVER-NOT: "trefoil-autotuned"="true"
kernel void k(global uint *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[o[i]];
}
#endif
