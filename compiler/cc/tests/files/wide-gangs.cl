// RUN(FIRES): --target avx2 --stop-after choose-widths
// RUN(NEVER): --target avx2 --stop-after choose-widths

#ifdef FIRES
// One sum leaves room for many lanes.
// FIRES: "trefoil-width"="{{16|32|64}}"
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    float sum = 0;
    for (int j = 0; j < n; j++) sum += a[j * n + i];
    o[i] = sum;
}
#else
// Sixteen sums do not.
// NEVER-NOT: "trefoil-width"="{{16|32|64}}"
kernel void k(global float16 *o, int n) {
    int i = get_global_id(0);
    float16 x = o[i];
    for (int j = 0; j < n; j++) x = x * x + x.s123456789abcdef0;
    o[i] = x;
}
#endif
