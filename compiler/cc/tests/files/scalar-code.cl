// RUN(FIRES): --target avx2 --stop-after choose-widths
// RUN(NEVER): --target avx2 --stop-after choose-widths

#ifdef FIRES
// With a loop, one work-item may be much work.
// FIRES: "trefoil-scalar"="true"
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    for (int j = 0; j < n; j++) o[j * n + i] = a[j];
}
#else
// Without one it is not.
// NEVER-NOT: "trefoil-scalar"="true"
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[i];
}
#endif
