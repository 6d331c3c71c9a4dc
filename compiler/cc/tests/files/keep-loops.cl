// RUN(FIRES): --target avx2 --stop-after optimize
// RUN(NEVER): --target avx2 --stop-after optimize

kernel void k(global float *o, global const float *a, int n) {
    int i = get_global_id(0);
#ifdef FIRES
    // FIRES: phi float
    float sum = 0;
#pragma unroll
    for (int j = 0; j < 256; j++) sum += a[j * n + i];
    o[i] = sum;
#else
    // Only with the loops unrolled does the array become values.
    // NEVER-NOT: alloca
    float t[256];
#pragma unroll
    for (int j = 0; j < 256; j++) t[j] = a[j * n + i];
#pragma unroll
    for (int j = 0; j < 256; j++) o[j * n + i] = t[255 - j];
#endif
}
