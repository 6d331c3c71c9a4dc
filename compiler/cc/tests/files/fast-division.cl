// RUN(FIRES): --target sm_90 --stop-after fast-division
// RUN(NEVER): --target sm_90 --stop-after fast-division

#ifdef FIRES
// A float's quotient may be 2.5 ULP off.
// FIRES: @llvm.nvvm.div.full
kernel void k(global float *o) {
    o[0] /= o[1];
}
#else
// A double's must be exact.
// NEVER-NOT: @llvm.nvvm.div.full
kernel void k(global double *o) {
    o[0] /= o[1];
}
#endif
