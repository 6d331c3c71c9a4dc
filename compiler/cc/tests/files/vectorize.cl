// A uniform load stays scalar, a strided one is a vector, and a divergent branch is a mask.
// RUN(CHECK): --target avx2 --stop-after vectorize
// CHECK: define i32 @__kernel_0(
// CHECK: @llvm.masked.load.v8f32
// CHECK: load float
// CHECK: fcmp ogt <8 x float>
// CHECK: @llvm.masked.store.v8f32
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    if (a[i] > a[0]) o[i] = 1;
}
