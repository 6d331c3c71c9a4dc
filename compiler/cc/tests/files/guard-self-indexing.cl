// RUN(SELF): --target gfx1030 --emit llvm
// RUN(OTHER): --target gfx1030 --emit llvm

kernel void k(global int *o, int i) {
    int p[4] = {o[0], o[1], o[2], o[3]};
#ifdef SELF
    // SELF: "amdgpu-promote-alloca-to-vector-max-regs"="0"
    *o = p[p[i]];
#else
    // OTHER-NOT: amdgpu-promote-alloca-to-vector-max-regs
    *o = p[i];
#endif
}
