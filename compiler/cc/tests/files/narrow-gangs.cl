// RUN(FIRES): --target avx2 --stop-after choose-widths
// RUN(NEVER): --target avx2 --stop-after choose-widths

#ifdef FIRES
// Sixteen doublewords in eight lanes would fill the registers twice.
// FIRES: "trefoil-width"="4"
kernel void k(global ulong16 *o, int n) {
    int i = get_global_id(0);
    ulong16 x = o[i];
    for (int j = 0; j < n; j++) x = x + x.s123456789abcdef0;
    o[i] = x;
}
#else
// Two do not.
// NEVER-NOT: "trefoil-width"="4"
kernel void k(global ulong2 *o, int n) {
    int i = get_global_id(0);
    ulong2 x = o[i];
    for (int j = 0; j < n; j++) x = x * x.yx;
    o[i] = x;
}
#endif
