// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// Every third element is read by a wide load and a shuffle.
// FIRES: @llvm.masked.load.v24f32
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[3 * i];
}
#else
// The gaps are too long for that.
// NEVER-NOT: @llvm.masked.load
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[9 * i];
}
#endif
