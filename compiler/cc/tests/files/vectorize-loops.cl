// RUN(FIRES): --target avx2 --stop-after vectorize-loops
// RUN(NEVER): --target avx2 --stop-after vectorize-loops

#ifdef FIRES
// The work-item's own loop has independent rounds.
// FIRES: vectorize-loops:
kernel void k(global int *o, int n) {
    for (int j = 0; j < n; j++) o[j] *= j;
}
#else
// Each round needs the last.
// NEVER-NOT: vectorize-loops:
kernel void k(global int *o, int n) {
    int x = 0;
    for (int j = 0; j < n; j++) x = o[x];
    *o = x;
}
#endif
