// RUN(FIRES): --target avx2 -cl-std=CL3.0 --stop-after infer-private-pointers
// RUN(NEVER): --target avx2 -cl-std=CL3.0 --stop-after infer-private-pointers

#define FOUR(step) step step step step
void stir(uint *words, uint x) {
    FOUR(FOUR(FOUR(FOUR(words[x & 7] = x = x * 33 ^ x >> 7;))))
}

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
