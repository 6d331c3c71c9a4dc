// RUN(FIRES): --target avx2 --stop-after merge-rows
// RUN(SCALAR): --target avx2 --grid 4096/64 --stop-after choose-widths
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
#elif defined SCALAR
// The scalar code that the autotuner may prefer keeps its loop, for LLVM to vectorize. Rows that
// lie a page apart get one register of lanes.
// SCALAR: "trefoil-set-aside"="true"
// SCALAR-SAME: "trefoil-width"="1"
// SCALAR: choose-widths: [8] for full ones
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    for (int j = 0; j < n; j++) o[i * 1024 + j] = 2 * a[i * 1024 + j];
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
