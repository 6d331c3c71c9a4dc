// Arithmetic is split, and accesses stay whole.
// RUN(CHECK): --target avx2 --stop-after split-vectors
// CHECK: load <4 x float>
// CHECK-COUNT-4: fmul float
// CHECK: store <4 x float>
kernel void k(global float4 *o) {
    o[0] *= o[1];
}
