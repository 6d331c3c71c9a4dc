// RUN(FIRES): --target avx512 --stop-after vectorize
// RUN(NEVER): --target avx2 --stop-after vectorize

// AVX-512 scales by an exponent in one instruction.
// FIRES: @llvm.x86.avx512.mask.scalef
// AVX2 has no such instruction.
// NEVER-NOT: @llvm.x86.avx512.mask.scalef
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    o[i] = exp(a[i]);
}
