// RUN(FIRES): --target avx2 --stop-after merge-rows
// RUN(NEVER): --target avx2 --stop-after merge-rows

#ifdef FIRES
// Each field would be a gather.
// FIRES: load <4 x float>
kernel void k(global float *o, global float *a, global int *p) {
    int i = get_global_id(0);
    global float *row = a + 4 * (long)p[i];
    o[i] = row[0] * row[1] + row[2] * row[3];
}
#else
// Each load is a vector already.
// NEVER-NOT: load <4 x float>
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[i] * a[i + 1] + a[i + 2] * a[i + 3];
}
#endif
