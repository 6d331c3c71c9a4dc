// RUN(FIRES): --target avx2 --stop-after widen-masks
// RUN(NEVER): --target avx512 --stop-after widen-masks

// AVX2 holds a mask in a vector register.
// FIRES: sext <8 x i1> {{.*}} to <8 x i32>
// AVX-512 has registers for masks.
// NEVER-NOT: widen-masks:
kernel void k(global float *o, global float *a) {
    int i = get_global_id(0);
    if (a[i] > 0) o[i] = 1;
}
