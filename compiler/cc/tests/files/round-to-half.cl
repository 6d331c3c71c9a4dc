// A product is not fused with its conversion, but a sum may be.
// RUN(PRODUCT): --target gfx1030
// RUN(SUM): --target gfx1030
// PRODUCT: v_mul_f32
// PRODUCT: v_cvt_f16_f32
// SUM: v_fma_mixlo_f16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void k(global half *o, float a, float b, float c) {
#ifdef PRODUCT
    *o = a * b;
#else
    *o = fma(a, b, c);
#endif
}
