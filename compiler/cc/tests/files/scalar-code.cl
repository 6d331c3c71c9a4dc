// RUN(FIRES): --target avx2 --grid 1 --stop-after choose-widths
// RUN(LOCAL): --target avx2 --grid 4096/1 --stop-after choose-widths
// RUN(WHOLE): --target avx2 --stop-after choose-widths
// RUN(SHUFFLE): --target avx2 --grid 4096/64
// RUN(WIDE): --target avx512 --grid 64/1 --stop-after choose-widths
// RUN(NEVER): --target avx2 --grid 4096/64 --stop-after choose-widths

// One work-item keeps its vectors whole.
// FIRES: fadd <4 x float>
// FIRES: "trefoil-width"="1"
// Groups of one that have local memory cannot share a gang, and need no barrier.
// LOCAL-NOT: call void @__trefoil_barrier
// LOCAL: "trefoil-width"="1"
// Without a launch, a small kernel with a loop gets it beside its vector code.
// WHOLE: "trefoil-scalar"="true"
// NEVER-NOT: "trefoil-width"="1"
// Groups of one that each walk along wide vectors of their own are not merged.
// WIDE: "trefoil-scalar-only"="true"
// A kernel that mostly permutes its vectors does that with one instruction each.
// SHUFFLE: vpshufb
kernel void k(global float4 *o, local float4 *shared, int n) {
    int i = get_global_id(0);
#ifdef LOCAL
    shared[n] = o[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    o[i] = shared[0];
#endif
#ifdef SHUFFLE
    o[i] = as_float4(shuffle(as_uchar16(o[i]), as_uchar16(o[i + n])));
#elif defined WIDE
    global float8 *own = (global float8 *)o + get_group_id(0) * n;
    for (int j = 0; j < n; j++) own[j] = sqrt(own[j]) * mad(own[j], mad(own[j], own[j], 2), 3);
#else
    for (int j = 0; j < n; j++) o[i] += o[j];
#endif
}
