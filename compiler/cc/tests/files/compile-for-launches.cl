// RUN(FIRES): --target avx2 --stop-after compile-for-launches
// RUN(NEVER): --target avx2 --stop-after compile-for-launches

#ifdef FIRES
// Only `step` multiplies an id, though it does so in another function.
// FIRES: "trefoil-strides"="172"
int place(int id, int step) { return id * step; }
kernel void k(global float *o, int n, int step) { o[place(get_global_id(0), step) + n * n] = 1; }
#else
// The code generator might refuse this, and its error must come from the build.
// NEVER-NOT: "trefoil-strides"
kernel void k(global ulong *o) { *o = __builtin_readcyclecounter(); }
#endif
