// RUN(CHECK): --target avx512 --stop-after lower-estimates

// A uniform root gets the same estimate as those of the lanes.
// CHECK-DAG: call <4 x float> @llvm.x86.avx512.rsqrt14.ps.128
// CHECK-DAG: call <16 x float> @llvm.x86.avx512.rsqrt14.ps.512
kernel void k(global float *o, float x) {
    o[get_global_id(0)] = native_rsqrt(o[get_global_id(0)]) + native_rsqrt(x);
}
