// RUN(FIRES): --target avx2 --stop-after interchange
// RUN(NEVER): --target avx2 --stop-after interchange
// RUN(TURNS): --target avx2 --stop-after interchange

#ifdef FIRES
// A stencil finds its other rows in the cache however long they are.
// FIRES: "trefoil-walks-rows"="true"
kernel void k(global float *o, global float *a, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    o[y * n + x] = a[y * n + x + 1] - a[(y + 1) * n + x];
}
#elif defined(NEVER)
// Each row of a product goes through all of a strip of `b`.
// NEVER-NOT: "trefoil-walks-rows"="true"
kernel void k(global float *o, global float *a, global float *b, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
    o[y * n + x] = sum;
}
#else
// A picture that is turned is read across its rows.
// TURNS-NOT: "trefoil-walks-rows"="true"
kernel void k(global float *o, global float *a, int n, float c, float s) {
    int x = get_global_id(0), y = get_global_id(1);
    o[y * n + x] = a[(int)(c * y + s * x) * n + (int)(c * x - s * y)];
}
#endif
