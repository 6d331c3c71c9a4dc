// LLVM would loop on this shuffle, if it saw that its source is arithmetic.
// RUN(CHECK): --target avx512 --stop-after fence-shuffles
// CHECK: xor <64 x i8>
// CHECK: call <16 x float> @llvm.arithmetic.fence
// CHECK: shufflevector <64 x i8>
kernel void k(global uchar *o, global uchar *a, global int *m) {
    int i = get_global_id(0);
    o[2 * i] = a[i] ^ m[i];
}
