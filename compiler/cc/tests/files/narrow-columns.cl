// RUN(FIRES): --target avx2 --grid 4096/64 --aligned-pitch --stop-after choose-widths
// RUN(ODD): --target avx2 --grid 4096/64 --stop-after choose-widths
// RUN(NEVER): --target avx2 --grid 4096/64 --aligned-pitch --stop-after choose-widths

// FIRES: choose-widths: [8] for full ones
// ODD: choose-widths: [16] for full ones
// NEVER-NOT: choose-widths: [8] for full ones
kernel void k(global float *o, global const float *a, int n) {
    int i = get_global_id(0);
    float sum = 0;
#ifdef NEVER
    // The lanes are adjacent.
    for (int j = 0; j < n; j++) sum += a[j * n + i];
#else
    for (int j = 0; j < n; j++) sum += a[i * n + j];
#endif
    o[i] = sum;
}
