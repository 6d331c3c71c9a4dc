// RUN(FIRES): --target avx2 --grid 512x512/16x16 --stop-after coarsen-rows
// RUN(NEVER): --target avx2 --grid 512x512/16x16 --stop-after coarsen-rows

kernel void k(global float *c, global float *a, global float *b, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
#ifdef FIRES
    // All rows read the same vectors of `b`.
    // FIRES: "trefoil-rows"="4"
    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
#else
    // Each row reads its own.
    // NEVER-NOT: "trefoil-rows"
    for (int k = 0; k < n; k++) sum += a[k] * b[(y + k) * n + x];
#endif
    c[y * n + x] = sum;
}
