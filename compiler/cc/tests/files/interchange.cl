// RUN(FIRES): --target avx2 --stop-after interchange
// RUN(NEVER): --target avx2 --stop-after interchange

#ifdef FIRES
// Neighbours in y touch neighbouring memory.
// FIRES: "trefoil-dimension"="1"
kernel void k(global float *o, global float *a, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    o[x * n + y] = a[x * n + y];
}
#else
// Those in x do.
// NEVER-NOT: "trefoil-dimension"="1"
kernel void k(global float *o, global float *a, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    o[y * n + x] = a[y * n + x];
}
#endif
