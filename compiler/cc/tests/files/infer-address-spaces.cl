// RUN(FIRES): --target avx2 -cl-std=CL3.0 --stop-after infer-address-spaces
// RUN(LOCAL): --target avx2 -cl-std=CL3.0 --stop-after infer-address-spaces
// RUN(NEVER): --target avx2 -cl-std=CL3.0 --stop-after infer-address-spaces

#define FOUR(step) step step step step
void stir(uint *words, uint x) {
    FOUR(FOUR(FOUR(FOUR(words[x & 7] = x = x * 33 ^ x >> 7;))))
}

#ifdef LOCAL
// LOCAL: load <4 x float>, ptr addrspace(3)
kernel void k(global float4 *o, local float *tile) { *o = vload4(get_local_id(0), tile); }
#else
kernel void k(global uint *o) {
#ifdef FIRES
    // FIRES: call void @program.stir{{.*}}(ptr %
    uint words[8];
#else
    // NEVER-NOT: call void @program.stir{{.*}}(ptr %
    global uint *words = o + 8;
#endif
    FOUR(FOUR(stir(words, *o);))
    o[1] = words[o[2]];
}
#endif
