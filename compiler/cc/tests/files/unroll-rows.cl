// RUN(FIRES): --target avx2 --stop-after merge-rows
// RUN(NEVER): --target avx2 --stop-after merge-rows

#ifdef FIRES
// Each work-item reads along its own row.
// FIRES: load <4 x float>
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    float sum = 0;
    for (int j = 0; j < n; j++) sum += a[i * n + j];
    o[i] = sum;
}
#else
// Neighbours read neighbouring elements.
// NEVER-NOT: load <4 x float>
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    float sum = 0;
    for (int j = 0; j < n; j++) sum += a[j * n + i];
    o[i] = sum;
}
#endif
