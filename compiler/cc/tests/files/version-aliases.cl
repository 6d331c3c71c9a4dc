// RUN(FIRES): --target avx2 --stop-after version-aliases
// RUN(NEVER): --target avx2 --stop-after version-aliases

#ifdef FIRES
// The sum can stay in a register if the buffers are apart.
// FIRES: "trefoil-assumptions"="unaliased@
kernel void k(global float *o, global float *a, int n) {
    int i = get_global_id(0);
    for (int j = 0; j < n; j++) o[i] += a[j];
}
#else
// Here that would save no access.
// NEVER-NOT: "trefoil-assumptions"="unaliased@
kernel void k(global float *o, global float *a, int n) {
    for (int j = 0; j < n; j++) o[j] += a[j];
}
#endif
