// RUN(FIRES): --target avx2 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

#ifdef FIRES
// All lanes add to one word.
// FIRES: @llvm.vector.reduce.add
kernel void k(global int *o, global int *a) {
    atomic_add(o, a[get_global_id(0)]);
}
#else
// Each has a word of its own.
// NEVER-NOT: @llvm.vector.reduce.add
kernel void k(global int *o, global int *a) {
    atomic_add(o + get_global_id(0), 1);
}
#endif
