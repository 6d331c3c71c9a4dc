// RUN(COLUMN): --target avx2 --grid 1x4096 --stop-after choose-widths
// RUN(NARROW): --target avx2 --grid 64x64/4x4 --stop-after choose-widths
// RUN(LANES): --target avx2 --grid 1 --stop-after choose-widths

#ifdef COLUMN
// Only dimension 1 has work-items for the lanes.
// COLUMN: "trefoil-dimension"="1"
kernel void k(global float *o, int n) { o[get_global_id(1) * n + get_global_id(0)] = 1; }
#elif defined(NARROW)
// A gang is as wide as a row of the group, and no other code is made.
// NARROW: k: choose-widths: [4] for full ones
kernel void k(global float *o, local float *shared) {
    shared[get_local_id(0)] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    o[get_global_id(0)] = shared[0];
}
#else
// A sub-group keeps its size.
// LANES: "trefoil-width"="8"
kernel void k(global int *o) { o[0] = sub_group_reduce_add(o[get_global_id(0)]); }
#endif
