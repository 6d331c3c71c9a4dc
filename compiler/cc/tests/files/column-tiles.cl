// RUN(FIRES): --target avx2 --stop-after interchange
// RUN(NEVER): --target avx2 --stop-after interchange

#ifdef FIRES
// A transposition walks down columns either way.
// FIRES: "trefoil-walks-columns"="true"
kernel void k(global float *o, global float *a, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    o[y * n + x] = a[x * n + y];
}
#else
// A copy does not.
// NEVER-NOT: "trefoil-walks-columns"="true"
kernel void k(global float *o, global float *a, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    o[y * n + x] = a[y * n + x];
}
#endif
