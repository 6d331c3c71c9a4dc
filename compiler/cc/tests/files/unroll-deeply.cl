// RUN(FIRES): --target sm_90 --stop-after optimize
// RUN(NEVER): --target sm_90 --stop-after optimize

kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
#ifdef FIRES
    // FIRES-COUNT-32: load float
    // FIRES: unroll-deeply:
    for (int j = 0; j < n; j++) o[i] += a[j * n + i];
#else
    // A loop that stores is left to LLVM.
    // NEVER-NOT: unroll-deeply:
    for (int j = 0; j < n; j++) o[j * n + i] += a[j * n + i];
#endif
}
