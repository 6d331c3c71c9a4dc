// RUN(FIRES): --target sm_90 --emit asm
// RUN(NEVER): --target sm_90 --emit asm

kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
#ifdef FIRES
    // FIRES: .maxnreg 64
    for (int j = 0; j < n; j++) o[i] += a[j * n + i];
#else
    // A kernel without such a loop gains more by having many threads at once.
    // NEVER-NOT: .maxnreg
    o[i] += a[i];
#endif
}
