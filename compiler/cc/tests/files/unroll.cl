// RUN(FIRES): --target avx2 --stop-after optimize
// RUN(NEVER): --target avx2 --stop-after optimize

#ifdef FIRES
// With the loops unrolled, the array becomes values.
// FIRES: {{store i32.*[[:space:]].*getelementptr.*[[:space:]].*store i32}}
kernel void k(global int *o, global int *a) {
    int t[4];
    for (int j = 0; j < 4; j++) t[j] = a[j];
    for (int j = 0; j < 4; j++) o[j] = t[3 - j];
}
#else
// The length is not known.
// NEVER-NOT: {{store i32.*[[:space:]].*getelementptr.*[[:space:]].*store i32}}
kernel void k(global int *o, global int *a, int n) {
    for (int j = 0; j < n; j++) o[j] = a[j];
}
#endif
