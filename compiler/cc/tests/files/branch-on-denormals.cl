// RUN(FIRES): --target gfx900 --disable add-variants --emit asm
// RUN(LOADS): --target gfx900 --disable add-variants --emit asm
// RUN(NEVER): --target gfx900 --disable add-variants --emit asm

#if defined FIRES
// Four roots share a branch. The logarithm needs one of them, and so has its own.
// FIRES-NOT: v_cndmask
// FIRES-COUNT-4: v_cmp_class_f32
// FIRES-NOT: v_cndmask
// FIRES: s_cbranch_vcc
// FIRES-NOT: v_cndmask
// FIRES: v_cmp_class_f32
// FIRES: s_cbranch_vcc
// FIRES: k: branch-on-denormals: denormals take a branch
kernel void k(global float4 *o) {
    float4 roots = sqrt(o[get_local_id(0)]);
    o[get_local_id(0)] = roots * log2(roots.x);
}
#elif defined LOADS
// LOADS-COUNT-2: global_load
// LOADS: s_cbranch_vcc
// LOADS-NOT: global_load
kernel void k(global float *o, constant uchar *bytes) {
    uint id = get_local_id(0), byte = bytes[id];
    o[id] = sqrt(o[id]) + byte;
}
#else
// NEVER-NOT: s_cbranch
kernel void k(global float *o) {
    uint id = get_local_id(0);
    o[id] = sqrt(o[id]);
    o[id + 1024] = o[id ^ 1];
}
#endif
