// RUN(FIRES): --target avx2 --constant 168=3 --stop-after fix-strides
// RUN(NEVER): --target avx2 --constant 168=3 --stop-after fix-strides

#ifdef FIRES
// The quotient is still computed at run time.
// FIRES: sitofp
// FIRES: mul nsw i32 %{{.*}}, 3
// FIRES: "trefoil-assumptions"="equals@168=3"
kernel void k(global float *o, int n) { o[(int)get_global_id(0) * n] = native_recip((float)n); }
#else
// NEVER-NOT: k: fix-strides:
kernel void k(global float *o, int n) { o[get_global_id(0) + n] = 1; }
#endif
