// RUN(FIRES): --target avx2 --stop-after prefetch
// RUN(NEVER): --target avx2 --stop-after prefetch

#ifdef FIRES
// The store comes after a barrier.
// FIRES: call void @llvm.prefetch
kernel void k(global float *o, global float *a, local float *tile) {
    int i = get_global_id(0);
    tile[get_local_id(0)] = a[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    o[i] = tile[0];
}
#else
// There is no barrier.
// NEVER-NOT: call void @llvm.prefetch
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] = a[i];
}
#endif
