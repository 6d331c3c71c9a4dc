// RUN(FIRES): --target sm_90 --emit asm
// RUN(NEVER): --target sm_90 --emit asm

kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
#ifdef FIRES
    // FIRES: ld.global.nc.v4
    for (int j = 0; j < n; j++) o[i] += a[i * n + j];
#else
    // A column has no neighbours to load together.
    // NEVER-NOT: wide-loads:
    // NEVER-NOT: ld.global.nc.v4
    for (int j = 0; j < n; j++) o[i] += a[j * n + i];
#endif
}
